#include "src/matmul/pairing.h"

#include <bit>
#include <cstring>
#include <optional>

namespace tw::matmul {
namespace {

using Bytes = uint8_t __attribute__((vector_size(16)));

Bytes Load(const int8_t* from) {
  Bytes bytes;
  std::memcpy(&bytes, from, sizeof(bytes));
  return bytes;
}

bool AnySignBit(Bytes bytes) {
  const auto words = std::bit_cast<std::array<uint64_t, 2>>(bytes);
  return ((words[0] | words[1]) & 0x8080808080808080U) != 0;
}

// A greedy matching, mended by exchanging partners with one finished pair.
class Matcher {
 public:
  Matcher(const int8_t* weights, size_t stride, size_t columns)
      : weights_(weights), stride_(stride), columns_(columns) {}

  Pairing Match() {
    uint32_t unpaired = 0;
    for (uint32_t waiting = (1U << kWindow) - 1; waiting != 0;) {
      const uint8_t first = TakeLowest(waiting);
      if (const std::optional<uint8_t> second = TakePartner(first, waiting)) {
        Add(first, *second);
      } else {
        unpaired |= 1U << first;
      }
    }
    uint32_t hopeless = 0;
    while (unpaired != 0) {
      const uint8_t k = TakeLowest(unpaired);
      if (!Exchange(k, unpaired)) hopeless |= 1U << k;
    }
    pairing_.loners = (kWindow - size_) / 2;
    while (hopeless != 0) pairing_.order[size_++] = TakeLowest(hopeless);
    return pairing_;
  }

 private:
  static uint8_t TakeLowest(uint32_t& set) {
    const auto lowest = static_cast<uint8_t>(std::countr_zero(set));
    set &= set - 1;
    return lowest;
  }

  // `second`, flipped if need be, if it is a safe partner for `first`.
  [[nodiscard]] std::optional<uint8_t> AsPartner(uint8_t first, uint8_t second) const {
    Bytes sum_overflows = {};
    Bytes difference_overflows = {};
    for (size_t column = 0; column < columns_; column += sizeof(Bytes)) {
      const Bytes a = Load(weights_ + first * stride_ + column);
      const Bytes b = Load(weights_ + second * stride_ + column);
      sum_overflows |= ~(a ^ b) & (a ^ (a + b));
      // Only -128 is negative both before and after it is negated.
      difference_overflows |= ((a ^ b) & (a ^ (a - b))) | (b & -b);
    }
    if (!AnySignBit(sum_overflows)) return second;
    if (!AnySignBit(difference_overflows)) return second | kFlipped;
    return std::nullopt;
  }

  std::optional<uint8_t> TakePartner(uint8_t first, uint32_t& candidates) const {
    for (uint32_t untried = candidates; untried != 0;) {
      const uint8_t second = TakeLowest(untried);
      if (const std::optional<uint8_t> partner = AsPartner(first, second)) {
        candidates &= ~(1U << second);
        return partner;
      }
    }
    return std::nullopt;
  }

  void Add(uint8_t first, uint8_t second) {
    pairing_.order[size_++] = first;
    pairing_.order[size_++] = second;
  }

  // Looks for a pair that can give one member to `k` and the other to one of `others`.
  bool Exchange(uint8_t k, uint32_t& others) {
    for (size_t i = 0; i < size_ && others != 0; ++i) {
      const std::optional<uint8_t> taken = AsPartner(k, pairing_.order[i] % kWindow);
      if (!taken) continue;
      const uint8_t left = pairing_.order[i ^ 1] % kWindow;
      if (const std::optional<uint8_t> partner = TakePartner(left, others)) {
        pairing_.order[i & ~size_t{1}] = k;
        pairing_.order[i | 1] = *taken;
        Add(left, *partner);
        return true;
      }
    }
    return false;
  }

  const int8_t* weights_;
  size_t stride_;
  size_t columns_;
  Pairing pairing_ = {};
  size_t size_ = 0;
};

}  // namespace

Pairing PairWindow(const int8_t* weights, size_t stride, size_t columns) {
  return Matcher(weights, stride, columns).Match();
}

}  // namespace tw::matmul
