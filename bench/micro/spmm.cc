#include "tilewright/microkernels/spmm.h"

#include <span>

#include "bench/common/operators.h"
#include "bench/micro/family.h"
#include "gen/spmm_f16/tables.h"
#include "gen/spmm_f32/tables.h"
#include "gen/spmm_i8/tables.h"

namespace tw::bench {
namespace {

// Early, middle and late layers of a MobileNet, and its squeeze on one pixel.
std::vector<SpmmShape> QuickShapes(const ShapeOptions& options) {
  std::vector<SpmmShape> shapes = {{.m = 3136, .n = 128, .k = 64},
                                   {.m = 196, .n = 512, .k = 256},
                                   {.m = 49, .n = 1024, .k = 512},
                                   {.m = 1, .n = 960, .k = 240}};
  for (SpmmShape& shape : shapes) {
    shape.sparsity = options.sparsities.back();
    shape.block = options.block;
  }
  return shapes;
}

// With the given kernel, or with those that the rules choose if it is null.
Call CallFor(const SpmmProblem& problem, const Pool& pool, const tw_spmm_kernel* kernel) {
  if (kernel == nullptr) return SpmmCall(problem, pool);
  return SpmmCall(problem, pool, [kernel](auto params, auto options, auto op) {
    return tw_spmm_create_with_kernel(params, options, kernel, op);
  });
}

Call CallFor(const QuantizedSpmmProblem& problem, const Pool& pool, const tw_spmm_kernel* kernel) {
  if (kernel == nullptr) return SpmmCall(problem, pool);
  return SpmmCall(problem, pool, [kernel](auto params, auto options, auto op) {
    return tw_quantized_spmm_create_with_kernel(params, options, kernel, op);
  });
}

Family Load(const std::string& name, tw_type type, std::span<const tw_spmm_kernel* const> kernels,
            const std::vector<SpmmShape>& list) {
  const auto shapes = std::make_shared<std::vector<SpmmShape>>(list);
  const auto preparer = [=](const tw_spmm_kernel* kernel) {
    return [=](size_t i, const Pool& pool) {
      const SpmmShape& shape = (*shapes)[i];
      const auto job = [&](const auto& problem) {
        return Job{CallFor(problem, pool, kernel), problem.Operations(),
                   2 * static_cast<double>(shape.m) * static_cast<double>(shape.n * shape.k)};
      };
      const std::string key = name + "/" + std::to_string(i);
      return type == TW_I8 ? job(Reuse<QuantizedSpmmProblem>(key, shape))
                           : job(Reuse<SpmmProblem>(key, shape, type));
    };
  };
  Family family = {
      .name = name, .unit = "GOP/s on nonzeros", .subjects = {{"operator", "", preparer(nullptr)}}};
  for (const tw_spmm_kernel* kernel : kernels) {
    family.subjects.push_back({kernel->name, kernel->isa, preparer(kernel)});
  }
  for (const SpmmShape& shape : list) {
    family.shapes.push_back({shape.model, shape.Dimensions(), shape.Pattern()});
  }
  return family;
}

FamilySource Source(const std::string& name, tw_type type,
                    std::span<const tw_spmm_kernel* const> kernels) {
  return {name, [=](const ShapeOptions& options, bool quick) {
            return Load(
                name, type, kernels,
                quick && options.files.empty() ? QuickShapes(options) : LoadSpmmShapes(options));
          }};
}

}  // namespace

std::vector<FamilySource> SpmmFamilies() {
  return {Source("spmm_f32", TW_F32, spmm_f32::Registry()),
          Source("spmm_f16", TW_F16, spmm_f16::Registry()),
          Source("spmm_i8", TW_I8, spmm_i8::Registry())};
}

}  // namespace tw::bench
