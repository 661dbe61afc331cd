// The quantized convolution, beside the variants of the two families that it runs on.
#include <memory>
#include <vector>

#include "bench/common/operators.h"
#include "bench/micro/family.h"
#include "bench/micro/gemm.h"
#include "gen/direct_i8/tables.h"
#include "gen/gemm_q8/tables.h"
#include "tilewright/microkernels/direct.h"

namespace tw::bench {
namespace {

using Shapes = std::shared_ptr<const std::vector<ConvShape>>;

ConvShape Square(size_t side, size_t channels, size_t groups, size_t kernel, size_t stride = 1) {
  return {.cin = channels,
          .cout = channels,
          .groups = groups,
          .in_dims = {1, side, side},
          .kernel = {1, kernel, kernel},
          .stride = {1, stride, stride},
          .pad = {0, kernel / 2, kernel / 2}};
}

Shapes LoadShapes(const ShapeOptions& options, bool quick, const std::vector<ConvShape>& few,
                  const std::vector<std::string>& workloads) {
  return std::make_shared<std::vector<ConvShape>>(
      quick && options.files.empty() ? few : LoadConvShapes(options.files, workloads));
}

Job JobOf(const ConvShape& shape, const Call& call) {
  return {call, shape.Operations(), shape.Operations(), shape.Elements()};
}

// The public call, on an operator that `create` makes.
Subject Operator(const std::string& family, const Shapes& shapes, const ConvCreator& create) {
  return {"operator", "", [=](size_t i, const Pool& pool) {
            const auto& problem =
                Reuse<ConvProblem>(family + std::to_string(i), (*shapes)[i], ConvQuantization());
            return JobOf(problem, ConvCall(problem, pool, create));
          }};
}

Family WithOperator(const std::string& name, const Shapes& shapes) {
  Family family = {.name = name,
                   .unit = "GOP/s",
                   .subjects = {Operator(name, shapes, tw_quantized_conv_create)}};
  for (const ConvShape& shape : *shapes) {
    family.shapes.push_back({shape.model, shape.Tensors(), shape.Window()});
  }
  return family;
}

// Asks with one group and one pixel, which costs next to nothing.
bool Suits(const ConvCreator& create, const ConvShape& shape) try {
  const ConvProblem sample({.cin = shape.cin / shape.groups,
                            .cout = shape.cout / shape.groups,
                            .rank = shape.rank,
                            .in_dims = shape.kernel,
                            .kernel = shape.kernel},
                           {});
  ConvCall(sample, Pool(1), create);
  return true;
} catch (const Unsupported&) {
  return false;
}

Family LoadDirect(const ShapeOptions& options, bool quick) {
  const Shapes shapes =
      LoadShapes(options, quick,
                 {Square(28, 128, 128, 3), Square(28, 128, 128, 5, 2), Square(14, 128, 64, 3),
                  Square(14, 128, 32, 3), Square(14, 128, 16, 3)},
                 {"depthwise_2d.csv", "depthwise_3d.csv", "grouped_conv.csv"});
  Family family = WithOperator("direct_i8", shapes);
  for (const tw_direct_kernel* kernel : direct_i8::Registry()) {
    const ConvCreator create = [kernel](auto params, auto with, auto op) {
      return tw_quantized_conv_create_with_direct_kernel(params, with, kernel, op);
    };
    family.subjects.push_back({.name = kernel->name,
                               .isa = kernel->isa,
                               .prepare = Operator(family.name, shapes, create).prepare,
                               .suits = [=](size_t i) { return Suits(create, (*shapes)[i]); }});
  }
  return family;
}

Family LoadGemm(const ShapeOptions& options, bool quick) {
  const Shapes shapes =
      LoadShapes(options, quick, {Square(14, 64, 1, 3), Square(14, 128, 1, 1)}, {"dense_conv.csv"});
  Family family = WithOperator("gemm_q8", shapes);
  for (const tw_gemm_kernel* kernel : gemm_q8::Registry()) {
    const auto prepare = [=](size_t i, const Pool& /*pool*/) {
      const ConvShape& shape = (*shapes)[i];
      const MatmulShape products = {.batch = shape.groups,
                                    .m = shape.OutPixels(),
                                    .n = shape.cout / shape.groups,
                                    .k = shape.Depth()};
      return JobOf(shape, RequantizingGemmCall(*kernel, products));
    };
    family.subjects.push_back({kernel->name, kernel->isa, prepare, /*threaded=*/false});
  }
  return family;
}

}  // namespace

std::vector<FamilySource> ConvFamilies() {
  return {{"gemm_q8", LoadGemm}, {"direct_i8", LoadDirect}};
}

}  // namespace tw::bench
