// How an SpMM is cut up for the caches.
//
// A worker takes a strip of pixels at a time through every range of columns. It either copies the
// strip's inputs to its scratch or reads them in place. With several ranges, the partial sums of a
// band of panels wait in the scratch between them.
#ifndef TILEWRIGHT_SRC_OPS_SPMM_BLOCKING_H_
#define TILEWRIGHT_SRC_OPS_SPMM_BLOCKING_H_

#include <cstddef>
#include <cstdint>

#include "src/ops/spmm/layout.h"
#include "src/ops/spmm/sparse_rows.h"
#include "src/runtime/cpu.h"
#include "src/runtime/select.h"
#include "src/runtime/sizes.h"
#include "tilewright/microkernels/spmm.h"

namespace tw::spmm {

size_t ChoosePanelRows(const SparseRows& rows, const Rule<tw_spmm_kernel>& rule);

// The most used columns in a range.
size_t ChooseRangeSize(const SparseRows& rows, const Rule<tw_spmm_kernel>& rule, const Cpu& cpu);

// Decides whether a run copies its inputs, and how wide its strips are.
struct StripPolicy {
  struct Choice {
    bool in_place;
    size_t pixels;  // The most in a strip.
  };

  // `share` is the fraction of all rows that one copy of the inputs would serve.
  [[nodiscard]] Choice For(size_t m, const void* in, size_t stride_bytes, float share) const {
    const auto is_near_multiple_of = [shifted = stride_bytes + kCacheLine / 2](size_t period) {
      return period <= shifted && (shifted & (period - 1)) < kCacheLine;
    };
    const bool crowded = crowding_period <= kWayBytes && is_near_multiple_of(crowding_period);
    const bool uncached = m >= uncached_pixels;
    const bool aligned = (reinterpret_cast<uintptr_t>(in) | stride_bytes) % kCacheLine == 0;
    // Inputs that several cores read come from another's cache, which a copy fetches faster.
    float min_uses = aligned && share == 1 ? min_uses_to_copy_lines : min_uses_to_copy;
    // Each use in place would miss L1. A copy pays sooner if it might miss L2 as well.
    if (crowded || uncached) {
      min_uses = is_near_multiple_of(kWayBytes) ? min_uses_in_one_set : uncached ? 2 : 5;
    }
    if (uses * share < min_uses) return {true, in_place_pixels};
    return {false, uncached ? long_pixels : copied_pixels};
  }

  float uses;  // How often a row of input is read: the mean number of nonzeros in a used column.
  float min_uses_to_copy;
  float min_uses_to_copy_lines;  // The same, if every row of input starts a cache line.
  float min_uses_in_one_set;     // The same, if every row of input starts in the same set of L1.
  // A power of two. Rows at a stride near a multiple of it fall in too few sets to stay in L1.
  size_t crowding_period;
  size_t uncached_pixels;  // From this m on, the inputs are likely to come from memory.
  // The widths of strips. Each is at least one tile of every selected rule.
  size_t in_place_pixels;
  size_t copied_pixels;
  size_t long_pixels;  // For a copy or gather that prefetchers can follow. At least copied_pixels.
};

StripPolicy ChooseStripPolicy(const Layout& layout, const Selection<tw_spmm_kernel>& selection,
                              const Cpu& cpu);

// A worker's scratch, which starts with the copy of a strip's inputs for one range. In bytes.
struct Scratch {
  size_t band_panels;
  size_t partial_sums;
  size_t gathered_inputs;
  size_t raw_sums;  // Of one panel, for layers whose sums pass int32.
  size_t bytes;
};

// For strips of up to `pixels`.
Scratch ChooseScratch(const Layout& layout, size_t pixels, bool wide_sums,
                      const Selection<tw_spmm_kernel>& selection, const Cpu& cpu);

}  // namespace tw::spmm

#endif  // TILEWRIGHT_SRC_OPS_SPMM_BLOCKING_H_
