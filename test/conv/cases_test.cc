// Faults that other libraries have had, each on every path and every ISA.
#include <gtest/gtest.h>

#include <cfloat>
#include <string>
#include <vector>

#include "test/conv/problem.h"
#include "test/support/environment.h"
#include "test/support/threads.h"

namespace tw::test {
namespace {

// A shape that leads to a path.
struct Path {
  const char* name;
  size_t groups;
  size_t group_inputs;
  size_t group_outputs;
  size_t taps;
};

// What one output channel computes: a sum of products, which may be none.
struct Sum {
  std::vector<int8_t> weights = {};
  int32_t bias = 0;
  int32_t weight_zero_point = 0;
};

class ConvCasesTest : public testing::TestWithParam<Path> {
 protected:
  // Expects the channels to give `expected` in turn, if they have the `sums` in turn and every
  // input is `x`. Other weights are at their zero point, and so add nothing.
  static void Expect(ConvProblem problem, int32_t x, const std::vector<Sum>& sums,
                     const std::vector<int32_t>& expected) {
    const Path& path = GetParam();
    problem.shape = {path.groups * path.group_inputs,
                     path.groups * path.group_outputs,
                     path.groups,
                     {path.taps, path.taps}};
    const size_t channels = problem.shape.out_channels;
    const size_t depth = path.group_inputs * path.taps * path.taps;
    for (size_t channel = 0; channel < channels; ++channel) {
      const Sum& sum = sums[channel % sums.size()];
      problem.weights.insert(problem.weights.end(), sum.weights.begin(), sum.weights.end());
      problem.weights.resize((channel + 1) * depth, static_cast<int8_t>(sum.weight_zero_point));
      problem.bias.push_back(sum.bias);
      problem.weight_zero_points.push_back(sum.weight_zero_point);
    }
    const ConvRun run = {{path.taps, path.taps + 6}};
    const std::vector<int32_t> in(run.dims[0] * run.dims[1] * problem.shape.in_channels, x);
    for (const char* isa : RunnableIsas()) {
      const ConvPtr op = problem.CreateFor(isa);
      EXPECT_STREQ(tw_quantized_conv_describe(op.get()).path, path.name) << isa;
      const std::vector<int32_t> out = problem.Run(op.get(), in, run);
      for (size_t i = 0; i < out.size(); ++i) {
        ASSERT_EQ(out[i], expected[i % channels % expected.size()]) << isa << ", output " << i;
      }
    }
  }
};

TEST_P(ConvCasesTest, NothingSaturatesInSixteenBits) {
  Expect({.multipliers = {0x1p-9F}}, 255, {{{127, 127}}}, {127});
  Expect({.output_zero_point = 128, .multipliers = {0x1p-9F}}, 255, {{{-128, -128}}}, {0});
  Expect({.multipliers = {0x1p-11F}}, 255, {{std::vector<int8_t>(9, 127)}}, {142});
}

TEST_P(ConvCasesTest, AnyFinitePositiveMultiplier) {
  Expect({.multipliers = {4.5F}}, 3, {{{5}}}, {68});
  Expect({.multipliers = {0x1p20F}}, 255, {{{127}}}, {255});
  const std::vector<Sum> sums = {
      {.bias = INT32_MAX}, {.bias = INT32_MIN}, {.bias = 0}, {.bias = 1}, {.bias = -1}};
  for (const float huge : {300.0F, 0x1.8p23F, 0x1p31F, FLT_MAX}) {
    Expect({.output_zero_point = 9, .multipliers = {huge}}, 0, sums, {255, 0, 9, 255, 0});
    Expect({.signed_activations = true, .multipliers = {huge}, .clamp = tw_int_clamp{-100, 50}}, 0,
           sums, {50, -100, 0, 50, -100});
  }
  Expect({.output_zero_point = 9, .multipliers = {FLT_TRUE_MIN}}, 0, sums, {9});
  Expect({.output_zero_point = 9, .multipliers = {0x1p-28F}}, 0, sums, {17, 1, 9, 9, 9});
}

TEST_P(ConvCasesTest, EachChannelHasItsOwnParameters) {
  const std::vector<int8_t> weights(4, 20);
  Expect({.input_zero_point = 10, .output_zero_point = 100, .multipliers = {0.25F}}, 12,
         {{weights}, {.weights = weights, .weight_zero_point = 15}}, {140, 110});
}

TEST_P(ConvCasesTest, RoundsTheFloatProductToEven) {
  Expect({.output_zero_point = 11, .multipliers = {0.5F}}, 1, {{{1}}, {{3}}, {{5}}, {{-1}}},
         {11, 13, 13, 11});
  Expect({.multipliers = {0.0016916305758F}}, 0, {{.bias = 91332}}, {154});
}

TEST_P(ConvCasesTest, SumsReachBothEndsOfInt32) {
  constexpr int32_t kMost = 2 * 255 * 255;
  Expect({.multipliers = {}}, 255,
         {{{127, 127}, INT32_MAX - kMost, -128}, {{-128, -128}, INT32_MIN + kMost, 127}},
         {INT32_MAX, INT32_MIN});
}

INSTANTIATE_TEST_SUITE_P(All, ConvCasesTest,
                         testing::Values(Path{"depthwise", 40, 1, 1, 3},
                                         Path{"grouped", 10, 4, 4, 3},
                                         Path{"pointwise", 1, 128, 28, 1},
                                         Path{"general", 1, 5, 20, 3}),
                         [](const auto& test) { return test.param.name; });

TEST(ConvCases, OutputSmallerThanThePadding) {
  constexpr size_t kChannels = 72;
  const ConvProblem problem = {.shape = {kChannels, kChannels, kChannels, {5, 5}, {2}, {1}, {2}},
                               .weights = std::vector<int8_t>(kChannels * 25, 1)};
  std::vector<int32_t> expected;
  for (const int32_t value : {3, 5, 5, 3}) expected.resize(expected.size() + kChannels, value);
  for (const char* isa : RunnableIsas()) {
    const std::vector<int32_t> in(7 * kChannels, 1);
    EXPECT_EQ(problem.Run(problem.CreateFor(isa).get(), in, {{7, 1}}), expected) << isa;
  }
}

TEST(ConvCases, ThreadsShareAFreshOperator) {
  for (const size_t groups : {1, 2, 4}) {
    const ConvProblem problem = {.shape = {4, 4, groups, {3, 3}, {1}, {1}, {1}},
                                 .weights = std::vector<int8_t>(144 / groups, 1)};
    const ConvPtr op = problem.CreateFor();
    RunTogether(4, [&](size_t t) {
      const size_t side = 5 + t;
      const std::vector<int32_t> in(side * side * 4, static_cast<int32_t>(t + 1));
      const std::vector<int32_t> out = problem.Run(op.get(), in, {{side, side}});
      EXPECT_EQ(static_cast<size_t>(out[(side + 1) * 4]), 36 / groups * (t + 1));
      EXPECT_EQ(out, problem.Reference(in, {{side, side}}));
    });
  }
}

}  // namespace
}  // namespace tw::test
