#include "src/spmm/blocking.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "src/runtime/elements.h"
#include "src/runtime/sizes.h"

namespace tw::spmm {
namespace {

// Panels are what threads divide among themselves, but large ones sort into tighter groups.
constexpr size_t kPanelRows = 256;
constexpr size_t kMinPanelRows = 32;
constexpr size_t kPanelEntries = 8192;

// With fewer nonzeros in a row of a block, moving its sums costs more than the strip leaving L1.
constexpr size_t kMinSegmentLength = 28;

// Wider strips gain nothing more from the prefetchers.
constexpr size_t kMaxStripBytes = 1024;

// Quantized kernels stride from tile to tile of the strip, and prefetchers follow them past its
// end. Without this gap they take the next worker's strip from it, which can halve the speed.
constexpr size_t kGapAfterTiles = size_t{32} << 10;

// The rest of L1 is for the weights and the sums that stream through it.
size_t StripBudget(const Cpu& cpu) { return cpu.l1_bytes * 7 / 8; }

}  // namespace

size_t ChoosePanelRows(const SparseRows& rows, const Rule<tw_spmm_kernel>& rule) {
  if (rule.blocks.nc != 0) return rule.blocks.nc;
  // A power of two divides evenly among the usual numbers of threads.
  const size_t wanted = std::max({rows.size() / kPanelEntries, rows.n / kPanelRows, size_t{2}});
  const size_t panels = std::bit_floor(std::clamp<size_t>(rows.n / kMinPanelRows, 1, wanted));
  return std::max<size_t>(DivideUp(rows.n, panels), 1);
}

size_t ChooseRangeSize(const SparseRows& rows, const Rule<tw_spmm_kernel>& rule, const Cpu& cpu) {
  if (rule.blocks.kc != 0) return rule.blocks.kc;
  const tw_spmm_kernel& widest = *rule.tiles.back();
  const uint64_t fits_l1 = StripBudget(cpu) / (widest.mr * BytesOf(widest.operand_type));
  const uint64_t columns_per_entry = uint64_t{rows.n} * rows.k / std::max<size_t>(rows.size(), 1);
  const uint64_t long_enough =
      kMinSegmentLength * std::min<uint64_t>(columns_per_entry, UINT16_MAX);
  return static_cast<size_t>(std::clamp<uint64_t>(std::max(fits_l1, long_enough), 1, UINT16_MAX));
}

Strips ChooseStrips(const PackedWeights& packed, const Selection<tw_spmm_kernel>& selection,
                    const Cpu& cpu) {
  const tw_spmm_kernel& widest = *selection.main->tiles.back();
  const size_t operand_bytes = BytesOf(widest.operand_type);
  // Unused columns take no cache, but they do take workspace.
  const size_t row_bytes = std::min({StripBudget(cpu) / std::max<size_t>(packed.max_range_used, 1),
                                     cpu.l2_bytes / packed.max_range_span, kMaxStripBytes});
  size_t pixels = row_bytes / operand_bytes / widest.mr * widest.mr;
  for (const Rule<tw_spmm_kernel>* rule : selection.rules) {
    pixels = std::max<size_t>(pixels, rule->tiles.back()->mr);
  }

  const size_t input_bytes = RoundUp(packed.max_range_span * pixels * operand_bytes, kCacheLine);
  const size_t gap = IsQuantized(widest) ? kGapAfterTiles : 0;
  if (packed.range_count == 1) return {pixels, packed.panels, input_bytes, input_bytes + gap};
  const size_t panel_bytes = packed.panel_rows * pixels * BytesOf(widest.sum_type);
  const size_t band_panels =
      std::max<size_t>(std::min(cpu.l2_bytes / 2 / panel_bytes, packed.panels), 1);
  return {pixels, band_panels, input_bytes, input_bytes + band_panels * panel_bytes + gap};
}

}  // namespace tw::spmm
