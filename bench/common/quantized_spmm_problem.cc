#include "bench/common/quantized_spmm_problem.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "bench/common/weights.h"

namespace tw::bench {
namespace {

constexpr uint64_t kWeightSeed = 8;

SparseMatrix TrainedValuesIn(SparseMatrix pattern) {
  Random random(kWeightSeed);
  std::vector<int8_t> channel;
  for (size_t row = 0; row < pattern.n; ++row) {
    channel.resize(pattern.row_offsets[row + 1] - pattern.row_offsets[row]);
    DrawChannel(Weights::kTrainedInt8, random, channel);
    std::ranges::copy(channel, pattern.values.begin() + pattern.row_offsets[row]);
  }
  return pattern;
}

ConvShape AsConvolution(const SpmmShape& shape) {
  const SparseMatrix weights =
      shape.matrix != nullptr ? shape.Weights() : TrainedValuesIn(shape.Weights());
  return {.cin = shape.k,
          .cout = shape.n,
          .in_dims = {1, 1, shape.m},
          .real_weights = std::make_shared<std::vector<float>>(weights.ToDense())};
}

}  // namespace

QuantizedSpmmProblem::QuantizedSpmmProblem(const SpmmShape& shape)
    : m(shape.m), n(shape.n), k(shape.k), dense(AsConvolution(shape), {}), in(k * m), out(n * m) {
  Transpose(dense.in.data<uint8_t>(), m, k, in.data<uint8_t>());
  std::vector<bool> used(k);
  for (size_t i = 0; i < n * k; ++i) {
    if (dense.weights[i] == 0) continue;
    ++nonzeros;
    used[i % k] = true;
  }
  used_columns = static_cast<size_t>(std::count(used.begin(), used.end(), true));
}

}  // namespace tw::bench
