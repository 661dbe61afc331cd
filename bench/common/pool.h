// The worker threads of a benchmark.
#ifndef TILEWRIGHT_BENCH_COMMON_POOL_H_
#define TILEWRIGHT_BENCH_COMMON_POOL_H_

#include <cstddef>
#include <functional>
#include <memory>

struct pthreadpool;

namespace tw::bench {

class Pool {
 public:
  explicit Pool(size_t threads);

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] pthreadpool* get() const { return pool_.get(); }  // Null for one thread.

  // Calls work(i) for each i below size(), each on a thread of its own.
  void OnEveryThread(const std::function<void(size_t)>& work) const;

  // Puts the workers to sleep, where they would otherwise spin for many milliseconds.
  void Rest() const;

 private:
  size_t size_;
  std::shared_ptr<pthreadpool> pool_;
};

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_COMMON_POOL_H_
