// Sparse weights: random patterns, and real matrices from .smtx and .npy files.
#ifndef TILEWRIGHT_BENCH_COMMON_SPARSE_MATRIX_H_
#define TILEWRIGHT_BENCH_COMMON_SPARSE_MATRIX_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tw::bench {

// n rows by k columns as CSR, with ascending columns in each row.
struct SparseMatrix {
  size_t n = 0;
  size_t k = 0;
  std::vector<int32_t> row_offsets = {0};
  std::vector<int32_t> columns = {};
  std::vector<float> values = {};

  static SparseMatrix FromDense(std::span<const float> dense, size_t n, size_t k);
  [[nodiscard]] std::vector<float> ToDense() const;
};

// The unit of pruning: all of a block's weights are kept, or none.
struct Block {
  size_t rows = 1;
  size_t columns = 1;
};

// Keeps a uniformly drawn set of blocks, as close in number to (1 - sparsity) as can be.
SparseMatrix RandomSparseMatrix(size_t n, size_t k, double sparsity, Block block);

// Whether the name ends in .smtx or .npy, in any letter case.
bool IsMatrixFile(const std::filesystem::path& path);

SparseMatrix ReadMatrixFile(const std::filesystem::path& path);

// The format of the Deep Learning Matrix Collection: "n, k, nonzeros", then a line of row offsets
// and a line of columns. It has no values, so they are drawn at random.
SparseMatrix ParseSmtx(std::string_view text, const std::string& file);

// A NumPy array of floats with its zeros stored. The first axis is n, and the others make up k.
SparseMatrix ParseNpy(std::string_view bytes, const std::string& file);

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_COMMON_SPARSE_MATRIX_H_
