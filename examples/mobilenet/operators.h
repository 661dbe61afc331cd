// A convolution of the network, and the operators that run it on channel-major tensors.
#ifndef TILEWRIGHT_EXAMPLES_MOBILENET_OPERATORS_H_
#define TILEWRIGHT_EXAMPLES_MOBILENET_OPERATORS_H_

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "tensors.h"
#include "tilewright/tilewright.hpp"

inline constexpr tw_clamp kRelu6 = {0, 6};

struct Convolution {
  std::string name;
  tw_conv_geometry geometry;
  Weights weights;

  [[nodiscard]] bool pointwise() const { return geometry.kernel[0] == 1; }
};

inline void Check(tilewright::Status status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <typename Operator>
std::shared_ptr<Operator> Keep(Operator op) {
  Check(op.status());
  return std::make_shared<Operator>(std::move(op));
}

inline auto CreateSparse(const Convolution& conv) {
  return Keep(tilewright::SparseMatMul<>({.n = conv.geometry.out_channels,
                                          .k = conv.geometry.in_channels,
                                          .weights = conv.weights.values.data(),
                                          .bias = conv.weights.bias.data(),
                                          .clamp = &kRelu6}));
}

// `geometry` is the convolution's own, but for the padding.
inline auto CreatePlanar(const Convolution& conv, const tw_conv_geometry& geometry) {
  return Keep(tilewright::PlanarConv<>({.geometry = geometry,
                                        .interleaved_input = geometry.groups == 1,
                                        .weights = conv.weights.values.data(),
                                        .bias = conv.weights.bias.data(),
                                        .clamp = &kRelu6}));
}

#endif  // TILEWRIGHT_EXAMPLES_MOBILENET_OPERATORS_H_
