#include "src/matmul/driver.h"

#include <algorithm>
#include <numeric>

#include "src/matmul/matrices.h"
#include "src/runtime/sizes.h"
#include "src/runtime/split.h"

namespace tw::matmul {
namespace {

// Wide enough for the widest tile, and for tasks never to share a cache line of C.
constexpr size_t kTaskColumnUnit = 64;

struct Sources {
  const Source& a;
  const Source& b;
};

struct Task {
  Range matrices;
  Range rows;
  Range columns;
};

// A's block is supplied once for all its columns, and B's once for all the rows of that block.
void RunMatrices(Sources sources, const Job& job, CoreTiles tiles, const Task& task, size_t index,
                 std::byte* scratch, tw_gemm_args& args) {
  const size_t k = job.shape.k;
  Origin origin = {.offsets = job.shape.OffsetsOf(index), .matrix = index};
  for (origin.row = task.rows.begin; origin.row < task.rows.end; origin.row += args.rows) {
    args.rows = std::min(task.rows.end - origin.row, job.blocks.rows);
    origin.k = 0;
    do {
      const size_t depth = std::min(k - origin.k, job.blocks.depth);
      args.depth = depth;
      const Prefetch of_a = sources.a.Supply(job.shape, origin, scratch, args);
      for (origin.column = task.columns.begin; origin.column < task.columns.end;
           origin.column += args.columns) {
        const size_t end = origin.column < job.edge.start
                               ? std::min(task.columns.end, job.edge.start)
                               : task.columns.end;
        args.columns = std::min(end - origin.column, job.blocks.columns);
        internal::RunBlock(job, sources.b, tiles, origin, origin.k + depth == k, of_a, scratch,
                           args);
      }
      origin.k += depth;
    } while (origin.k < k);
  }
}

void RunTask(Sources sources, const Job& job, const Task& task, std::byte* scratch) {
  const Shape& shape = job.shape;
  const CoreTiles tiles = job.tiles.ForThisThread();
  const size_t matrices = internal::MatricesPerBlock(job);
  tw_gemm_args args;
  internal::StartArguments(job, args);
  for (size_t index = task.matrices.begin; index < task.matrices.end; index += args.matrices) {
    args.matrices = std::min(task.matrices.end - index, matrices);
    if (shape.outer_rank != 0) {
      args.matrices = std::min(args.matrices, shape.inner.size - index % shape.inner.size);
    }
    RunMatrices(sources, job, tiles, task, index, scratch, args);
  }
}

void RunInParallel(Sources sources, const Job& job, const Workers& workers) {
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
    RunTask(sources, job, task, scratch);
  });
}

}  // namespace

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

void internal::PrepareAddend(Output output, size_t first_row, const tw_gemm_args& args) {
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

// Fewer than three rows are no faster than three, since reading B bounds them.
uint64_t internal::EstimateCycles(const Shape& shape) {
  constexpr size_t kMultipliesPerCycle = 16;
  const size_t outputs = SaturatingMultiply(std::max<size_t>(shape.m, 3), RoundUp(shape.n, 8));
  const size_t multiplies = SaturatingMultiply(outputs, shape.k + 1);
  return SaturatingMultiply(multiplies / kMultipliesPerCycle, shape.count);
}

void internal::RunBlocks(const Source& a, const Source& b, const Job& job, const Workers& workers) {
  const Sources sources = {a, b};
  const Shape& shape = job.shape;
  if (workers.count() > 1) {
    RunInParallel(sources, job, workers);
  } else {
    workers.Run(1, [&](size_t /*task*/, std::byte* scratch) {
      RunTask(sources, job, {{0, shape.count}, {0, shape.m}, {0, shape.n}}, scratch);
    });
  }
}

}  // namespace tw::matmul
