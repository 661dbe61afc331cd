// Intel's MKL: inspector-executor sparse BLAS, and plain, packed, batched and JIT GEMM.
#include <mkl.h>

#include <cstring>
#include <memory>

#include "bench/compare/peer.h"
#include "bench/compare/peers/openmp.h"

namespace tw::bench {
namespace {

constexpr matrix_descr kGeneral = {.type = SPARSE_MATRIX_TYPE_GENERAL};
constexpr sparse_operation_t kAsIs = SPARSE_OPERATION_NON_TRANSPOSE;

MKL_INT Int(size_t size) { return static_cast<MKL_INT>(size); }

// A failure here shows as a wrong result, which leaves the setting out.
Call SparseCall(const SpmmProblem& problem, bool as_vector, bool optimized) {
  constexpr MKL_INT kExpectedCalls = 1000000;
  const auto w = std::make_shared<SparseMatrix>(problem.weights);  // MKL may write to its arrays.
  const MKL_INT m = Int(problem.m);
  sparse_matrix_t created = nullptr;
  mkl_sparse_s_create_csr(&created, SPARSE_INDEX_BASE_ZERO, Int(w->n), Int(w->k),
                          w->row_offsets.data(), &w->row_offsets[1], w->columns.data(),
                          w->values.data());
  const std::shared_ptr<sparse_matrix> matrix(
      created, [w](sparse_matrix_t old) { mkl_sparse_destroy(old); });
  if (optimized) {
    if (as_vector) {
      mkl_sparse_set_mv_hint(created, kAsIs, kGeneral, kExpectedCalls);
    } else {
      mkl_sparse_set_mm_hint(created, kAsIs, kGeneral, SPARSE_LAYOUT_ROW_MAJOR, m, kExpectedCalls);
    }
    mkl_sparse_set_memory_hint(created, SPARSE_MEMORY_AGGRESSIVE);
    mkl_sparse_optimize(created);
  }
  const float* in = problem.in.data<float>();
  auto* out = problem.out.data<float>();
  const std::string suffix = optimized ? ", optimized" : "";
  if (as_vector) {
    return {"mv" + suffix, [=] { mkl_sparse_s_mv(kAsIs, 1, matrix.get(), kGeneral, in, 0, out); }};
  }
  return {"mm" + suffix, [=] {
            mkl_sparse_s_mm(kAsIs, 1, matrix.get(), kGeneral, SPARSE_LAYOUT_ROW_MAJOR, in, m, m, 0,
                            out, m);
          }};
}

// A problem's sizes as BLAS takes them.
struct Gemm {
  explicit Gemm(const MatmulProblem& problem)
      : m(Int(problem.m)),
        n(Int(problem.n)),
        k(Int(problem.k)),
        ldb(Int(problem.b_stride())),
        transpose(problem.transpose_b ? CblasTrans : CblasNoTrans) {}

  MKL_INT m;
  MKL_INT n;
  MKL_INT k;
  MKL_INT ldb;
  CBLAS_TRANSPOSE transpose;
};

using PackedBatch = std::shared_ptr<std::vector<std::shared_ptr<void>>>;

// MKL asks for megabytes for the smallest matrix and touches little of it, so the memory is not
// cleared. A batch that would exhaust the address space that a process may commit gets none.
template <typename Pack>
PackedBatch PackBatch(size_t batch, size_t bytes, const Pack& pack) {
  constexpr size_t kMaxBytes = size_t{8} << 30U;
  if (batch * bytes > kMaxBytes) return nullptr;
  PackedBatch packed = std::make_shared<PackedBatch::element_type>();
  for (size_t i = 0; i < batch; ++i) {
    pack(i, packed->emplace_back(mkl_malloc(bytes, 64), mkl_free).get());
  }
  return packed;
}

class Mkl : public Peer {
 public:
  explicit Mkl(size_t threads) : threads_(Int(threads)) {
    mkl_set_threading_layer(MKL_THREADING_GNU);  // The one that libtorch links.
  }

  void Activate() override { mkl_set_num_threads(threads_); }

  [[nodiscard]] std::string Version() const override {
    MKLVersion version;
    mkl_get_version(&version);
    return std::to_string(version.MajorVersion) + "." + std::to_string(version.UpdateVersion) +
           " for " + version.Processor;
  }

  Calls Spmm(const SpmmProblem& problem) override {
    Calls calls;
    for (const bool optimized : {false, true}) {
      calls.push_back(SparseCall(problem, /*as_vector=*/false, optimized));
      if (problem.m == 1) calls.push_back(SparseCall(problem, /*as_vector=*/true, optimized));
    }
    return calls;
  }

  Calls Matmul(const MatmulProblem& problem) override {
    Calls calls;
    if (problem.quantized()) {
      AddInt8(problem, calls);
    } else if (problem.weights != Weights::kF16) {
      AddPlain(problem, calls);
      AddJit(problem, calls);
      if (problem.constant_b()) AddPacked(problem, calls);
    }
    return calls;
  }

 private:
  void AddPlain(const MatmulProblem& p, Calls& calls) const {
    const Gemm g(p);
    const auto gemm = [&p, g](size_t i, int /*thread*/) {
      cblas_sgemm(CblasRowMajor, CblasNoTrans, g.transpose, g.m, g.n, g.k, 1, p.A<float>(i), g.k,
                  p.B<float>(i), g.ldb, 0, p.C(i), g.n);
    };
    AddBatchLoops("sgemm", p.batch, threads_, gemm, calls);
    const auto gemv = [&p, g](size_t i, int /*thread*/) {
      cblas_sgemv(CblasRowMajor, p.transpose_b ? CblasNoTrans : CblasTrans,
                  p.transpose_b ? g.n : g.k, g.ldb, 1, p.B<float>(i), g.ldb, p.A<float>(i), 1, 0,
                  p.C(i), 1);
    };
    if (p.m == 1) AddBatchLoops("sgemv", p.batch, threads_, gemv, calls);
    if (p.batch == 1) return;
    calls.push_back({"sgemm_batch", [&p, g] {
                       cblas_sgemm_batch_strided(CblasRowMajor, CblasNoTrans, g.transpose, g.m, g.n,
                                                 g.k, 1, p.A<float>(0), g.k, g.m * g.k,
                                                 p.B<float>(0), g.ldb, g.k * g.n, 0, p.C(0), g.n,
                                                 g.m * g.n, Int(p.batch));
                     }});
  }

  void AddJit(const MatmulProblem& p, Calls& calls) const {
    const Gemm g(p);
    void* created = nullptr;
    const mkl_jit_status_t status = mkl_jit_create_sgemm(&created, MKL_ROW_MAJOR, MKL_NOTRANS,
                                                         p.transpose_b ? MKL_TRANS : MKL_NOTRANS,
                                                         g.m, g.n, g.k, 1, g.k, g.ldb, 0, g.n);
    const std::shared_ptr<void> jitter(created, mkl_jit_destroy);
    if (status != MKL_JIT_SUCCESS) return;  // It would only call sgemm.
    const auto multiply = [&p, jitter, kernel = mkl_jit_get_sgemm_ptr(created)](size_t i, int) {
      kernel(jitter.get(), p.A<float>(i), p.B<float>(i), p.C(i));
    };
    AddBatchLoops("jit", p.batch, threads_, multiply, calls);
  }

  void AddPacked(const MatmulProblem& p, Calls& calls) const {
    const Gemm g(p);
    const size_t bytes = cblas_sgemm_pack_get_size(CblasBMatrix, g.m, g.n, g.k);
    const PackedBatch packed = PackBatch(p.batch, bytes, [&](size_t i, void* to) {
      cblas_sgemm_pack(CblasRowMajor, CblasBMatrix, g.transpose, g.m, g.n, g.k, 1, p.B<float>(i),
                       g.ldb, static_cast<float*>(to));
    });
    if (packed == nullptr) return;
    const auto multiply = [&p, g, packed](size_t i, int /*thread*/) {
      cblas_sgemm_compute(CblasRowMajor, CblasNoTrans, CblasPacked, g.m, g.n, g.k, p.A<float>(i),
                          g.k, static_cast<const float*>((*packed)[i].get()), g.ldb, 0, p.C(i),
                          g.n);
    };
    AddBatchLoops("packed", p.batch, threads_, multiply, calls);
  }

  // MKL stops at the int32 sums, so a pass over them applies the zero point and the scales.
  void AddInt8(const MatmulProblem& p, Calls& calls) const {
    const Gemm g(p);
    const auto column_sums = std::make_shared<std::vector<int32_t>>(p.ColumnSums());
    const auto finish = [&p, column_sums](size_t i) {
      const int32_t* columns = &(*column_sums)[i * p.n];
      const float* scales = &p.scales[i * p.n];
      for (float* row = p.C(i); row != p.C(i + 1); row += p.n) {
#pragma omp simd
        for (size_t j = 0; j < p.n; ++j) {
          int32_t sum = 0;
          std::memcpy(&sum, &row[j], sizeof(sum));
          row[j] = static_cast<float>(sum - MatmulProblem::kUnsignedZeroPoint * columns[j]) *
                   (MatmulProblem::kScale * scales[j]);
        }
      }
    };
    const size_t bytes = cblas_gemm_s8u8s32_pack_get_size(CblasBMatrix, g.m, g.n, g.k);
    const PackedBatch packed = PackBatch(p.batch, bytes, [&](size_t i, void* to) {
      cblas_gemm_s8u8s32_pack(CblasRowMajor, CblasBMatrix, g.transpose, g.m, g.n, g.k,
                              p.B<int8_t>(i), g.ldb, to);
    });
    static constexpr MKL_INT32 kNoOffset = 0;
    const auto plain = [&p, g, finish](size_t i, int /*thread*/) {
      cblas_gemm_s8u8s32(CblasRowMajor, CblasNoTrans, g.transpose, CblasFixOffset, g.m, g.n, g.k, 1,
                         p.UnsignedA(i), g.k, 0, p.B<int8_t>(i), g.ldb, 0, 0,
                         reinterpret_cast<MKL_INT32*>(p.C(i)), g.n, &kNoOffset);
      finish(i);
    };
    const auto prepacked = [&p, g, finish, packed](size_t i, int /*thread*/) {
      cblas_gemm_s8u8s32_compute(CblasRowMajor, CblasNoTrans, CblasPacked, CblasFixOffset, g.m, g.n,
                                 g.k, 1, p.UnsignedA(i), g.k, 0, (*packed)[i].get(), g.ldb, 0, 0,
                                 reinterpret_cast<MKL_INT32*>(p.C(i)), g.n, &kNoOffset);
      finish(i);
    };
    AddBatchLoops("s8u8s32", p.batch, threads_, plain, calls);
    if (packed != nullptr) AddBatchLoops("packed", p.batch, threads_, prepacked, calls);
    for (Call& call : calls) call.saturates = true;
  }

  int threads_;
};

}  // namespace
}  // namespace tw::bench

tw::bench::Peer* CreatePeer(size_t threads) { return new tw::bench::Mkl(threads); }
