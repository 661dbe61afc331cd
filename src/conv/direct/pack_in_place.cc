// Without a dot product of bytes, the fastest multiply adds two products in int16, and saturates.
// So each weight becomes low + radix * high, with both parts near 4 in size. Then even the sum over
// a whole filter spans less than 2^16, and what it starts from keeps it within int16.
#include "src/conv/direct/pack_in_place.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <span>
#include <utility>

namespace tw::conv::direct {
namespace {

constexpr size_t kRun = 16;  // Shuffles stay within this many bytes.

// A small radix suits small weights. Each keeps a pair of high parts far from saturating.
constexpr std::array<int32_t, 7> kRadices = {16, 14, 12, 10, 8, 19, 23};

using Parts = std::array<int32_t, 2>;  // Low and high.

Parts Split(int32_t weight, int32_t radix) {
  const int32_t high = (weight + (weight < 0 ? -1 : 1) * ((radix - 1) / 2)) / radix;
  return {weight - high * radix, high};
}

Parts Whole(int32_t weight) { return {weight, 0}; }

// A word of input is two lanes of int16. This is the one that a group's input falls in.
size_t HalfOf(size_t input) { return input % 4 / 2; }

// The values that an int16 sum may start from, if no input is to make it overflow.
struct Leeway {
  int32_t least = INT16_MIN;
  int32_t most = INT16_MAX;

  // For a weight that is either of these.
  void Admit(int32_t part, int32_t other) {
    least -= std::min({part, other, 0}) * UINT8_MAX;
    most -= std::max({part, other, 0}) * UINT8_MAX;
  }
};

struct Splitting {
  int32_t radix;
  std::array<std::array<Leeway, 2>, 2> leeways;  // [half][part]
};

std::optional<Splitting> ChooseSplitting(const Filter& filter, const QuantizedWeights& source,
                                         size_t channel, bool lone_tap) {
  const size_t depth = filter.depth();
  const auto weight = [&](size_t i) {
    return source.weights[channel * depth + i] - source.zero_points[channel];
  };
  if (lone_tap && !std::in_range<int8_t>(weight(depth - 1))) return std::nullopt;
  for (const int32_t radix : kRadices) {
    Splitting splitting = {radix, {}};
    bool fits = true;
    for (size_t i = 0; i < depth && fits; ++i) {
      // Where planes have steps of their own, the lone tap is split like any other.
      const Parts parts = Split(weight(i), radix);
      const Parts others = lone_tap && i + 1 == depth ? Whole(weight(i)) : parts;
      for (size_t part = 0; part < parts.size(); ++part) {
        Leeway& leeway = splitting.leeways[HalfOf(i % filter.group_inputs)][part];
        leeway.Admit(parts[part], others[part]);
        fits &= leeway.least <= leeway.most;
      }
    }
    if (fits) return splitting;
  }
  return std::nullopt;
}

// The multiplier, lowered until no product leaves int32. Weights that split reach under 3.2e6 from
// the bias, so wherever it is lowered, every sum but zero saturates the output either way.
float BoundedMultiplier(const Filter& filter, const QuantizedWeights& source, size_t channel) {
  constexpr float kLargestProduct = 2e9F;
  const size_t depth = filter.depth();
  int64_t largest_sum = 1 + std::abs(int64_t{source.bias[channel]});
  for (const int8_t weight : std::span(source.weights + channel * depth, depth)) {
    largest_sum += std::abs(weight - source.zero_points[channel]) * int64_t{UINT8_MAX};
  }
  return std::min(source.multipliers[channel], kLargestProduct / static_cast<float>(largest_sum));
}

// Writes one channel of a block.
class ChannelPacker {
 public:
  ChannelPacker(const tw_direct_kernel& kernel, size_t channel)
      : kernel_(kernel), channel_(channel), lane_(InPlaceLane(kernel, channel)) {}

  // `slot` is the input's index in its group or, in groups of one, the tap's in its step.
  void SetWeight(uint32_t* step, size_t slot, const Parts& parts) const {
    // A group of two words meets its own word first, and then the other.
    const size_t round = slot / 4 ^ channel_ % kernel_.group / 4;
    auto* const bytes = reinterpret_cast<int8_t*>(step + round * kernel_.nr * 4 / kernel_.kr);
    if (kernel_.kr == 4) {
      bytes[4 * lane_ + slot % 4] = static_cast<int8_t>(parts[0]);
      return;
    }
    for (size_t part = 0; part < parts.size(); ++part) {
      bytes[2 * PartLane(HalfOf(slot), part) + slot % 2] = static_cast<int8_t>(parts[part]);
    }
  }

  // Moves as much of the bias as fits into the values that the int16 sums start from.
  void SetParts(std::span<uint32_t> parts, const Splitting& splitting, uint32_t& bias) const {
    const size_t halves = kernel_.group > 2 ? 2 : 1;
    const Parts factors = {1, splitting.radix};
    const auto radix = static_cast<uint32_t>(splitting.radix);
    parts.last(kernel_.nr)[lane_] = radix << 16 | (halves == 2 ? radix : 1);
    for (size_t i = 0; i < 2 * halves; ++i) {
      bias -= static_cast<uint32_t>(splitting.leeways[i / 2][i % 2].least * factors[i % 2]);
    }
    for (const size_t part : {1, 0}) {
      for (size_t half = 0; half < halves; ++half) {
        const auto [least, most] = splitting.leeways[half][part];
        const int32_t rise =
            std::clamp(static_cast<int32_t>(bias) / factors[part], 0, most - least);
        bias -= static_cast<uint32_t>(rise * factors[part]);
        const size_t lane = PartLane(half, part);
        parts[lane / 2] |= uint32_t{static_cast<uint16_t>(least + rise)} << lane % 2 * 16;
      }
    }
  }

 private:
  // The lane of int16, counted over all of a pixel's accumulators.
  [[nodiscard]] size_t PartLane(size_t half, size_t part) const {
    const size_t vector = lane_ / kernel_.lanes;
    const size_t word = lane_ % kernel_.lanes;
    const size_t lanes = 2 * size_t{kernel_.lanes};
    if (kernel_.group > 2) return (2 * vector + part) * lanes + 2 * word + half;
    return (vector / 2 * 2 + part) * lanes + word / 4 * 8 + vector % 2 * 4 + word % 4;
  }

  const tw_direct_kernel& kernel_;
  size_t channel_;
  size_t lane_;
};

}  // namespace

bool WeightsSplit(const Filter& filter, const QuantizedWeights& weights, bool lone_tap) {
  for (size_t channel = 0; channel < filter.out_channels(); ++channel) {
    if (!ChooseSplitting(filter, weights, channel, lone_tap)) return false;
  }
  return true;
}

size_t InPlaceLane(const tw_direct_kernel& kernel, size_t channel) {
  // A run's channels come out sorted by their index in a word, or in a group if that is smaller.
  const size_t period = std::min<size_t>(kernel.group, 4);
  const size_t sorted = channel % period * (kRun / period) + channel % kRun / period;
  return sorted / 4 * kernel.lanes + channel / kRun * 4 + sorted % 4;
}

void PackInPlace(const Filter& filter, const QuantizedWeights& source,
                 const tw_direct_kernel& kernel, const Layout& layout, size_t block,
                 Packed& packed) {
  const size_t planes = filter.kernel[0];
  const size_t plane_weights = filter.kernel[1] * filter.kernel[2] * filter.group_inputs;
  const size_t step_weights = kernel.group == 1 ? kernel.kr : kernel.group;
  for (size_t i = 0; i < std::min(layout.nr, layout.channels); ++i) {
    const size_t channel = (layout.FirstChannel(block) + i) % filter.out_channels();
    const ChannelPacker packer(kernel, i);
    Splitting splitting = {};
    if (layout.part_words != 0) {
      splitting = *ChooseSplitting(filter, source, channel, packed.lone_tap);
      const size_t lane = block * layout.nr + InPlaceLane(kernel, i);
      packer.SetParts({&packed.parts[block * layout.part_words], layout.part_words}, splitting,
                      packed.biases[lane]);
      packed.multipliers[lane] = BoundedMultiplier(filter, source, channel);
    }
    // Writes consecutive weights of the channel, starting a step.
    const auto set_weights = [&](size_t first_step, size_t first, size_t count) {
      const int8_t* const from = source.weights + channel * planes * plane_weights + first;
      for (size_t k = 0; k < count; ++k) {
        const size_t step = block * layout.block_steps + first_step + k / step_weights;
        const int32_t weight = from[k] - source.zero_points[channel];
        const bool whole =
            layout.part_words == 0 || (packed.lone_tap && k + 1 == planes * plane_weights);
        packer.SetWeight(&packed.weights[step * layout.step_words], k % step_weights,
                         whole ? Whole(weight) : Split(weight, splitting.radix));
      }
    };
    for (size_t plane = 0; plane < planes; ++plane) {
      set_weights(plane * layout.plane_steps, plane * plane_weights, plane_weights);
    }
    if (layout.joined_steps != 0)
      set_weights(planes * layout.plane_steps, 0, planes * plane_weights);
  }
}

}  // namespace tw::conv::direct
