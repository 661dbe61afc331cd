// The SpMM operator: what creation leaves for the driver.
#ifndef TILEWRIGHT_SRC_SPMM_OPERATOR_H_
#define TILEWRIGHT_SRC_SPMM_OPERATOR_H_

#include <cstddef>
#include <optional>
#include <span>

#include "src/runtime/cpu.h"
#include "src/runtime/memory.h"
#include "src/runtime/select.h"
#include "src/spmm/blocking.h"
#include "src/spmm/pack.h"
#include "tilewright/microkernels/spmm.h"

struct tw_spmm {
  tw_allocator allocator;
  size_t n;
  size_t k;
  size_t nonzeros;
  size_t uses_per_input;  // The mean number of nonzeros in a used column.
  std::optional<tw_clamp> clamp;
  bool mixed_cores;

  tw::Selection<tw_spmm_kernel> selection;
  tw::spmm::PackedWeights packed;
  tw::Array<std::byte> bias;  // Of the kernels' sum_type.
  tw::spmm::Strips strips;

  // What `selection` points to when the caller names the kernel.
  const tw_spmm_kernel* named_kernel;
  tw::Rule<tw_spmm_kernel> named_rule;

  // Any selected kernel, for the types and the nr on which they all agree.
  [[nodiscard]] const tw_spmm_kernel& layout() const { return *selection.main->tiles[0]; }
};

namespace tw::spmm {

using Rules = std::span<const Rule<tw_spmm_kernel>>;

// tw_spmm_create for any CPU and rules. The rules must outlive the operator.
tw_status Create(const tw_spmm_params& params, const tw_options* options, const Cpu& cpu,
                 Rules rules, tw_spmm** op);

}  // namespace tw::spmm

#endif  // TILEWRIGHT_SRC_SPMM_OPERATOR_H_
