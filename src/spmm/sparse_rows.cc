#include "src/spmm/sparse_rows.h"

#include <algorithm>
#include <array>
#include <bit>

#include "src/runtime/arguments.h"
#include "src/runtime/elements.h"
#include "tilewright/microkernels/spmm.h"

namespace tw::spmm {
namespace {

tw_status Allocate(size_t n, size_t k, size_t entries, const tw_allocator& allocator,
                   SparseRows& rows) {
  rows.n = n;
  rows.k = k;
  TW_RETURN_IF_ERROR(rows.offsets.Allocate(allocator, n + 1));
  rows.offsets[0] = 0;
  return rows.entries.Allocate(allocator, entries);
}

// Compares bits, so that a CPU that flushes subnormals does not change the pattern.
bool IsNonzero(tw_type type, const void* array, size_t i) {
  return type == TW_F16
             ? (static_cast<const uint16_t*>(array)[i] & 0x7FFFU) != 0
             : (std::bit_cast<uint32_t>(static_cast<const float*>(array)[i]) & 0x7FFFFFFFU) != 0;
}

tw_status ReadDense(const tw_spmm_params& params, const tw_allocator& allocator, SparseRows& rows) {
  const tw_type type = params.type;
  const size_t n = params.n;
  const size_t k = params.k;
  if (params.columns != nullptr) return Invalid("row_offsets: is null, but columns is not");
  TW_CHECK_MATRIX("weights", params.weights, n, k, k, BytesOf(type));

  size_t nonzeros = 0;
  for (size_t i = 0; i < n * k; ++i) nonzeros += IsNonzero(type, params.weights, i) ? 1 : 0;
  // Writing every value and advancing only past nonzeros avoids a branch that cannot be predicted,
  // at the price of one spare entry.
  TW_RETURN_IF_ERROR(Allocate(n, k, nonzeros + 1, allocator, rows));
  size_t size = 0;
  for (size_t row = 0; row < n; ++row) {
    for (uint32_t column = 0; column < k; ++column) {
      rows.entries[size] = {column, ReadElement(type, params.weights, row * k + column)};
      size += IsNonzero(type, params.weights, row * k + column) ? 1 : 0;
    }
    rows.offsets[row + 1] = size;
  }
  return kOk;
}

tw_status ReadCsr(const tw_spmm_params& params, const tw_allocator& allocator, SparseRows& rows) {
  const int32_t* offsets = params.row_offsets;
  TW_CHECK_ARRAY("row_offsets", offsets, params.n + 1, sizeof(int32_t));
  if (offsets[0] != 0) return Invalid("row_offsets: must start at 0");
  if (!std::is_sorted(offsets, offsets + params.n + 1)) {
    return Invalid("row_offsets: must not decrease");
  }
  const auto stored = static_cast<size_t>(offsets[params.n]);
  if (stored > SaturatingMultiply(params.n, params.k)) {
    return Invalid("row_offsets: counts more than n * k weights");
  }
  TW_CHECK_ARRAY("columns", params.columns, stored, sizeof(int32_t));
  TW_CHECK_ARRAY("weights", params.weights, stored, BytesOf(params.type));

  TW_RETURN_IF_ERROR(Allocate(params.n, params.k, stored, allocator, rows));
  Entry* end = rows.entries.data();
  for (size_t row = 0; row < params.n; ++row) {
    Entry* begin = end;
    for (int32_t i = offsets[row]; i < offsets[row + 1]; ++i) {
      const auto column = static_cast<uint32_t>(params.columns[i]);
      if (column >= params.k) return Invalid("columns: each must be from 0 to k - 1");
      *end++ = {column, ReadElement(params.type, params.weights, static_cast<size_t>(i))};
    }
    if (!std::ranges::is_sorted(begin, end, {}, &Entry::column)) {
      std::ranges::sort(begin, end, {}, &Entry::column);
    }
    if (std::ranges::adjacent_find(begin, end, {}, &Entry::column) != end) {
      return Invalid("columns: a row names the same column twice");
    }
    end = std::remove_if(begin, end, [](Entry e) { return !IsNonzero(TW_F32, &e.value, 0); });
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

tw_status ReadNonzeros(const tw_spmm_params& params, const tw_allocator& allocator,
                       SparseRows& rows) {
  return params.row_offsets == nullptr ? ReadDense(params, allocator, rows)
                                       : ReadCsr(params, allocator, rows);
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
  TW_RETURN_IF_ERROR(Allocate(rows.n, rows.k, FilledSize(rows, nr), allocator, filled));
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
