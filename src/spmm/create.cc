// Creating an SpMM: checking the weights, selecting kernels and packing for them.
#include <algorithm>
#include <optional>

#include "gen/spmm_f16/tables.h"
#include "gen/spmm_f32/tables.h"
#include "src/runtime/arguments.h"
#include "src/runtime/elements.h"
#include "src/spmm/operator.h"

namespace tw::spmm {
namespace {

Rules RulesFor(tw_type type) { return type == TW_F16 ? spmm_f16::Rules() : spmm_f32::Rules(); }

tw_status CheckPointers(const tw_spmm_params* params, tw_spmm** op) {
  if (op == nullptr) return Invalid("op: is null");
  *op = nullptr;
  return params != nullptr ? kOk : Invalid("params: is null");
}

// Everything that needs no kernel.
tw_status Begin(const tw_spmm_params& params, const tw_options* options, OperatorPtr<tw_spmm>& op,
                SparseRows& rows) {
  if (!IsType(params.type)) return Invalid("type: must be TW_F32 or TW_F16");
  TW_CHECK_DIMENSION("n", params.n);
  TW_CHECK_DIMENSION("k", params.k);
  if (params.bias != nullptr) TW_CHECK_ARRAY("bias", params.bias, params.n, BytesOf(params.type));
  TW_RETURN_IF_ERROR(CheckClamp(params.clamp));

  TW_RETURN_IF_ERROR(NewOperator(options, op));
  TW_RETURN_IF_ERROR(ReadNonzeros(params, op->allocator, rows));
  op->n = params.n;
  op->k = params.k;
  op->nonzeros = rows.size();
  if (params.clamp != nullptr) op->clamp = *params.clamp;
  return kOk;
}

Selection<tw_spmm_kernel> SelectKernels(const tw_spmm_params& params, const SparseRows& rows,
                                        const Cpu& cpu, Rules rules) {
  const auto accepts = [&](const tw_spmm_kernel& kernel) {
    if (kernel.sum_type == TW_F16 && !params.allow_f16_accumulation) return false;
    // Sharing loads repays about one added zero for every six nonzeros.
    return kernel.nr == 1 || FilledSize(rows, kernel.nr) - rows.size() <= rows.size() / 6;
  };
  const auto interchangeable = [](const tw_spmm_kernel& a, const tw_spmm_kernel& b) {
    return a.nr == b.nr && a.operand_type == b.operand_type && a.sum_type == b.sum_type;
  };
  return Select(rules, cpu, accepts, interchangeable);
}

// Packs for the selected kernels.
tw_status Finish(const tw_spmm_params& params, const SparseRows& nonzeros, const Cpu& cpu,
                 tw_spmm& op) {
  const Rule<tw_spmm_kernel>& rule = *op.selection.main;
  const tw_spmm_kernel& kernel = op.layout();
  SparseRows filled;
  if (kernel.nr > 1) TW_RETURN_IF_ERROR(FillRuns(nonzeros, kernel.nr, op.allocator, filled));
  const SparseRows& rows = kernel.nr > 1 ? filled : nonzeros;
  TW_RETURN_IF_ERROR(Pack(rows, kernel, ChoosePanelRows(rows, rule),
                          ChooseRangeSize(rows, rule, cpu), op.allocator, op.packed));
  op.strips = ChooseStrips(op.packed, op.selection, cpu);
  op.uses_per_input = op.nonzeros / std::max<size_t>(op.packed.used_columns.size(), 1);
  op.mixed_cores = cpu.mixed_cores;

  TW_RETURN_IF_ERROR(
      op.bias.Allocate(op.allocator, SaturatingMultiply(op.n, BytesOf(kernel.sum_type))));
  for (size_t row = 0; row < op.n; ++row) {
    const float bias = params.bias != nullptr ? ReadElement(params.type, params.bias, row) : 0.0F;
    WriteElement(kernel.sum_type, op.bias.data(), row, bias);
  }
  return kOk;
}

}  // namespace

tw_status Create(const tw_spmm_params& params, const tw_options* options, const Cpu& cpu,
                 Rules rules, tw_spmm** op) {
  OperatorPtr<tw_spmm> created;
  SparseRows rows;
  TW_RETURN_IF_ERROR(Begin(params, options, created, rows));
  created->selection = SelectKernels(params, rows, cpu, rules);
  if (created->selection.main == nullptr) return kNoKernel;
  TW_RETURN_IF_ERROR(Finish(params, rows, cpu, *created));
  *op = created.release();
  return kOk;
}

}  // namespace tw::spmm

tw_status tw_spmm_create(const tw_spmm_params* params, const tw_options* options, tw_spmm** op) {
  TW_RETURN_IF_ERROR(tw::spmm::CheckPointers(params, op));
  tw::Cpu cpu;
  TW_RETURN_IF_ERROR(tw::UsableCpu(options, cpu));
  return tw::spmm::Create(*params, options, cpu, tw::spmm::RulesFor(params->type), op);
}

tw_status tw_spmm_create_with_kernel(const tw_spmm_params* params, const tw_options* options,
                                     const tw_spmm_kernel* kernel, tw_spmm** op) {
  TW_RETURN_IF_ERROR(tw::spmm::CheckPointers(params, op));
  if (kernel == nullptr) return tw::Invalid("kernel: is null");
  if (kernel->type != params->type) return tw::Invalid("kernel: is for another type");
  tw::Cpu cpu;
  TW_RETURN_IF_ERROR(tw::UsableCpu(options, cpu));
  const std::optional<tw::Isa> isa = tw::FindIsa(kernel->isa);
  if (!isa || !cpu.isas.Has(*isa)) {
    return {TW_UNSUPPORTED, "kernel: this CPU or the ISA cap excludes its instruction set"};
  }

  tw::OperatorPtr<tw_spmm> created;
  tw::spmm::SparseRows rows;
  TW_RETURN_IF_ERROR(tw::spmm::Begin(*params, options, created, rows));
  created->named_kernel = kernel;
  created->named_rule = {*isa, std::nullopt, {&created->named_kernel, 1}, {}};
  created->selection = {{&created->named_rule, &created->named_rule}, &created->named_rule};
  TW_RETURN_IF_ERROR(tw::spmm::Finish(*params, rows, cpu, *created));
  *op = created.release();
  return tw::kOk;
}

void tw_spmm_destroy(tw_spmm* op) { tw::OperatorDeleter()(op); }

const tw_spmm_kernel* tw_spmm_kernel_at(tw_type type, size_t index) {
  if (!tw::IsType(type)) return nullptr;
  return tw::SelectableKernel(tw::spmm::RulesFor(type), index);
}
