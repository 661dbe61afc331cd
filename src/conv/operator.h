// What the convolutions of every type share: the choice of a path, and the checks around a run.
#ifndef TILEWRIGHT_SRC_CONV_OPERATOR_H_
#define TILEWRIGHT_SRC_CONV_OPERATOR_H_

#include <cstddef>
#include <variant>

#include "src/conv/geometry.h"
#include "src/runtime/cpu.h"
#include "src/runtime/status.h"
#include "src/runtime/workers.h"
#include "tilewright/conv_geometry.h"

namespace tw::conv {

template <typename DirectPath, typename ProductPath>
struct Operator {
  // The direct path may decline a convolution. A matrix product takes any.
  template <typename Weights>
  tw_status ChoosePath(const Weights& weights, const Cpu& cpu) {
    const Filter& filter = geometry.filter();
    const tw_status status = path.template emplace<0>().Init(filter, weights, cpu, allocator);
    if (status.code != TW_UNSUPPORTED) return status;
    return path.template emplace<1>().Init(filter, weights, cpu, allocator);
  }

  template <typename Weights, typename Kernel>
  tw_status ChoosePath(const Weights& weights, const Cpu& cpu, const Kernel* kernel) {
    return path.template emplace<0>().Init(geometry.filter(), weights, cpu, allocator, kernel);
  }

  [[nodiscard]] size_t worker_bytes() const {
    return std::visit([](const auto& chosen) { return chosen.worker_bytes(); }, path);
  }

  tw_status Run(const tw_conv_sizes* sizes, const Buffers& buffers, void* workspace,
                size_t workspace_size, const tw_threads* threads) const {
    if (sizes == nullptr) return Invalid("sizes: is null");
    Images images = {};
    TW_RETURN_IF_ERROR(geometry.ReadImages(*sizes, buffers, images));
    Workers workers;
    TW_RETURN_IF_ERROR(workers.Init(threads, workspace, workspace_size, worker_bytes()));
    if (images.batch == 0) return kOk;
    std::visit([&](const auto& chosen) { chosen.Run(images, workers); }, path);
    return kOk;
  }

  [[nodiscard]] tw_conv_info Describe(size_t own_bytes) const {
    return std::visit(
        [&](const auto& chosen) {
          return tw_conv_info{chosen.path(), chosen.kernel(), own_bytes + chosen.bytes()};
        },
        path);
  }

  tw_allocator allocator;
  Geometry geometry;
  std::variant<DirectPath, ProductPath> path;
};

inline constexpr tw_conv_info kNoInfo = {"", "", 0};

}  // namespace tw::conv

#endif  // TILEWRIGHT_SRC_CONV_OPERATOR_H_
