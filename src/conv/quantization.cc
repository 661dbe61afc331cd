#include "src/conv/quantization.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "src/runtime/arguments.h"
#include "src/runtime/sizes.h"
#include "src/runtime/status.h"

namespace tw::conv {
namespace {

struct Range {
  int32_t min;
  int32_t max;

  [[nodiscard]] bool Holds(int32_t value) const { return min <= value && value <= max; }
};

constexpr Range kInt8 = {INT8_MIN, INT8_MAX};
constexpr Range kUint8 = {0, UINT8_MAX};

Range ActivationRange(const tw_quantized_conv_params& params) {
  return params.signed_activations ? kInt8 : kUint8;
}

bool IsPerTensorGroupOrChannel(size_t count, const tw_conv_geometry& geometry) {
  return count == 1 || count == geometry.groups || count == geometry.out_channels;
}

tw_status CheckWeights(const tw_quantized_conv_params& params, size_t depth) {
  const size_t channels = params.geometry.out_channels;
  TW_CHECK_MATRIX("weights", params.weights, channels, depth, depth, sizeof(int8_t));
  if (depth > TW_QUANTIZED_CONV_MAX_DEPTH) {
    return Invalid("weights: an output channel has more than 2^24 of them");
  }
  if (params.bias != nullptr) TW_CHECK_ARRAY("bias", params.bias, channels, sizeof(int32_t));

  const size_t count = params.weight_zero_point_count;
  if (count == 0 && params.weight_zero_points == nullptr) return kOk;
  if (!IsPerTensorGroupOrChannel(count, params.geometry)) {
    return Invalid("weight_zero_point_count: must be 1, groups or out_channels");
  }
  TW_CHECK_ARRAY("weight_zero_points", params.weight_zero_points, count, sizeof(int32_t));
  for (const int32_t zero_point : std::span(params.weight_zero_points, count)) {
    if (!kInt8.Holds(zero_point)) {
      return Invalid("weight_zero_points: each must be from -128 to 127");
    }
  }
  return kOk;
}

tw_status CheckRawSums(const tw_quantized_conv_params& params) {
  if (params.multipliers != nullptr || params.multiplier_count != 0) {
    return Invalid("multipliers: must be unset with raw_sums");
  }
  if (params.output_zero_point != 0) return Invalid("output_zero_point: must be 0 with raw_sums");
  if (params.clamp != nullptr) return Invalid("clamp: must be null with raw_sums");
  if (params.relu) return Invalid("relu: must be false with raw_sums");
  return kOk;
}

tw_status CheckRequantization(const tw_quantized_conv_params& params) {
  if (!IsPerTensorGroupOrChannel(params.multiplier_count, params.geometry)) {
    return Invalid("multiplier_count: must be 1, groups or out_channels");
  }
  TW_CHECK_ARRAY("multipliers", params.multipliers, params.multiplier_count, sizeof(float));
  for (const float multiplier : std::span(params.multipliers, params.multiplier_count)) {
    if (!std::isfinite(multiplier) || multiplier <= 0) {
      return Invalid("multipliers: each must be finite and positive");
    }
  }
  const Range range = ActivationRange(params);
  if (!range.Holds(params.output_zero_point)) {
    return Invalid("output_zero_point: is outside the range of the output's type");
  }
  const tw_int_clamp* const clamp = params.clamp;
  if (clamp == nullptr) return kOk;
  if (!range.Holds(clamp->min) || !range.Holds(clamp->max) || clamp->min > clamp->max) {
    return Invalid("clamp: min must be at most max, and both in the range of the output's type");
  }
  if (params.relu && clamp->max < params.output_zero_point) {
    return Invalid("clamp: with relu, max must be at least output_zero_point");
  }
  return kOk;
}

// Gives each value an equal run of the channels, or all of them zero if there is no value.
template <typename T>
tw_status Spread(std::span<const T> values, size_t channels, const tw_allocator& allocator,
                 Array<T>& spread) {
  TW_RETURN_IF_ERROR(spread.Allocate(allocator, channels));
  for (size_t i = 0; i < channels; ++i) {
    spread[i] = values.empty() ? T{} : values[i / (channels / values.size())];
  }
  return kOk;
}

// Whether every input gives a sum that fits int32.
bool SumFits(std::span<const int8_t> weights, int32_t zero_point, int32_t bias, Range inputs) {
  const auto fits = [&](int64_t positive, int64_t negative) {
    return bias + positive * inputs.max + negative * inputs.min <= INT32_MAX &&
           bias + positive * inputs.min + negative * inputs.max >= INT32_MIN;
  };
  // Most layers fit whatever their weights are, and so are not read.
  const int64_t most = static_cast<int64_t>(weights.size()) * UINT8_MAX;
  if (fits(most, -most)) return true;

  int64_t positive = 0;
  int64_t negative = 0;
  for (const int8_t weight : weights) {
    positive += std::max(weight - zero_point, 0);
    negative += std::min(weight - zero_point, 0);
  }
  return fits(positive, negative);
}

}  // namespace

tw_status Quantization::Init(const tw_quantized_conv_params& params, const Filter& filter,
                             const tw_allocator& allocator) {
  const size_t depth = SaturatingMultiply(filter.taps(), filter.group_inputs);
  const Range range = ActivationRange(params);
  TW_RETURN_IF_ERROR(CheckWeights(params, depth));
  if (!range.Holds(params.input_zero_point)) {
    return Invalid("input_zero_point: is outside the range of the input's type");
  }
  TW_RETURN_IF_ERROR(params.raw_sums ? CheckRawSums(params) : CheckRequantization(params));

  const size_t channels = params.geometry.out_channels;
  TW_RETURN_IF_ERROR(Spread({params.weight_zero_points, params.weight_zero_point_count}, channels,
                            allocator, zero_points_));
  TW_RETURN_IF_ERROR(
      Spread({params.bias, params.bias != nullptr ? channels : 0}, channels, allocator, bias_));
  TW_RETURN_IF_ERROR(Spread({params.multipliers, params.multiplier_count},
                            params.raw_sums ? 0 : channels, allocator, multipliers_));

  const Range inputs = {range.min - params.input_zero_point, range.max - params.input_zero_point};
  for (size_t i = 0; i < channels; ++i) {
    if (!SumFits({params.weights + i * depth, depth}, zero_points_[i], bias_[i], inputs)) {
      return Invalid("weights: with the bias, an output channel's sum could overflow int32");
    }
  }

  const tw_int_clamp clamp =
      params.clamp != nullptr ? *params.clamp : tw_int_clamp{range.min, range.max};
  weights_ = {.weights = params.weights,
              .zero_points = zero_points_.data(),
              .bias = bias_.data(),
              .multipliers = multipliers_.data(),
              .signed_activations = params.signed_activations,
              .input_zero_point = params.input_zero_point,
              .output_zero_point = params.output_zero_point,
              .min = params.relu ? std::max(clamp.min, params.output_zero_point) : clamp.min,
              .max = clamp.max};
  return kOk;
}

}  // namespace tw::conv
