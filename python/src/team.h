// The threads and the workspace that serve one calling thread.
//
// Callers share nothing, so none waits for another, and no lock can be held across a fork.
#ifndef TILEWRIGHT_PYTHON_SRC_TEAM_H_
#define TILEWRIGHT_PYTHON_SRC_TEAM_H_

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "tilewright/core.h"

namespace tw::python {

class Team {
 public:
  // Lasts as long as the thread. A forked child gets a new one.
  static Team& OfThisThread();

  Team();
  ~Team();

  // The calling thread and up to count - 1 helpers, which start when a job first needs them.
  tw_threads Threads(size_t count);

  // At least this many bytes, which stay valid until the next request.
  std::span<std::byte> Workspace(size_t bytes);

 private:
  class Helper;
  using Work = void (*)(void* job, size_t i);

  void Run(size_t count, Work work, void* job) noexcept;

  std::vector<std::unique_ptr<Helper>> helpers_;
  std::unique_ptr<std::byte[]> workspace_;
  size_t workspace_bytes_ = 0;
};

}  // namespace tw::python

#endif  // TILEWRIGHT_PYTHON_SRC_TEAM_H_
