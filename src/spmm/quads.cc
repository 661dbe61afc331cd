#include "src/spmm/quads.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

namespace tw::spmm {
namespace {

// The most that weights of one sign may total in size, for their products with 255 to fit int16.
constexpr float kMaxPair = 128;

// Calls visit(entry) with the terms of int8 that make up a row. Less its zero point, a weight has
// nine bits, and so may take up to three.
template <typename Visit>
void ForEachTerm(std::span<const Entry> row, Visit visit) {
  for (const Entry& entry : row) {
    for (float left = entry.value; left != 0;) {
      const float term = std::clamp<float>(left, INT8_MIN, INT8_MAX);
      visit(Entry{entry.column, term});
      left -= term;
    }
  }
}

// Calls visit(segment) with the part of a row in each range that has any.
template <typename Visit>
void ForEachSegment(std::span<Entry> row, const PackedWeights& packed, Visit visit) {
  while (!row.empty()) {
    const size_t limit = packed.RangeLimit(packed.RangeOf(row[0].column));
    const auto end = std::ranges::find_if(row, [&](Entry entry) { return entry.column >= limit; });
    visit(std::span(row.begin(), end));
    row = {end, row.end()};
  }
}

// Calls visit(entry) with the segment's entries in pairs, and zeros that fill the last quad.
//
// Pairing a segment that is sorted by value from its two ends inwards joins opposite signs, which
// never saturate, and leaves only the smallest weights to pair with their own sign. A weight that
// is still too large for that takes a zero instead.
template <typename Visit>
void Pair(std::span<const Entry> segment, bool pairs_saturate, Visit visit) {
  const Entry zero = {segment[0].column, 0};
  size_t pairs = 0;
  for (; !segment.empty(); ++pairs) {
    const Entry low = segment.front();
    const Entry high = segment.back();
    const bool joins =
        segment.size() > 1 && (!pairs_saturate || std::abs(low.value + high.value) <= kMaxPair);
    const bool takes_low = joins || low.value < 0;
    const bool takes_high = joins || !takes_low;
    visit(takes_low ? low : zero);
    visit(takes_high ? high : zero);
    segment = {segment.begin() + (takes_low ? 1 : 0), segment.end() - (takes_high ? 1 : 0)};
  }
  for (size_t size = 2 * pairs; size % kQuad != 0; ++size) visit(zero);
}

// Fills `result` with the entries that produce(row, visit) gives, which it calls twice.
template <typename Produce>
tw_status Collect(size_t n, size_t k, Produce produce, const tw_allocator& allocator,
                  SparseRows& result) {
  size_t size = 0;
  for (size_t row = 0; row < n; ++row) produce(row, [&](Entry /*entry*/) { ++size; });
  TW_RETURN_IF_ERROR(result.Allocate(n, k, size, allocator));
  size = 0;
  for (size_t row = 0; row < n; ++row) {
    produce(row, [&](Entry entry) { result.entries[size++] = entry; });
    result.offsets[row + 1] = size;
  }
  return kOk;
}

}  // namespace

tw_status ArrangeQuads(const SparseRows& rows, const PackedWeights& packed, bool pairs_saturate,
                       const tw_allocator& allocator, SparseRows& quads) {
  SparseRows terms;
  const auto split = [&](size_t row, auto visit) { ForEachTerm(rows.Row(row), visit); };
  TW_RETURN_IF_ERROR(Collect(rows.n, rows.k, split, allocator, terms));

  for (size_t row = 0; pairs_saturate && row < rows.n; ++row) {
    ForEachSegment(terms.Row(row), packed,
                   [](std::span<Entry> segment) { std::ranges::sort(segment, {}, &Entry::value); });
  }
  const auto pair = [&](size_t row, auto visit) {
    ForEachSegment(terms.Row(row), packed,
                   [&](std::span<const Entry> segment) { Pair(segment, pairs_saturate, visit); });
  };
  return Collect(rows.n, rows.k, pair, allocator, quads);
}

}  // namespace tw::spmm
