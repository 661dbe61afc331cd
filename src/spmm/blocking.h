// How an SpMM is cut up for the caches. These choices follow from the weights and the CPU alone.
#ifndef TILEWRIGHT_SRC_SPMM_BLOCKING_H_
#define TILEWRIGHT_SRC_SPMM_BLOCKING_H_

#include <cstddef>

#include "src/runtime/cpu.h"
#include "src/runtime/select.h"
#include "src/spmm/pack.h"
#include "src/spmm/sparse_rows.h"
#include "tilewright/microkernels/spmm.h"

namespace tw::spmm {

size_t ChoosePanelRows(const SparseRows& rows, const Rule<tw_spmm_kernel>& rule);

// The most used columns in a range.
size_t ChooseRangeSize(const SparseRows& rows, const Rule<tw_spmm_kernel>& rule, const Cpu& cpu);

// A worker takes a strip of pixels at a time through every range of columns. Its workspace holds
// the strip's inputs for one range, and then the partial sums of a band of panels.
struct Strips {
  size_t pixels;  // The most in a strip. At least one tile of every selected rule.
  size_t band_panels;
  size_t partials_offset;  // In bytes.
  size_t worker_bytes;
};

Strips ChooseStrips(const PackedWeights& packed, const Selection<tw_spmm_kernel>& selection,
                    const Cpu& cpu);

}  // namespace tw::spmm

#endif  // TILEWRIGHT_SRC_SPMM_BLOCKING_H_
