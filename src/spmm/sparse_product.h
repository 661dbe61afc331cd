// SpMM through the sparse kernels.
#ifndef TILEWRIGHT_SRC_SPMM_SPARSE_PRODUCT_H_
#define TILEWRIGHT_SRC_SPMM_SPARSE_PRODUCT_H_

#include <cstddef>
#include <cstdint>

#include "src/runtime/select.h"
#include "src/runtime/split.h"
#include "src/runtime/workers.h"
#include "src/spmm/blocking.h"
#include "src/spmm/operands.h"
#include "src/spmm/pack.h"
#include "src/spmm/sparse_rows.h"

namespace tw::spmm {

class SparseProduct {
 public:
  tw_status Init(const SparseRows& nonzeros, const Selection<tw_spmm_kernel>& selection,
                 const Cpu& cpu, const tw_allocator& allocator);

  // With a kernel that the caller names for every tile.
  tw_status Init(const SparseRows& nonzeros, const tw_spmm_kernel& kernel, BlockSizes blocks,
                 const Cpu& cpu, const tw_allocator& allocator);

  void Run(const Operands& operands, Workers& workers) const;

  [[nodiscard]] const char* FirstKernel(size_t m) const;
  [[nodiscard]] size_t worker_bytes() const { return strips_.worker_bytes; }
  [[nodiscard]] size_t bytes() const { return packed_.bytes(); }

 private:
  // Pixels that one kernel takes through all the ranges of columns.
  struct Strip {
    const tw_spmm_kernel* kernel;
    size_t x;
    size_t pixels;
  };

  struct Grid {
    Split pixels;
    Split panels;
  };

  [[nodiscard]] uint64_t EstimateCycles(size_t m) const;
  [[nodiscard]] Grid SplitAmong(size_t workers, const Operands& operands) const;
  [[nodiscard]] Strip NextStrip(const Rule<tw_spmm_kernel>& rule, size_t m, Range pixels) const;
  [[nodiscard]] bool ReadsInPlace(const Operands& operands, Strip strip, Range panels) const;
  void RunTask(const Operands& operands, Range pixels, Range panels, std::byte* scratch) const;
  void RunStrip(const Operands& operands, Strip strip, Range panels, std::byte* scratch) const;

  Selection<tw_spmm_kernel> selection_;
  PackedWeights packed_;
  Strips strips_ = {};
  size_t uses_per_input_ = 0;  // The mean number of nonzeros in a used column.
  bool mixed_cores_ = false;

  // The table of one rule that is selected when the caller names the kernel.
  const tw_spmm_kernel* named_kernel_ = nullptr;
  Rule<tw_spmm_kernel> named_rule_ = {};
};

}  // namespace tw::spmm

#endif  // TILEWRIGHT_SRC_SPMM_SPARSE_PRODUCT_H_
