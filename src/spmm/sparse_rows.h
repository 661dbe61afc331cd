// The caller's weights in one checked form, from which they are packed.
#ifndef TILEWRIGHT_SRC_SPMM_SPARSE_ROWS_H_
#define TILEWRIGHT_SRC_SPMM_SPARSE_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "src/runtime/memory.h"
#include "tilewright/spmm.h"

namespace tw::spmm {

struct Entry {
  uint32_t column;
  float value;
};

// Each row lists its entries by ascending column.
struct SparseRows {
  size_t n = 0;
  size_t k = 0;
  Array<size_t> offsets;  // n + 1 positions in `entries`.
  Array<Entry> entries;

  [[nodiscard]] size_t size() const { return offsets[n]; }
  [[nodiscard]] std::span<const Entry> Row(size_t row) const {
    return {entries.data() + offsets[row], entries.data() + offsets[row + 1]};
  }
};

// Checks dense or CSR weights, and keeps their nonzeros.
tw_status ReadNonzeros(const tw_spmm_params& params, const tw_allocator& allocator,
                       SparseRows& rows);

// The entries that FillRuns would give.
size_t FilledSize(const SparseRows& rows, size_t nr);

// Adds explicit zeros until each run of nr rows has the same columns in all its rows.
tw_status FillRuns(const SparseRows& rows, size_t nr, const tw_allocator& allocator,
                   SparseRows& filled);

}  // namespace tw::spmm

#endif  // TILEWRIGHT_SRC_SPMM_SPARSE_ROWS_H_
