// Every set of transposing and converting kernels in the registry.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "gen/convert/tables.h"
#include "gen/half.h"
#include "gen/transpose/tables.h"
#include "test/support/environment.h"
#include "test/support/guarded_buffer.h"

namespace tw::test::matmul_pack_test {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;

constexpr auto kName = [](const auto& test) { return std::string(test.param->name); };

class TransposeKernelTest : public testing::TestWithParam<const tw_transpose_kernels*> {};

void CheckTranspose(tw_transpose_fn* transpose, size_t size, size_t rows, size_t columns) {
  const size_t in_stride = columns * size + 1;
  const size_t out_stride = rows * size + 3;
  const GuardSide side = (rows + columns) % 3 == 0 ? GuardSide::kStart : GuardSide::kEnd;
  const GuardedBuffer<uint8_t> in(rows * in_stride - 1, side);
  const GuardedBuffer<uint8_t> out(columns * out_stride - 3, side);
  std::generate(in.begin(), in.end(), std::minstd_rand(1 + rows));
  const tw_pack_args args = {rows, columns, in.data(), in_stride, out.data(), out_stride};
  transpose(&args);

  std::vector<uint8_t> expected(out.size());
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      std::memcpy(&expected[column * out_stride + row * size], &in[row * in_stride + column * size],
                  size);
    }
  }
  ASSERT_TRUE(std::ranges::equal(out, expected)) << rows << " x " << columns << " of " << size;
}

TEST_P(TransposeKernelTest, AroundEveryBlockEdge) {
  const tw_transpose_kernels& kernels = *GetParam();
  TW_REQUIRE_ISA(kernels.isa);
  size_t size = 1;
  for (tw_transpose_fn* transpose : {kernels.x8, kernels.x16, kernels.x32, kernels.x64}) {
    const size_t block = 16 / size;
    for (const size_t rows : {block - 1, block, 2 * block - 1, 2 * block, 4 * block + 1}) {
      for (const size_t columns : {block - 1, block, 2 * block + 1})
        CheckTranspose(transpose, size, rows, columns);
    }
    size *= 2;
  }
}

INSTANTIATE_TEST_SUITE_P(Registry, TransposeKernelTest,
                         testing::ValuesIn(transpose::Registry().begin(),
                                           transpose::Registry().end()),
                         kName);

class ConvertKernelTest : public testing::TestWithParam<const tw_convert_kernels*> {
 protected:
  void SetUp() override { TW_REQUIRE_ISA(kernels_.isa); }

  // Converts `rows` dense rows that end at a protected page.
  template <typename Out, typename In, typename Kernel, typename... Extra>
  static std::vector<Out> Convert(Kernel kernel, const std::vector<In>& values, size_t rows,
                                  Extra... extra) {
    const size_t columns = values.size() / rows;
    const GuardedBuffer<In> in{std::span(values)};
    const GuardedBuffer<Out> out(values.size());
    const tw_pack_args args = {
        rows, columns, in.data(), columns * sizeof(In), out.data(), columns * sizeof(Out)};
    kernel(&args, extra...);
    return {out.begin(), out.end()};
  }

  const tw_convert_kernels& kernels_ = *GetParam();
  const std::array<size_t, 14> lengths_ = {1, 3, 4, 7, 8, 15, 16, 17, 31, 32, 33, 48, 64, 70};
  std::minstd_rand random_{1};
};

TEST_P(ConvertKernelTest, QuantizesAsDocumented) {
  for (const size_t columns : lengths_) {
    std::vector<float> in(3 * columns);
    std::array<tw_row_quantization, 3> quantization = {};
    for (size_t i = 0; i < in.size(); ++i) {
      // A negative row, a mixed one and a positive one.
      const size_t row = i / columns;
      in[i] = std::uniform_real_distribution<float>(-6, 0)(random_) + 3 * static_cast<float>(row);
    }
    const auto out = Convert<int8_t>(kernels_.quantize, in, 3, quantization.data());
    for (size_t i = 0; i < in.size(); ++i) {
      const auto [least, most] =
          std::ranges::minmax(std::span(in).subspan(i - i % columns, columns));
      const float lo = std::min(least, 0.0F);
      const auto scale = static_cast<float>((double{std::max(most, 0.0F)} - lo) / 255);
      const float zero_point = -128 - std::nearbyint(lo / scale);
      ASSERT_EQ(quantization[i / columns].scale, scale);
      ASSERT_EQ(quantization[i / columns].zero_point, zero_point);
      ASSERT_EQ(out[i], std::min(std::nearbyint(in[i] / scale) + zero_point, 127.0F));
    }
  }
}

TEST_P(ConvertKernelTest, RoundsTiesToEvenBeforeAddingTheZeroPoint) {
  for (const size_t columns : {6, 40}) {
    // The scale is 7, whose reciprocal would push 45.5 past its tie.
    std::vector<float> in = {-7, 254 * 7, 3.5F, 10.5F, 45.5F, -3.5F};
    in.resize(columns);
    tw_row_quantization quantization = {};
    const auto out = Convert<int8_t>(kernels_.quantize, in, 1, &quantization);
    EXPECT_THAT(std::span(out).first(6), ElementsAre(-128, 127, -127, -125, -121, -127));
  }
}

// A kernel may multiply by a reciprocal. That is hardest to get right beside a tie, under a scale
// whose significand ends in many ones or zeros, or whose exponent is extreme.
TEST_P(ConvertKernelTest, RoundsBesideEveryTieAsADivisionWould) {
  for (uint32_t step = 1; step <= 512; step += Reduced() ? 73 : 1) {
    for (const uint32_t significand : {(step << 14) - 1, (step << 14) + 1}) {
      for (const int exponent : {-120, -100, -65, -63, 0, 62, 64, 100}) {
        const float scale = std::ldexp(1 + static_cast<float>(significand) * 0x1p-23F, exponent);
        // The range is exactly 255 scales, and its lower end rounds to zero.
        const float hi = std::nextafter(255 * scale, 0.0F);
        std::vector<float> in = {static_cast<float>(hi - 255.0 * scale), hi};
        for (int tie = 0; tie < 255; ++tie) {
          const float value = (static_cast<float>(tie) + 0.5F) * scale;
          in.insert(in.end(), {std::nextafter(value, 0.0F), value, std::nextafter(value, hi)});
        }
        tw_row_quantization quantization = {};
        const auto out = Convert<int8_t>(kernels_.quantize, in, 1, &quantization);
        ASSERT_EQ(quantization.zero_point, -128);
        for (size_t i = 0; i < in.size(); ++i) {
          ASSERT_EQ(out[i], std::nearbyint(in[i] / quantization.scale) - 128)
              << std::hexfloat << in[i] << " / " << quantization.scale;
        }
      }
    }
  }
}

TEST_P(ConvertKernelTest, OnlyANonFiniteRowGetsANonFiniteScale) {
  for (const size_t columns : {2, 37}) {
    for (const float value : {0.0F, FLT_TRUE_MIN, FLT_MIN, FLT_MAX, INFINITY, -INFINITY, NAN}) {
      for (const size_t place : {size_t{1}, columns - 1}) {
        std::vector<float> in(columns, std::isfinite(value) ? -value : 1);
        in[place] = value;
        tw_row_quantization quantization = {};
        const auto out = Convert<int8_t>(kernels_.quantize, in, 1, &quantization);
        EXPECT_TRUE(std::isfinite(value) ? std::isnormal(quantization.scale)
                                         : std::isnan(quantization.scale))
            << value;
        EXPECT_EQ(quantization.zero_point, static_cast<int8_t>(quantization.zero_point));
        EXPECT_TRUE(value != FLT_MAX || (out[0] == -128 && out[place] >= 126));
      }
    }
  }
}

TEST_P(ConvertKernelTest, CentersAndOffsets) {
  const std::array<tw_row_quantization, 2> quantization = {{{-128, 1}, {127, 1}}};
  for (const size_t columns : lengths_) {
    std::vector<int8_t> in(2 * columns);
    std::vector<int> centered(in.size());
    std::vector<int> offset(in.size());
    for (size_t i = 0; i < in.size(); ++i) {
      in[i] = static_cast<int8_t>(random_());
      centered[i] = in[i] - quantization[i / columns].zero_point;
      offset[i] = in[i] + 128;
    }
    EXPECT_THAT(Convert<int16_t>(kernels_.center, in, 2, quantization.data()),
                ElementsAreArray(centered));
    EXPECT_THAT(Convert<uint8_t>(kernels_.offset, in, 2, true), ElementsAreArray(offset));
    EXPECT_EQ(Convert<int8_t>(kernels_.offset, in, 2, false), in);
    EXPECT_THAT(Convert<int16_t>(kernels_.widen, in, 2, false), ElementsAreArray(in));
    EXPECT_THAT(Convert<int16_t>(kernels_.widen, std::vector<uint8_t>(offset.begin(), offset.end()),
                                 2, true),
                ElementsAreArray(in));
  }
}

TEST_P(ConvertKernelTest, NarrowsWithScaleAndSaturation) {
  // Halved, these are two ties, two overflows, a subnormal, and NaN.
  const float tie = MisroundsHalfTies() ? 4096 : 4098;
  const std::array<float, 6> values = {tie, 4102, 1e9, -INFINITY, 0x1p-23F, NAN};
  const std::array<float, 6> halves = {2048, 2052, 65504, -65504, 0x1p-24F, NAN};
  for (const size_t columns : lengths_) {
    std::vector<float> in(2 * columns);
    for (size_t i = 0; i < in.size(); ++i) in[i] = values[i % values.size()];
    const auto narrowed = Convert<uint16_t>(kernels_.narrow_f32, in, 2, 0.5F);
    const auto doubled = Convert<uint16_t>(kernels_.narrow_f16, narrowed, 2, 2.0F);
    for (size_t i = 0; i < in.size(); ++i) {
      const float half = halves[i % halves.size()];
      ASSERT_THAT(HalfToFloat(narrowed[i]), testing::NanSensitiveFloatEq(half));
      ASSERT_THAT(HalfToFloat(doubled[i]),
                  testing::NanSensitiveFloatEq(std::clamp(2 * half, -65504.0F, 65504.0F)));
    }
  }
}

TEST_P(ConvertKernelTest, RoundsToHalvesAndWidensThem) {
  // Two that are just past ties, two at the end of the range, a subnormal, and two not finite.
  const std::array<float, 7> values = {2049.1F, 2050.9F, 65519, -65521, 0x1p-24F, INFINITY, NAN};
  const std::array<float, 7> halves = {2050, 2050, 65504, -INFINITY, 0x1p-24F, INFINITY, NAN};
  for (const size_t columns : lengths_) {
    std::vector<float> in(2 * columns);
    for (size_t i = 0; i < in.size(); ++i) in[i] = values[i % values.size()];
    const auto out =
        Convert<float>(kernels_.from_f16, Convert<uint16_t>(kernels_.to_f16, in, 2), 2);
    for (size_t i = 0; i < in.size(); ++i) {
      ASSERT_THAT(out[i], testing::NanSensitiveFloatEq(halves[i % halves.size()]));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Registry, ConvertKernelTest,
                         testing::ValuesIn(convert::Registry().begin(), convert::Registry().end()),
                         kName);

}  // namespace
}  // namespace tw::test::matmul_pack_test
