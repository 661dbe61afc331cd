// The SpMM API: checks the arguments, and chooses between the sparse and the dense kernels.
#include <algorithm>
#include <optional>

#include "gen/spmm_f16/tables.h"
#include "gen/spmm_f32/tables.h"
#include "src/runtime/arguments.h"
#include "src/runtime/create.h"
#include "src/runtime/elements.h"
#include "src/spmm/operator.h"

namespace tw::spmm {
namespace {

// Sharing loads within a block repays about one added zero for this many nonzeros.
constexpr size_t kNonzerosPerFill = 6;

// The share of nonzeros above which the dense kernels win, as docs/performance.md measures it.
constexpr double BreakEvenDensity(size_t nr) { return nr == 1 ? 0.65 : nr == 2 ? 0.69 : 0.79; }

Rules RulesFor(tw_type type) { return type == TW_F16 ? spmm_f16::Rules() : spmm_f32::Rules(); }

bool DenseIsFaster(const SparseRows& rows, const Selection<tw_spmm_kernel>& sparse) {
  const size_t nr = sparse.main != nullptr ? sparse.main->tiles[0]->nr : 1;
  const double size = static_cast<double>(rows.n) * static_cast<double>(rows.k);
  return static_cast<double>(rows.size()) > size * BreakEvenDensity(nr);
}

}  // namespace

Selection<tw_spmm_kernel> SelectKernels(Rules rules, const Cpu& cpu, const SparseRows& rows,
                                        bool allow_f16_sums) {
  const auto accepts = [&](const tw_spmm_kernel& kernel) {
    if (kernel.sum_type == TW_F16 && !allow_f16_sums) return false;
    return kernel.nr == 1 ||
           FilledSize(rows, kernel.nr) - rows.size() <= rows.size() / kNonzerosPerFill;
  };
  // Given each rule's narrowest tile. One of a single pixel sums in its own order.
  const auto interchangeable = [](const tw_spmm_kernel& a, const tw_spmm_kernel& b) {
    return a.nr == b.nr && a.operand_type == b.operand_type && a.sum_type == b.sum_type &&
           (a.mr == 1) == (b.mr == 1);
  };
  return Select(rules, cpu, accepts, interchangeable);
}

}  // namespace tw::spmm

tw_status tw_spmm::Init(const tw_spmm_params& params, const tw::Cpu& cpu) {
  tw::spmm::SparseRows rows;
  TW_RETURN_IF_ERROR(Read(params, rows));
  const tw::Selection<tw_spmm_kernel> selection =
      SelectKernels(tw::spmm::RulesFor(type), cpu, rows, params.allow_f16_accumulation);

  if (type == TW_F32 && tw::spmm::DenseIsFaster(rows, selection)) {
    const tw_status status = dense.emplace().Init(rows, cpu, allocator);
    if (status.code == TW_OK) return CopyBias(params, TW_F32);
    if (status.code != TW_UNSUPPORTED) return status;
    dense.reset();
  }
  if (selection.main == nullptr) return tw::kNoKernel;
  TW_RETURN_IF_ERROR(sparse.Init(rows, selection, cpu, allocator));
  return CopyBias(params, selection.main->tiles[0]->sum_type);
}

tw_status tw_spmm::Init(const tw_spmm_params& params, const tw::Cpu& cpu,
                        const tw_spmm_kernel* kernel, tw::BlockSizes blocks) {
  if (kernel == nullptr) return tw::Invalid("kernel: is null");
  if (kernel->type != params.type) return tw::Invalid("kernel: is for another type");
  TW_RETURN_IF_ERROR(tw::CheckKernelIsa(kernel->isa, cpu));
  tw::spmm::SparseRows rows;
  TW_RETURN_IF_ERROR(Read(params, rows));
  named_kernel_ = kernel;
  named_rule_ = {*tw::FindIsa(kernel->isa), std::nullopt, {&named_kernel_, 1}, blocks};
  TW_RETURN_IF_ERROR(
      sparse.Init(rows, {{&named_rule_, &named_rule_}, &named_rule_}, cpu, allocator));
  return CopyBias(params, kernel->sum_type);
}

tw_status tw_spmm::Read(const tw_spmm_params& params, tw::spmm::SparseRows& rows) {
  if (!tw::IsType(params.type)) return tw::Invalid("type: must be TW_F32 or TW_F16");
  TW_CHECK_DIMENSION("n", params.n);
  TW_CHECK_DIMENSION("k", params.k);
  if (params.bias != nullptr) {
    TW_CHECK_ARRAY("bias", params.bias, params.n, tw::BytesOf(params.type));
  }
  TW_RETURN_IF_ERROR(clamp.Init(params.clamp));
  TW_RETURN_IF_ERROR(ReadNonzeros(params, allocator, rows));
  type = params.type;
  n = params.n;
  k = params.k;
  nonzeros = rows.size();
  return tw::kOk;
}

tw_status tw_spmm::CopyBias(const tw_spmm_params& params, tw_type sum_type) {
  TW_RETURN_IF_ERROR(bias.Allocate(allocator, tw::SaturatingMultiply(n, tw::BytesOf(sum_type))));
  for (size_t row = 0; row < n; ++row) {
    const float value = params.bias != nullptr ? tw::ReadElement(type, params.bias, row) : 0.0F;
    tw::WriteElement(sum_type, bias.data(), row, value);
  }
  return tw::kOk;
}

tw_status tw_spmm_create(const tw_spmm_params* params, const tw_options* options, tw_spmm** op) {
  return tw::CreateOperator(params, options, op);
}

tw_status tw_spmm_create_with_kernel(const tw_spmm_params* params, const tw_options* options,
                                     const tw_spmm_kernel* kernel, tw_spmm** op) {
  return tw::CreateOperator(params, options, op, kernel);
}

void tw_spmm_destroy(tw_spmm* op) { tw::OperatorDeleter()(op); }

size_t tw_spmm_workspace_size(const tw_spmm* op, size_t num_threads) {
  if (op == nullptr) return 0;
  return op->WithProduct(
      [&](const auto& product) { return tw::WorkspaceSize(product.worker_bytes(), num_threads); });
}

tw_status tw_spmm_run(const tw_spmm* op, size_t m, const void* in, size_t in_stride, void* out,
                      size_t out_stride, void* workspace, size_t workspace_size,
                      const tw_threads* threads) {
  if (op == nullptr) return tw::Invalid("op: is null");
  TW_CHECK_DIMENSION("m", m);
  TW_CHECK_MATRIX("in", in, op->k, m, in_stride, tw::BytesOf(op->type));
  TW_CHECK_MATRIX("out", out, op->n, m, out_stride, tw::BytesOf(op->type));
  const tw::spmm::Operands operands = {
      m, in, in_stride, out, out_stride, op->bias.data(), op->clamp.get()};
  return op->WithProduct([&](const auto& product) {
    tw::Workers workers;
    TW_RETURN_IF_ERROR(workers.Init(threads, workspace, workspace_size, product.worker_bytes()));
    if (m != 0 && op->n != 0) product.Run(operands, workers);
    return tw::kOk;
  });
}

tw_spmm_info tw_spmm_describe(const tw_spmm* op, size_t m) {
  if (op == nullptr) return {"", "", 0, 0};
  return op->WithProduct([&](const auto& product) {
    return tw_spmm_info{op->dense ? "dense" : "sparse", product.FirstKernel(std::max<size_t>(m, 1)),
                        op->nonzeros, sizeof(*op) + op->bias.bytes() + product.bytes()};
  });
}

const tw_spmm_kernel* tw_spmm_kernel_at(tw_type type, size_t index) {
  return tw::IsType(type) ? tw::SelectableKernel(tw::spmm::RulesFor(type), index) : nullptr;
}
