// Strided copies of items, such as pixels or rows, that may be too short to repay a call of memcpy.
#ifndef TILEWRIGHT_SRC_RUNTIME_COPY_GRID_H_
#define TILEWRIGHT_SRC_RUNTIME_COPY_GRID_H_

#include <cstddef>

namespace tw {

template <typename Void>
struct Grid {
  Void* first;
  size_t row_step;  // In bytes.
  size_t column_step;
};

// Copies items of `size` bytes, and touches nothing between them.
void CopyGrid(Grid<void> to, Grid<const void> from, size_t rows, size_t columns, size_t size);

}  // namespace tw

#endif  // TILEWRIGHT_SRC_RUNTIME_COPY_GRID_H_
