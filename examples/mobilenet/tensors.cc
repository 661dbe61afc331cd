#include "tensors.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>
#include <random>
#include <stdexcept>

namespace {

size_t Count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
}

// As Python writes a tuple, less the spaces.
std::string Tuple(const Shape& shape) {
  std::string text = "(";
  for (const size_t size : shape) text += std::to_string(size) + ",";
  if (shape.size() > 1) text.pop_back();
  return text + ")";
}

}  // namespace

std::vector<float> ReadNpy(const std::filesystem::path& path, const Shape& shape) {
  std::ifstream file(path, std::ios::binary);
  const auto require = [&](bool holds, const std::string& problem) {
    if (!holds) throw std::runtime_error(path.string() + ": " + problem);
  };
  require(file.is_open(), "cannot be opened");

  // A magic string, a version, the length of the header, and the header: a Python dictionary.
  std::string header(8, '\0');
  file.read(header.data(), 8);
  require(header.starts_with("\x93NUMPY\x01"),
          "is not a version 1 .npy file, as numpy.save writes");
  const int low_byte = file.get();
  header.resize(std::max(low_byte + 256 * file.get(), 0));
  require(file.read(header.data(), std::ssize(header)).good(), "ends within its header");
  std::erase(header, ' ');
  const auto says = [&](const std::string& entry) { return header.find(entry) != header.npos; };
  require(says("'descr':'<f4'"), "must hold float32: convert it with .astype('<f4')");
  require(says("'fortran_order':False"), "must be in C order: use numpy.ascontiguousarray");
  require(says("'shape':" + Tuple(shape)), "must have the shape " + Tuple(shape));

  std::vector<float> values(Count(shape));
  file.read(reinterpret_cast<char*>(values.data()), std::ssize(values) * 4);
  require(file.good() && file.peek() == EOF, "does not hold as many values as its shape says");
  require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
          "holds a NaN or an infinity");
  return values;
}

std::vector<float> SeededValues(size_t count, float limit, double sparsity) {
  static std::mt19937 random;
  const auto fraction = [] { return static_cast<double>(random()) * 0x1p-32; };
  std::vector<float> values(count);
  for (float& value : values) {
    if (fraction() >= sparsity) value = limit * static_cast<float>(2 * fraction() - 1);
  }
  return values;
}

WeightSource WeightsFromFolder(const std::filesystem::path& folder) {
  return [=](const std::string& layer, const Shape& shape) {
    return Weights{ReadNpy(folder / (layer + ".weights.npy"), shape),
                   ReadNpy(folder / (layer + ".bias.npy"), {shape[0]})};
  };
}

WeightSource SeededWeights(double sparsity) {
  return [=](const std::string& layer, const Shape& shape) {
    const double zeros = layer.starts_with("pointwise") ? sparsity : 0;
    // He's scale for the weights that remain, so that activations neither die out nor saturate.
    const double terms = static_cast<double>(shape[1] * shape[2] * shape[3]) * (1 - zeros);
    return Weights{SeededValues(Count(shape), static_cast<float>(std::sqrt(6 / terms)), zeros),
                   SeededValues(shape[0], 0.1F)};
  };
}
