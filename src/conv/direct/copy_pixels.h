// Moves short pixels between an image and a worker's scratch.
#ifndef TILEWRIGHT_SRC_CONV_DIRECT_COPY_PIXELS_H_
#define TILEWRIGHT_SRC_CONV_DIRECT_COPY_PIXELS_H_

#include <cstddef>

namespace tw::conv::direct {

template <typename Byte>
struct PixelGrid {
  Byte* first;
  size_t row_step;  // In bytes.
  size_t column_step;
};

// Copies pixels of `size` bytes, and touches nothing between them.
void CopyPixels(PixelGrid<std::byte> to, PixelGrid<const std::byte> from, size_t rows,
                size_t columns, size_t size);

}  // namespace tw::conv::direct

#endif  // TILEWRIGHT_SRC_CONV_DIRECT_COPY_PIXELS_H_
