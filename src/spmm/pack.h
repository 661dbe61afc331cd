// Weights in the layout of tilewright/microkernels/spmm.h. Nothing in it depends on m.
#ifndef TILEWRIGHT_SRC_SPMM_PACK_H_
#define TILEWRIGHT_SRC_SPMM_PACK_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "src/runtime/memory.h"
#include "src/spmm/sparse_rows.h"
#include "tilewright/microkernels/spmm.h"

namespace tw::spmm {

constexpr bool IsQuantized(const tw_spmm_kernel& kernel) { return kernel.type == TW_I8; }

// The columns of one block. Those without a nonzero are never read.
struct ColumnRange {
  size_t first;
  const uint16_t* used;  // Relative to `first`, like the block's own columns.
  size_t used_count;

  // From the first column to the last used one. Pipelined kernels read a row even if none is used.
  [[nodiscard]] size_t span() const { return used_count == 0 ? 1 : used[used_count - 1] + 1U; }
};

struct PackedWeights {
  size_t rows = 0;
  size_t panel_rows = 0;  // The last panel may have fewer.
  size_t panels = 0;
  size_t range_count = 0;  // At least 1, so that even empty rows receive their bias.
  size_t steps = 0;        // Counts one for each weight that a group has in a row.
  size_t max_range_used = 0;
  size_t max_range_span = 0;

  Array<ColumnRange> ranges;
  Array<tw_spmm_block> blocks;  // [range][panel]

  // What the ranges and blocks point into.
  Array<uint16_t> used_columns;
  Array<tw_spmm_group> groups;
  Array<uint16_t> columns;
  Array<std::byte> weights;

  // The range of a used column.
  [[nodiscard]] size_t RangeOf(size_t column) const {
    const ColumnRange* first = ranges.data();
    return std::ranges::upper_bound(first, first + range_count, column, {}, &ColumnRange::first) -
           first - 1;
  }

  // The columns of later ranges are at least this.
  [[nodiscard]] size_t RangeLimit(size_t range) const {
    return range + 1 == range_count ? SIZE_MAX : ranges[range + 1].first;
  }

  [[nodiscard]] size_t bytes() const {
    return ranges.bytes() + blocks.bytes() + used_columns.bytes() + groups.bytes() +
           columns.bytes() + weights.bytes();
  }
};

// `rows` must be filled to the kernel's nr. A block gets up to about `panel_rows` rows and up to
// `range_used` used columns, and both must fit uint16_t. Very sparse weights get taller panels.
tw_status Pack(const SparseRows& rows, const tw_spmm_kernel& kernel, size_t panel_rows,
               size_t range_used, const tw_allocator& allocator, PackedWeights& packed);

}  // namespace tw::spmm

#endif  // TILEWRIGHT_SRC_SPMM_PACK_H_
