#include "src/matmul/driver.h"

#include <algorithm>
#include <numeric>

#include "src/matmul/matrices.h"
#include "src/runtime/sizes.h"
#include "src/runtime/split.h"

namespace tw::matmul {
namespace {

// A block's tiles may take several passes over its matrices, so they should stay near the core.
constexpr size_t kElementsPerBlockOfMatrices = size_t{16} << 10;

// Wide enough for the widest tile, and for tasks never to share a cache line of C.
constexpr size_t kTaskColumnUnit = 64;

// Tiles prefetch one operand. B stalls them worse: one row of tiles has to wait for all of it.
constexpr size_t kWeightsFirst = 8;

struct Task {
  Range matrices;
  Range rows;
  Range columns;
};

// Kernels add either C or a bias per column, so any other addend goes into C first.
void PrepareAddend(const Output& output, size_t first_row, const tw_gemm_args& args) {
  for (size_t matrix = 0; matrix < args.matrices; ++matrix) {
    for (size_t row = 0; row < args.rows; ++row) {
      float* const c =
          Advance(static_cast<float*>(args.c), matrix * args.c_step + row * args.c_stride);
      if (output.row_bias != nullptr) {
        std::fill_n(c, args.columns, output.row_bias[first_row + row]);
      } else {
        std::transform(c, c + args.columns, c, [beta = output.beta](float x) { return beta * x; });
      }
    }
  }
}

void RunBlock(const Job& job, const GemmRule& rule, const Origin& origin, bool last_of_k,
              Prefetch of_a, std::byte* scratch, tw_gemm_args& args) {
  const Output& output = job.output;
  const Prefetch of_b = job.b.Supply(job.shape, origin, scratch, args);
  args.c = At(output.c,
              origin.offsets.c + origin.row * args.c_stride + origin.column * OutputBytes(args));
  args.bias = output.bias != nullptr
                  ? output.bias + origin.matrix * output.bias_step + origin.column
                  : nullptr;
  args.clamp = last_of_k ? output.clamp : nullptr;
  const bool starts_from_c = output.row_bias != nullptr || output.beta != 0;
  args.accumulate = origin.k != 0 || starts_from_c;
  if (origin.k == 0 && starts_from_c && output.beta != 1) PrepareAddend(output, origin.row, args);

  if (job.edge.kernel != nullptr && origin.column >= job.edge.start) {
    job.edge.kernel->run(&args);
  } else {
    RunTiles(rule, args, of_a.bytes > kWeightsFirst * of_b.bytes ? of_a : of_b);
  }
}

// A's block is supplied once for all its columns, and B's once for all the rows of that block.
void RunMatrices(const Job& job, const GemmRule& rule, const Task& task, size_t index,
                 std::byte* scratch, tw_gemm_args& args) {
  const size_t k = job.shape.k;
  Origin origin = {.offsets = job.shape.OffsetsOf(index), .matrix = index};
  for (origin.row = task.rows.begin; origin.row < task.rows.end; origin.row += args.rows) {
    args.rows = std::min(task.rows.end - origin.row, job.blocks.rows);
    origin.k = 0;
    do {
      const size_t depth = std::min(k - origin.k, job.blocks.depth);
      args.depth = depth;
      const Prefetch of_a = job.a.Supply(job.shape, origin, scratch, args);
      for (origin.column = task.columns.begin; origin.column < task.columns.end;
           origin.column += args.columns) {
        const size_t end = origin.column < job.edge.start
                               ? std::min(task.columns.end, job.edge.start)
                               : task.columns.end;
        args.columns = std::min(end - origin.column, job.blocks.columns);
        RunBlock(job, rule, origin, origin.k + depth == k, of_a, scratch, args);
      }
      origin.k += depth;
    } while (origin.k < k);
  }
}

size_t MatricesPerBlock(const Job& job) {
  const Shape& shape = job.shape;
  if (shape.inner.size == 1) return 1;
  const size_t elements = SaturatingMultiply(SaturatingAdd(shape.m, shape.n), shape.k + shape.n);
  return std::clamp<size_t>(kElementsPerBlockOfMatrices / elements, 1, job.blocks.matrices);
}

void RunTask(const Job& job, const Task& task, std::byte* scratch) {
  const Shape& shape = job.shape;
  const GemmRule& rule = job.tiles.ForThisThread();
  const size_t matrices = MatricesPerBlock(job);
  // Each field that a kernel reads is set on the way. Clearing the rest would slow small calls.
  tw_gemm_args args;
  args.c_stride = shape.c_stride;
  args.c_step = shape.inner.step.c;
  args.quantization = nullptr;
  args.requantization = job.output.requantization;
  args.row_sums = nullptr;
  for (size_t index = task.matrices.begin; index < task.matrices.end; index += args.matrices) {
    args.matrices = std::min(task.matrices.end - index, matrices);
    if (shape.outer_rank != 0) {
      args.matrices = std::min(args.matrices, shape.inner.size - index % shape.inner.size);
    }
    RunMatrices(job, rule, task, index, scratch, args);
  }
}

// Fewer than three rows are no faster than three, since reading B bounds them.
uint64_t EstimateCycles(const Shape& shape) {
  constexpr size_t kMultipliesPerCycle = 16;
  const size_t outputs = SaturatingMultiply(std::max<size_t>(shape.m, 3), RoundUp(shape.n, 8));
  const size_t multiplies = SaturatingMultiply(outputs, shape.k + 1);
  return SaturatingMultiply(multiplies / kMultipliesPerCycle, shape.count);
}

void RunInParallel(const Job& job, const Workers& workers) {
  const Shape& shape = job.shape;
  const size_t count = workers.count();
  const Split matrices = {shape.count, 1, std::min(shape.count, 8 * count)};
  Split rows = {shape.m, job.tiles.largest->mr};
  Split columns = {shape.n, std::max(job.blocks.column_unit, kTaskColumnUnit)};

  // Each part of a matrix reads, and may convert, one whole operand again. So matrices are cut only
  // until the tasks divide evenly with some to spare for a slow core, and across the longer side.
  size_t parts = shape.count >= 8 * count ? 1 : count / std::gcd(shape.count, count);
  if (shape.count * parts < 2 * count) parts *= 2;
  const bool columns_divide =
      shape.n % (parts * columns.unit) == 0 || shape.n >= 8 * parts * columns.unit;
  if (shape.n >= shape.m && (columns_divide || shape.m < 8 * parts * rows.unit)) {
    rows.Take(columns.Take(parts));
  } else {
    columns.Take(rows.Take(parts));
  }

  workers.Run(matrices.parts * rows.parts * columns.parts, [&](size_t i, std::byte* scratch) {
    const Task task = {.matrices = matrices.Part(i / columns.parts / rows.parts),
                       .rows = rows.Part(i / columns.parts % rows.parts),
                       .columns = columns.Part(i % columns.parts)};
    RunTask(job, task, scratch);
  });
}

}  // namespace

Prefetch RowsInPlace::Supply(const Shape& shape, const Origin& origin, std::byte* /*scratch*/,
                             tw_gemm_args& args) const {
  args.a = At(a_, origin.offsets.a + origin.row * stride_ + origin.k * sizeof(float));
  args.a_stride = stride_;
  args.a_step = shape.inner.step.a;
  // Hardware follows a tile's short rows badly, but they can be prefetched as one run if dense.
  constexpr size_t kRowsAhead = 8;
  if (args.rows < 4 * kRowsAhead || args.matrices > 1 || stride_ > 2 * args.depth * sizeof(float))
    return {};
  return {At(args.a, kRowsAhead * stride_), (args.rows - kRowsAhead - 1) * stride_};
}

size_t BlockDepth(const Tiles& tiles, size_t k, size_t otherwise) {
  constexpr size_t kUnit = 32;  // Keeps blocks on cache lines and whole passes of an inner loop.
  const size_t most =
      RoundUp(tiles.main->blocks.kc != 0 ? tiles.main->blocks.kc : otherwise, kUnit);
  return k <= most ? std::max<size_t>(k, 1) : RoundUp(DivideUp(k, DivideUp(k, most)), kUnit);
}

size_t BlockColumns(const Tiles& tiles, size_t bytes, size_t column_bytes, size_t unit) {
  const size_t most = tiles.main->blocks.nc != 0 ? tiles.main->blocks.nc : bytes / column_bytes;
  return std::max(most - most % unit, unit);
}

void Run(const Job& job, Workers& workers) {
  const Shape& shape = job.shape;
  if (shape.empty()) return;
  if (workers.count() > 1) workers.LimitTo(EstimateCycles(shape));
  if (workers.count() > 1) {
    RunInParallel(job, workers);
    return;
  }
  workers.Run(1, [&](size_t /*task*/, std::byte* scratch) {
    RunTask(job, {{0, shape.count}, {0, shape.m}, {0, shape.n}}, scratch);
  });
}

}  // namespace tw::matmul
