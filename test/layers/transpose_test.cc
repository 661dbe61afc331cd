// The sizes and strides at which tw_transpose changes its method, which random cases seldom meet.
#include "tilewright/transpose.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "test/support/guarded_buffer.h"

namespace tw::test {
namespace {

// A gap between rows of the output must keep its bytes.
testing::AssertionResult Transposes(const tw_transpose_params& params) {
  const auto [bytes, batch, rows, columns, in_stride, out_stride] = params;
  const GuardedBuffer<uint8_t> in(((rows - 1) * in_stride + columns) * bytes);
  const GuardedBuffer<uint8_t> out(((columns - 1) * out_stride + rows) * bytes);
  for (size_t i = 0; i < in.size(); ++i) in[i] = static_cast<uint8_t>(i * i % 251 + 1);
  std::vector<uint8_t> expected(out.size());
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      std::copy_n(&in[(row * in_stride + column) * bytes], bytes,
                  &expected[(column * out_stride + row) * bytes]);
    }
  }
  const tw_status status = tw_transpose(&params, in.data(), out.data(), nullptr, nullptr);
  if (status.code == TW_OK && std::ranges::equal(out, expected)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << rows << " x " << columns << " of " << bytes << " bytes";
}

TEST(TransposeTest, EveryShortSideOfALongMatrix) {
  for (const size_t bytes : {1, 2, 4}) {
    for (size_t side = 1; side <= 17; ++side) {
      for (const size_t length : {31, 32, 129, 300}) {
        const size_t gap = length % 2;
        ASSERT_TRUE(Transposes({bytes, 1, side, length, length + gap, side + gap}));
        ASSERT_TRUE(Transposes({bytes, 1, length, side, side + gap, length + gap}));
      }
    }
  }
}

TEST(TransposeTest, StridesThatCrowdTheCache) {
  for (const size_t bytes : {1, 2, 4}) {
    for (const size_t stride : {1024, 4096}) {
      ASSERT_TRUE(Transposes({bytes, 1, 520, 49, 49, stride}));
      ASSERT_TRUE(Transposes({bytes, 1, 20, 150, stride, stride}));
    }
  }
}

}  // namespace
}  // namespace tw::test
