#include "bench/common/pool.h"

#include <atomic>
#include <thread>

#include "bench/common/text.h"

#if TW_USE_PTHREADPOOL
#include <pthreadpool.h>
#endif

namespace tw::bench {

#if TW_USE_PTHREADPOOL

Pool::Pool(size_t threads) : size_(threads) {
  if (threads == 1) return;
  pool_.reset(pthreadpool_create(threads), pthreadpool_destroy);
  if (pool_ == nullptr) throw Error("--threads", "the threads could not be started");
}

void Pool::OnEveryThread(const std::function<void(size_t)>& work) const {
  std::atomic<size_t> started = 0;
  auto task = [&](size_t i) {
    // No task may finish before all have started, or its thread could steal another.
    ++started;
    while (started < size_) std::this_thread::yield();
    work(i);
  };
  pthreadpool_parallelize_1d(
      get(), [](void* context, size_t i) { (*static_cast<decltype(task)*>(context))(i); }, &task,
      size_, 0);
}

void Pool::Rest() const {
  pthreadpool_parallelize_1d(
      get(), [](void* /*context*/, size_t /*i*/) {}, nullptr, size_,
      PTHREADPOOL_FLAG_YIELD_WORKERS);
}

#else

Pool::Pool(size_t threads) : size_(threads) {
  if (threads > 1) throw Error("--threads", "this build has no pthreadpool");
}

void Pool::OnEveryThread(const std::function<void(size_t)>& work) const { work(0); }

void Pool::Rest() const {}

#endif

}  // namespace tw::bench
