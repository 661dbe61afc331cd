// The driver of scripts/compare: measures the ceilings, then plays each case of one suite.
#include <malloc.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "bench/common/text.h"
#include "bench/compare/ceilings.h"
#include "bench/compare/field.h"
#include "bench/compare/match.h"
#include "bench/compare/options.h"
#include "bench/compare/report.h"
#include "bench/compare/suite.h"
#include "bench/compare/summary.h"

namespace tw::bench {
namespace {

std::vector<Suite> AllSuites() {
  std::vector<Suite> suites;
  for (const auto family : {SpmmSuites, MatmulSuites, ConvSuites}) {
    for (Suite& suite : family()) suites.push_back(std::move(suite));
  }
  return suites;
}

std::string CpuName() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return std::string(Trim(line.substr(line.find(':') + 1)));
    if (line.starts_with("CPU part")) return "Arm part" + line.substr(line.find(':') + 1);
  }
  return "an unknown CPU";
}

// Otherwise each row faults all its operands in afresh, which takes longer than timing it, and
// would count towards creation.
void KeepFreedMemory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
#endif
}

Result Play(const Case& of, Field& field, const Bandwidth& bandwidth, const Options& options) {
  Result result;
  result.of = &of;
  try {
    Match match(field, bandwidth, options.rules);
    const Buffer::Misalignment misalignment(of.misalignment);
    static_cast<Outcome&>(result) = of.play(match);
  } catch (const std::exception& error) {
    throw Error(of.Label(), error.what());
  }
  for (const std::string& rival : options.suite.rivals) {
    if (result.timings.contains(rival) &&
        result.Speedup({rival}) == result.Speedup(options.suite.rivals)) {
      result.fastest_rival = rival;
    }
  }
  return result;
}

// An earlier file of that name is replaced whole or not at all.
void WriteFile(const std::filesystem::path& path, const std::string& text) {
  const std::filesystem::path partial = path.string() + ".partial";
  if (!(std::ofstream(partial) << text << std::flush)) {
    std::filesystem::remove(partial);
    throw Error(path.string(), "the file cannot be written");
  }
  std::filesystem::rename(partial, path);
}

void Compare(const Options& options) {
  const size_t threads = options.rules.threads;
  const Bandwidth bandwidth(threads);
  Report report = {.suite = options.suite.name,
                   .cpu = CpuName(),
                   .rules = options.rules,
                   .peak = MeasurePeak(options.suite.arithmetic, threads),
                   .levels = bandwidth.levels(),
                   .cases = options.cases};
  PrintHeading(report);

  KeepFreedMemory();
  Field field;
  for (const Case& of : report.cases) {
    Result& result = report.results.emplace_back(Play(of, field, bandwidth, options));
    result.peak_seconds =
        (result.operations - result.skippable_operations) / report.peak.operations_per_second;
    const bool cold = result.caches == Caches::kCold;
    result.read_seconds = static_cast<double>(result.bytes) /
                          (cold ? report.levels.back().bytes_per_second
                                : bandwidth.Measure(result.bytes, options.rules.budget));
    result.fits_in_cache = !cold && bandwidth.FitsInCache(result.bytes);
    PrintLastResult(report);
  }

  std::vector<Goal> goals = options.suite.goals;
  for (Goal& goal : CommonGoals(options.suite, threads)) goals.push_back(std::move(goal));
  report.verdicts = Summarize(goals, report.results);
  report.versions = field.versions();
  PrintSummary(report);
  if (!options.json.empty()) WriteFile(options.json, ToJson(report));
}

}  // namespace
}  // namespace tw::bench

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // Rows show progress, through a pipe too.
  try {
    if (const auto options = tw::bench::ParseOptions(argc, argv, tw::bench::AllSuites())) {
      tw::bench::Compare(*options);
    }
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "compare: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
