// The decisions that make up a case. They come from a seed or from a fuzzer's bytes.
#ifndef TILEWRIGHT_TEST_PROPERTY_CHOICES_H_
#define TILEWRIGHT_TEST_PROPERTY_CHOICES_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

namespace tw::test {

class Choices {
 public:
  explicit Choices(uint64_t seed) : state_(seed) {}

  // Each decision takes as few bytes as it needs. A fixed stream follows the last of them.
  explicit Choices(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  // For bulk values, which would use up a fuzzer's bytes and teach it nothing.
  Choices Fork() { return Choices(uint64_t{Below(1 << 16)} ^ state_); }

  size_t Below(size_t limit) {
    if (bytes_.empty()) return static_cast<size_t>((Next() >> 32) * limit >> 32);
    size_t value = 0;
    for (size_t left = limit - 1; left != 0 && !bytes_.empty(); left >>= 8) {
      value = value << 8 | bytes_.front();
      bytes_ = bytes_.subspan(1);
    }
    return value % limit;
  }

  int32_t Between(int32_t least, int32_t most) {
    return least + static_cast<int32_t>(Below(static_cast<size_t>(most - least) + 1));
  }

  bool OneIn(size_t count) { return Below(count) == count - 1; }

  template <typename T>
  T Pick(std::initializer_list<T> values) {
    return values.begin()[Below(values.size())];
  }

  // From 1 to `most`. Each order of magnitude is as likely, and powers of two are favoured.
  size_t Size(size_t most) {
    const size_t base = size_t{1} << Below(std::bit_width(most));
    return OneIn(4) ? base : base + Below(std::min(base, most - base + 1));
  }

  // A size up to each limit, and now and then a zero. Their product is at most `product`, and the
  // one drawn last takes much of what is left of it.
  std::vector<size_t> Sizes(size_t product, std::vector<size_t> limits) {
    const size_t count = limits.size();
    const size_t first = Below(count);
    for (size_t i = 0; i < count; ++i) {
      size_t& size = limits[(first + i) % count];
      const size_t most = std::clamp<size_t>(product, 1, size);
      size = i + 1 < count ? Size(most) : most - Below((most + 1) / 2);
      product /= size;
    }
    if (OneIn(32)) limits[Below(count)] = 0;
    return limits;
  }

 private:
  // SplitMix64, which unlike the standard distributions is the same on every platform.
  uint64_t Next() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }

  std::span<const uint8_t> bytes_;
  uint64_t state_ = 0;
};

}  // namespace tw::test

#endif  // TILEWRIGHT_TEST_PROPERTY_CHOICES_H_
