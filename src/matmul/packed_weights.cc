#include "src/matmul/packed_weights.h"

#include <algorithm>

#include "src/runtime/sizes.h"
#include "src/runtime/status.h"

namespace tw::matmul {
namespace {

// About what one stream reads while a load from memory is on its way.
constexpr size_t kLatencyBytes = 1536;

}  // namespace

tw_status PackedWeights::Allocate(const Matrices& b, size_t matrix_bytes, const Cpu& cpu,
                                  const tw_allocator& allocator) {
  const size_t total = SaturatingMultiply(matrix_bytes, b.count);
  if (total > kMaxBufferBytes) return Invalid("b: its packed size in bytes overflows ptrdiff_t");
  matrices_ = b.PackedAs(matrix_bytes);
  stays_in_l2_ = total <= cpu.l2_bytes / 2;
  return data_.Allocate(allocator, total);
}

Prefetch PackedWeights::SupplyAt(const Shape& shape, size_t start, size_t block_bytes,
                                 tw_gemm_args& args) const {
  args.b = data_.data() + start;
  args.b_step = shape.inner.step.b;
  // One row of tiles prefetches its own block, a little ahead. More rows prefetch the next block.
  const size_t ahead = args.rows <= tiles_.largest->mr ? kLatencyBytes : block_bytes;
  const size_t bytes_left = data_.size() - start;
  if (stays_in_l2_ || args.matrices > 1 || ahead >= bytes_left) return {};
  return {At(args.b, ahead), std::min(block_bytes, bytes_left - ahead)};
}

}  // namespace tw::matmul
