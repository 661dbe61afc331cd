// Runs jobs on the benchmark's threads, with warm or cold caches.
#ifndef TILEWRIGHT_BENCH_MICRO_TIMER_H_
#define TILEWRIGHT_BENCH_MICRO_TIMER_H_

#include <cstddef>
#include <vector>

#include "bench/common/call.h"
#include "bench/common/data.h"
#include "bench/common/pool.h"

namespace tw::bench {

class Timer {
 public:
  Timer(size_t threads, bool cold);

  [[nodiscard]] const Pool& pool() const { return pool_; }
  [[nodiscard]] bool cold() const { return !wipers_.empty(); }

  // The seconds of one call, after every thread has pushed everything out of its caches.
  [[nodiscard]] double TimeCold(const Call& call) const;

  // The seconds of one call, from a cold one or from about 2 ms of warm ones.
  [[nodiscard]] double Sample(const Call& call) const;

 private:
  Pool pool_;
  std::vector<Buffer> wipers_;  // One for each thread.
};

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_MICRO_TIMER_H_
