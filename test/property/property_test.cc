// Seeded cases of every operator. case.cc has the properties.
#include <gtest/gtest.h>

#include <cstddef>

#include "test/property/case.h"
#include "test/support/environment.h"
#include "test/support/threads.h"

namespace tw::test::property_test {
namespace {

// Calls check(choices) for the cases that the flags ask for, or else for the first `usual`.
template <typename Check>
void ForEachCase(size_t usual, Check check) {
  const CaseRange range = ChosenCases();
  const size_t count = range.count != 0 ? range.count : usual;
  for (size_t index = range.first; index < range.first + count; ++index) {
    Choices choices(uint64_t{index});
    check(choices);
    ASSERT_FALSE(testing::Test::HasFailure()) << "Repeat with --cases=1 --first_case=" << index;
  }
}

// For the tests that a reduced run has only if the flags ask for cases.
bool IsLeftOut() { return Reduced() && ChosenCases().count == 0; }

class PropertyTest : public testing::TestWithParam<Subject> {};

TEST_P(PropertyTest, AnySize) {
  ForEachCase(Reduced() ? 40 : 1000, [](Choices& choices) {
    CheckCase(GetParam(), choices, Reduced() ? Scale{4000} : DrawScale(choices));
  });
}

TEST_P(PropertyTest, OffsetsPast32Bits) {
  if (sizeof(size_t) < 8) GTEST_SKIP() << "needs 64-bit addresses";
#if defined(_WIN32)
  GTEST_SKIP() << "Windows sets memory aside for every page of a buffer, even those never touched";
#endif
  if (IsLeftOut()) GTEST_SKIP() << "too much address space to emulate";
  ForEachCase(16, [](Choices& choices) {
    // A driver works out offsets of its own only where there are several blocks.
    CheckCase(GetParam(), choices, {.work = choices.OneIn(3) ? 50'000U : 1000U, .far = true});
  });
}

INSTANTIATE_TEST_SUITE_P(All, PropertyTest, testing::ValuesIn(kSubjects),
                         [](const auto& test) { return test.param.name; });

class PropertyThreadsTest : public testing::TestWithParam<Threading> {};

TEST_P(PropertyThreadsTest, LargeEnoughToSplit) {
  if (IsLeftOut()) GTEST_SKIP() << "too long to emulate";
  ForEachCase(2, [](Choices& choices) {
    for (const Subject& subject : kSubjects) CheckCase(subject, choices, {1 << 21}, &GetParam());
  });
}

INSTANTIATE_TEST_SUITE_P(All, PropertyThreadsTest, testing::ValuesIn(AllThreadings()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace tw::test::property_test
