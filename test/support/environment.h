// What a test may ask about the run that it is part of. environment.cc lists the flags.
#ifndef TILEWRIGHT_TEST_SUPPORT_ENVIRONMENT_H_
#define TILEWRIGHT_TEST_SUPPORT_ENVIRONMENT_H_

#include <gtest/gtest.h>

#include <cstddef>
#include <string>
#include <vector>

namespace tw::test {

// True under emulation. Use a smaller sweep then, which still meets every variant and every tail.
bool Reduced();

// The instruction sets to test, in ascending order: those that this build has, this CPU runs and
// no cap excludes. A run may be limited to a few, where other CPUs cover the rest.
std::vector<const char*> RunnableIsas();

// Whether `isa` is runnable. If so, it counts as having been tested.
bool ClaimIsa(const std::string& isa);

// True under Bochs, whose version 2.7 converts ties to f16 away from zero instead of to even.
bool MisroundsHalfTies();

// Whether a masked load faults on the lanes that it should leave out, as in QEMU 7.2 with AVX.
bool ReadsMaskedLanes();

// The machine's kinds of core, where the run was told them.
enum class Cores { kUnknown, kOutOfOrder, kInOrder, kFirstInOrder };
Cores ExpectedCores();

// The seeds of the property tests. A count of zero leaves it to each test.
struct CaseRange {
  size_t first = 0;
  size_t count = 0;
};
CaseRange ChosenCases();

// Reads the flags, runs the tests and returns the exit status.
int RunTests(int argc, char** argv);

}  // namespace tw::test

// Starts a test of one instruction set's kernels, or skips it where they cannot run.
#define TW_REQUIRE_ISA(isa)                                                                \
  do {                                                                                     \
    if (!::tw::test::ClaimIsa(isa)) GTEST_SKIP() << (isa) << " is not tested on this CPU"; \
  } while (false)

#endif  // TILEWRIGHT_TEST_SUPPORT_ENVIRONMENT_H_
