#ifndef TILEWRIGHT_SRC_SPMM_OPERANDS_H_
#define TILEWRIGHT_SRC_SPMM_OPERANDS_H_

#include <cstddef>

#include "tilewright/core.h"

namespace tw::spmm {

// The checked arguments of a run whose output is not empty. Strides count elements.
struct Operands {
  size_t m;
  const void* in;
  size_t in_stride;
  void* out;
  size_t out_stride;
  const void* bias;  // In the type of the sums.
  const tw_clamp* clamp;
};

}  // namespace tw::spmm

#endif  // TILEWRIGHT_SRC_SPMM_OPERANDS_H_
