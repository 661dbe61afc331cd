// MobileNet v1 as a list of layers, each of which reads the output of the one before.
#ifndef TILEWRIGHT_EXAMPLES_MOBILENET_NETWORK_H_
#define TILEWRIGHT_EXAMPLES_MOBILENET_NETWORK_H_

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "tensors.h"
#include "tilewright/tilewright.hpp"

inline constexpr size_t kImageSide = 224;
inline constexpr size_t kImageChannels = 3;

// Buffers and the workspace start on a cache line, since aligned rows are faster.
inline constexpr size_t kLineBytes = 64;
inline constexpr size_t kLineFloats = kLineBytes / sizeof(float);

struct Layer {
  std::string name;
  size_t channels;  // Of its output, which is square.
  size_t side;
  std::string kernel;
  size_t workspace_size;
  std::function<void(const float* in, float* out, tilewright::Workspace, const tw_threads&)> run;
};

// Throws if the weights cannot be had or an operator refuses them.
std::vector<Layer> BuildMobileNet(const WeightSource& source, size_t classes, size_t num_threads);

#endif  // TILEWRIGHT_EXAMPLES_MOBILENET_NETWORK_H_
