#include "src/runtime/copy_grid.h"

#include <cstring>
#include <utility>

namespace tw {
namespace {

constexpr size_t kLongestPiece = 32;

struct Items {
  template <typename Copy>
  void ForEach(Copy copy) const {
    const size_t count = columns;
    const size_t to_step = to.column_step;
    const size_t from_step = from.column_step;
    for (size_t row = 0; row < rows; ++row) {
      auto* const target = static_cast<std::byte*>(to.first) + row * to.row_step;
      const auto* const source = static_cast<const std::byte*>(from.first) + row * from.row_step;
      for (size_t i = 0; i < count; ++i) copy(target + i * to_step, source + i * from_step);
    }
  }

  Grid<void> to;
  Grid<const void> from;
  size_t rows;
  size_t columns;
};

// An item is one piece, or two that overlap.
template <size_t kPiece>
void CopyInPieces(const Items& items, size_t size) {
  if constexpr (kPiece > 1) {
    if (size < kPiece) return CopyInPieces<kPiece / 2>(items, size);
    if (size > kPiece) {
      return items.ForEach([last = size - kPiece](std::byte* to, const std::byte* from) {
        std::memcpy(to, from, kPiece);
        std::memcpy(to + last, from + last, kPiece);
      });
    }
  }
  items.ForEach([](std::byte* to, const std::byte* from) { std::memcpy(to, from, kPiece); });
}

}  // namespace

void CopyGrid(Grid<void> to, Grid<const void> from, size_t rows, size_t columns, size_t size) {
  if (rows == 0 || columns == 0 || size == 0) return;
  const auto join_columns = [&] {
    if (to.column_step == size && from.column_step == size) size *= std::exchange(columns, 1);
  };
  join_columns();
  if (columns < 4 && rows > columns) {  // A short inner loop is mostly overhead.
    std::swap(rows, columns);
    std::swap(to.row_step, to.column_step);
    std::swap(from.row_step, from.column_step);
    join_columns();
  }
  const Items items = {to, from, rows, columns};
  if (size <= 2 * kLongestPiece) return CopyInPieces<kLongestPiece>(items, size);
  items.ForEach(
      [size](std::byte* target, const std::byte* source) { std::memcpy(target, source, size); });
}

}  // namespace tw
