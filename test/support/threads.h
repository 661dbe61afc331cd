// The three ways of threading a run, for tests that try each of them.
#ifndef TILEWRIGHT_TEST_SUPPORT_THREADS_H_
#define TILEWRIGHT_TEST_SUPPORT_THREADS_H_

#include <cstddef>
#include <functional>
#include <vector>

#include "tilewright/core.h"

namespace tw::test {

using RunWith = std::function<void(const tw_threads*)>;

struct Threading {
  const char* name;  // Has "Pool" in it if the thread sanitizer cannot follow it.
  // Calls `run` as often as a complete run on num_threads threads takes.
  void (*launch)(size_t num_threads, const RunWith& run);
};

// Those that this build has.
std::vector<Threading> AllThreadings();

// Calls work(i) for each i in [0, count), on threads that start together. WebAssembly has no
// threads, so there the calls follow one another.
void RunTogether(size_t count, const std::function<void(size_t)>& work);

}  // namespace tw::test

#endif  // TILEWRIGHT_TEST_SUPPORT_THREADS_H_
