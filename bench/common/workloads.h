// The files of bench/workloads/, built in so that a benchmark binary needs nothing beside it.
#ifndef TILEWRIGHT_BENCH_COMMON_WORKLOADS_H_
#define TILEWRIGHT_BENCH_COMMON_WORKLOADS_H_

#include <string_view>

namespace tw::bench {

// The text of the file with this name. CMake writes the definition, from workloads.cc.in.
std::string_view Workload(std::string_view name);

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_COMMON_WORKLOADS_H_
