#include "test/spmm/problem.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "src/runtime/elements.h"

namespace tw::test {
namespace {

constexpr float kUntouched = -777.0F;

float SmallInteger(std::minstd_rand& random, int limit) {
  return static_cast<float>(static_cast<int>(random() % (2U * limit + 1)) - limit);
}

// Rows of m values at the given stride. The last row has no gap, so it meets the guard page.
std::vector<float> Spread(std::span<const float> dense, size_t m, size_t stride, float gap_value) {
  const size_t rows = m == 0 ? 0 : dense.size() / m;
  std::vector<float> spread(MatrixBytes(rows, m, stride, 1), gap_value);
  for (size_t row = 0; row < rows; ++row) std::copy_n(&dense[row * m], m, &spread[row * stride]);
  return spread;
}

}  // namespace

GuardedBuffer<std::byte> Encode(tw_type type, std::span<const float> values, GuardSide side) {
  GuardedBuffer<std::byte> buffer(values.size() * BytesOf(type), side);
  for (size_t i = 0; i < values.size(); ++i) WriteElement(type, buffer.data(), i, values[i]);
  return buffer;
}

SpmmProblem SpmmProblem::Random(tw_type type, size_t n, size_t k, double density, size_t block) {
  std::minstd_rand random(static_cast<uint32_t>(n * 131 + k + 1));
  std::uniform_real_distribution<double> uniform;
  SpmmProblem problem = {type, n, k, std::vector<float>(n * k), std::vector<float>(n)};
  for (float& bias : problem.bias) bias = SmallInteger(random, 20);
  for (size_t first = 0; first < n; first += block) {
    const double row_density = first / block % 7 == 3 ? 0.0 : 2 * density * uniform(random);
    for (size_t column = 0; column < k; ++column) {
      if (column % 9 == 4 || uniform(random) >= row_density) continue;
      for (size_t row = first; row < std::min(first + block, n); ++row) {
        problem.weights[row * k + column] = SmallInteger(random, 2) + 0.5F;
      }
    }
  }
  return problem;
}

SpmmPtr SpmmProblem::CreateWith(const Create& create) const {
  const GuardedBuffer<std::byte> encoded_weights = Encode(type, weights);
  const GuardedBuffer<std::byte> encoded_bias = Encode(type, bias);
  tw_spmm_params params = {};
  params.type = type;
  params.n = n;
  params.k = k;
  params.weights = encoded_weights.data();
  params.bias = bias.empty() ? nullptr : encoded_bias.data();
  params.clamp = clamp ? &*clamp : nullptr;
  tw_spmm* op = nullptr;
  const tw_status status = create(params, &op);
  EXPECT_EQ(status.code, TW_OK) << status.message;
  return SpmmPtr(op);
}

SpmmPtr SpmmProblem::CreateFor(const char* max_isa) const {
  return CreateWith([&](const tw_spmm_params& params, tw_spmm** op) {
    const tw_options options = {nullptr, max_isa};
    return tw_spmm_create(&params, &options, op);
  });
}

std::vector<float> SpmmProblem::Run(const tw_spmm* op, size_t m, std::span<const float> in,
                                    const SpmmRun& how) const {
  const size_t in_stride = m + how.in_gap;
  const size_t out_stride = m + how.out_gap;
  std::vector<float> out(n * m, kUntouched);
  const auto in_buffer = Encode(type, Spread(in, m, in_stride, NAN), how.side);
  const auto out_buffer = Encode(type, Spread(out, m, out_stride, kUntouched), how.side);
  const GuardedBuffer<std::byte> workspace(tw_spmm_workspace_size(op, how.num_threads), how.side);
  std::ranges::fill(workspace, std::byte{0xFF});  // NaN in either type.

  how.Launch([&](const tw_threads* threads) {
    const tw_status status = tw_spmm_run(op, m, in_buffer.data(), in_stride, out_buffer.data(),
                                         out_stride, workspace.data(), workspace.size(), threads);
    EXPECT_EQ(status.code, TW_OK) << status.message;
  });

  size_t overwritten_gaps = 0;
  for (size_t i = 0; i < out_buffer.size() / BytesOf(type); ++i) {
    const float value = ReadElement(type, out_buffer.data(), i);
    if (i % out_stride < m) {
      out[i / out_stride * m + i % out_stride] = value;
    } else if (value != kUntouched) {
      ++overwritten_gaps;
    }
  }
  EXPECT_EQ(overwritten_gaps, 0U);
  return out;
}

testing::AssertionResult SpmmProblem::IsSolvedBy(const tw_spmm* op, size_t m,
                                                 const SpmmRun& how) const {
  std::minstd_rand random(static_cast<uint32_t>(m + 1));
  std::vector<float> in(k * m);
  for (float& value : in) value = SmallInteger(random, 3);
  const std::vector<float> out = Run(op, m, in, how);

  std::vector<float> sums(m);
  for (size_t row = 0; row < n; ++row) {
    std::ranges::fill(sums, bias.empty() ? 0.0F : bias[row]);
    for (size_t column = 0; column < k; ++column) {
      const float weight = weights[row * k + column];
      for (size_t x = 0; weight != 0 && x < m; ++x) sums[x] += weight * in[column * m + x];
    }
    for (size_t x = 0; x < m; ++x) {
      const float expected = clamp ? std::clamp(sums[x], clamp->min, clamp->max) : sums[x];
      if (out[row * m + x] != expected) {
        return testing::AssertionFailure()
               << "m = " << m << ", n = " << n << ", k = " << k << ": out[" << row << ", " << x
               << "] is " << out[row * m + x] << ", not " << expected;
      }
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace tw::test
