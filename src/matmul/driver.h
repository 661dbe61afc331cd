// Runs any of the products: splits it into tasks, walks their cache blocks, and calls the tiles.
#ifndef TILEWRIGHT_SRC_MATMUL_DRIVER_H_
#define TILEWRIGHT_SRC_MATMUL_DRIVER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "src/matmul/shape.h"
#include "src/matmul/tiles.h"
#include "src/runtime/sizes.h"
#include "src/runtime/workers.h"
#include "tilewright/core.h"
#include "tilewright/microkernels/gemm.h"

namespace tw::matmul {

// Where a block starts. Its sizes are in the kernel's arguments.
struct Origin {
  Offsets offsets;    // Of its first matrices,
  size_t matrix = 0;  // which have this index.
  size_t row = 0;
  size_t column = 0;
  size_t k = 0;
};

// Supplies the blocks of A or of B in the form that the kernels read: where they are, or after
// converting them into the worker's scratch memory, which only one of a job's sources may use.
class Source {
 public:
  // Sets the operand's fields of `args`. Returns what is needed next and may be far away.
  virtual Prefetch Supply(const Shape& shape, const Origin& origin, std::byte* scratch,
                          tw_gemm_args& args) const = 0;

 protected:
  ~Source() = default;
};

// For rows that a source writes. An odd number of cache lines, so that neighbouring rows fall into
// different cache sets.
constexpr size_t RowStride(size_t bytes) { return (DivideUp(bytes, kCacheLine) | 1U) * kCacheLine; }

// How many such rows a source writes at once: whole tiles that fit `bytes`, but no more than repay
// reading B from memory once for each block.
constexpr size_t BlockRows(size_t bytes, size_t row_stride, size_t tile_rows) {
  constexpr size_t kMaxTiles = 48;
  return std::clamp<size_t>(bytes / row_stride / tile_rows, 1, kMaxTiles) * tile_rows;
}

// An f32 A, read where it is.
class RowsInPlace final : public Source {
 public:
  RowsInPlace(const float* a, size_t stride) : a_(a), stride_(stride) {}
  Prefetch Supply(const Shape& shape, const Origin& origin, std::byte* scratch,
                  tw_gemm_args& args) const override;

 private:
  const float* a_;
  size_t stride_;
};

// At most one of bias, row_bias and beta is in use.
struct Output {
  void* c = nullptr;
  const float* bias = nullptr;
  size_t bias_step = 0;  // The values from one matrix's bias to the next. Needs blocks of one.
  const float* row_bias = nullptr;
  float beta = 0;
  const tw_clamp* clamp = nullptr;
  const tw_requantization* requantization = nullptr;
};

// The largest block that a source is asked for.
struct Blocks {
  size_t matrices = SIZE_MAX;
  size_t rows = SIZE_MAX;
  size_t columns = SIZE_MAX;  // A multiple of column_unit.
  size_t depth = SIZE_MAX;  // Float sums round between blocks, so it follows from the shape alone.
  size_t column_unit = 1;   // Blocks and tasks start at multiples of this.
};

// If there is a kernel, it takes the columns from `start` on.
struct Edge {
  const tw_gemm_kernel* kernel = nullptr;
  size_t start = 0;
};

struct Job {
  const Shape& shape;
  const Source& a;
  const Source& b;
  const Tiles& tiles;
  Output output;
  Blocks blocks;
  Edge edge;
};

// Splits k into near-equal blocks of at most the rule's kc, or else `otherwise`.
size_t BlockDepth(const Tiles& tiles, size_t k, size_t otherwise);

// As many columns as fit `bytes`, in whole units, unless the rule gives nc.
size_t BlockColumns(const Tiles& tiles, size_t bytes, size_t column_bytes, size_t unit);

void Run(const Job& job, Workers& workers);

}  // namespace tw::matmul

#endif  // TILEWRIGHT_SRC_MATMUL_DRIVER_H_
