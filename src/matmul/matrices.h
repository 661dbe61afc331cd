// A caller's tw_layout, once it has been checked.
#ifndef TILEWRIGHT_SRC_MATMUL_MATRICES_H_
#define TILEWRIGHT_SRC_MATMUL_MATRICES_H_

#include <array>
#include <cstddef>
#include <utility>

#include "tilewright/core.h"
#include "tilewright/layout.h"

// Statuses hold static strings, so this joins the argument's name to them at compile time.
#define TW_LAYOUT_ERRORS(name)                                                             \
  tw::matmul::LayoutErrors{name ": is null",                                               \
                           name ": is not aligned to its element type",                    \
                           name ": its size in bytes overflows ptrdiff_t",                 \
                           name "_layout: is null, or has a batch_rank but no batch_dims", \
                           name "_layout: batch_rank is above TW_MAX_BATCH_RANK",          \
                           name "_layout: each dimension must be below 2^31",              \
                           name "_layout: row_stride is less than columns",                \
                           name "_layout: its strides make elements overlap"}

namespace tw::matmul {

struct LayoutErrors {
  const char* null;
  const char* misaligned;
  const char* overflow;
  const char* no_layout;
  const char* rank;
  const char* dimension;
  const char* short_stride;
  const char* overlap;
};

// Strides and steps count bytes, and are all zero if there is no element.
struct Matrices {
  size_t rows = 0;
  size_t columns = 0;
  size_t stride = 0;
  size_t count = 1;  // Saturates.
  size_t rank = 0;
  // Innermost first, as broadcasting aligns them. Only the first `rank` are set, since clearing the
  // rest would take a tenth of the smallest calls.
  std::array<size_t, TW_MAX_BATCH_RANK> dims;
  std::array<size_t, TW_MAX_BATCH_RANK> steps;

  [[nodiscard]] bool empty() const { return rows == 0 || columns == 0 || count == 0; }
  [[nodiscard]] size_t dim(size_t axis) const { return axis < rank ? dims[axis] : 1; }
  [[nodiscard]] bool HasSizesOf(const Matrices& other) const;

  // Where the matrix with this index in batch order starts.
  [[nodiscard]] size_t OffsetOf(size_t index) const;

  // The same sizes, with matrices of `bytes` each that follow one another.
  [[nodiscard]] Matrices PackedAs(size_t bytes) const;

  // Swaps the sizes, so that they are those of the operand rather than of its storage.
  void TransposeIf(bool transpose) {
    if (transpose) std::swap(rows, columns);
  }
};

tw_status ReadInput(const void* data, const tw_layout* layout, size_t element_bytes,
                    const LayoutErrors& errors, Matrices& matrices);

// Also refuses strides under which two elements share an address.
tw_status ReadOutput(const void* data, const tw_layout* layout, size_t element_bytes,
                     const LayoutErrors& errors, Matrices& matrices);

// A pointer to `bytes` past a buffer's start.
inline const std::byte* At(const void* base, size_t bytes) {
  return static_cast<const std::byte*>(base) + bytes;
}
inline std::byte* At(void* base, size_t bytes) { return static_cast<std::byte*>(base) + bytes; }

template <typename T>
T* Advance(T* pointer, size_t bytes) {
  return reinterpret_cast<T*>(At(pointer, bytes));
}

}  // namespace tw::matmul

#endif  // TILEWRIGHT_SRC_MATMUL_MATRICES_H_
