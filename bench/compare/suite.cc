#include "bench/compare/suite.h"

#include <utility>

namespace tw::bench {

std::optional<double> Result::Speedup(const std::vector<std::string>& contestants) const {
  std::optional<double> speedup;
  for (const std::string& contestant : contestants) {
    if (!timings.contains(contestant)) continue;
    const double ratio = timings.at(contestant).seconds / seconds();
    speedup = std::min(speedup.value_or(ratio), ratio);
  }
  return speedup;
}

Measure Where(Covers covers, Measure measure) {
  return [covers = std::move(covers), measure = std::move(measure)](const Result& result) {
    return covers(result) ? measure(result) : std::nullopt;
  };
}

Measure SpeedupOver(std::vector<std::string> contestants) {
  return [names = std::move(contestants)](const Result& result) { return result.Speedup(names); };
}

Measure Fact(std::string name) {
  return [name = std::move(name)](const Result& result) {
    return result.facts.contains(name) ? std::optional(result.facts.at(name)) : std::nullopt;
  };
}

}  // namespace tw::bench
