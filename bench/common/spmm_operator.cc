#include <memory>

#include "bench/common/operators.h"

namespace tw::bench {

Call SpmmCall(const SpmmProblem& problem, const Pool& pool, const SpmmCreator& create) {
  const SparseMatrix& weights = problem.weights;
  const Buffer values = Encode(weights.values, problem.type);
  const tw_spmm_params params = {.type = problem.type,
                                 .n = weights.n,
                                 .k = weights.k,
                                 .weights = values.data(),
                                 .row_offsets = weights.row_offsets.data(),
                                 .columns = weights.columns.data()};
  tw_spmm* created = nullptr;
  ThrowIfFailed(create(&params, nullptr, &created));
  const std::shared_ptr<tw_spmm> op(created, tw_spmm_destroy);
  const auto workspace = std::make_shared<Buffer>(tw_spmm_workspace_size(created, pool.size()));
  const tw_spmm_info info = tw_spmm_describe(created, problem.m);
  return {.setting = info.kernel,
          .run =
              [&problem, op, workspace, threads = tw_threads_from_pool(pool.get())] {
                ThrowIfFailed(tw_spmm_run(op.get(), problem.m, problem.in.data(), problem.m,
                                          problem.out.data(), problem.m, workspace->data(),
                                          workspace->bytes(), &threads));
              },
          .packed_bytes = info.bytes,
          .workspace_bytes = workspace->bytes()};
}

}  // namespace tw::bench
