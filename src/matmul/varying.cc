#include "src/matmul/varying.h"

#include <algorithm>

#include "gen/gemm_f32/tables.h"
#include "gen/transpose/tables.h"
#include "src/matmul/panels.h"
#include "src/runtime/sizes.h"
#include "src/runtime/status.h"

namespace tw::matmul {
namespace {

// The rows of a wide B that are read side by side: no more than a prefetcher can follow.
constexpr size_t kStreamedRows = 16;

class ColumnsInPlace final : public Source {
 public:
  ColumnsInPlace(const BlockOfB& b, size_t panel) : b_(b), panel_(panel) {}

  Prefetch Supply(const Shape& shape, const Origin& origin, std::byte* /*scratch*/,
                  tw_gemm_args& args) const override {
    args.b = b_.Part(origin.k, origin.column, args.depth, args.columns).data + origin.offsets.b;
    args.panel_stride = b_.transposed ? b_.stride : panel_ * sizeof(float);
    args.depth_stride = b_.stride;
    args.b_step = shape.inner.step.b;
    return {};
  }

 private:
  BlockOfB b_;
  size_t panel_;
};

class ColumnsToPack final : public Source {
 public:
  ColumnsToPack(const BlockOfB& b, size_t panel, const tw_transpose_kernels& transpose)
      : b_(b), panel_(panel), transpose_(transpose) {}

  Prefetch Supply(const Shape& shape, const Origin& origin, std::byte* scratch,
                  tw_gemm_args& args) const override {
    args.b = scratch;
    args.depth_stride = panel_ * sizeof(float);
    args.panel_stride = args.depth * args.depth_stride;
    args.b_step = 0;
    size_t distinct = 1;
    if (args.matrices > 1 && shape.inner.step.b != 0) {
      distinct = args.matrices;
      args.b_step = DivideUp(args.columns, panel_) * args.panel_stride;
    }
    BlockOfB block = b_.Part(origin.k, origin.column, args.depth, args.columns);
    const std::byte* const first = block.data + origin.offsets.b;
    for (size_t i = 0; i < distinct; ++i) {
      block.data = first + i * shape.inner.step.b;
      PackPanels(transpose_, block, {scratch + i * args.b_step, panel_, args.panel_stride});
    }
    return {};
  }

 private:
  BlockOfB b_;
  size_t panel_;
  const tw_transpose_kernels& transpose_;
};

}  // namespace

tw_status VaryingProduct::Init(const Cpu& cpu) {
  panels_ = SelectTiles(gemm_f32::Rules(), cpu, TW_GEMM_PANELS);
  dot_ = SelectTiles(gemm_f32::Rules(), cpu, TW_GEMM_DOT);
  edges_ = SelectTiles(gemm_f32::Rules(), cpu, TW_GEMM_EDGE);
  transpose_ = SelectKernels(transpose::Rules(), cpu);
  if (panels_.main == nullptr || transpose_ == nullptr) return kNoKernel;
  l1_bytes_ = cpu.l1_bytes;
  worker_bytes_ = std::clamp(cpu.l2_bytes / 2, size_t{64} << 10, size_t{1} << 20);
  return kOk;
}

VaryingProduct::Plan VaryingProduct::Choose(size_t m, size_t n, size_t k, bool transpose_b) const {
  const tw_gemm_kernel& tile = *panels_.largest;
  if (transpose_b) {
    if (dot_.main == nullptr) return {&panels_, false};
    // Transposing costs about as much as six rows of A. Adding up lanes costs each row three more
    // steps along k, and reading twice as much of A a tenth more.
    const uint64_t steps = DivideUp(k, dot_.largest->kr);
    const bool few_rows = m * (steps + 30) + 90 <= 60 * steps;
    return few_rows || PrefersDot(panels_, dot_, n, k) ? Plan{&dot_, true} : Plan{&panels_, false};
  }

  // Packing pays once several tiles read a B that L1 cannot hold, or many read a ragged one.
  const bool small = uint64_t{n} * k * sizeof(float) <= l1_bytes_;
  const size_t ragged = n % tile.panel;
  const bool in_place = m <= 2 * tile.mr || (small && ragged == 0);
  if (!in_place || (edges_.main == nullptr && ragged != 0)) {
    return {PrefersDot(panels_, dot_, n, k) ? &dot_ : &panels_, false};
  }
  if (const tw_gemm_kernel* all = NarrowTile(panels_, edges_, m, n)) return {&panels_, true, {all}};
  if (ragged == 0) return {&panels_, true};
  return {&panels_, true, {&FitTile(*edges_.main, m, ragged), n - ragged}};
}

Blocks VaryingProduct::BlocksFor(const Plan& plan, const Shape& shape, bool transposed) const {
  const tw_gemm_kernel& tile = *plan.tiles->largest;
  const bool dot = tile.form == TW_GEMM_DOT;
  Blocks blocks = {.column_unit = tile.panel};
  if (plan.in_place && !dot) {
    const bool wide = shape.n * sizeof(float) > 1024;
    blocks.depth = wide ? kStreamedRows : shape.m > tile.mr ? 256 : SIZE_MAX;
    if (wide) blocks.columns = 4096;
    return blocks;
  }
  if (plan.in_place && shape.m <= tile.mr) return blocks;

  const size_t unit = std::max(tile.nr, tile.panel);
  const size_t deepest = worker_bytes_ / (unit * sizeof(float));
  size_t depth = dot ? l1_bytes_ / 16 : l1_bytes_ / 64;
  // With few rows most time goes into reading B, which is faster along long rows.
  if (!transposed && !dot && shape.n > 256) depth = std::clamp<size_t>(4 * shape.m, 32, depth);
  blocks.depth = std::min(BlockDepth(*plan.tiles, shape.k, depth), deepest);
  const size_t column_bytes = blocks.depth * sizeof(float);
  const size_t fitting = worker_bytes_ / column_bytes / unit * unit;
  const size_t bytes = plan.in_place ? l1_bytes_ / 2 : worker_bytes_ / 2;
  blocks.columns = std::min(BlockColumns(*plan.tiles, bytes, column_bytes, unit), fitting);
  blocks.matrices = fitting / RoundUp(std::min(shape.n, blocks.columns), unit);
  return blocks;
}

void VaryingProduct::Run(const Shape& shape, const Operands& operands, const Output& output,
                         Workers& workers) const {
  if (shape.empty()) return;
  BlockOfB b = {At(operands.b, 0), operands.b_stride, operands.transpose_b,
                sizeof(float),     shape.k,           shape.n};
  // A dense column is its own transpose.
  if (shape.n == 1 && b.stride == sizeof(float)) b.transposed = true;

  const Plan plan = Choose(shape.m, shape.n, shape.k, b.transposed);
  const size_t panel = plan.tiles->largest->panel;
  const ColumnsInPlace in_place(b, panel);
  const ColumnsToPack to_pack(b, panel, *transpose_);
  const Source& columns = plan.in_place ? static_cast<const Source&>(in_place) : to_pack;
  matmul::Run({shape, RowsInPlace(operands.a, operands.a_stride), columns, *plan.tiles, output,
               BlocksFor(plan, shape, b.transposed), plan.edge},
              workers);
}

tw_matmul_info VaryingProduct::Describe(size_t m, size_t n, size_t k, bool transpose_b) const {
  const Plan plan = Choose(m, n, k, transpose_b || n == 1);
  tw_matmul_info info = matmul::Describe(*plan.tiles, m, n, 0);
  if (plan.edge.kernel != nullptr && plan.edge.start == 0) info.kernel = plan.edge.kernel->name;
  return info;
}

}  // namespace tw::matmul
