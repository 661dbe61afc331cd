// The XNNPACK of Debian 12. Its only matrix product with f32 output is f32 fully connected, and it
// has no 3D convolution.
#include <pthreadpool.h>
#include <xnnpack.h>

#include <cmath>
#include <limits>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "bench/common/pool.h"
#include "bench/compare/peer.h"

namespace tw::bench {
namespace {

using Operators = std::vector<std::shared_ptr<xnn_operator>>;

void Require(xnn_status status) {
  if (status != xnn_status_success) {
    throw std::runtime_error("XNNPACK failed with status " + std::to_string(status));
  }
}

// An operator for each element of the batch, set up to run on the pool.
std::shared_ptr<Operators> Create(const MatmulProblem& p, pthreadpool_t pool) {
  auto operators = std::make_shared<Operators>();
  for (size_t i = 0; i < p.batch; ++i) {
    xnn_operator_t op = nullptr;
    Require(xnn_create_fully_connected_nc_f32(p.k, p.n, p.k, p.n, p.B<float>(i), nullptr, -INFINITY,
                                              INFINITY,
                                              p.transpose_b ? 0 : XNN_FLAG_TRANSPOSE_WEIGHTS, &op));
    operators->emplace_back(op, xnn_delete_operator);
    Require(xnn_setup_fully_connected_nc_f32(op, p.m, p.A<float>(i), p.C(i), pool));
  }
  return operators;
}

void RunAlone(void* operators, size_t i) {
  xnn_run_operator((*static_cast<Operators*>(operators))[i].get(), nullptr);
}

// Its convolutions differ only in the type of activations and in the arguments that give `numbers`.
template <typename T, typename Problem, typename CreateFunction, typename SetUpFunction,
          typename... Numbers>
Call Convolution(const char* setting, const Problem& p, pthreadpool_t pool, CreateFunction create,
                 SetUpFunction set_up, Numbers... numbers) {
  constexpr size_t kH = 1;
  constexpr size_t kW = 2;
  xnn_operator_t created = nullptr;
  Require(create(p.pad[kH], p.pad[kW], p.pad[kH], p.pad[kW], p.kernel[kH], p.kernel[kW],
                 p.stride[kH], p.stride[kW], p.dilation[kH], p.dilation[kW], p.groups,
                 p.cin / p.groups, p.cout / p.groups, p.cin, p.cout, numbers..., /*flags=*/0,
                 &created));
  const std::shared_ptr<xnn_operator> op(created, xnn_delete_operator);
  Require(set_up(created, p.batch, p.in_dims[kH], p.in_dims[kW], p.in.template data<T>(),
                 p.out.template data<T>(), pool));
  return {.setting = setting,
          .run = [op, pool] { xnn_run_operator(op.get(), pool); },
          .signed_activations = std::is_same_v<T, int8_t>};
}

template <typename T, typename CreateFunction, typename SetUpFunction, typename... Arguments>
Call Quantized(const char* setting, const ConvProblem& p, pthreadpool_t pool, CreateFunction create,
               SetUpFunction set_up, Arguments... weight_arguments) {
  using Limits = std::numeric_limits<T>;
  return Convolution<T>(setting, p, pool, create, set_up,
                        ConvProblem::kInputZeroPoint + Limits::min(), /*input_scale=*/1,
                        weight_arguments..., p.bias.data(),
                        ConvProblem::kOutputZeroPoint + Limits::min(), /*output_scale=*/1,
                        Limits::min(), Limits::max());
}

Calls Convolutions(const ConvProblem& p, pthreadpool_t pool) {
  if (p.rank == 3 || p.quantization.per_channel) return {};
  std::vector<uint8_t> unsigned_weights;
  for (const int8_t weight : p.weights) unsigned_weights.push_back(weight + 128);
  Calls calls = {Quantized<uint8_t>(
      "qu8", p, pool, xnn_create_convolution2d_nhwc_qu8, xnn_setup_convolution2d_nhwc_qu8,
      p.quantization.weight_zero_point + 128, p.multipliers[0], unsigned_weights.data())};
  if (p.quantization.weight_zero_point != 0) return calls;
  calls.push_back(Quantized<int8_t>("qs8", p, pool, xnn_create_convolution2d_nhwc_qs8,
                                    xnn_setup_convolution2d_nhwc_qs8, p.multipliers[0],
                                    p.weights.data()));
  calls.push_back(Quantized<int8_t>("qc8", p, pool, xnn_create_convolution2d_nhwc_qc8,
                                    xnn_setup_convolution2d_nhwc_qc8, p.multipliers.data(),
                                    p.weights.data()));
  return calls;
}

class Xnnpack : public Peer {
 public:
  explicit Xnnpack(size_t threads) : pool_(threads) { Require(xnn_initialize(nullptr)); }

  [[nodiscard]] std::string Version() const override { return "the system's package"; }

  Calls Matmul(const MatmulProblem& problem) override {
    if (problem.weights != Weights::kConstantF32) return {};
    pthreadpool_t pool = pool_.get();
    Calls calls = {{"fully connected", [operators = Create(problem, pool), pool] {
                      for (const auto& op : *operators) xnn_run_operator(op.get(), pool);
                    }}};
    if (pool != nullptr && problem.batch > 1) {
      calls.push_back(
          {"fully connected, batch split", [operators = Create(problem, nullptr), pool] {
             pthreadpool_parallelize_1d(pool, RunAlone, operators.get(), operators->size(), 0);
           }});
    }
    return calls;
  }

  Calls Conv(const ConvProblem& problem) override { return Convolutions(problem, pool_.get()); }

  Calls FloatConv(const FloatConvProblem& problem) override {
    if (problem.rank == 3) return {};
    return {Convolution<float>("f32", problem, pool_.get(), xnn_create_convolution2d_nhwc_f32,
                               xnn_setup_convolution2d_nhwc_f32, problem.weights.data(),
                               problem.bias.data(), FloatConvProblem::kRelu.min,
                               FloatConvProblem::kRelu.max)};
  }

  void Rest() override { pool_.Rest(); }

 private:
  Pool pool_;
};

}  // namespace
}  // namespace tw::bench

tw::bench::Peer* CreatePeer(size_t threads) { return new tw::bench::Xnnpack(threads); }
