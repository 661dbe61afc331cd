#include "src/ops/spmm/blocking.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "src/runtime/elements.h"
#include "src/runtime/sizes.h"

namespace tw::spmm {
namespace {

// Threads divide the panels among themselves, so they want many. But the rows of a tall panel sort
// into groups with less padding.
constexpr size_t kPanelRows = 256;
constexpr size_t kMinPanelRows = 32;
constexpr size_t kPanelEntries = 8192;

// Ranges grow past L1 until a row has this many nonzeros in each. With fewer, storing and reloading
// the row's partial sums would cost more than the cache misses.
constexpr size_t kMinSegmentLength = 36;

// The same for vectors as wide as a cache line, whose loads L2 cannot keep up with. Against the
// length above, this gains 8% from 49 pixels up, and loses as much with fewer than 32.
constexpr size_t kMinSegmentLengthOfLines = 20;

// Wider strips gain nothing more from the prefetchers.
constexpr size_t kMaxStripBytes = 1024;

// The width of a strip where inputs are hardly ever used twice, so that fitting L1 gains nothing.
constexpr size_t kStreamPixels = 4096;

// Unaligned rows waste part of a cache line at each end of a strip that is read in place. Below so
// many uses of each input, that costs more than leaving L1.
constexpr float kMinUsesForL1InPlace = 10;
constexpr size_t kMinPixelsInPlace = 96;

// Copying aligns the inputs and keeps them out of each other's cache sets, which pays only if each
// is then used this often. It pays sooner if it also converts them once instead of at each use.
constexpr float kMinUsesToCopy = 16;
constexpr float kMinUsesToConvertOnce = 8;

// It also pays sooner for vectors as wide as a cache line, since each unaligned one takes two
// loads. If the inputs are aligned already, it hardly ever pays for those.
constexpr float kMinUsesToAlignLines = 6;
constexpr float kMinUsesToCopyAlignedLines = 64;

// With fewer uses than this, a copy gains more from long rows than from fitting L1.
constexpr float kMinUsesForL1 = 4;

// If a group reads more rows than this from one set, each is evicted before its next tile.
constexpr size_t kMaxRowsInOneSet = 24;

// About what one core can count on in a shared last-level cache.
constexpr size_t kUncachedBytes = size_t{8} << 20;

// Rows at a shorter period than this fall in enough sets of L1.
constexpr size_t kMinPeriod = 1024;

// Quantized kernels stride from tile to tile of the strip, and prefetchers follow them past its
// end. Without this gap they pull in the next worker's strip, which can halve the speed.
constexpr size_t kGapAfterTiles = size_t{32} << 10;

// The rest of L1 is for the weights and the sums that stream through it.
size_t StripBudget(const Cpu& cpu) { return cpu.l1_bytes * 7 / 8; }

bool LoadsLines(const tw_spmm_kernel& kernel) {
  return kernel.lanes * BytesOf(kernel.type) == kCacheLine;
}

// The pixels of a strip whose used rows take about `budget` bytes. Unused rows take no cache, but
// they do take workspace.
size_t PixelsWithin(size_t budget, const Layout& layout, const Selection<tw_spmm_kernel>& selection,
                    const Cpu& cpu) {
  const tw_spmm_kernel& widest = *selection.main->tiles.back();
  const size_t row_bytes = std::min({budget / std::max<size_t>(layout.max_range_used, 1),
                                     cpu.l2_bytes / layout.max_range_span, kMaxStripBytes});
  size_t pixels = row_bytes / BytesOf(widest.operand_type) / widest.mr * widest.mr;
  for (const Rule<tw_spmm_kernel>* rule : selection.rules) {
    pixels = std::max<size_t>(pixels, rule->tiles.back()->mr);
  }
  return pixels;
}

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
  const size_t segment_length =
      LoadsLines(widest) && !IsQuantized(widest) ? kMinSegmentLengthOfLines : kMinSegmentLength;
  const uint64_t long_enough = segment_length * std::min<uint64_t>(columns_per_entry, UINT16_MAX);
  return static_cast<size_t>(std::clamp<uint64_t>(std::max(fits_l1, long_enough), 1, UINT16_MAX));
}

[[gnu::cold]] StripPolicy ChooseStripPolicy(const Layout& layout,
                                            const Selection<tw_spmm_kernel>& selection,
                                            const Cpu& cpu) {
  const tw_spmm_kernel& widest = *selection.main->tiles.back();
  const size_t nonzeros = layout.nonzeros;
  const size_t used = layout.input_rows;
  const size_t fits_l1 = PixelsWithin(StripBudget(cpu), layout, selection, cpu);
  const bool converts = widest.operand_type != widest.type;
  const bool loads_lines = LoadsLines(widest);
  const float min_uses = converts ? kMinUsesToConvertOnce : kMinUsesToCopy;
  StripPolicy policy = {
      .uses = static_cast<float>(nonzeros) / static_cast<float>(std::max<size_t>(used, 1)),
      .min_uses_to_copy = loads_lines ? kMinUsesToAlignLines : min_uses,
      .min_uses_to_copy_lines = loads_lines ? kMinUsesToCopyAlignedLines : min_uses,
      .min_uses_in_one_set = nonzeros > kMaxRowsInOneSet * layout.groups ? 0 : 1.5F,
      .crowding_period = std::bit_ceil(
          std::max(cpu.l1_bytes * 3 / 2 / std::max<size_t>(layout.max_range_used, 1), kMinPeriod)),
      .uncached_pixels = kUncachedBytes / BytesOf(widest.type) / std::max<size_t>(used, 1),
      .in_place_pixels = fits_l1,
      .copied_pixels = fits_l1,
      .long_pixels = fits_l1};
  const size_t fits_l2 = std::max(fits_l1, PixelsWithin(cpu.l2_bytes / 4, layout, selection, cpu));
  if (layout.gathers()) policy.long_pixels = fits_l2;
  // A strip has to fit the scratch if it has partial sums, or if it is quantized and so always
  // copied. It also does if no input is used, since pipelined kernels then load from the scratch.
  if (layout.gathers() || layout.ranges.size > 1 || IsQuantized(widest) || used == 0) return policy;
  if (policy.uses < min_uses) policy.long_pixels = fits_l2;
  if (policy.uses < kMinUsesForL1) policy.copied_pixels = policy.long_pixels;
  if (nonzeros / 3 * 2 < layout.rows + used) {
    policy.in_place_pixels = kStreamPixels;
  } else if (policy.uses < kMinUsesForL1InPlace) {
    policy.in_place_pixels = std::max(fits_l1, kMinPixelsInPlace);
  }
  return policy;
}

[[gnu::cold]] Scratch ChooseScratch(const Layout& layout, size_t pixels, bool wide_sums,
                                    const Selection<tw_spmm_kernel>& selection, const Cpu& cpu) {
  const tw_spmm_kernel& widest = *selection.main->tiles.back();
  size_t padded = pixels;  // To whole tiles of any core.
  for (const Rule<tw_spmm_kernel>* rule : selection.rules) {
    padded = std::max(padded, RoundUp(pixels, rule->tiles.back()->mr));
  }
  const auto bytes_of = [&](size_t rows, tw_type type) {
    return RoundUp(rows * padded * BytesOf(type), kCacheLine);
  };
  const size_t panel_bytes = bytes_of(layout.panel_rows, widest.sum_type);
  const bool has_partial_sums = layout.ranges.size > 1;

  Scratch scratch = {.band_panels = layout.gathers() ? 1 : layout.panels};
  if (has_partial_sums) {
    scratch.band_panels =
        std::clamp<size_t>(cpu.l2_bytes / 2 / panel_bytes, 1, scratch.band_panels);
  }
  const auto add = [&](size_t bytes) {
    return std::exchange(scratch.bytes, scratch.bytes + bytes);
  };
  add(bytes_of(layout.max_range_span, widest.operand_type));
  scratch.partial_sums = add(has_partial_sums ? scratch.band_panels * panel_bytes : 0);
  scratch.gathered_inputs =
      add(layout.gathers() ? bytes_of(layout.max_range_span, widest.type) : 0);
  scratch.raw_sums = add(wide_sums ? panel_bytes : 0);
  add(IsQuantized(widest) ? kGapAfterTiles : 0);
  return scratch;
}

}  // namespace tw::spmm
