#ifndef TILEWRIGHT_BENCH_TEST_MATCHERS_H_
#define TILEWRIGHT_BENCH_TEST_MATCHERS_H_

#include <gmock/gmock.h>

#include <stdexcept>
#include <string>

namespace tw::bench {

// Matches a function that throws an error whose message holds this text.
inline auto FailsWith(const std::string& text) {
  return testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(text));
}

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_TEST_MATCHERS_H_
