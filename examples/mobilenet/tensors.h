// Where the weights and the image come from: .npy files, or a seeded generator.
#ifndef TILEWRIGHT_EXAMPLES_MOBILENET_TENSORS_H_
#define TILEWRIGHT_EXAMPLES_MOBILENET_TENSORS_H_

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

using Shape = std::vector<size_t>;

// Reads a float32 array of exactly this shape, or throws an error that names the file.
std::vector<float> ReadNpy(const std::filesystem::path& path, const Shape& shape);

// Uniform in [-limit, limit], but for a share `sparsity` of zeros.
std::vector<float> SeededValues(size_t count, float limit, double sparsity = 0);

struct Weights {
  std::vector<float> values;
  std::vector<float> bias;
};

// Gives a layer's weights, whose shape is [out_channels][H][W][in_channels / groups].
using WeightSource = std::function<Weights(const std::string& layer, const Shape& shape)>;

// From <layer>.weights.npy and <layer>.bias.npy.
WeightSource WeightsFromFolder(const std::filesystem::path& folder);

// Only the pointwise layers are sparse.
WeightSource SeededWeights(double sparsity);

#endif  // TILEWRIGHT_EXAMPLES_MOBILENET_TENSORS_H_
