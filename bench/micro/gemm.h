// What the GEMM benchmarks lend to those of convolution.
#ifndef TILEWRIGHT_BENCH_MICRO_GEMM_H_
#define TILEWRIGHT_BENCH_MICRO_GEMM_H_

#include "bench/common/call.h"
#include "bench/common/matmul_problem.h"
#include "tilewright/microkernels/gemm.h"

namespace tw::bench {

// A gemm_q8 kernel alone, over packed operands, with 8-bit output.
Call RequantizingGemmCall(const tw_gemm_kernel& kernel, const MatmulShape& shape);

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_MICRO_GEMM_H_
