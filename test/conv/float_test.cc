// The float convolution: every direct kernel in the registries, and the operator over all its
// paths.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "gen/direct_f16/tables.h"
#include "gen/direct_f32/tables.h"
#include "src/runtime/sizes.h"
#include "test/conv/float_problem.h"
#include "test/conv/problem.h"
#include "test/support/counting_allocator.h"
#include "test/support/environment.h"
#include "test/support/status_matchers.h"
#include "tilewright/conv.hpp"
#include "tilewright/microkernels/direct_f32.h"

namespace tw::test::conv_float_test {
namespace {

class FloatDirectKernelTest : public testing::TestWithParam<const tw_direct_f32_kernel*> {
 protected:
  void SetUp() override { TW_REQUIRE_ISA(kernel_.isa); }

  // At least this many output channels, in groups and with a filter that the kernel takes.
  [[nodiscard]] ConvShape Suited(size_t channels, size_t inputs, size_t outputs,
                                 ConvShape shape) const {
    if (kernel_.feed == TW_DIRECT_IN_PLACE) {
      inputs = outputs = kernel_.group;
      channels = std::max<size_t>(channels, kernel_.min_in_channels);
    } else if (kernel_.feed == TW_DIRECT_LANES) {
      inputs = 1 + (inputs - 1) % 4;
      channels = std::max(channels, DivideUp(kernel_.min_in_channels, inputs) * outputs);
    }
    shape.groups = DivideUp(channels, outputs);
    shape.in_channels = shape.groups * inputs;
    shape.out_channels = shape.groups * outputs;
    if (kernel_.sliding_taps != 0) {
      const size_t rank = shape.kernel.size();
      shape.stride.resize(rank, shape.stride[0]);
      shape.dilation.resize(rank, shape.dilation[0]);
      for (size_t axis = rank - 2; axis < rank; ++axis) {
        shape.kernel[axis] = kernel_.sliding_taps;
        shape.stride[axis] = kernel_.sliding_stride;
        shape.dilation[axis] = 1;
      }
    }
    return shape;
  }

  [[nodiscard]] testing::AssertionResult Solves(const ConvShape& shape, ConvRun run) {
    run.Fit(shape);
    const size_t index = problems_++;
    return FloatProblem(shape, index, PrecisionOf(index)).IsSolved(run, &kernel_);
  }

  // An f32 kernel with steps also serves f16 layers, whose input is widened for it.
  [[nodiscard]] Precision PrecisionOf(size_t index) const {
    if (kernel_.sum_type == TW_F16) return Precision::kF16Sums;
    const bool widens = kernel_.sliding_taps == 0 && index % 5 % 2 == 1;
    return kernel_.type == TW_F16 || widens ? Precision::kF16 : Precision::kF32;
  }

  [[nodiscard]] size_t Stride() const { return std::max(kernel_.sliding_stride, 1U); }

  const tw_direct_f32_kernel& kernel_ = *GetParam();
  size_t problems_ = 0;
};

TEST_P(FloatDirectKernelTest, EveryPixelTail) {
  const ConvShape shape =
      Suited(kernel_.nr, 5, kernel_.nr, {.kernel = {1, 3}, .same_padding = true});
  for (size_t columns = 1; columns <= (2 * kernel_.mr + 1) * Stride();
       columns += Reduced() ? 3 : 1) {
    const GuardSide side = columns % 2 == 0 ? GuardSide::kStart : GuardSide::kEnd;
    ASSERT_TRUE(Solves(shape, {.dims = {1 + columns % 5, columns}, .side = side})) << columns;
  }
}

TEST_P(FloatDirectKernelTest, EveryChannelTail) {
  for (size_t channels = 1; channels <= 2 * kernel_.nr + 1; channels += Reduced() ? 7 : 1) {
    const size_t outputs = kernel_.feed == TW_DIRECT_BROADCAST ? channels : 1 + channels % 3;
    const ConvShape shape = Suited(channels, 2, outputs, {.kernel = {1, 3}, .same_padding = true});
    const size_t gap = channels % 3 / 2;
    ASSERT_TRUE(Solves(shape, {.dims = {1, kernel_.mr * Stride()}, .in_gap = gap, .out_gap = gap}))
        << channels;
  }
}

TEST_P(FloatDirectKernelTest, RandomGeometries) {
  std::minstd_rand random(kernel_.mr * 64 + kernel_.nr + kernel_.group + kernel_.sliding_taps);
  for (size_t i = 0; i < (Reduced() ? 5 : 60); ++i) {
    ConvShape shape;
    ConvRun run = DrawGeometry(random, kernel_.sliding_taps != 0 ? 2 + i % 2 : 1 + i % 3, shape);
    if (i % 4 < 2) run.dims.back() += kernel_.mr * Stride();
    const size_t channels = 1 + random() % (2 * kernel_.nr);
    const size_t inputs = 1 + random() % 9;
    const size_t outputs = 1 + random() % (i % 2 == 0 ? 4 : channels);
    ASSERT_TRUE(Solves(Suited(channels, inputs, outputs, shape), run)) << i;
  }
}

TEST_P(FloatDirectKernelTest, NanPassesTheClampAndStaysInItsGroupAndWindow) {
  const ConvShape shape = Suited(kernel_.nr + 1, 3, 3, {.kernel = {1, 3}});
  const FloatProblem problem(shape, 2, PrecisionOf(0));
  const ConvRun run = {{shape.kernel[0] + Stride(), shape.kernel[1] + kernel_.mr * Stride()}};
  std::vector<float> in = problem.Input(run);
  std::vector<float> expected = problem.Reference(in, run);
  // In the first pixel and the first group, and in the last of both.
  in.front() = in.back() = NAN;
  const size_t outputs = shape.out_channels / shape.groups;
  std::fill_n(expected.begin(), outputs, NAN);
  std::fill_n(expected.rbegin(), outputs, NAN);
  EXPECT_THAT(problem.Run(problem.Create(nullptr, &kernel_).get(), in, run),
              testing::Pointwise(testing::NanSensitiveFloatEq(), expected));
}

const auto kName = [](const auto& test) { return std::string(test.param->name); };
INSTANTIATE_TEST_SUITE_P(Registry, FloatDirectKernelTest,
                         testing::ValuesIn(direct_f32::Registry().begin(),
                                           direct_f32::Registry().end()),
                         kName);
INSTANTIATE_TEST_SUITE_P(F16Registry, FloatDirectKernelTest,
                         testing::ValuesIn(direct_f16::Registry().begin(),
                                           direct_f16::Registry().end()),
                         kName);

TEST(FloatConv, RandomGeometries) {
  std::minstd_rand random(11);
  for (size_t i = 0; i < (Reduced() ? 40 : 600); ++i) {
    const size_t groups = i % 5 < 2 ? 1 : 1 + random() % (i % 5 == 2 ? 20 : 4);
    const auto channels = [&] {
      return groups * (1 + random() % (random() % 2 == 0 ? 2 : 48 / groups));
    };
    ConvShape shape = {channels(), channels(), groups};
    const ConvRun run = DrawGeometry(random, 1 + i % 3, shape);
    ASSERT_TRUE(FloatProblem(shape, i, kPrecisions[i / 7 % 3]).IsSolved(run)) << i;
  }
}

struct Layer {
  const char* path;
  ConvShape shape;
  std::vector<size_t> dims;
  size_t batch = 1;
};

// Large enough for several patches, passes over the channels, runs of planes and blocks of rows.
std::vector<Layer> LargeLayers() {
  return {
      {"depthwise", {24, 24, 24, {3, 3}, {1}, {1}, {1}}, {45, 90}},
      {"depthwise", {128, 128, 128, {3, 3}, {2}, {1}, {1}}, {95, 93}},
      {"depthwise", {128, 128, 128, {2, 3}, {1}, {1}, {1}}, {20, 25}, 17},
      {"depthwise", {1100, 1100, 1100, {3, 3}, {1}, {1}, {1}}, {3, 30}},
      {"depthwise", {256, 256, 256, {3, 3, 3}, {1}, {1}, {1}}, {3, 15, 31}},
      {"depthwise", {12, 24, 12, {3, 2}, {2}, {1}, {1}}, {70, 90}},
      {"depthwise", {20, 20, 20, {3, 2, 2}, {1}, {2, 1, 1}, {1}}, {37, 9, 10}},
      {"depthwise", {3, 3, 3, {3, 3}, {1}, {1}, {1}}, {70, 210}},
      {"depthwise", {5, 5, 5, {2, 3, 2}, {1, 2, 2}, {2, 1, 3}, {1}}, {5, 60, 111}},
      {"depthwise", {200, 200, 200, {3, 3}, {1}, {1}, {1}}, {300, 1}},
      {"depthwise", {200, 200, 200, {3, 3}, {2}, {1}, {1}}, {2, 300}},
      {"depthwise", {3, 12, 3, {3, 3}, {1}, {1}, {1}}, {100, 101}},
      {"grouped", {64, 64, 8, {2, 2}, {2}}, {210, 211}},
      {"grouped", {36, 36, 9, {3}, {1}, {40}, {1}}, {3300}},
      {"grouped", {16, 48, 2, {3, 3, 3}, {1, 2, 1}, {1, 2, 3}, {4, 2, 2}}, {3, 21, 15}},
      {"general", {3, 20, 1, {5, 5}, {2}, {1}, {2}}, {70, 61}},
      {"general", {17, 24, 1, {3, 3}, {1}, {1}, {1}}, {4, 120}},
      {"general", {96, 136, 1, {3, 3}, {1}, {1}, {1}}, {6, 7}},
      {"general", {20, 32, 1, {3, 3}, {1}, {1}, {1}}, {2, 3}, 50},
      {"grouped", {260, 6, 2, {3, 3}, {1}, {1}, {1}}, {15, 16}},
      {"pointwise", {70, 90, 2, {1, 1}, {2}}, {41, 30}},
      {"pointwise", {1100, 40}, {50}},
  };
}

TEST(FloatConv, LargeLayersTakeTheirPaths) {
  size_t index = 0;
  for (const Layer& layer : LargeLayers()) {
    const FloatProblem problem(layer.shape, ++index);
    EXPECT_STREQ(tw_conv_describe(problem.Create().get()).path, layer.path) << index;
    EXPECT_TRUE(problem.IsSolved({layer.dims, layer.batch})) << index;
  }
}

TEST(FloatConv, LargeLayersInF16) {
  const std::vector<Layer> layers = LargeLayers();
  for (size_t i = 0; i < layers.size(); i += Reduced() ? 15 : 1) {
    const FloatProblem problem(layers[i].shape, i, kPrecisions[1 + i % 2]);
    EXPECT_TRUE(problem.IsSolved({layers[i].dims, layers[i].batch})) << i;
  }
}

// Sums in f16 would stall at 4096.
TEST(FloatConv, F16SumsNeedTheCallersLeave) {
  for (const ConvShape& shape : {ConvShape{16, 16, 16, {3, 3}}, {16, 16, 1, {3, 3}}, {16, 16}}) {
    FloatProblem problem(shape, 1, Precision::kF16);
    std::ranges::fill(problem.weights, 1);
    std::ranges::fill(problem.bias, 4096);
    const ConvRun run = {std::vector<size_t>(shape.kernel.size(), 9)};
    const std::vector<float> in(problem.Input(run).size(), 1);
    const float sum = 4096 + static_cast<float>(problem.weights.size()) / 16;
    for (const char* isa : RunnableIsas()) {
      EXPECT_THAT(problem.Run(problem.Create(isa).get(), in, run),
                  testing::Each(HalfToFloat(FloatToHalf(sum))))
          << isa;
    }
  }
}

TEST(FloatConv, FiltersOfAnySizeStayOnTheDirectKernels) {
  constexpr size_t kTaps = (1 << 20) + 1;
  FloatProblem problem({2, 2, 2, {kTaps}});
  for (size_t i = 0; i < problem.weights.size(); ++i) {
    if (i % 1024 != 0) problem.weights[i] = problem.integers.weights[i] = 0;  // For exact sums.
  }
  EXPECT_STREQ(tw_conv_describe(problem.Create().get()).path, "depthwise");
  EXPECT_TRUE(problem.IsSolved({{kTaps + 1}}));
}

// An infinite weight shows whether a tap on the padding was skipped.
TEST(FloatConv, BitsDoNotDependOnThreads) {
  const std::vector<Threading> threadings = AllThreadings();
  const std::vector<Layer> layers = LargeLayers();
  for (size_t n = 0; n < (Reduced() ? 1 : 2 * layers.size()); ++n) {
    const size_t i = n / 2;
    FloatProblem problem(layers[i].shape, 1, kPrecisions[n % 2]);
    for (float& weight : problem.weights) weight /= 7;
    problem.weights.front() = problem.weights.back() = INFINITY;
    const FloatConvPtr op = problem.Create();
    ConvRun run = {layers[i].dims, layers[i].batch};
    const std::vector<float> in = problem.Input(run);
    const std::vector<float> alone = problem.Run(op.get(), in, run);
    for (run.num_threads = 2; run.num_threads <= 7; run.num_threads += 5) {
      run.launch = threadings[(i + run.num_threads / 7) % threadings.size()].launch;
      const std::vector<float> shared = problem.Run(op.get(), in, run);
      EXPECT_TRUE(std::ranges::equal(alone, shared,
                                     [](float a, float b) {
                                       return std::isnan(a)
                                                  ? std::isnan(b)
                                                  : a == b && std::signbit(a) == std::signbit(b);
                                     }))
          << "layer " << i << " on " << run.num_threads << " threads";
    }
  }
}

TEST(FloatConv, EmptySizes) {
  for (const size_t groups : {1, 8}) {
    const FloatProblem problem({8, 8, groups, {3, 3}, {1}, {1}, {2}});
    EXPECT_TRUE(problem.IsSolved({.dims = {3, 3}, .batch = 0}));
    EXPECT_TRUE(problem.IsSolved({{0, 3}})) << "nothing but padding";
    EXPECT_TRUE(problem.IsSolved({{3, 0}})) << "nothing but padding";
    EXPECT_TRUE(FloatProblem({0, 8, groups, {3}}, 2).IsSolved({{5}})) << "nothing but the bias";
    for (const Precision precision : {Precision::kF16, Precision::kF16Sums}) {
      EXPECT_TRUE(FloatProblem(problem.integers.shape, 1, precision).IsSolved({{0, 3}}));
      EXPECT_TRUE(FloatProblem({0, 8, groups, {3}}, 2, precision).IsSolved({{5}}));
    }
    EXPECT_TRUE(FloatProblem({0, 8, groups}, 0).IsSolved({{5}}));
    EXPECT_TRUE(FloatProblem({8, 0, groups}).IsSolved({{5}}));
  }
}

TEST(FloatConv, HugeStridesAndDilationsNeedNoHugeWorkspace) {
  constexpr size_t kHuge = INT32_MAX / 4;
  for (const auto& [groups, precision] : {std::pair(24U, Precision::kF32), {2, Precision::kF16}}) {
    const FloatProblem problem({24, 24, groups, {3, 3}, {kHuge, 1}, {1, kHuge}, {1, kHuge}}, 1,
                               precision);
    EXPECT_TRUE(problem.IsSolved({{4, 9}}));
    EXPECT_LT(tw_conv_workspace_size(problem.Create().get(), 1), size_t{1} << 20);
  }
}

TEST(FloatConv, BadArgumentsAreNamed) {
  const FloatProblem problem({4, 6, 2, {3}});
  const auto create_with = [&](auto change) {
    tw_conv_params params = problem.Params();
    change(params);
    tw_conv* op = nullptr;
    return tw_conv_create(&params, nullptr, &op);
  };
  const tw_clamp reversed = {1, 0};
  const auto* const odd =
      reinterpret_cast<const float*>(&std::as_bytes(std::span(problem.bias))[1]);
  EXPECT_THAT(create_with([](auto& p) { p.geometry.groups = 3; }), Refuses("in_channels"));
  EXPECT_THAT(create_with([](auto& p) { p.type = TW_I8; }), Refuses("type"));
  EXPECT_THAT(create_with([](auto& p) { p.weights = nullptr; }), Refuses("weights"));
  EXPECT_THAT(create_with([](auto& p) { p.geometry = {1, 1U << 30, 1U << 30, 1, {16}, {1}, {1}}; }),
              Refuses("weights"));
  EXPECT_THAT(create_with([&](auto& p) { p.bias = odd; }), Refuses("bias"));
  EXPECT_THAT(create_with([&](auto& p) { p.clamp = &reversed; }), Refuses("clamp"));

  const tilewright::Conv conv(problem.Params());
  std::vector<std::byte> workspace(conv.WorkspaceSize());
  std::array<float, 12> in = {};
  std::array<float, 6> out = {};
  const tw_conv_sizes sizes = {1, {3}};
  const auto run = [&](const tw_conv* op, const float* from, size_t workspace_size) {
    return tw_conv_run(op, &sizes, from, out.data(), workspace.data(), workspace_size, nullptr);
  };
  EXPECT_THAT(run(nullptr, in.data(), workspace.size()), Refuses("op"));
  EXPECT_THAT(run(conv.get(), odd, workspace.size()), Refuses("in"));
  EXPECT_THAT(run(conv.get(), in.data(), workspace.size() - 1), Refuses("workspace_size"));
  EXPECT_TRUE(conv.Run(sizes, in.data(), out.data(), workspace).ok());
  EXPECT_THAT(out, testing::ElementsAreArray(problem.bias));
}

TEST(FloatConv, ReportsItsSizeAndSurvivesEachFailedAllocation) {
  for (const ConvShape& shape : {ConvShape{16, 16}, {16, 16, 1, {3}}, {8, 16, 8, {3}}}) {
    const FloatProblem problem(shape);
    CountingAllocator counter;
    const tilewright::Conv conv(problem.Params(), counter.options());
    EXPECT_EQ(conv.Describe().bytes, counter.live_bytes());
    for (size_t call = 0; call < counter.calls(); ++call) {
      CountingAllocator failing(call);
      EXPECT_EQ(tilewright::Conv(problem.Params(), failing.options()).status().code(),
                TW_OUT_OF_MEMORY);
    }
  }
}

}  // namespace
}  // namespace tw::test::conv_float_test
