#include "src/spmm/pack.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>

#include "src/runtime/elements.h"
#include "src/spmm/quads.h"

namespace tw::spmm {
namespace {

static_assert(std::endian::native == std::endian::little,
              "Kernels take a step's first column from the low bits of one word.");

constexpr size_t kGroupRows = TW_SPMM_GROUP_ROWS;

// The strip has a row for every column of a range, so this bounds what unused ones add to it.
constexpr size_t kMaxSpanPerUsedColumn = 4;

// Every panel has a block in every range, even if that is empty. Past a number that costs nothing,
// blocks may grow only with the entries and the rows, and not with n * k.
constexpr size_t kFreeBlocks = 4096;
constexpr size_t kEntriesPerBlock = 16;
constexpr size_t kMaxPanelRows = UINT16_MAX - UINT16_MAX % kGroupRows;

// How a kernel's steps hold their entries.
struct StepLayout {
  explicit StepLayout(const tw_spmm_kernel& kernel)
      : weight_type(IsQuantized(kernel) ? TW_I8 : kernel.operand_type),
        nr(kernel.nr),
        depth(IsQuantized(kernel) ? kQuad : 1),
        column_scale(IsQuantized(kernel) ? TW_SPMM_QUAD_COLUMN_SCALE : 1) {}

  // Where entry i of the given row goes, among the values of a group of `rows`.
  [[nodiscard]] size_t Position(size_t i, size_t row, size_t rows) const {
    const size_t within_step = i & (depth - 1);
    return (i - within_step) * rows + row * depth + within_step;
  }

  tw_type weight_type;
  size_t nr;
  size_t depth;  // The entries of one row in a step. A power of two.
  size_t column_scale;
};

// Cuts the used columns into ranges of near-equal size.
tw_status SplitColumns(const SparseRows& rows, size_t range_used, size_t span_limit,
                       const tw_allocator& allocator, PackedWeights& packed) {
  Array<bool> is_used;
  TW_RETURN_IF_ERROR(AllocateFilled(is_used, allocator, rows.k));
  for (size_t i = 0; i < rows.size(); ++i) is_used[rows.entries[i].column] = true;
  const auto used = static_cast<size_t>(std::ranges::count(is_used, true));

  const size_t full_ranges = std::max<size_t>(DivideUp(used, range_used), 1);
  const size_t max_used = DivideUp(used, full_ranges);
  const size_t max_span = std::min(range_used * kMaxSpanPerUsedColumn, span_limit);
  TW_RETURN_IF_ERROR(packed.ranges.Allocate(allocator, full_ranges + rows.k / max_span));
  TW_RETURN_IF_ERROR(packed.used_columns.Allocate(allocator, used));

  ColumnRange* range = packed.ranges.data();
  uint16_t* next_used = packed.used_columns.data();
  *range = {0, next_used, 0};
  packed.max_range_span = range->span();
  for (size_t column = 0; column < rows.k; ++column) {
    if (!is_used[column]) continue;
    if (range->used_count == 0) range->first = column;
    if (range->used_count == max_used || column - range->first >= max_span) {
      *++range = {column, next_used, 0};
    }
    *next_used++ = static_cast<uint16_t>(column - range->first);
    packed.max_range_used = std::max(packed.max_range_used, ++range->used_count);
    packed.max_range_span = std::max(packed.max_range_span, range->span());
  }
  packed.range_count = static_cast<size_t>(range - packed.ranges.data()) + 1;
  return kOk;
}

size_t FewestPanelRows(const SparseRows& rows, size_t ranges) {
  const size_t blocks = std::max((rows.size() + rows.n) / kEntriesPerBlock, kFreeBlocks);
  return std::min(DivideUp(rows.n, DivideUp(blocks, ranges)), kMaxPanelRows);
}

// The part of a run of nr rows that lies in one block.
struct Segment {
  uint32_t row;    // The run's first.
  uint32_t start;  // Where the segment starts in each of the run's rows.
  uint32_t length;
};

class Packer {
 public:
  Packer(const SparseRows& rows, const StepLayout& layout, PackedWeights& packed)
      : rows_(rows), layout_(layout), group_runs_(kGroupRows / layout.nr), packed_(packed) {}

  tw_status Pack(const tw_allocator& allocator) {
    const size_t blocks = SaturatingMultiply(packed_.range_count, packed_.panels);
    TW_RETURN_IF_ERROR(packed_.blocks.Allocate(allocator, blocks));
    TW_RETURN_IF_ERROR(CollectSegments(allocator));

    size_t groups = 0;
    for (size_t block = 0; block < blocks; ++block) {
      // Rows of similar length need little padding, and make the loops' exits predictable.
      std::ranges::sort(SegmentsOf(block), [](const Segment& a, const Segment& b) {
        return a.length != b.length ? a.length > b.length : a.row < b.row;
      });
      ForEachGroup(block, [&](std::span<const Segment> group) {
        ++groups;
        packed_.steps += group[0].length;
      });
    }

    TW_RETURN_IF_ERROR(packed_.groups.Allocate(allocator, groups));
    TW_RETURN_IF_ERROR(packed_.columns.Allocate(allocator, (packed_.steps + blocks) * group_runs_));
    TW_RETURN_IF_ERROR(packed_.weights.Allocate(
        allocator, SaturatingMultiply(packed_.steps, kGroupRows * BytesOf(layout_.weight_type))));
    WriteBlocks();
    return kOk;
  }

 private:
  // Calls visit(block, segment). An empty segment has a job only in the first range, which starts
  // from the bias, and in the last, which stores. The others would be most of a very sparse matrix.
  template <typename Visit>
  void ForEachSegment(Visit visit) const {
    const size_t last = packed_.range_count - 1;
    for (uint32_t first_row = 0; first_row < rows_.n; first_row += layout_.nr) {
      const std::span<const Entry> row = rows_.Row(first_row);
      uint32_t end = 0;
      for (size_t range = 0;;) {
        const size_t limit = packed_.RangeLimit(range);
        const uint32_t start = end;
        while (end < row.size() && row[end].column < limit) ++end;
        visit(range * packed_.panels + first_row / packed_.panel_rows,
              Segment{first_row, start, end - start});
        if (range == last) break;
        range = end < row.size() ? packed_.RangeOf(row[end].column) : last;
      }
    }
  }

  // A counting sort by block.
  tw_status CollectSegments(const tw_allocator& allocator) {
    const size_t blocks = packed_.blocks.size();
    TW_RETURN_IF_ERROR(AllocateFilled(block_starts_, allocator, blocks + 1));
    ForEachSegment([&](size_t block, Segment /*segment*/) { ++block_starts_[block]; });
    std::partial_sum(block_starts_.begin(), block_starts_.end(), block_starts_.begin());
    TW_RETURN_IF_ERROR(segments_.Allocate(allocator, block_starts_[blocks]));
    ForEachSegment(
        [&](size_t block, Segment segment) { segments_[--block_starts_[block]] = segment; });
    return kOk;
  }

  std::span<Segment> SegmentsOf(size_t block) {
    return {segments_.data() + block_starts_[block], segments_.data() + block_starts_[block + 1]};
  }

  template <typename Visit>
  void ForEachGroup(size_t block, Visit visit) {
    const std::span<const Segment> segments = SegmentsOf(block);
    for (size_t i = 0; i < segments.size(); i += group_runs_) {
      visit(segments.subspan(i, std::min(group_runs_, segments.size() - i)));
    }
  }

  void WriteBlocks() {
    tw_spmm_group* next_group = packed_.groups.data();
    uint16_t* columns = packed_.columns.data();
    std::byte* weights = packed_.weights.data();
    for (size_t block = 0; block < packed_.blocks.size(); ++block) {
      const ColumnRange& range = packed_.ranges[block / packed_.panels];
      packed_.blocks[block] = {next_group, 0, range.span(), columns, weights};
      ForEachGroup(block, [&](std::span<const Segment> group) {
        *next_group++ = WriteGroup(group, range.first, columns, weights);
        ++packed_.blocks[block].group_count;
        columns += group[0].length * group_runs_;
        weights += group[0].length * kGroupRows * BytesOf(layout_.weight_type);
      });
      columns = std::fill_n(columns, group_runs_, 0);  // For pipelined kernels to load ahead.
    }
  }

  tw_spmm_group WriteGroup(std::span<const Segment> group, size_t first_column, uint16_t* columns,
                           void* weights) const {
    const std::span<const Entry> longest = EntriesOf(group[0], group[0].row);
    tw_spmm_group header = {{}, static_cast<uint16_t>(longest.size() / layout_.depth)};
    for (size_t slot = 0; slot < kGroupRows; ++slot) {
      const size_t run = slot / layout_.nr;
      const Segment& segment = group[std::min(run, group.size() - 1)];
      const size_t row = std::min(segment.row + slot % layout_.nr, rows_.n - 1);
      header.rows[slot] = static_cast<uint16_t>(row % packed_.panel_rows);

      const std::span<const Entry> entries = EntriesOf(segment, row);
      const Entry padding = {ColumnOnlyIn(longest, entries), 0.0F};
      for (size_t i = 0; i < longest.size(); ++i) {
        const Entry entry = i < entries.size() ? entries[i] : padding;
        columns[layout_.Position(i, run, group_runs_)] =
            static_cast<uint16_t>((entry.column - first_column) * layout_.column_scale);
        WriteWeight(weights, layout_.Position(i, slot, kGroupRows), entry.value);
      }
    }
    return header;
  }

  void WriteWeight(void* weights, size_t i, float value) const {
    if (layout_.weight_type == TW_I8) {
      static_cast<int8_t*>(weights)[i] = static_cast<int8_t>(value);
    } else {
      WriteElement(layout_.weight_type, weights, i, value);
    }
  }

  [[nodiscard]] std::span<const Entry> EntriesOf(const Segment& segment, size_t row) const {
    return rows_.Row(row).subspan(segment.start, segment.length);
  }

  // Padding must sit where the row's true weight is zero. Anywhere else, an infinite input would
  // turn an infinite sum into NaN. Quads are not in order, but for them any used column will do.
  static uint32_t ColumnOnlyIn(std::span<const Entry> longer, std::span<const Entry> shorter) {
    size_t i = 0;
    for (const Entry& entry : longer) {
      while (i < shorter.size() && shorter[i].column < entry.column) ++i;
      if (i == shorter.size() || shorter[i].column != entry.column) return entry.column;
    }
    return longer.empty() ? 0 : longer[0].column;
  }

  const SparseRows& rows_;
  StepLayout layout_;
  size_t group_runs_;
  PackedWeights& packed_;
  Array<Segment> segments_;
  Array<size_t> block_starts_;  // Positions in segments_.
};

}  // namespace

tw_status Pack(const SparseRows& rows, const tw_spmm_kernel& kernel, size_t panel_rows,
               size_t range_used, const tw_allocator& allocator, PackedWeights& packed) {
  const StepLayout layout(kernel);
  TW_RETURN_IF_ERROR(
      SplitColumns(rows, range_used, UINT16_MAX / layout.column_scale, allocator, packed));
  packed.rows = rows.n;
  packed.panel_rows =
      RoundUp(std::max(panel_rows, FewestPanelRows(rows, packed.range_count)), kGroupRows);
  packed.panels = DivideUp(rows.n, packed.panel_rows);
  SparseRows quads;
  if (IsQuantized(kernel)) {
    TW_RETURN_IF_ERROR(ArrangeQuads(rows, packed, kernel.pairs_saturate, allocator, quads));
  }
  return Packer(IsQuantized(kernel) ? quads : rows, layout, packed).Pack(allocator);
}

}  // namespace tw::spmm
