// The XNNPACK of Debian 12, whose only matrix product with f32 output is f32 fully connected.
#include <pthreadpool.h>
#include <xnnpack.h>

#include <cmath>
#include <memory>
#include <stdexcept>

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

  void Rest() override { pool_.Rest(); }

 private:
  Pool pool_;
};

}  // namespace
}  // namespace tw::bench

tw::bench::Peer* CreatePeer(size_t threads) { return new tw::bench::Xnnpack(threads); }
