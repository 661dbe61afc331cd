#include "test/property/arguments.h"

#include <gtest/gtest.h>

#include <cmath>

namespace tw::test {
namespace {

// On a 64-bit target this turns back into `size` if it is narrowed to 32 bits.
size_t WithHighBits(size_t size) { return size | SIZE_MAX << 31 << (sizeof(size_t) / 8); }

void ExpectAllowed(const Tensor& output, const Bits& bits) {
  ASSERT_EQ(bits.size(), output.allowed.size());
  for (size_t i = 0; i < bits.size(); ++i) {
    const double value = Decode(output.element, bits[i]);
    const Allowed& allowed = output.allowed[i];
    if (std::isnan(value) ? allowed.nan : allowed.least <= value && value <= allowed.most) continue;
    FAIL() << "Output " << i << " of " << bits.size() << " is " << value << ", and not from "
           << allowed.least << " to " << allowed.most;
  }
}

}  // namespace

size_t Arguments::Dimension(size_t size) {
  return Either(size, {size_t{1} << 31, SIZE_MAX, WithHighBits(size)});
}

tw_type Arguments::Type(tw_type type) {
  return Either(type, {static_cast<tw_type>(2), static_cast<tw_type>(-1), TW_TYPE_RANGE});
}

const tw_clamp* Arguments::Clamp(const std::optional<tw_clamp>& clamp) {
  if (!clamp) return nullptr;
  return Keep(Either(*clamp, {{1, 0}, {NAN, clamp->max}, {clamp->min, NAN}}));
}

size_t Arguments::Stride(size_t stride, size_t rows, size_t length) {
  if (rows < 2 || length < 2) return stride;
  // The last is the least whose product with the rows wraps around.
  return Either(stride, {length - 1, SIZE_MAX / 2, SIZE_MAX / (rows - 1) + (rows > 2 ? 1 : 0)});
}

void* Arguments::Place(const Tensor& tensor, bool is_output, bool may_be_null) {
  const GuardSide side = choices_.OneIn(3) ? GuardSide::kStart : GuardSide::kEnd;
  const size_t skew = choices_.OneIn(4) ? choices_.Below(64) : 0;
  buffers_.push_back({{tensor, side, skew}, is_output ? &tensor : nullptr});
  std::byte* data = buffers_.back().placed.data();
  if (tensor.count() == 0) return choices_.OneIn(2) ? data : nullptr;
  if (SizeOf(tensor.element) != 1) data = Either(data, {data + 1});
  return may_be_null ? data : Either(data, {nullptr});
}

Bits Arguments::ExpectResults() {
  Bits results;
  for (Buffer& buffer : buffers_) {
    if (buffer.output == nullptr) continue;
    const Bits bits = buffer.placed.Take();
    ExpectAllowed(*buffer.output, bits);
    results.insert(results.end(), bits.begin(), bits.end());
  }
  for (Buffer& buffer : buffers_) {
    if (buffer.output != nullptr) continue;
    EXPECT_TRUE(buffer.placed.Take() == buffer.placed.initial()) << "An input was written";
  }
  return results;
}

void Arguments::ExpectUntouched() {
  for (Buffer& buffer : buffers_) buffer.output = nullptr;
  ExpectResults();
}

}  // namespace tw::test
