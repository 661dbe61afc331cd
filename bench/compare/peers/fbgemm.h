// What the files of the FBGEMM peer share.
#ifndef TILEWRIGHT_BENCH_COMPARE_PEERS_FBGEMM_H_
#define TILEWRIGHT_BENCH_COMPARE_PEERS_FBGEMM_H_

#include <asmjit/core.h>

// FBGEMM's headers need this, which older releases of AsmJit lack.
#ifndef ASMJIT_LIBRARY_MAKE_VERSION
#define ASMJIT_LIBRARY_MAKE_VERSION(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))
#endif

#include <fbgemm/Fbgemm.h>

#include "bench/compare/peer.h"

namespace tw::bench {

inline int Int(size_t size) { return static_cast<int>(size); }

// One thread's packed block of A, and the sums of its rows.
template <typename PackedA>
struct PackingScratch {
  Buffer a{static_cast<size_t>(PackedA::packedBufferSize())};
  Buffer row_sums{PackedA::rowOffsetBufferSize() * sizeof(int32_t)};
};

// The first is fbgemmConv, which PyTorch calls.
Calls FbgemmConvCalls(const ConvProblem& problem, int threads);

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_COMPARE_PEERS_FBGEMM_H_
