#include "src/conv/direct/copy_pixels.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tw::conv::direct {
namespace {

// A call to memcpy costs more than computing this many bytes.
constexpr size_t kShortCopy = 64;

// Every pixel's first piece, and then every pixel's next. The last piece overlaps.
template <size_t kPiece>
void CopyInPieces(const PixelGrid<std::byte>& to, const PixelGrid<const std::byte>& from,
                  size_t rows, size_t columns, size_t size) {
  if constexpr (kPiece > 1) {
    if (size < kPiece) return CopyInPieces<kPiece / 2>(to, from, rows, columns, size);
  }
  const size_t to_step = to.column_step;
  const size_t from_step = from.column_step;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t start = 0;; start = std::min(start + kPiece, size - kPiece)) {
      std::byte* const target = to.first + row * to.row_step + start;
      const std::byte* const source = from.first + row * from.row_step + start;
#pragma GCC unroll 2
      for (size_t i = 0; i < columns; ++i) {
        std::memcpy(target + i * to_step, source + i * from_step, kPiece);
      }
      if (start + kPiece == size) break;
    }
  }
}

}  // namespace

void CopyPixels(PixelGrid<std::byte> to, PixelGrid<const std::byte> from, size_t rows,
                size_t columns, size_t size) {
  if (to.column_step == size && from.column_step == size) size *= std::exchange(columns, 1);
  if (columns == 1 && size > kShortCopy) {
    for (size_t row = 0; row < rows; ++row) {
      std::memcpy(to.first + row * to.row_step, from.first + row * from.row_step, size);
    }
    return;
  }
  if (columns < 4 && rows > columns) {
    std::swap(rows, columns);
    std::swap(to.row_step, to.column_step);
    std::swap(from.row_step, from.column_step);
  }
  CopyInPieces<16>(to, from, rows, columns, size);
}

}  // namespace tw::conv::direct
