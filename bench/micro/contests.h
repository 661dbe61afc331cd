// The selection rules that `tilewright tune` wants timed, read from its table of trials.
//
// Rows of the kind `rule` make up each family's table, in order. The `trial` rows after one are
// the alternatives to it. Rules with the same `requests` serve the same calls.
#ifndef TILEWRIGHT_BENCH_MICRO_CONTESTS_H_
#define TILEWRIGHT_BENCH_MICRO_CONTESTS_H_

#include <functional>
#include <string>
#include <vector>

namespace tw::bench {

struct Contender {
  std::string label;
  std::function<void()> install;  // Operators that are created after this call follow the rule.
};

struct Contest {
  std::vector<std::string> kernels;  // A call takes part if its operator reports one of these.
  Contender incumbent;
  std::vector<Contender> trials;
};

// Those for the core under this thread. It leaves the file's own rules installed.
std::vector<Contest> LoadContests(const std::string& file);

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_MICRO_CONTESTS_H_
