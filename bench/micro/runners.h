// The ways to run a family: through Google Benchmark, as trials of rules, or as a short table.
#ifndef TILEWRIGHT_BENCH_MICRO_RUNNERS_H_
#define TILEWRIGHT_BENCH_MICRO_RUNNERS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "bench/micro/contests.h"
#include "bench/micro/family.h"
#include "bench/micro/timer.h"

namespace tw::bench {

// family/subject/model/MxNxK[/detail]
std::string BenchmarkName(const Family& family, const Subject& subject, size_t shape);

// Registers a benchmark for each subject and shape. The arguments must outlive the run.
void RegisterBenchmarks(const Family& family, const Timer& timer);

struct TrialEffort {
  size_t shapes = 24;  // Of a family, for each contest.
  size_t rounds = 5;
};

// Registers the family's operators under each contender, as a benchmark's name followed by /rule or
// /trial, and returns how many timings that makes. The arguments must outlive the run.
size_t RegisterTrials(const Family& family, const std::vector<Contest>& contests,
                      TrialEffort effort, const Timer& timer);

// Adds what a tuning file says of its core to Google Benchmark's context.
void DescribeCore();

// Times and prints a row for each subject, with a column for each shape.
void PrintQuickTable(const Family& family, const Timer& timer);

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_MICRO_RUNNERS_H_
