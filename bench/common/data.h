// Operands: aligned buffers, and seeded values that are the same on every platform.
#ifndef TILEWRIGHT_BENCH_COMMON_DATA_H_
#define TILEWRIGHT_BENCH_COMMON_DATA_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tilewright/core.h"

namespace tw::bench {

// Zeroed bytes that start on a cache line. A spare line follows, since some peers read past the
// end.
class Buffer {
 public:
  // While one of these lives, new buffers start that many bytes into a line instead.
  struct Misalignment {
    explicit Misalignment(size_t bytes) { next_offset_ = bytes; }
    Misalignment(const Misalignment&) = delete;
    Misalignment& operator=(const Misalignment&) = delete;
    ~Misalignment() { next_offset_ = 0; }
  };

  Buffer() = default;
  explicit Buffer(size_t bytes)
      : lines_(new Line[(next_offset_ + bytes) / sizeof(Line) + 2]()),
        offset_(next_offset_),
        bytes_(bytes) {}

  template <typename T = void>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(
        static_cast<void*>(reinterpret_cast<std::byte*>(lines_.get()) + offset_));
  }
  template <typename T>
  [[nodiscard]] std::span<T> span() const {
    return {data<T>(), bytes_ / sizeof(T)};
  }
  [[nodiscard]] size_t bytes() const { return bytes_; }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  static inline size_t next_offset_ = 0;

  std::unique_ptr<Line[]> lines_;
  size_t offset_ = 0;
  size_t bytes_ = 0;
};

// SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Bits() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27U) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31U;
  }

  // A multiple of 2^-11 in (-1, 1). It is never zero, and f16 holds it exactly.
  float Value() { return static_cast<float>(static_cast<int>(Bits() >> 53U) * 2 - 2047) / 2048; }

 private:
  uint64_t state_;
};

std::vector<float> RandomValues(size_t count, uint64_t seed);

size_t SizeOf(tw_type type);
Buffer Encode(std::span<const float> values, tw_type type);
std::vector<float> Decode(const Buffer& buffer, tw_type type);

// Random values of a type that repeat, for large operands whose values do not matter.
Buffer RepeatedValues(size_t bytes, tw_type type);

// Writes the columns x rows transpose of `from`, in tiles that stay in cache.
template <typename T>
void Transpose(const T* from, size_t rows, size_t columns, T* to) {
  constexpr size_t kTile = 16;
  for (size_t first = 0; first < rows; first += kTile) {
    for (size_t column = 0; column < columns; ++column) {
      for (size_t row = first; row < std::min(first + kTile, rows); ++row) {
        to[column * rows + row] = from[row * columns + column];
      }
    }
  }
}

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_COMMON_DATA_H_
