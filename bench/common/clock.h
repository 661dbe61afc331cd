// Wall-clock timing.
#ifndef TILEWRIGHT_BENCH_COMMON_CLOCK_H_
#define TILEWRIGHT_BENCH_COMMON_CLOCK_H_

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <vector>

namespace tw::bench {

inline double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Runs at least once and for about `duration` seconds, and returns the mean seconds of a run.
inline double SecondsPerRun(const std::function<void()>& run, double duration) {
  const double start = Now();
  double elapsed = 0;
  size_t runs = 0;
  // Batches grow by half, so that reading the clock costs the shortest calls nothing.
  do {
    const size_t batch = runs / 2 + 1;
    for (size_t i = 0; i < batch; ++i) run();
    runs += batch;
    elapsed = Now() - start;
  } while (elapsed * 1.25 < duration);
  return elapsed / static_cast<double>(runs);
}

// The sample that this fraction of them lie below.
inline double Quantile(std::vector<double> samples, double fraction) {
  std::ranges::sort(samples);
  return samples[static_cast<size_t>(fraction * static_cast<double>(samples.size() - 1))];
}

inline double Median(const std::vector<double>& samples) { return Quantile(samples, 0.5); }

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_COMMON_CLOCK_H_
