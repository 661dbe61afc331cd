// The change between channels-last and channel-major.
#include "tilewright/transpose.h"

#include <algorithm>
#include <array>
#include <bit>

#include "gen/transpose/tables.h"
#include "src/ops/layers/call.h"
#include "src/runtime/arguments.h"
#include "src/runtime/copy_grid.h"

namespace tw::layers {
namespace {

// At most strides, a block fits L1, and its rows on both sides are whole cache lines.
constexpr size_t kBlockBytes = 16384;
constexpr size_t kBlockSide = 64;
constexpr size_t kBytesPerCycle = 8;

// A set of L1 has about this many lines.
constexpr size_t kRowsInOneSet = 8;

// The height of a narrow block. The next block still finds its lines of input in L1.
constexpr size_t kCrowdedBlockRows = 256;

struct Block {
  size_t rows;
  size_t columns;
};

// How many rows at this stride L1 can hold a line of.
size_t RowsInL1(size_t stride) {
  const size_t period = size_t{1} << std::countr_zero(stride | kWayBytes);
  return kRowsInOneSet * kWayBytes / period;
}

Block BlockFor(const tw_transpose_params& params, size_t in_stride, size_t out_stride) {
  const size_t bytes = params.element_bytes;
  // Each column becomes a row of the output. Those must stay in L1 until their lines are full.
  if (const size_t columns = RowsInL1(out_stride); columns < std::min(params.columns, kBlockSide)) {
    // Input that cannot stay there either is read in whole lines.
    const bool input_leaves = RowsInL1(in_stride) < kBlockSide;
    return {kCrowdedBlockRows, input_leaves ? std::max(columns, kCacheLine / bytes) : columns};
  }
  const auto side_beside = [&](size_t other) {
    return std::max<size_t>(kBlockBytes / bytes / kBlockSide / std::max<size_t>(other, 1), 1) *
           kBlockSide;
  };
  const size_t columns = side_beside(std::min(params.rows, kBlockSide));
  return {side_beside(std::min(params.columns, columns)), columns};
}

// Kernels use vectors on up to four channels, and on matrices whose rows and columns fill one.
constexpr size_t kFewChannels = 4;
constexpr size_t kVectorBytes = 16;
constexpr size_t kVectorColumns = 8;

// The long side of a piece that is padded on the stack.
constexpr size_t kPaddedLength = 128;

bool NeedsPadding(const tw_pack_args& args, size_t bytes) {
  const bool few_rows = args.rows > kFewChannels && args.rows * bytes < kVectorBytes;
  const bool few_columns = args.columns > kFewChannels && args.columns < kVectorColumns;
  return bytes < 4 && (few_rows || few_columns) &&
         std::max(args.rows, args.columns) >= kPaddedLength / 4;
}

// Transposes pieces of a long matrix on the stack, where its short side is padded to a vector.
[[gnu::noinline]] void TransposePadded(tw_transpose_fn* kernel, const tw_pack_args& args,
                                       size_t bytes) {
  alignas(kCacheLine) std::array<std::byte, kPaddedLength * kVectorBytes> in = {};
  alignas(kCacheLine) std::array<std::byte, kPaddedLength * kVectorBytes> out;
  const bool wide = args.rows < args.columns;
  const size_t length = std::max(args.rows, args.columns);
  for (size_t first = 0; first < length; first += kPaddedLength) {
    const size_t count = std::min(length - first, kPaddedLength);
    const size_t rows = wide ? args.rows : count;
    const size_t columns = wide ? count : args.columns;
    tw_pack_args padded = {.rows = wide ? kVectorBytes / bytes : RoundUp(count, kVectorBytes),
                           .columns = wide ? RoundUp(count, kVectorColumns) : kVectorColumns,
                           .in = in.data(),
                           .out = out.data()};
    padded.in_stride = padded.columns * bytes;
    padded.out_stride = padded.rows * bytes;
    const auto* from =
        static_cast<const std::byte*>(args.in) + first * (wide ? bytes : args.in_stride);
    auto* to = static_cast<std::byte*>(args.out) + first * (wide ? args.out_stride : bytes);
    CopyGrid({in.data(), 0, padded.in_stride}, {from, 0, args.in_stride}, 1, rows, columns * bytes);
    kernel(&padded);
    CopyGrid({to, 0, args.out_stride}, {out.data(), 0, padded.out_stride}, 1, columns,
             rows * bytes);
  }
}

void TransposeBlock(tw_transpose_fn* kernel, const tw_pack_args& args, size_t bytes) {
  if (args.rows == 1 || args.columns == 1) {  // Without gaps, this is one plain copy.
    CopyGrid({args.out, bytes, args.out_stride}, {args.in, args.in_stride, bytes}, args.rows,
             args.columns, bytes);
  } else if (NeedsPadding(args, bytes)) {
    TransposePadded(kernel, args, bytes);
  } else {
    kernel(&args);
  }
}

tw_status Transpose(const tw_transpose_params& params, const void* in, void* out,
                    const tw_options* options, const tw_threads* threads) {
  const size_t bytes = params.element_bytes;
  if (bytes != 1 && bytes != 2 && bytes != 4) return Invalid("element_bytes: must be 1, 2 or 4");
  TW_CHECK_DIMENSION("batch", params.batch);
  TW_CHECK_DIMENSION("rows", params.rows);
  TW_CHECK_DIMENSION("columns", params.columns);
  const size_t in_rows = SaturatingMultiply(params.batch, params.rows);
  const size_t out_rows = SaturatingMultiply(params.batch, params.columns);
  size_t in_stride = StrideOr(params.in_stride, params.columns);
  size_t out_stride = StrideOr(params.out_stride, params.rows);
  TW_CHECK_MATRIX("in", in, in_rows, params.columns, in_stride, bytes);
  TW_CHECK_MATRIX("out", out, out_rows, params.rows, out_stride, bytes);
  in_stride = BoundedStride(in_rows, params.columns, in_stride) * bytes;
  out_stride = BoundedStride(out_rows, params.rows, out_stride) * bytes;

  const tw_transpose_kernels* kernels = nullptr;
  TW_RETURN_IF_ERROR(FindKernels<transpose::Rules>(options, kernels));
  tw_transpose_fn* const wide_kernel = bytes == 2 ? kernels->x16 : kernels->x32;
  tw_transpose_fn* const kernel = bytes == 1 ? kernels->x8 : wide_kernel;

  const Block size = BlockFor(params, in_stride, out_stride);
  const size_t block_rows = size.rows;
  const size_t block_columns = size.columns;
  // The last block of each direction also takes what is left over.
  const size_t row_blocks = std::max<size_t>(params.rows / block_rows, params.rows != 0);
  const size_t column_blocks =
      std::max<size_t>(params.columns / block_columns, params.columns != 0);
  const auto run_block = [&](size_t block) {
    const size_t i = block / column_blocks % row_blocks;
    const size_t j = block % column_blocks;
    const size_t matrix = block / column_blocks / row_blocks;
    const size_t row = i * block_rows;
    const size_t column = j * block_columns;
    const tw_pack_args args = {
        .rows = i + 1 == row_blocks ? params.rows - row : block_rows,
        .columns = j + 1 == column_blocks ? params.columns - column : block_columns,
        .in = static_cast<const std::byte*>(in) + (matrix * params.rows + row) * in_stride +
              column * bytes,
        .in_stride = in_stride,
        .out = static_cast<std::byte*>(out) + (matrix * params.columns + column) * out_stride +
               row * bytes,
        .out_stride = out_stride};
    TransposeBlock(kernel, args, bytes);
  };
  return ForEachRange(threads, params.batch * row_blocks * column_blocks,
                      in_rows * params.columns * bytes / kBytesPerCycle,
                      [&](size_t begin, size_t end) {
                        for (size_t block = begin; block < end; ++block) run_block(block);
                      });
}

}  // namespace
}  // namespace tw::layers

tw_status tw_transpose(const tw_transpose_params* params, const void* in, void* out,
                       const tw_options* options, const tw_threads* threads) {
  if (params == nullptr) return tw::layers::kNullParams;
  return tw::layers::Transpose(*params, in, out, options, threads);
}
