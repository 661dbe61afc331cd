// The entry points of the quantized convolution, and its choice of a path.
#include "tilewright/quantized_conv.h"

#include <cstddef>
#include <variant>

#include "src/conv/direct/path.h"
#include "src/conv/gemm_path.h"
#include "src/conv/geometry.h"
#include "src/conv/quantization.h"
#include "src/runtime/create.h"
#include "src/runtime/workers.h"

namespace tw::conv {
namespace {

// Each path may decline a convolution, which then goes to the next. The last one takes any.
using Path = std::variant<DirectPath, GemmPath>;

template <size_t kIndex = 0>
tw_status ChoosePath(const Filter& filter, const QuantizedWeights& weights, const Cpu& cpu,
                     const tw_allocator& allocator, Path& path) {
  const tw_status status = path.emplace<kIndex>().Init(filter, weights, cpu, allocator);
  if constexpr (kIndex + 1 < std::variant_size_v<Path>) {
    if (status.code == TW_UNSUPPORTED) {
      return ChoosePath<kIndex + 1>(filter, weights, cpu, allocator, path);
    }
  }
  return status;
}

tw_status ChoosePath(const Filter& filter, const QuantizedWeights& weights, const Cpu& cpu,
                     const tw_allocator& allocator, Path& path, const tw_direct_kernel* kernel) {
  return path.emplace<DirectPath>().Init(filter, weights, cpu, allocator, kernel);
}

}  // namespace
}  // namespace tw::conv

struct tw_quantized_conv {
  template <typename... NamedKernel>
  tw_status Init(const tw_quantized_conv_params& params, const tw::Cpu& cpu,
                 NamedKernel... kernel) {
    TW_RETURN_IF_ERROR(geometry.Init(params.geometry));
    tw::conv::Quantization quantization;
    TW_RETURN_IF_ERROR(quantization.Init(params, geometry.filter(), allocator));
    out_element_bytes = params.raw_sums ? sizeof(int32_t) : sizeof(uint8_t);
    return tw::conv::ChoosePath(geometry.filter(), quantization.weights(), cpu, allocator, path,
                                kernel...);
  }

  [[nodiscard]] size_t worker_bytes() const {
    return std::visit([](const auto& chosen) { return chosen.worker_bytes(); }, path);
  }

  tw_allocator allocator;
  tw::conv::Geometry geometry;
  size_t out_element_bytes;
  tw::conv::Path path;
};

tw_status tw_quantized_conv_create(const tw_quantized_conv_params* params,
                                   const tw_options* options, tw_quantized_conv** op) {
  return tw::CreateOperator(params, options, op);
}

tw_status tw_quantized_conv_create_with_direct_kernel(const tw_quantized_conv_params* params,
                                                      const tw_options* options,
                                                      const tw_direct_kernel* kernel,
                                                      tw_quantized_conv** op) {
  return tw::CreateOperator(params, options, op, kernel);
}

void tw_quantized_conv_destroy(tw_quantized_conv* op) { tw::OperatorDeleter()(op); }

size_t tw_quantized_conv_workspace_size(const tw_quantized_conv* op, size_t num_threads) {
  return op != nullptr ? tw::WorkspaceSize(op->worker_bytes(), num_threads) : 0;
}

tw_status tw_quantized_conv_run(const tw_quantized_conv* op, const tw_conv_sizes* sizes,
                                const void* in, void* out, void* workspace, size_t workspace_size,
                                const tw_threads* threads) {
  if (op == nullptr) return tw::Invalid("op: is null");
  if (sizes == nullptr) return tw::Invalid("sizes: is null");
  tw::conv::Images images = {};
  TW_RETURN_IF_ERROR(
      op->geometry.ReadImages(*sizes, {in, sizeof(uint8_t), out, op->out_element_bytes}, images));
  tw::Workers workers;
  TW_RETURN_IF_ERROR(workers.Init(threads, workspace, workspace_size, op->worker_bytes()));
  if (images.batch == 0) return tw::kOk;
  std::visit([&](const auto& path) { path.Run(images, workers); }, op->path);
  return tw::kOk;
}

tw_conv_info tw_quantized_conv_describe(const tw_quantized_conv* op) {
  if (op == nullptr) return {"", "", 0};
  return std::visit(
      [](const auto& path) {
        return tw_conv_info{path.path(), path.kernel(), sizeof(*op) + path.bytes()};
      },
      op->path);
}
