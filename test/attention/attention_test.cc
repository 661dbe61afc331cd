// What random cases seldom meet: each tile and way of splitting, special values, and the errors.
#include "tilewright/attention.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "test/property/attention.h"
#include "test/support/environment.h"
#include "test/support/threads.h"

namespace tw::test::attention_test {
namespace {

using testing::Each;
using testing::FloatEq;
using testing::FloatNear;
using testing::IsNan;
using testing::StartsWith;

void CheckSizes(const AttentionSizes& sizes, uint64_t seed, const Threading* threading = nullptr) {
  static AttentionSizes current;
  current = sizes;
  const auto draw = [](Choices& choices, const Scale& scale) {
    return DrawAttentionOf(current, choices, scale);
  };
  Choices choices(seed);
  CheckCase({"Attention", draw}, choices, {}, threading);
}

// 245 columns take a pass of every width, and a last one that overlaps.
TEST(AttentionTest, EachTileThatReadsInPlace) {
  for (size_t rows = 1; rows <= 5; ++rows) {
    for (uint64_t seed = 0; seed < (Reduced() ? 3 : 8); ++seed) {
      CheckSizes({1, 1, rows, 1, Reduced() ? 23U : 151U, seed % 2 == 0 ? 32U : 41U, 245},
                 8 * rows + seed);
    }
  }
}

TEST(AttentionTest, SeveralBlocksOfKeys) {
  for (uint64_t seed = 0; seed < (Reduced() ? 2 : 8); ++seed) {
    CheckSizes({1, 1, 2, 1, 2100, 16, 16}, seed);
    CheckSizes({1, 1, 3, 11, 530, 5, 17}, seed);
  }
}

TEST(AttentionTest, EachWayToShareTheWork) {
  if (Reduced()) GTEST_SKIP() << "too long to emulate";
  uint64_t seed = 0;
  for (const Threading& threading : AllThreadings()) {
    for (const AttentionSizes& sizes :
         {AttentionSizes{1, 3, 3, 1, 1100, 16, 16}, AttentionSizes{1, 1, 2, 15, 1030, 8, 8},
          AttentionSizes{1, 1, 3, 90, 70, 4, 4}}) {
      CheckSizes(sizes, ++seed, &threading);
    }
  }
}

// Every score is then 0, and the queries take no room in the workspace.
TEST(AttentionTest, KeysOfNoValuesGiveTheMeanOfTheValues) {
  constexpr size_t kKeys = 1100;
  constexpr size_t kValueSize = 16;
  const std::vector<float> v(kKeys * kValueSize, 1);
  for (const char* isa : RunnableIsas()) {
    const tilewright::Attention op({0, kValueSize}, {.max_isa = isa});
    std::vector<std::byte> workspace(op.WorkspaceSize());
    std::vector<float> out(kValueSize);
    ASSERT_TRUE(
        op.Run({1, 1, 1, 1, kKeys, v.data(), v.data(), v.data(), out.data()}, workspace).ok());
    EXPECT_THAT(out, Each(FloatEq(1))) << isa;
  }
}

// One head of size 16, in which every score is 0 and value i is i in every column.
class AttentionValuesTest : public testing::TestWithParam<size_t> {
 protected:
  static constexpr size_t kSize = 16;
  static constexpr size_t kKeys = 1201;

  AttentionValuesTest() {
    for (size_t key = 0; key < kKeys; ++key) v_.insert(v_.end(), kSize, static_cast<float>(key));
  }

  // Expects every output to match, on each ISA.
  template <typename Matcher>
  void ExpectOutputs(const Matcher& matcher) {
    for (const char* isa : RunnableIsas()) {
      const tilewright::Attention op({kSize, kSize}, {.max_isa = isa});
      std::vector<std::byte> workspace(op.WorkspaceSize());
      std::vector<float> out(q_.size(), -1);
      const tw_attention_strides one_row = {};
      const tw_attention_args args = {.batch = 1,
                                      .heads = 1,
                                      .kv_heads = 1,
                                      .queries = GetParam(),
                                      .keys = kKeys,
                                      .q = q_.data(),
                                      .k = k_.data(),
                                      .v = v_.data(),
                                      .out = out.data(),
                                      .mask = mask_.data(),
                                      .mask_strides = &one_row};
      ASSERT_TRUE(op.Run(args, workspace).ok());
      EXPECT_THAT(out, Each(matcher)) << isa;
    }
  }

  std::vector<float> q_ = std::vector<float>(GetParam() * kSize, 1);
  std::vector<float> k_ = std::vector<float>(kKeys * kSize);
  std::vector<float> v_;
  std::vector<float> mask_ = std::vector<float>(kKeys);
};

TEST_P(AttentionValuesTest, ARowThatSeesNoKeyGivesZerosWhateverTheValues) {
  mask_.assign(kKeys, -INFINITY);
  v_.assign(v_.size(), NAN);
  ExpectOutputs(0.0F);
}

// Exported models mask with the lowest float, which hides nothing if every key has it.
TEST_P(AttentionValuesTest, TheLowestFloatIsAScoreLikeAnyOther) {
  mask_.assign(kKeys, -FLT_MAX);
  ExpectOutputs(FloatEq(600));
  mask_[400] = 0;
  ExpectOutputs(400.0F);
}

TEST_P(AttentionValuesTest, HugeScoresDoNotOverflow) {
  mask_[7] = 1e30F;
  ExpectOutputs(7.0F);
  mask_[1200] = FLT_MAX;
  ExpectOutputs(1200.0F);
}

// A later block's scores exceed the first's by a little, which needs no rescaling, or by more.
TEST_P(AttentionValuesTest, ScoresMayRiseFromBlockToBlock) {
  for (const float rise : {3.9F, 4.1F}) {
    mask_.assign(kKeys, -INFINITY);
    mask_[0] = 0;
    mask_[500] = rise;
    ExpectOutputs(FloatNear(500 / (1 + std::exp(-rise)), 5e-4F));
  }
}

TEST_P(AttentionValuesTest, AScoreOfNanOrInfinityGivesNan) {
  for (const float score : {NAN, INFINITY}) {
    k_[133 * kSize] = score;
    ExpectOutputs(IsNan());
  }
}

INSTANTIATE_TEST_SUITE_P(InPlaceAndPacked, AttentionValuesTest, testing::Values(2, 25));

TEST(AttentionTest, DescribesItsPath) {
  const tilewright::Attention op({64, 64});
  EXPECT_STREQ(op.Describe(1).path, "in_place");
  EXPECT_THAT(op.Describe(1).kernel, StartsWith("attention_in_place_1x"));
  EXPECT_STREQ(op.Describe(100).path, "packed");
  EXPECT_THAT(op.Describe(100).kernel, StartsWith("gemm_f32_"));
}

TEST(AttentionTest, QueriesOfF16NeedKeysOfF16) {
  const tilewright::Attention op({.key_size = 2, .value_size = 2, .type = TW_F16});
  EXPECT_THAT(op.status().message(), StartsWith("kv_type: "));
}

TEST(AttentionTest, ErrorsNameTheArgument) {
  const tilewright::Attention op({2, 2});
  std::vector<std::byte> workspace(op.WorkspaceSize());
  const std::vector<float> in(24);
  std::vector<float> out(24);
  const uint8_t shown = 1;
  const auto message = [&](auto change) {
    tw_attention_args args = {1, 4, 2, 3, 1, in.data(), in.data(), in.data(), out.data()};
    change(args);
    return op.Run(args, workspace).message();
  };
  const tw_attention_strides tokens_first = {0, 2, 8};
  const tw_attention_strides overlapping = {0, 2, 7};
  EXPECT_STREQ(message([&](auto& args) { args.out_strides = &tokens_first; }), "ok");
  EXPECT_THAT(message([&](auto& args) { args.out_strides = &overlapping; }),
              StartsWith("out_strides: "));
  EXPECT_STREQ(message([](auto& args) { args.kv_heads = 3; }), "kv_heads: must divide heads");
  EXPECT_STREQ(message([](auto& args) { args.v = nullptr; }), "v: is null");
  EXPECT_THAT(message([&](auto& args) {
                args.mask = in.data();
                args.bool_mask = &shown;
              }),
              StartsWith("bool_mask: "));
}

}  // namespace
}  // namespace tw::test::attention_test
