#include "python/src/team.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <tuple>

namespace tw::python {
namespace {

// Long enough to bridge the Python between two layers of a network, since waking a thread takes
// as long as a small layer does.
constexpr std::chrono::microseconds kSpinTime(200);

thread_local std::unique_ptr<Team> this_team;

// A child has none of the helpers, so their team can be neither used nor destroyed.
void AbandonTeam() { std::ignore = this_team.release(); }

}  // namespace

class Team::Helper {
 public:
  explicit Helper(size_t index) : index_(index), thread_([this] { Serve(); }) {}

  ~Helper() {
    Announce(State::kDismissed);
    thread_.join();
  }

  void Offer(Work work, void* job) {
    work_ = work;
    job_ = job;
    Announce(State::kOffered);
  }

  // Returns once the offered work is done. If the helper has yet to wake, the caller does it.
  void Collect() {
    if (Claim(State::kIdle)) {
      work_(job_, index_);
    } else {
      AwaitChangeFrom(State::kWorking);
    }
  }

 private:
  enum class State : uint8_t { kIdle, kOffered, kWorking, kDismissed };

  void Serve() {
    while (state_ != State::kDismissed) {
      AwaitChangeFrom(State::kIdle);
      if (!Claim(State::kWorking)) continue;
      work_(job_, index_);
      Announce(State::kIdle);
    }
  }

  bool Claim(State next) {
    State expected = State::kOffered;
    return state_.compare_exchange_strong(expected, next);
  }

  void Announce(State state) {
    {
      const std::lock_guard lock(mutex_);
      state_ = state;
    }
    changed_.notify_all();
  }

  void AwaitChangeFrom(State state) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (state_ == state) {
      if (std::chrono::steady_clock::now() < deadline) {
        std::this_thread::yield();
      } else {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return state_ != state; });
      }
    }
  }

  const size_t index_;
  Work work_ = nullptr;
  void* job_ = nullptr;
  std::atomic<State> state_ = State::kIdle;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread thread_;  // Last, since it starts at once and uses the rest.
};

Team::Team() = default;
Team::~Team() = default;

Team& Team::OfThisThread() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, AbandonTeam);
  if (this_team == nullptr) this_team = std::make_unique<Team>();
  return *this_team;
}

tw_threads Team::Threads(size_t count) {
  const auto parallel_for = [](void* team, size_t workers, Work work, void* job) {
    static_cast<Team*>(team)->Run(workers, work, job);
  };
  return tw_threads_from_host(parallel_for, this, count);
}

std::span<std::byte> Team::Workspace(size_t bytes) {
  if (bytes > workspace_bytes_) {
    workspace_.reset(new std::byte[bytes]);  // Not zeroed, so unused pages cost nothing.
    workspace_bytes_ = bytes;
  }
  return {workspace_.get(), workspace_bytes_};
}

void Team::Run(size_t count, Work work, void* job) noexcept {
  if (count == 0) return;
  try {
    while (helpers_.size() < count - 1) {
      helpers_.push_back(std::make_unique<Helper>(helpers_.size() + 1));
    }
  } catch (const std::exception&) {
    // The system has no more threads to give, so the caller does the work of the missing ones.
  }
  const auto helpers = std::span(helpers_).first(std::min(helpers_.size(), count - 1));
  for (const auto& helper : helpers) helper->Offer(work, job);
  work(job, 0);
  for (size_t i = helpers.size() + 1; i < count; ++i) work(job, i);
  for (const auto& helper : helpers) helper->Collect();
}

}  // namespace tw::python
