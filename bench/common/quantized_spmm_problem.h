// The operands of a quantized SpMM, with uint8 activations.
#ifndef TILEWRIGHT_BENCH_COMMON_QUANTIZED_SPMM_PROBLEM_H_
#define TILEWRIGHT_BENCH_COMMON_QUANTIZED_SPMM_PROBLEM_H_

#include <cstddef>

#include "bench/common/conv_problem.h"
#include "bench/common/data.h"
#include "bench/common/spmm_problem.h"

namespace tw::bench {

struct QuantizedSpmmProblem {
  // A random pattern gets a trained layer's values, and a real matrix keeps its own.
  explicit QuantizedSpmmProblem(const SpmmShape& shape);

  // Two for each multiply-add with a nonzero weight.
  [[nodiscard]] double Operations() const { return 2 * static_cast<double>(nonzeros * m); }

  size_t m;
  size_t n;
  size_t k;
  // The same job as a 1x1 convolution. It has the weights, with their zeros, and the quantization.
  ConvProblem dense;
  size_t nonzeros = 0;
  size_t used_columns = 0;
  Buffer in;  // Channel-major: the transposes of those of `dense`.
  Buffer out;
};

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_COMMON_QUANTIZED_SPMM_PROBLEM_H_
