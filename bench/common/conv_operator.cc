#include <algorithm>
#include <memory>
#include <span>

#include "bench/common/operators.h"

namespace tw::bench {
namespace {

void CopyDims(const ConvShape::Dims& dims, size_t rank, size_t* to) {
  std::ranges::copy(std::span(dims).last(rank), to);
}

tw_conv_geometry Geometry(const ConvShape& shape) {
  tw_conv_geometry geometry = {.rank = shape.rank,
                               .in_channels = shape.cin,
                               .out_channels = shape.cout,
                               .groups = shape.groups};
  CopyDims(shape.kernel, shape.rank, geometry.kernel);
  CopyDims(shape.stride, shape.rank, geometry.stride);
  CopyDims(shape.dilation, shape.rank, geometry.dilation);
  CopyDims(shape.pad, shape.rank, geometry.pad_before);
  CopyDims(shape.pad, shape.rank, geometry.pad_after);
  return geometry;
}

}  // namespace

Call ConvCall(const ConvProblem& problem, const Pool& pool, const ConvCreator& create) {
  const tw_quantized_conv_params params = {.geometry = Geometry(problem),
                                           .weights = problem.weights.data(),
                                           .bias = problem.bias.data(),
                                           .input_zero_point = ConvProblem::kInputZeroPoint,
                                           .output_zero_point = ConvProblem::kOutputZeroPoint,
                                           .weight_zero_points = problem.weight_zero_points.data(),
                                           .weight_zero_point_count = problem.cout,
                                           .multipliers = problem.multipliers.data(),
                                           .multiplier_count = problem.cout};
  tw_conv_sizes sizes = {.batch = problem.batch};
  CopyDims(problem.in_dims, problem.rank, sizes.in_dims);

  tw_quantized_conv* created = nullptr;
  ThrowIfFailed(create(&params, nullptr, &created));
  const std::shared_ptr<tw_quantized_conv> op(created, tw_quantized_conv_destroy);
  const auto workspace =
      std::make_shared<Buffer>(tw_quantized_conv_workspace_size(created, pool.size()));
  const tw_conv_info info = tw_quantized_conv_describe(created);
  return {.setting = std::string(info.path) + ": " + info.kernel,
          .run =
              [&problem, op, sizes, workspace, threads = tw_threads_from_pool(pool.get())] {
                ThrowIfFailed(tw_quantized_conv_run(op.get(), &sizes, problem.in.data(),
                                                    problem.out.data(), workspace->data(),
                                                    workspace->bytes(), &threads));
              },
          .packed_bytes = info.bytes,
          .workspace_bytes = workspace->bytes()};
}

}  // namespace tw::bench
