#include "bench/compare/sweep.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>

namespace tw::bench {
namespace {

template <typename Shape>
std::set<std::string> Labels(const std::vector<Shape>& shapes) {
  std::set<std::string> labels;
  for (const Shape& shape : shapes) labels.insert(shape.Dimensions());
  return labels;
}

TEST(Sweep, FollowsItsSeed) {
  const std::vector<MatmulShape> usual = {{.m = 64, .n = 64, .k = 64}};
  const auto draw = [&](uint64_t seed) {
    return Labels(Swept({.sweep = 50, .seed = seed}, usual));
  };
  EXPECT_EQ(draw(1), draw(1));
  EXPECT_NE(draw(1), draw(2));
  EXPECT_GE(draw(1).size(), 45U);
  EXPECT_EQ(Labels(Swept({}, usual)), Labels(usual));
}

TEST(Sweep, SpansSparsitiesAndSizes) {
  const auto shapes = Swept({.sweep = 200}, std::vector<SpmmShape>{{.m = 99, .n = 99, .k = 99}});
  const auto [densest, sparsest] = std::ranges::minmax(shapes, {}, &SpmmShape::sparsity);
  EXPECT_NEAR(densest.sparsity, 0.52, 0.021);
  EXPECT_DOUBLE_EQ(sparsest.sparsity, 0.99);
  EXPECT_LE(std::ranges::min(shapes, {}, &SpmmShape::m).m, 2U);
  for (const SpmmShape& shape : shapes) EXPECT_LE(shape.m * shape.n * shape.k, 10U * 99 * 99 * 99);
}

TEST(Sweep, KeepsAConvolutionLegalAndOfItsKind) {
  const ConvShape depthwise = {
      .cin = 32, .cout = 32, .groups = 32, .in_dims = {1, 9, 9}, .kernel = {1, 5, 5}};
  for (const ConvShape& shape : Swept({.sweep = 200}, std::vector{depthwise})) {
    EXPECT_EQ(shape.groups, shape.cin);
    EXPECT_EQ(shape.in_dims[0], 1U);
    EXPECT_GE(std::min(shape.in_dims[1], shape.in_dims[2]), 5U);
  }
}

TEST(Buffer, IsMisalignedOnlyOnRequest) {
  const auto offset = [] { return reinterpret_cast<uintptr_t>(Buffer(100).data()) % 64; };
  {
    const Buffer::Misalignment misalignment(20);
    EXPECT_EQ(offset(), 20U);
  }
  EXPECT_EQ(offset(), 0U);
}

}  // namespace
}  // namespace tw::bench
