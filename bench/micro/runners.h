// The two ways to run a family: through Google Benchmark, or as a short table.
#ifndef TILEWRIGHT_BENCH_MICRO_RUNNERS_H_
#define TILEWRIGHT_BENCH_MICRO_RUNNERS_H_

#include "bench/micro/family.h"
#include "bench/micro/timer.h"

namespace tw::bench {

// Registers family/subject/model/MxNxK[/detail] for each subject and shape. Both arguments must
// outlive the run.
void RegisterBenchmarks(const Family& family, const Timer& timer);

// Times and prints a row for each subject, with a column for each shape.
void PrintQuickTable(const Family& family, const Timer& timer);

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_MICRO_RUNNERS_H_
