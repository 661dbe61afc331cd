#include "bench/micro/timer.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstring>

#include "bench/common/clock.h"

namespace tw::bench {
namespace {

size_t WiperBytes() {
  size_t largest = size_t{16} << 20U;  // Phones do not list their system cache.
  for (const auto& cache : benchmark::CPUInfo::Get().caches) {
    largest = std::max(largest, static_cast<size_t>(cache.size));
  }
  return 3 * largest;  // Replacement is not strictly by age, so one cache's worth is too little.
}

// Only reads, so that the timed call has no dirty lines to write back.
void Wipe(const Buffer& wiper) {
  constexpr size_t kSmallestLine = 32;
  unsigned sum = 0;
  for (size_t i = 0; i < wiper.bytes(); i += kSmallestLine) sum += wiper.data<uint8_t>()[i];
  benchmark::DoNotOptimize(sum);
}

}  // namespace

Timer::Timer(size_t threads, bool cold) : pool_(threads) {
  for (size_t i = 0; cold && i < threads; ++i) {
    const Buffer& wiper = wipers_.emplace_back(WiperBytes());
    std::memset(wiper.data(), 1, wiper.bytes());  // Pages of zeros might all be one page.
  }
}

double Timer::TimeCold(const Call& call) const {
  pool_.OnEveryThread([this](size_t thread) { Wipe(wipers_[thread]); });
  const double start = Now();
  call.run();
  return Now() - start;
}

double Timer::Sample(const Call& call) const {
  constexpr double kSeconds = 2e-3;
  return cold() ? TimeCold(call) : SecondsPerRun(call.run, kSeconds);
}

}  // namespace tw::bench
