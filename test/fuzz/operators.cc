// A libFuzzer target for every operator. The first byte of an input chooses one, and the rest make
// the decisions of a property test's case.
#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "test/property/case.h"

namespace {

using tw::test::kSubjects;

std::array<size_t, kSubjects.size()> executions;

void PrintExecutions() {
  for (size_t i = 0; i < kSubjects.size(); ++i) {
    std::printf("%s: %zu executions\n", kSubjects[i].name, executions[i]);
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  return std::atexit(PrintExecutions);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return -1;
  const size_t subject = data[0] % kSubjects.size();
  ++executions[subject];
  tw::test::Choices choices(std::span(data + 1, size - 1));
  // Larger cases cover more, so the fuzzer would keep them and spend all its time there.
  const size_t most_work = choices.OneIn(64) ? 1 << 19 : 1 << 14;
  tw::test::CheckCase(kSubjects[subject], choices, {most_work >> choices.Below(5)});
  if (testing::Test::HasFailure()) std::abort();
  return 0;
}
