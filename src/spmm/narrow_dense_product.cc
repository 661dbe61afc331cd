#include "src/spmm/narrow_dense_product.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

namespace tw::spmm {
namespace {

// A packed nonzero takes this many bytes. With no more weights than that for each, a dense copy at
// most doubles the operator.
constexpr uint64_t kMaxWeightsPerNonzero = 3;

// A narrow sparse tile takes about a cycle for a nonzero. The convolution takes one for this many
// products, or to transpose a value, and some more for the call.
constexpr uint64_t kDenseProductsPerCycle = 32;
constexpr uint64_t kCyclesPerCall = 256;

constexpr size_t kRowUnit = 16;  // The dense kernels compute about this many rows, needed or not.
constexpr size_t kMinRowsInPanel = 128;
constexpr size_t kMaxPanels = 16;

size_t MostPixelsThatWin(const SparseRows& rows) {
  const uint64_t nonzeros = rows.size();
  const uint64_t weights = uint64_t{RoundUp(rows.n, kRowUnit)} * rows.k;
  if (nonzeros * kMaxWeightsPerNonzero <= weights || nonzeros <= kCyclesPerCall ||
      rows.k > TW_QUANTIZED_CONV_MAX_DEPTH) {
    return 0;
  }
  const uint64_t cycles_per_pixel = weights / kDenseProductsPerCycle + rows.n + rows.k;
  return static_cast<size_t>((nonzeros - kCyclesPerCall) / cycles_per_pixel);
}

// Fills `weights` with the panel's, zeros included, and describes its convolution.
tw_quantized_conv_params Densify(const tw_quantized_spmm_params& params,
                                 const ChannelQuantization& channels, const SparseRows& rows,
                                 Range panel, int8_t* weights) {
  for (size_t row = panel.begin; row < panel.end; ++row) {
    const int32_t zero_point = channels.zero_points[row];
    int8_t* dense = weights + (row - panel.begin) * rows.k;
    std::fill_n(dense, rows.k, static_cast<int8_t>(zero_point));
    for (const Entry& entry : rows.Row(row)) {
      dense[entry.column] = static_cast<int8_t>(static_cast<int32_t>(entry.value) + zero_point);
    }
  }
  return {.geometry = {1, rows.k, panel.size(), 1, {1}, {1}, {1}},
          .weights = weights,
          .bias = params.bias != nullptr ? params.bias + panel.begin : nullptr,
          .signed_activations = params.signed_activations,
          .input_zero_point = params.input_zero_point,
          .output_zero_point = params.output_zero_point,
          .weight_zero_points = &channels.zero_points[panel.begin],
          .weight_zero_point_count = panel.size(),
          .multipliers = params.raw_sums ? nullptr : &channels.multipliers[panel.begin],
          .multiplier_count = params.raw_sums ? 0 : panel.size(),
          .clamp = params.clamp,
          .relu = params.relu,
          .raw_sums = params.raw_sums};
}

struct Strides {
  size_t row;
  size_t pixel;
};

template <size_t kBytes>
void CopyMatrix(size_t rows, size_t m, const void* from, Strides from_strides, void* to,
                Strides to_strides) {
  for (size_t x = 0; x < m; ++x) {
    const std::byte* source = static_cast<const std::byte*>(from) + x * from_strides.pixel * kBytes;
    std::byte* target = static_cast<std::byte*>(to) + x * to_strides.pixel * kBytes;
    for (size_t row = 0; row < rows; ++row) {
      std::memcpy(target + row * to_strides.row * kBytes, source + row * from_strides.row * kBytes,
                  kBytes);
    }
  }
}

}  // namespace

NarrowDenseProduct::~NarrowDenseProduct() {
  for (tw_quantized_conv* panel : panels_) tw_quantized_conv_destroy(panel);
}

tw_status NarrowDenseProduct::Init(const tw_quantized_spmm_params& params,
                                   const ChannelQuantization& channels, const SparseRows& rows,
                                   const tw_options* options, const tw_allocator& allocator) {
  const size_t max_pixels = MostPixelsThatWin(rows);
  if (max_pixels == 0) return kOk;
  k_ = rows.k;
  rows_ = {rows.n, kRowUnit,
           std::bit_floor(std::clamp<size_t>(rows.n / kMinRowsInPanel, 1, kMaxPanels))};
  const size_t panel_rows = rows.n / rows_.parts + 2 * kRowUnit;
  Array<int8_t> weights;
  TW_RETURN_IF_ERROR(weights.Allocate(allocator, SaturatingMultiply(panel_rows, k_)));
  TW_RETURN_IF_ERROR(AllocateFilled(panels_, allocator, rows_.parts));
  bytes_ = panels_.bytes();

  size_t workspace_bytes = 0;
  for (size_t i = 0; i < rows_.parts; ++i) {
    const tw_quantized_conv_params panel =
        Densify(params, channels, rows, rows_.Part(i), weights.data());
    const tw_status status = tw_quantized_conv_create(&panel, options, &panels_[i]);
    if (status.code != TW_OK) return status.code == TW_UNSUPPORTED ? kOk : status;
    workspace_bytes = std::max(workspace_bytes, tw_quantized_conv_workspace_size(panels_[i], 1));
    bytes_ += tw_quantized_conv_describe(panels_[i]).bytes;
  }
  max_pixels_ = max_pixels;
  outputs_offset_ = RoundUp(max_pixels * k_, kCacheLine);
  workspace_offset_ = outputs_offset_ + max_pixels * panel_rows * sizeof(int32_t);
  worker_bytes_ = workspace_offset_ + workspace_bytes;
  return kOk;
}

void NarrowDenseProduct::Run(const Operands& operands, Workers& workers) const {
  workers.LimitTo(uint64_t{rows_.total} * k_ * (operands.m + 1) / kDenseProductsPerCycle);
  const Split tasks = {rows_.parts, 1, std::min(workers.count(), rows_.parts)};
  workers.Run(tasks.parts, [&](size_t task, std::byte* scratch) {
    RunPanels(operands, tasks.Part(task), scratch);
  });
}

const char* NarrowDenseProduct::FirstKernel() const {
  return tw_quantized_conv_describe(panels_[0]).kernel;
}

void NarrowDenseProduct::RunPanels(const Operands& operands, Range panels,
                                   std::byte* scratch) const {
  const size_t m = operands.m;
  const size_t out_bytes = BytesOf(operands.out_type);
  const auto copy_out = out_bytes == 1 ? CopyMatrix<1> : CopyMatrix<sizeof(int32_t)>;
  const tw_conv_sizes sizes = {.batch = 1, .in_dims = {m}};
  CopyMatrix<1>(k_, m, operands.in, {operands.in_stride, 1}, scratch, {1, k_});
  for (size_t i = panels.begin; i < panels.end; ++i) {
    const Range rows = rows_.Part(i);
    // It cannot fail, since all its arguments are ours.
    tw_quantized_conv_run(panels_[i], &sizes, scratch, scratch + outputs_offset_,
                          scratch + workspace_offset_, worker_bytes_ - workspace_offset_, nullptr);
    copy_out(rows.size(), m, scratch + outputs_offset_, {1, rows.size()},
             static_cast<std::byte*>(operands.out) + rows.begin * operands.out_stride * out_bytes,
             {operands.out_stride, 1});
  }
}

}  // namespace tw::spmm
