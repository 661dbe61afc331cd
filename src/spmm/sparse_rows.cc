#include "src/spmm/sparse_rows.h"

#include <algorithm>
#include <array>
#include <bit>

#include "src/runtime/arguments.h"
#include "src/runtime/elements.h"
#include "tilewright/microkernels/spmm.h"

namespace tw::spmm {
namespace {

// Weight i of the caller's array, which is in the given row.
float ValueOf(const CallerWeights& weights, size_t row, size_t i) {
  if (weights.type != TW_I8) return ReadElement(weights.type, weights.values, i);
  const int8_t value = static_cast<const int8_t*>(weights.values)[i];
  return static_cast<float>(value - weights.zero_points[row]);
}

// Compares bits, so that a CPU that flushes subnormals does not change the pattern.
bool IsZero(float value) { return (std::bit_cast<uint32_t>(value) & 0x7FFFFFFFU) == 0; }

tw_status ReadDense(const CallerWeights& weights, const tw_allocator& allocator, SparseRows& rows) {
  const size_t n = weights.n;
  const size_t k = weights.k;
  size_t nonzeros = 0;
  for (size_t row = 0; row < n; ++row) {
    for (size_t i = row * k; i < (row + 1) * k; ++i) {
      nonzeros += IsZero(ValueOf(weights, row, i)) ? 0 : 1;
    }
  }
  // Writing every value and advancing only past nonzeros avoids a branch that cannot be predicted,
  // at the price of one spare entry.
  TW_RETURN_IF_ERROR(rows.Allocate(n, k, nonzeros + 1, allocator));
  size_t size = 0;
  for (size_t row = 0; row < n; ++row) {
    for (uint32_t column = 0; column < k; ++column) {
      const float value = ValueOf(weights, row, row * k + column);
      rows.entries[size] = {column, value};
      size += IsZero(value) ? 0 : 1;
    }
    rows.offsets[row + 1] = size;
  }
  return kOk;
}

tw_status ReadCsr(const CallerWeights& weights, const tw_allocator& allocator, SparseRows& rows) {
  const int32_t* offsets = weights.row_offsets;
  const auto stored = static_cast<size_t>(offsets[weights.n]);
  TW_RETURN_IF_ERROR(rows.Allocate(weights.n, weights.k, stored, allocator));
  Entry* end = rows.entries.data();
  for (size_t row = 0; row < weights.n; ++row) {
    Entry* begin = end;
    for (int32_t i = offsets[row]; i < offsets[row + 1]; ++i) {
      const auto column = static_cast<uint32_t>(weights.columns[i]);
      if (column >= weights.k) return Invalid("columns: each must be from 0 to k - 1");
      *end++ = {column, ValueOf(weights, row, static_cast<size_t>(i))};
    }
    if (!std::ranges::is_sorted(begin, end, {}, &Entry::column)) {
      std::ranges::sort(begin, end, {}, &Entry::column);
    }
    if (std::ranges::adjacent_find(begin, end, {}, &Entry::column) != end) {
      return Invalid("columns: a row names the same column twice");
    }
    end = std::remove_if(begin, end, [](Entry e) { return IsZero(e.value); });
    rows.offsets[row + 1] = static_cast<size_t>(end - rows.entries.data());
  }
  return kOk;
}

// Calls visit(column, values) for each column in which any of the rows has an entry.
template <typename Visit>
void MergeRows(const SparseRows& rows, size_t first, size_t count, Visit visit) {
  constexpr uint32_t kNoColumn = UINT32_MAX;
  std::array<std::span<const Entry>, TW_SPMM_GROUP_ROWS> left;
  for (size_t r = 0; r < count; ++r) left[r] = rows.Row(first + r);
  const auto next_column = [&](size_t r) {
    return left[r].empty() ? kNoColumn : left[r][0].column;
  };

  while (true) {
    uint32_t column = kNoColumn;
    for (size_t r = 0; r < count; ++r) column = std::min(column, next_column(r));
    if (column == kNoColumn) return;
    std::array<float, TW_SPMM_GROUP_ROWS> values = {};
    for (size_t r = 0; r < count; ++r) {
      if (next_column(r) != column) continue;
      values[r] = left[r][0].value;
      left[r] = left[r].subspan(1);
    }
    visit(column, values);
  }
}

size_t CountColumns(const SparseRows& rows, size_t first, size_t count) {
  size_t columns = 0;
  MergeRows(rows, first, count, [&](uint32_t, const auto& /*values*/) { ++columns; });
  return columns;
}

}  // namespace

tw_status SparseRows::Allocate(size_t row_count, size_t column_count, size_t entry_count,
                               const tw_allocator& allocator) {
  n = row_count;
  k = column_count;
  TW_RETURN_IF_ERROR(offsets.Allocate(allocator, n + 1));
  offsets[0] = 0;
  return entries.Allocate(allocator, entry_count);
}

tw_status CheckWeights(const CallerWeights& weights) {
  const size_t n = weights.n;
  const size_t k = weights.k;
  const int32_t* offsets = weights.row_offsets;
  TW_CHECK_DIMENSION("n", n);
  TW_CHECK_DIMENSION("k", k);
  if (offsets == nullptr) {
    if (weights.columns != nullptr) return Invalid("row_offsets: is null, but columns is not");
    TW_CHECK_MATRIX("weights", weights.values, n, k, k, BytesOf(weights.type));
    return kOk;
  }
  TW_CHECK_ARRAY("row_offsets", offsets, n + 1, sizeof(int32_t));
  if (offsets[0] != 0) return Invalid("row_offsets: must start at 0");
  if (!std::is_sorted(offsets, offsets + n + 1)) return Invalid("row_offsets: must not decrease");
  const auto stored = static_cast<size_t>(offsets[n]);
  if (stored > SaturatingMultiply(n, k)) {
    return Invalid("row_offsets: counts more than n * k weights");
  }
  TW_CHECK_ARRAY("columns", weights.columns, stored, sizeof(int32_t));
  TW_CHECK_ARRAY("weights", weights.values, stored, BytesOf(weights.type));
  return kOk;
}

tw_status ReadNonzeros(const CallerWeights& weights, const tw_allocator& allocator,
                       SparseRows& rows) {
  return weights.row_offsets == nullptr ? ReadDense(weights, allocator, rows)
                                        : ReadCsr(weights, allocator, rows);
}

size_t FilledSize(const SparseRows& rows, size_t nr) {
  size_t size = 0;
  for (size_t first = 0; first < rows.n; first += nr) {
    const size_t count = std::min(nr, rows.n - first);
    size += count * CountColumns(rows, first, count);
  }
  return size;
}

tw_status FillRuns(const SparseRows& rows, size_t nr, const tw_allocator& allocator,
                   SparseRows& filled) {
  TW_RETURN_IF_ERROR(filled.Allocate(rows.n, rows.k, FilledSize(rows, nr), allocator));
  for (size_t first = 0; first < rows.n; first += nr) {
    const size_t count = std::min(nr, rows.n - first);
    const size_t columns = CountColumns(rows, first, count);
    size_t* offsets = &filled.offsets[first];
    for (size_t r = 0; r < count; ++r) offsets[r + 1] = offsets[r] + columns;
    size_t done = 0;
    MergeRows(rows, first, count, [&](uint32_t column, const auto& values) {
      for (size_t r = 0; r < count; ++r) filled.entries[offsets[r] + done] = {column, values[r]};
      ++done;
    });
  }
  return kOk;
}

}  // namespace tw::spmm
