#include "src/spmm/sparse_product.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "src/runtime/elements.h"
#include "src/runtime/sizes.h"

namespace tw::spmm {
namespace {

// Copying aligns the inputs and keeps them out of each other's cache sets, which pays only if each
// is then used this often.
constexpr size_t kMinUsesToCopy = 16;

// It pays sooner if it also converts them once instead of at each use.
constexpr size_t kMinUsesToConvertOnce = 6;

// Tasks that split the pixels fight over the cache lines where they meet in each output row, which
// costs about as many cycles, and as much as fetching this many inputs again.
constexpr size_t kCyclesPerSharedRow = 400;
constexpr size_t kInputsPerSharedRow = 500;

}  // namespace

tw_status SparseProduct::Init(const SparseRows& nonzeros,
                              const Selection<tw_spmm_kernel>& selection, const Cpu& cpu,
                              const tw_allocator& allocator) {
  const Rule<tw_spmm_kernel>& rule = *selection.main;
  const tw_spmm_kernel& kernel = *rule.tiles[0];
  SparseRows filled;
  if (kernel.nr > 1) TW_RETURN_IF_ERROR(FillRuns(nonzeros, kernel.nr, allocator, filled));
  const SparseRows& rows = kernel.nr > 1 ? filled : nonzeros;
  TW_RETURN_IF_ERROR(Pack(rows, kernel, ChoosePanelRows(rows, rule),
                          ChooseRangeSize(rows, rule, cpu), allocator, packed_));
  selection_ = selection;
  strips_ = ChooseStrips(packed_, selection, cpu);
  uses_per_input_ = nonzeros.size() / std::max<size_t>(packed_.used_columns.size(), 1);
  mixed_cores_ = cpu.mixed_cores;
  return kOk;
}

tw_status SparseProduct::Init(const SparseRows& nonzeros, const tw_spmm_kernel& kernel,
                              BlockSizes blocks, const Cpu& cpu, const tw_allocator& allocator) {
  TW_RETURN_IF_ERROR(CheckKernelIsa(kernel.isa, cpu));
  named_kernel_ = &kernel;
  named_rule_ = {.isa = *FindIsa(kernel.isa), .tiles = {&named_kernel_, 1}, .blocks = blocks};
  return Init(nonzeros, {{&named_rule_, &named_rule_}, &named_rule_}, cpu, allocator);
}

void SparseProduct::Run(const Operands& operands, Workers& workers) const {
  const size_t m = operands.m;
  if (workers.count() > 1) workers.LimitTo(EstimateCycles(m));
  if (workers.count() == 1) {  // Spares the smallest jobs a dozen divisions.
    workers.Run(1, [&](size_t /*task*/, std::byte* scratch) {
      RunTask(operands, {0, m}, {0, packed_.panels}, scratch);
    });
    return;
  }

  const Grid grid = SplitAmong(workers.count(), operands);
  workers.Run(grid.pixels.parts * grid.panels.parts, [&](size_t task, std::byte* scratch) {
    RunTask(operands, grid.pixels.Part(task % grid.pixels.parts),
            grid.panels.Part(task / grid.pixels.parts), scratch);
  });
}

const char* SparseProduct::FirstKernel(size_t m) const {
  return NextStrip(*selection_.main, m, {0, m}).kernel->name;
}

// A step, or the transfer of a row, takes about 4 cycles and another for every 4 pixels.
uint64_t SparseProduct::EstimateCycles(size_t m) const {
  return (uint64_t{packed_.steps} + packed_.rows + packed_.used_columns.size()) * (4 + m / 4);
}

// Tasks that split the panels share no output, but each reads all the inputs. The cheaper axis
// takes as many parts as it can, and the other takes the rest.
SparseProduct::Grid SparseProduct::SplitAmong(size_t workers, const Operands& operands) const {
  const size_t m = operands.m;
  const size_t tasks = TasksFor(workers, mixed_cores_);
  const size_t mr = selection_.main->tiles.back()->mr;
  const auto most_pixel_parts = static_cast<size_t>(std::clamp<uint64_t>(
      EstimateCycles(m) / packed_.rows / kCyclesPerSharedRow, 1, DivideUp(m, mr)));
  // Tasks meet at multiples of a cache line's worth of pixels, where the tile allows it.
  Grid grid = {{m, std::gcd(mr, kCacheLine / BytesOf(operands.in_type))}, {packed_.panels, 1}};
  const uint64_t columns = packed_.used_columns.size();
  // Bytes take four times the pixels of f32 to fill as many cache lines.
  const size_t long_stretch = kLongStretch * (BytesOf(operands.in_type) == 1 ? 4 : 1);
  if (m / tasks >= long_stretch ||
      (columns >= packed_.rows && columns * m > uint64_t{packed_.rows} * kInputsPerSharedRow)) {
    grid.pixels.parts = std::min(tasks, most_pixel_parts);
    grid.panels.parts = std::min(tasks / grid.pixels.parts, packed_.panels);
  } else {
    size_t& parts = grid.panels.parts;
    parts = std::min(tasks, packed_.panels);
    while (tasks % parts != 0 && tasks / parts < most_pixel_parts) --parts;
    grid.pixels.parts = std::min(tasks / parts, most_pixel_parts);
  }
  return grid;
}

// The last two tiles share what remains evenly, since a narrow tile costs nearly as much as a
// middling one.
SparseProduct::Strip SparseProduct::NextStrip(const Rule<tw_spmm_kernel>& rule, size_t m,
                                              Range pixels) const {
  const size_t left = pixels.size();
  const size_t mr = rule.tiles.back()->mr;
  if (left > 2 * mr) {
    return {rule.tiles.back(), pixels.begin, std::min(strips_.pixels, left - mr - 1) / mr * mr};
  }
  // A one-pixel tile sums in its own order, so where tasks happen to end must never call for it.
  const size_t wanted =
      std::max(left > mr ? DivideUp(left, 2) : left, std::min({m, mr, size_t{2}}));
  const tw_spmm_kernel* kernel = *std::ranges::find_if(
      rule.tiles, [&](const tw_spmm_kernel* tile) { return tile->mr >= wanted; });
  return {kernel, pixels.begin, std::min<size_t>(left, kernel->mr)};
}

bool SparseProduct::ReadsInPlace(const Operands& operands, Strip strip, Range panels) const {
  const tw_spmm_kernel& kernel = *strip.kernel;
  const bool converts = kernel.operand_type != operands.in_type;
  if ((converts && !kernel.can_convert_in) || strip.pixels % kernel.mr != 0) return false;
  // A quantized kernel has no stride but its tile's width.
  if (IsQuantized(kernel)) return operands.in_stride == kernel.mr;
  // Rows that follow one another with no gap are already what a copy would make.
  if (!converts && operands.in_stride == strip.pixels) return true;
  return uint64_t{uses_per_input_} * panels.size() <
         uint64_t{converts ? kMinUsesToConvertOnce : kMinUsesToCopy} * packed_.panels;
}

void SparseProduct::RunTask(const Operands& operands, Range pixels, Range panels,
                            std::byte* scratch) const {
  const Rule<tw_spmm_kernel>& rule = selection_.ForThisThread();
  for (size_t first = panels.begin; first < panels.end; first += strips_.band_panels) {
    const Range band = {first, std::min(first + strips_.band_panels, panels.end)};
    for (size_t x = pixels.begin; x < pixels.end;) {
      const Strip strip = NextStrip(rule, operands.m, {x, pixels.end});
      RunStrip(operands, strip, band, scratch);
      x += strip.pixels;
    }
  }
}

void SparseProduct::RunStrip(const Operands& operands, Strip strip, Range panels,
                             std::byte* scratch) const {
  const tw_spmm_kernel& kernel = *strip.kernel;
  const bool converts = kernel.operand_type != operands.in_type;
  tw_spmm_copy_fn* const copy = converts && IsQuantized(kernel) ? kernel.copy_flipped : kernel.copy;
  const size_t in_bytes = BytesOf(operands.in_type);
  const size_t out_bytes = BytesOf(operands.out_type);
  const size_t sum_bytes = BytesOf(kernel.sum_type);
  const size_t padded_pixels = std::max<size_t>(strip.pixels, kernel.mr);
  const bool in_place = ReadsInPlace(operands, strip, panels);

  tw_spmm_operands call = {.m = strip.pixels,
                           .in = scratch,
                           .in_stride = in_place ? operands.in_stride : padded_pixels,
                           .partial_stride = padded_pixels,
                           .out_stride = operands.out_stride,
                           .clamp = operands.clamp,
                           .convert_in = in_place && converts,
                           .requantization = operands.requantization};
  for (size_t r = 0; r < packed_.range_count; ++r) {
    const ColumnRange& range = packed_.ranges[r];
    if (range.used_count != 0) {
      const std::byte* in = static_cast<const std::byte*>(operands.in) +
                            (range.first * operands.in_stride + strip.x) * in_bytes;
      if (in_place) {
        call.in = in;
      } else {
        copy(strip.pixels, range.used, range.used_count, in, operands.in_stride, scratch,
             padded_pixels);
      }
    }
    for (size_t panel = panels.begin; panel < panels.end; ++panel) {
      const size_t row = panel * packed_.panel_rows;
      call.bias = r == 0 ? static_cast<const std::byte*>(operands.bias) + row * sum_bytes : nullptr;
      if (packed_.range_count > 1) {
        const size_t band_row = row - panels.begin * packed_.panel_rows;
        call.partials = scratch + strips_.partials_offset + band_row * padded_pixels * sum_bytes;
      }
      if (r + 1 == packed_.range_count) {
        call.out = static_cast<std::byte*>(operands.out) +
                   (row * operands.out_stride + strip.x) * out_bytes;
        if (operands.multipliers != nullptr) call.multipliers = operands.multipliers + row;
      }
      kernel.multiply(&packed_.blocks[r * packed_.panels + panel], &call);
    }
  }
}

}  // namespace tw::spmm
