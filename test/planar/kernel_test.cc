// Every depthwise and first-layer kernel in the registry, through an operator that has only that
// kernel.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "gen/first_layer_f16/tables.h"
#include "gen/first_layer_f32/tables.h"
#include "gen/planar_depthwise_f16/tables.h"
#include "gen/planar_depthwise_f32/tables.h"
#include "test/planar/problem.h"
#include "test/support/environment.h"

namespace tw::test::planar_kernel_test {
namespace {

class PlanarKernelTest : public testing::TestWithParam<const tw_planar_kernel*> {
 protected:
  void SetUp() override { TW_REQUIRE_ISA(kernel_.isa); }

  // A first layer meets other windows, strides and counts of channels with each n.
  [[nodiscard]] PlanarProblem Nth(size_t n) const {
    if (kernel_.kernel != 0) {
      return PlanarProblem::Depthwise(kernel_.type, 1 + n % 3, kernel_.kernel, kernel_.stride);
    }
    return PlanarProblem::FirstLayer(kernel_.type, 1 + n % 4, 1 + n * 3 % (2 * kernel_.channels),
                                     {1 + n % 3, 1 + n % 7}, 1 + n / 3 % 2);
  }

  [[nodiscard]] testing::AssertionResult Solves(const PlanarProblem& problem,
                                                const PlanarRun& run) const {
    return problem.IsSolvedBy(problem.Create(&kernel_).get(), run);
  }

  const tw_planar_kernel& kernel_ = *GetParam();
};

TEST_P(PlanarKernelTest, EverySizeUpToTwoTiles) {
  const size_t stride = kernel_.kernel != 0 ? kernel_.stride : 2;
  const size_t heights = stride * (2 * kernel_.rows + 1);
  const size_t widths = stride * (2 * kernel_.columns + 1);
  // The reduced sweep still meets every height and every width, but not every pair.
  const size_t count = Reduced() ? std::max(heights, widths) : heights * widths;
  for (size_t n = 0; n < count; ++n) {
    ASSERT_TRUE(Solves(Nth(n), {.height = 1 + (Reduced() ? n % heights : n / widths),
                                .width = 1 + n % widths,
                                .gap = n % 5 == 0 ? 1U : 0U,
                                .side = n % 7 < 3 ? GuardSide::kStart : GuardSide::kEnd}));
  }
}

TEST_P(PlanarKernelTest, EachSideHasItsOwnPadding) {
  for (size_t n = 0; n < (Reduced() ? 6 : 40); ++n) {
    PlanarProblem problem = Nth(n);
    problem.Pad(n % 3, n % 4, n % 5, n * 5 % 7);
    ASSERT_TRUE(Solves(problem, {.height = 5 + n % 11, .width = 7 + n, .batch = 1 + n % 2})) << n;
  }
}

// With up to half a window of padding on each side, a kernel reads in place if it can.
TEST_P(PlanarKernelTest, EveryWidthWithEveryUsualPadding) {
  if (kernel_.in_place == nullptr) GTEST_SKIP() << "it always reads a canvas";
  const size_t paddings = kernel_.kernel / 2 + 1;
  size_t n = 0;
  for (size_t sides = 0; sides < paddings * paddings; ++sides) {
    const size_t before = sides / paddings;
    const size_t after = sides % paddings;
    PlanarProblem problem = Nth(sides % 2);
    problem.Pad(after, before, before, after);
    const PlanarPtr op = problem.Create(&kernel_);
    const size_t least = kernel_.kernel - before - after;
    for (size_t width = least; width <= least + kernel_.stride * 3 * kernel_.columns; ++width) {
      ++n;
      ASSERT_TRUE(problem.IsSolvedBy(op.get(),
                                     {.height = least + kernel_.stride * (kernel_.rows - 1) + n % 3,
                                      .width = width,
                                      .gap = n % 5 == 0 ? 1U : 0U,
                                      .side = n % 7 < 3 ? GuardSide::kStart : GuardSide::kEnd}))
          << "with padding " << before << " and " << after;
    }
  }
}

TEST_P(PlanarKernelTest, NarrowPlanesOfEverySize) {
  if (kernel_.narrow == nullptr) GTEST_SKIP() << "each of its vectors stays within a row";
  const size_t half = kernel_.kernel / 2;
  for (size_t before = 0; before <= half; ++before) {
    PlanarProblem problem = Nth(before + 1);
    problem.Pad(before, before, half, half);
    const PlanarPtr op = problem.Create(&kernel_);
    const size_t least = kernel_.kernel - before - half;
    for (size_t width = least; width <= kernel_.columns; ++width) {
      for (const size_t more_rows : {0, 1, 2, 7, 16, 140}) {
        ASSERT_TRUE(
            problem.IsSolvedBy(op.get(), {.height = least + more_rows,
                                          .width = width,
                                          .gap = more_rows % 2,
                                          .side = width % 2 ? GuardSide::kStart : GuardSide::kEnd}))
            << "with padding " << before;
      }
    }
  }
}

TEST_P(PlanarKernelTest, InPlaceRoundsAsTheCanvasDoes) {
  if (kernel_.in_place == nullptr && kernel_.narrow == nullptr) {
    GTEST_SKIP() << "it always reads a canvas";
  }
  for (const size_t width : {5, 7, 37}) {
    const PlanarRun run = {.height = 17, .width = width, .input = [](size_t i) {
                             return 1.0F / static_cast<float>(i % 97 + 1);
                           }};
    const size_t half = kernel_.kernel / 2;
    PlanarProblem problem = Nth(0);
    problem.Pad(half, half, half, half);
    const std::vector<float> in_place = problem.Run(problem.Create(&kernel_).get(), run);
    // More padding below needs the canvas, and only adds rows to the one plane.
    problem.Pad(half, half, kernel_.kernel + 1, half);
    std::vector<float> staged = problem.Run(problem.Create(&kernel_).get(), run);
    staged.resize(in_place.size());
    EXPECT_EQ(in_place, staged);
  }
}

TEST_P(PlanarKernelTest, ThreeColoursOfEveryWidth) {
  if (kernel_.kernel != 0) GTEST_SKIP() << "it is not for a first layer";
  for (const size_t stride : {1, 2}) {
    const PlanarProblem problem = PlanarProblem::FirstLayer(kernel_.type, 3, 1, {3, 3}, stride);
    const PlanarPtr op = problem.Create(&kernel_);
    for (size_t width = 1; width <= 35; ++width) {
      const GuardSide side = width % 3 == 0 ? GuardSide::kStart : GuardSide::kEnd;
      ASSERT_TRUE(problem.IsSolvedBy(op.get(), {.height = 2, .width = width, .side = side}));
    }
  }
}

TEST_P(PlanarKernelTest, NanAndInfinityReachOnlyTheirWindowsAndNanPassesTheClamp) {
  PlanarProblem problem = Nth(5);
  problem.clamp = {-4, 6};
  const auto input = [](size_t i) {
    return i % 97 == 0 ? NAN : i % 89 == 0 ? -INFINITY : static_cast<float>(i % 5) - 2;
  };
  EXPECT_TRUE(Solves(problem, {.height = 15, .width = 35, .input = input}));
}

TEST_P(PlanarKernelTest, SumsHaveTheTypeOfTheAccumulator) {
  PlanarProblem problem = Nth(5);
  std::ranges::fill(problem.weights, 1.0F);
  std::ranges::fill(problem.bias, 2048.0F);
  problem.Pad(0, 0, 0, 0);
  // In f16, no one term would change the sum. Together they come to an even number, which it holds.
  const size_t depth = problem.weights.size() / problem.bias.size();
  for (size_t i = 0; depth % 2 != 0 && i < problem.bias.size(); ++i) problem.weights[i * depth] = 0;
  const PlanarRun run = {.height = 9, .width = 20, .input = [](size_t) { return 1.0F; }};
  if (kernel_.accumulator == TW_F32) {
    EXPECT_TRUE(Solves(problem, run));
  } else {
    EXPECT_THAT(problem.Run(problem.Create(&kernel_).get(), run), testing::Each(2048));
  }
}

std::vector<const tw_planar_kernel*> AllKernels() {
  std::vector<const tw_planar_kernel*> kernels;
  for (const auto registry : {planar_depthwise_f32::Registry(), planar_depthwise_f16::Registry(),
                              first_layer_f32::Registry(), first_layer_f16::Registry()}) {
    kernels.insert(kernels.end(), registry.begin(), registry.end());
  }
  return kernels;
}

INSTANTIATE_TEST_SUITE_P(Registry, PlanarKernelTest, testing::ValuesIn(AllKernels()),
                         [](const auto& test) { return test.param->name; });

}  // namespace
}  // namespace tw::test::planar_kernel_test
