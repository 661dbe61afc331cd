// Size arithmetic. Products and sums of callers' sizes saturate, so one comparison at the end of a
// formula finds an overflow anywhere in it.
#ifndef TILEWRIGHT_SRC_RUNTIME_SIZES_H_
#define TILEWRIGHT_SRC_RUNTIME_SIZES_H_

#include <cstddef>
#include <cstdint>

namespace tw {

inline constexpr size_t kMaxDimension = INT32_MAX;
inline constexpr size_t kMaxBufferBytes = PTRDIFF_MAX;
inline constexpr size_t kCacheLine = 64;
inline constexpr size_t kWayBytes = 4096;  // Addresses that far apart share a set of L1.

constexpr size_t DivideUp(size_t a, size_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr size_t RoundUp(size_t a, size_t multiple) { return DivideUp(a, multiple) * multiple; }

constexpr size_t SaturatingAdd(size_t a, size_t b) {
  size_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}

constexpr size_t SaturatingMultiply(size_t a, size_t b) {
  size_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

// The bytes from the first element of a strided matrix to the end of its last.
constexpr size_t MatrixBytes(size_t rows, size_t columns, size_t stride, size_t element_bytes) {
  if (rows == 0 || columns == 0) return 0;
  return SaturatingMultiply(SaturatingAdd(SaturatingMultiply(rows - 1, stride), columns),
                            element_bytes);
}

// Where part `index` starts when `total` items are split into `parts` near-equal parts.
constexpr size_t PartStart(size_t total, size_t parts, size_t index) {
  return static_cast<size_t>(uint64_t{total / parts} * index +
                             uint64_t{total % parts} * index / parts);
}

}  // namespace tw

#endif  // TILEWRIGHT_SRC_RUNTIME_SIZES_H_
