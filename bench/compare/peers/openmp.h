// Threading for the peers that use OpenMP, or that leave it to their caller.
#ifndef TILEWRIGHT_BENCH_COMPARE_PEERS_OPENMP_H_
#define TILEWRIGHT_BENCH_COMPARE_PEERS_OPENMP_H_

#include <cstddef>
#include <string>

#include "bench/compare/peer.h"

namespace tw::bench {

// Calls work(thread) for each thread. One thread does not pay for a parallel region.
template <typename Work>
void OnThreads(int threads, const Work& work) {
  if (threads == 1) {
    work(0);
    return;
  }
#pragma omp parallel for num_threads(threads) schedule(static, 1)
  for (int thread = 0; thread < threads; ++thread) work(thread);
}

// Where a thread's even share of `count` items starts.
inline size_t ShareStart(size_t count, int thread, int threads) {
  return count * static_cast<size_t>(thread) / static_cast<size_t>(threads);
}

// Calls multiply(i, thread) for each element of a batch, which the threads share out.
template <typename Multiply>
Call SplitBatch(const std::string& setting, size_t batch, int threads, const Multiply& multiply) {
  return {setting + (threads > 1 ? ", batch split" : ""), [=] {
            OnThreads(threads, [&](int thread) {
              const size_t end = ShareStart(batch, thread + 1, threads);
              for (size_t i = ShareStart(batch, thread, threads); i < end; ++i) multiply(i, thread);
            });
          }};
}

// For a library that threads each product itself, except inside a parallel region.
template <typename Multiply>
void AddBatchLoops(const std::string& setting, size_t batch, int threads, const Multiply& multiply,
                   Calls& calls) {
  calls.push_back(SplitBatch(setting, batch, 1, multiply));
  if (batch > 1 && threads > 1) calls.push_back(SplitBatch(setting, batch, threads, multiply));
}

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_COMPARE_PEERS_OPENMP_H_
