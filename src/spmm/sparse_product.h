// SpMM through the sparse kernels.
#ifndef TILEWRIGHT_SRC_SPMM_SPARSE_PRODUCT_H_
#define TILEWRIGHT_SRC_SPMM_SPARSE_PRODUCT_H_

#include <cstddef>
#include <cstdint>

#include "src/runtime/select.h"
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

  void Run(const Operands& operands, Workers& workers) const;

  [[nodiscard]] const char* FirstKernel(size_t m) const;
  [[nodiscard]] size_t worker_bytes() const { return strips_.worker_bytes; }
  [[nodiscard]] size_t bytes() const { return packed_.bytes(); }

 private:
  struct Interval {
    size_t begin;
    size_t end;
  };

  // Pixels that one kernel takes through all the ranges of columns.
  struct Strip {
    const tw_spmm_kernel* kernel;
    size_t x;
    size_t pixels;
  };

  struct Split {
    size_t pixel_parts;
    size_t panel_parts;
  };

  [[nodiscard]] uint64_t EstimateCycles(size_t m) const;
  [[nodiscard]] Split SplitAmong(size_t workers, size_t m) const;
  [[nodiscard]] Strip NextStrip(const Rule<tw_spmm_kernel>& rule, size_t m, Interval pixels) const;
  [[nodiscard]] bool ReadsInPlace(const Operands& operands, Strip strip, Interval panels) const;
  void RunTask(const Operands& operands, Interval pixels, Interval panels,
               std::byte* scratch) const;
  void RunStrip(const Operands& operands, Strip strip, Interval panels, std::byte* scratch) const;

  Selection<tw_spmm_kernel> selection_;
  PackedWeights packed_;
  Strips strips_ = {};
  size_t uses_per_input_ = 0;  // The mean number of nonzeros in a used column.
  bool mixed_cores_ = false;
};

}  // namespace tw::spmm

#endif  // TILEWRIGHT_SRC_SPMM_SPARSE_PRODUCT_H_
