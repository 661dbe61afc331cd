#include <algorithm>
#include <cstdio>

#include "bench/common/clock.h"
#include "bench/common/operators.h"
#include "bench/micro/runners.h"

namespace tw::bench {
namespace {

double Seconds(const Job& job, const Timer& timer) {
  constexpr size_t kSamples = 5;
  std::vector<double> samples(kSamples);
  for (double& sample : samples) sample = timer.Sample(job.call);
  return Median(samples);
}

// GOP/s, or 0 if the subject declines the shape.
double Rate(const Subject& subject, size_t shape, const Timer& timer) try {
  const Job job = subject.prepare(shape, timer.pool());
  return job.operations / Seconds(job, timer) / 1e9;
} catch (const Unsupported&) {
  return 0;
}

// By shape and then by subject.
std::vector<std::vector<double>> MeasureRates(const Family& family, const Timer& timer) {
  std::vector<std::vector<double>> rates(family.shapes.size());
  for (size_t shape = 0; shape < rates.size(); ++shape) {
    for (const Subject& subject : family.subjects) {
      rates[shape].push_back(Rate(subject, shape, timer));
    }
  }
  return rates;
}

}  // namespace

void PrintQuickTable(const Family& family, const Timer& timer) {
  int cell = 13;
  for (const Shape& shape : family.shapes) {
    cell = std::max(cell, static_cast<int>(shape.dimensions.size()) + 1);
  }
  int width = 32;
  for (const Subject& subject : family.subjects) {
    width = std::max(width, static_cast<int>(subject.name.size()));
  }
  std::printf("\n%s, in %s\n", family.name.c_str(), family.unit.c_str());
  for (const auto heading : {&Shape::dimensions, &Shape::detail}) {
    if ((family.shapes.front().*heading).empty()) continue;
    std::printf("%*s", width, "");
    for (const Shape& shape : family.shapes) std::printf("%*s ", cell, (shape.*heading).c_str());
    std::printf("\n");
  }
  std::fflush(stdout);

  const std::vector<std::vector<double>> rates = MeasureRates(family, timer);
  for (size_t row = 0; row < family.subjects.size(); ++row) {
    std::printf("%-*s", width, family.subjects[row].name.c_str());
    for (const std::vector<double>& column : rates) {
      bool fastest = !family.subjects[row].isa.empty();
      for (size_t other = 0; other < column.size(); ++other) {
        if (!family.subjects[other].isa.empty() && column[other] > column[row]) fastest = false;
      }
      if (column[row] == 0) {
        std::printf("%*s ", cell, "-");
      } else {
        std::printf("%*.1f%c", cell, column[row], fastest ? '*' : ' ');
      }
    }
    std::printf("\n");
  }
}

}  // namespace tw::bench
