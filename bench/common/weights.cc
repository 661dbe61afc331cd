#include "bench/common/weights.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace tw::bench {
namespace {

// The sum of eight uniform bytes is close to normal, tails included.
float Bell(Random& random) {
  constexpr uint64_t kEvenBytes = 0x00FF00FF00FF00FFU;
  const uint64_t bits = random.Bits();
  const uint64_t pairs = (bits & kEvenBytes) + (bits >> 8U & kEvenBytes);
  const auto sum = static_cast<int>(pairs * 0x0001000100010001U >> 48U);
  return static_cast<float>(sum) - 4 * 255 + 0.5F;
}

}  // namespace

std::string NameOf(Weights kind) {
  constexpr const char* kNames[] = {"constant", "varying", "f16", "trained", "uniform"};
  return kNames[static_cast<size_t>(kind)];
}

void QuantizeChannel(std::span<const float> values, std::span<int8_t> channel) {
  float largest = std::numeric_limits<float>::denorm_min();  // A real channel may be all zeros.
  for (const float value : values) largest = std::max(largest, std::abs(value));
  std::ranges::transform(values, channel.begin(), [scale = 127.0 / largest](double value) {
    return static_cast<int8_t>(value * scale + std::copysign(0.5, value));
  });
}

void DrawChannel(Weights kind, Random& random, std::span<int8_t> channel) {
  if (kind == Weights::kUniformInt8) {
    for (int8_t& weight : channel) weight = static_cast<int8_t>(random.Bits());
    return;
  }
  std::vector<float> values(channel.size());
  for (float& value : values) value = Bell(random);
  QuantizeChannel(values, channel);
}

}  // namespace tw::bench
