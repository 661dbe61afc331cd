#include <algorithm>
#include <cstdio>

#include "bench/common/clock.h"
#include "bench/micro/runners.h"

namespace tw::bench {
namespace {

double Seconds(const Job& job, const Timer& timer) {
  constexpr size_t kSamples = 5;
  constexpr double kSampleSeconds = 2e-3;
  std::vector<double> samples(kSamples);
  for (double& sample : samples) {
    sample = timer.cold() ? timer.TimeCold(job.call) : SecondsPerRun(job.call.run, kSampleSeconds);
  }
  return Median(samples);
}

// GOP/s by shape and then by subject.
std::vector<std::vector<double>> MeasureRates(const Family& family, const Timer& timer) {
  std::vector<std::vector<double>> rates(family.shapes.size());
  for (size_t shape = 0; shape < rates.size(); ++shape) {
    for (const Subject& subject : family.subjects) {
      const Job job = subject.prepare(shape, timer.pool());
      rates[shape].push_back(job.operations / Seconds(job, timer) / 1e9);
    }
  }
  return rates;
}

}  // namespace

void PrintQuickTable(const Family& family, const Timer& timer) {
  constexpr int kColumn = 15;
  int width = 0;
  for (const Subject& subject : family.subjects) {
    width = std::max(width, static_cast<int>(subject.name.size()));
  }
  const bool sparse = !family.shapes.front().pattern.empty();
  std::printf("\n%s: GOP/s%s; * marks the fastest variant\n%-*s", family.name.c_str(),
              sparse ? " on nonzeros" : "", width, "m x n x k");
  for (const Shape& shape : family.shapes) std::printf("%*s ", kColumn, shape.dimensions.c_str());
  if (sparse) {
    std::printf("\n%-*s", width, "sparsity");
    for (const Shape& shape : family.shapes) std::printf("%*s ", kColumn, shape.pattern.c_str());
  }
  std::printf("\n");
  std::fflush(stdout);

  const std::vector<std::vector<double>> rates = MeasureRates(family, timer);
  for (size_t row = 0; row < family.subjects.size(); ++row) {
    std::printf("%-*s", width, family.subjects[row].name.c_str());
    for (const std::vector<double>& column : rates) {
      bool fastest = !family.subjects[row].isa.empty();
      for (size_t other = 0; other < column.size(); ++other) {
        if (!family.subjects[other].isa.empty() && column[other] > column[row]) fastest = false;
      }
      std::printf("%*.1f%c", kColumn, column[row], fastest ? '*' : ' ');
    }
    std::printf("\n");
  }
}

}  // namespace tw::bench
