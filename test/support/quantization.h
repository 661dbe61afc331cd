// The quantization arguments that convolution and SpMM share.
#ifndef TILEWRIGHT_TEST_SUPPORT_QUANTIZATION_H_
#define TILEWRIGHT_TEST_SUPPORT_QUANTIZATION_H_

#include <vector>

namespace tw::test {

template <typename T>
const T* DataOrNull(const std::vector<T>& values) {
  return values.empty() ? nullptr : values.data();
}

// `params`, pointing at the members of `problem` that have the same names. No multipliers means raw
// sums.
template <typename Params, typename Problem>
Params WithQuantization(Params params, const Problem& problem) {
  params.bias = DataOrNull(problem.bias);
  params.signed_activations = problem.signed_activations;
  params.input_zero_point = problem.input_zero_point;
  params.output_zero_point = problem.output_zero_point;
  params.weight_zero_points = DataOrNull(problem.weight_zero_points);
  params.weight_zero_point_count = problem.weight_zero_points.size();
  params.multipliers = DataOrNull(problem.multipliers);
  params.multiplier_count = problem.multipliers.size();
  params.clamp = problem.clamp ? &*problem.clamp : nullptr;
  params.relu = problem.relu;
  params.raw_sums = problem.multipliers.empty();
  return params;
}

}  // namespace tw::test

#endif  // TILEWRIGHT_TEST_SUPPORT_QUANTIZATION_H_
