#include "src/conv/direct/pack_paired.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "src/matmul/pairing.h"
#include "src/runtime/sizes.h"

namespace tw::conv::direct {
namespace {

using matmul::kWindow;

// With more than one in this many unsafe, a multiply of widened operands is faster.
constexpr size_t kWindowsPerUnsafe = 4;

// The windows that estimate that share. A prime, so that they spread over a filter's taps.
constexpr size_t kMaxSamples = 61;

// A window's weights in the channels that share a lane, one in each vector, and so its indices.
class LaneWindow {
 public:
  // `first` counts over a channel's taps and inputs.
  LaneWindow(const Filter& filter, const QuantizedWeights& source, const tw_direct_kernel& kernel,
             size_t channel, size_t first) {
    const size_t depth = filter.depth();
    for (size_t vector = 0; vector < kernel.nr / kernel.lanes; ++vector, channel += kernel.lanes) {
      for (size_t k = 0; k < kWindow; ++k) {
        weights_[k * kColumns + vector] = static_cast<int8_t>(
            source.weights[channel * depth + first + k] - source.zero_points[channel]);
      }
    }
    pairing_ = matmul::PairWindow(weights_.data(), kColumns, kColumns, matmul::Flips::kForbidden);
  }

  [[nodiscard]] bool safe() const { return pairing_.loners == 0; }
  [[nodiscard]] uint8_t index(size_t position) const { return pairing_.order[position]; }
  [[nodiscard]] uint8_t weight(size_t position, size_t vector) const {
    return static_cast<uint8_t>(weights_[index(position) * kColumns + vector]);
  }

 private:
  static constexpr size_t kColumns = 16;  // The fewest that can be paired.

  std::array<int8_t, kWindow * kColumns> weights_ = {};
  matmul::Pairing pairing_;
};

}  // namespace

bool WeightsPair(const Filter& filter, const QuantizedWeights& weights,
                 const tw_direct_kernel& kernel) {
  const size_t block_windows = filter.depth() / kWindow;
  const size_t windows = filter.out_channels() / kernel.nr * block_windows;
  const size_t samples = std::min(windows, kMaxSamples);
  size_t unsafe = 0;
  for (size_t i = 0; i < samples; ++i) {
    const size_t window = PartStart(windows, samples, i);
    const size_t channel = window / block_windows * kernel.nr;
    const size_t first = window % block_windows * kWindow;
    bool safe = true;
    for (size_t lane = 0; lane < kernel.lanes && safe; ++lane) {
      safe = LaneWindow(filter, weights, kernel, channel + lane, first).safe();
    }
    unsafe += safe ? 0 : 1;
  }
  return unsafe * kWindowsPerUnsafe <= samples;
}

void PackPaired(const Filter& filter, const QuantizedWeights& source,
                const tw_direct_kernel& kernel, const Layout& layout, size_t block,
                Packed& packed) {
  const size_t channel = layout.FirstChannel(block);
  packed.windows[block] =
      static_cast<uint32_t>(channel / filter.group_outputs * filter.group_inputs);
  const size_t quad_bytes = size_t{4} * (kernel.lanes + kernel.nr);
  auto* to =
      reinterpret_cast<uint8_t*>(&packed.weights[block * layout.block_steps * layout.step_words]);
  for (size_t first = 0; first < filter.depth(); first += kWindow) {
    for (size_t lane = 0; lane < kernel.lanes; ++lane) {
      const LaneWindow window(filter, source, kernel, channel + lane, first);
      for (size_t position = 0; position < kWindow; ++position) {
        uint8_t* const index = to + position / 4 * quad_bytes + 4 * lane + position % 4;
        *index = window.index(position);
        for (size_t vector = 0; vector < kernel.nr / kernel.lanes; ++vector) {
          index[(1 + vector) * 4 * kernel.lanes] = window.weight(position, vector);
        }
      }
      if (!window.safe()) *to |= TW_PAIRED_UNSAFE;
    }
    to += kWindowQuads * quad_bytes;
  }
}

}  // namespace tw::conv::direct
