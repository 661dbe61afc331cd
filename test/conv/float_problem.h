// An f32 or f16 convolution with an exact answer.
#ifndef TILEWRIGHT_TEST_CONV_FLOAT_PROBLEM_H_
#define TILEWRIGHT_TEST_CONV_FLOAT_PROBLEM_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <vector>

#include "src/runtime/elements.h"
#include "test/conv/problem.h"
#include "test/support/environment.h"
#include "test/support/status_matchers.h"
#include "tilewright/conv.hpp"
#include "tilewright/microkernels/direct_f32.h"

namespace tw::test {

using FloatConvPtr = std::unique_ptr<tw_conv, decltype(&tw_conv_destroy)>;

enum class Precision { kF32, kF16, kF16Sums };

inline constexpr std::array kPrecisions = {Precision::kF32, Precision::kF16, Precision::kF16Sums};

// Its numbers are small integers, so that sums in any order equal those of the integer reference.
struct FloatProblem {
  // `index` steps through the combinations of a bias and a clamp.
  explicit FloatProblem(const ConvShape& shape, size_t index = 1,
                        Precision precision = Precision::kF32)
      : integers(ConvProblem::Random(shape, {.signed_activations = true, .raw_sums = true})),
        type(precision == Precision::kF32 ? TW_F32 : TW_F16),
        f16_sums(precision == Precision::kF16Sums),
        never_rounds(f16_sums || (type == TW_F16 && MisroundsHalfTies())) {
    integers.input_zero_point = 0;
    if (index % 3 == 0) integers.bias.clear();
    if (index % 4 == 2) clamp = never_rounds ? tw_clamp{-25, 28} : tw_clamp{-2500, 2800};
    // f16 holds the integers up to 2048.
    if (type == TW_F16) {
      for (int32_t& value : integers.bias) value %= never_rounds ? 32 : 2048;
    }
    if (never_rounds) {
      for (int8_t& value : integers.weights) value %= 3;
    }
    weights.assign(integers.weights.begin(), integers.weights.end());
    bias.assign(integers.bias.begin(), integers.bias.end());
  }

  // Its arrays are those of f32, whatever the type.
  [[nodiscard]] tw_conv_params Params() const {
    return {.geometry = integers.shape.Geometry(),
            .weights = weights.data(),
            .bias = bias.empty() ? nullptr : bias.data(),
            .clamp = clamp ? &*clamp : nullptr,
            .direct_sums = direct_sums,
            .type = type,
            .allow_f16_accumulation = f16_sums};
  }

  [[nodiscard]] std::vector<std::byte> Encode(const std::vector<float>& values) const {
    std::vector<std::byte> bytes(values.size() * BytesOf(type));
    for (size_t i = 0; i < values.size(); ++i) WriteElement(type, bytes.data(), i, values[i]);
    return bytes;
  }

  [[nodiscard]] std::vector<float> Decode(const std::vector<std::byte>& bytes) const {
    std::vector<float> values(bytes.size() / BytesOf(type));
    for (size_t i = 0; i < values.size(); ++i) values[i] = ReadElement(type, bytes.data(), i);
    return values;
  }

  [[nodiscard]] FloatConvPtr Create(const char* max_isa = nullptr,
                                    const tw_direct_f32_kernel* kernel = nullptr) const {
    const GuardedBuffer<std::byte> guarded_weights(Encode(weights));
    const GuardedBuffer<std::byte> guarded_bias(Encode(bias));
    tw_conv_params params = Params();
    params.weights = guarded_weights.data();
    if (!bias.empty()) params.bias = guarded_bias.data();
    const tw_options options = {.max_isa = max_isa};
    tw_conv* op = nullptr;
    EXPECT_THAT(kernel != nullptr
                    ? tw_conv_create_with_direct_kernel(&params, &options, kernel, &op)
                    : tw_conv_create(&params, &options, &op),
                IsOk());
    return {op, tw_conv_destroy};
  }

  [[nodiscard]] std::vector<float> Input(const ConvRun& how) const {
    std::vector<float> in;
    for (const int32_t value : integers.RandomInput(how))
      in.push_back(static_cast<float>(value % (never_rounds ? 4 : 16)));
    return in;
  }

  [[nodiscard]] std::vector<float> Reference(const std::vector<float>& in,
                                             const ConvRun& how) const {
    const tw_clamp bounds = clamp.value_or(tw_clamp{-INFINITY, INFINITY});
    std::vector<float> out;
    for (const int32_t sum : integers.Reference({in.begin(), in.end()}, how)) {
      out.push_back(std::clamp(static_cast<float>(sum), bounds.min, bounds.max));
    }
    return Decode(Encode(out));
  }

  [[nodiscard]] std::vector<float> Run(const tw_conv* op, const std::vector<float>& in,
                                       const ConvRun& how) const {
    const auto run = [op](auto... arguments) { return tw_conv_run(op, arguments...); };
    return Decode(RunGuarded(
        integers.shape, how, Encode(in),
        {BytesOf(type), BytesOf(type), tw_conv_workspace_size(op, how.num_threads), run}));
  }

  // With the kernel, or else with an operator on each runnable ISA.
  [[nodiscard]] testing::AssertionResult IsSolved(
      const ConvRun& how, const tw_direct_f32_kernel* kernel = nullptr) const {
    const std::vector<float> in = Input(how);
    const std::vector<float> expected = Reference(in, how);
    for (const char* isa : kernel != nullptr ? std::vector{kernel->isa} : RunnableIsas()) {
      const FloatConvPtr op = Create(isa, kernel);
      const std::vector<float> out = Run(op.get(), in, how);
      const auto [wrong, right] = std::ranges::mismatch(out, expected);
      if (wrong == out.end()) continue;
      return testing::AssertionFailure()
             << tw_conv_describe(op.get()).kernel << ": output " << wrong - out.begin() << " is "
             << *wrong << ", not " << *right;
    }
    return testing::AssertionSuccess();
  }

  ConvProblem integers;
  tw_type type;
  bool f16_sums;
  bool never_rounds;  // Its numbers are so small that f16 holds every sum.
  std::vector<float> weights;
  std::vector<float> bias;
  std::optional<tw_clamp> clamp;
  bool direct_sums = true;
};

}  // namespace tw::test

#endif  // TILEWRIGHT_TEST_CONV_FLOAT_PROBLEM_H_
