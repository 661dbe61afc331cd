#include "src/gemm/driver.h"

#include <algorithm>
#include <numeric>

#include "src/gemm/matrices.h"
#include "src/runtime/sizes.h"
#include "src/runtime/split.h"

namespace tw::gemm {
namespace {

// A job this long gets more tasks than workers. They cost little, and make up for a busy core.
constexpr uint64_t kLongJobCycles = 2'000'000;

// An activation follows the kernels over pieces of C that are small enough to stay in the
// cache: of at most this many columns, and about this many bytes. Integer kernels finish a piece
// so soon that small ones would cost them more in calls than they save.
constexpr size_t kActivationColumns = 1024;
constexpr size_t kFloatPieceBytes = size_t{8} << 10;
constexpr size_t kIntegerPieceBytes = size_t{64} << 10;
constexpr size_t kOuterPieceBytes = size_t{256} << 10;  // A matrix unit writes to L2 anyway.

// For the last block of k. The pieces share the block of B, so B is read from memory once.
void RunAndFinish(const Kernel* last_columns_kernel, CoreTiles tiles, Prefetch prefetch,
                  const Epilogue& epilogue, BlockArgs args) {
  const size_t mr = std::max<size_t>(tiles.largest.mr, 2);  // Rows may be packed in pairs.
  const size_t tile_bytes = mr * args.matrices * args.columns * args.c_bytes;
  const size_t bytes = IsOuter(tiles.largest)             ? kOuterPieceBytes
                       : tiles.largest.sum_type == TW_I32 ? kIntegerPieceBytes
                                                          : kFloatPieceBytes;
  const size_t piece_rows = std::max<size_t>(bytes / tile_bytes, 1) * mr;
  prefetch.bytes /= DivideUp(args.rows, piece_rows);
  for (size_t rows = args.rows;; args.SkipRows(args.rows)) {
    args.rows = std::min(rows, piece_rows);
    internal::RunKernels(last_columns_kernel, tiles, prefetch, args);
    for (size_t matrix = 0; matrix < args.matrices; ++matrix) {
      epilogue.Finish(At(args.c, matrix * args.c_step), args.rows, args.columns, args.c_stride);
    }
    if ((rows -= args.rows) == 0) return;
    prefetch.from = At(prefetch.from, prefetch.bytes);
  }
}

// Runs the part's rows and columns of args.matrices products, from the one at `index` on. A's block
// is supplied once for all its columns, and B's once for all the rows of that block.
void RunMatrices(const Source& a, const Source& b, const Job& job, CoreTiles tiles,
                 const Part& part, size_t index, std::byte* scratch, BlockArgs& args) {
  const size_t k = job.shape.k;
  const bool has_activation = job.output.has_pass();
  const size_t block_columns =
      has_activation
          ? std::min(job.blocks.columns, RoundUp(kActivationColumns, job.blocks.column_unit))
          : job.blocks.columns;
  Origin origin = {.matrix = index, .offsets = job.shape.OffsetsOf(index)};
  for (origin.row = part.rows.begin; origin.row < part.rows.end; origin.row += args.rows) {
    args.rows = std::min(part.rows.end - origin.row, job.blocks.rows);
    origin.k = 0;
    do {
      const size_t depth = std::min(k - origin.k, job.blocks.depth);
      const bool last_of_k = origin.k + depth == k;
      args.depth = depth;
      const Prefetch of_a = a.Supply(job.shape, origin, scratch, args);
      for (origin.column = part.columns.begin; origin.column < part.columns.end;
           origin.column += args.columns) {
        const Kernel* const last_columns_kernel = job.edge.KernelAt(origin.column);
        const size_t end = std::min(part.columns.end, job.edge.EndOfRun(origin.column));
        args.columns = std::min(end - origin.column, block_columns);
        const Prefetch prefetch =
            internal::ChoosePrefetch(of_a, b.Supply(job.shape, origin, scratch, args));
        internal::SetOutput(job.output, origin, last_of_k, args);
        if (has_activation && last_of_k) {
          RunAndFinish(last_columns_kernel, tiles, prefetch, *job.output.epilogue, args);
        } else {
          internal::RunKernels(last_columns_kernel, tiles, prefetch, args);
        }
      }
      origin.k += depth;
    } while (origin.k < k);
  }
}

// Whether cutting a matrix into `parts` by columns is faster than cutting it by rows.
bool CutsColumns(const Job& job, size_t parts, size_t column_unit) {
  const Shape& shape = job.shape;
  // Each part reads, and may pack, one whole operand again. Reading A costs as much as this many
  // more columns, and reading B as much as this many more rows.
  constexpr double kColumnsForA = 4;
  const double rows_for_b = job.packs_b ? 6 : 2;
  // Where two cores write to a row of C, they and their prefetchers take its lines from each other.
  constexpr double kCyclesPerSharedRow = 1000;
  const auto m = static_cast<double>(shape.m);
  const auto n = static_cast<double>(shape.n);
  const auto columns = static_cast<double>(RoundUp(DivideUp(shape.n, parts), column_unit));
  const auto rows = static_cast<double>(DivideUp(shape.m, parts));
  const double per_output = static_cast<double>(shape.k + 2) /
                            static_cast<double>(job.tiles.largest->multiplies_per_cycle);
  return m * ((columns + kColumnsForA) * per_output + kCyclesPerSharedRow) <
         (rows + rows_for_b) * n * per_output;
}

void RunInParallel(const Source& a, const Source& b, const Job& job, const Workers& workers) {
  const Shape& shape = job.shape;
  const Kernel& tile = *job.tiles.largest;
  const size_t count = workers.count();
  const bool wants_extra_tasks =
      job.tiles.mixed_cores || internal::EstimateCycles(shape, tile) >= kLongJobCycles;

  // Matrices are cut only until the tasks divide evenly, perhaps with some to spare.
  const Split matrices = {shape.count, 1, std::min(shape.count, 8 * count)};
  size_t parts = shape.count >= 8 * count ? 1 : count / std::gcd(shape.count, count);
  if (wants_extra_tasks && shape.count * parts < 2 * count) parts *= 2;

  // Parts take whole tiles of columns, and whole cache lines of C.
  const size_t line = kCacheLine / job.output.element_bytes;
  Split rows = {shape.m, IsOuter(tile) ? tile.mr : 1};
  Split columns = {shape.n, std::lcm(job.blocks.column_unit, std::max<size_t>(tile.nr, line))};
  if (CutsColumns(job, parts, columns.unit)) {
    rows.Take(columns.Take(parts));
  } else {
    columns.Take(rows.Take(parts));
  }

  const size_t all_parts = matrices.parts * rows.parts * columns.parts;
  const size_t tasks = wants_extra_tasks ? all_parts : std::min(all_parts, count);
  // The job is captured by value, which spares the other workers a chain of cache misses.
  workers.Run(tasks, [=, &a, &b](size_t task, std::byte* scratch) {
    const size_t end = PartStart(all_parts, tasks, task + 1);
    for (size_t i = PartStart(all_parts, tasks, task); i < end; ++i) {
      const Part part = {.matrices = matrices.Part(i / columns.parts / rows.parts),
                         .rows = rows.Part(i / columns.parts % rows.parts),
                         .columns = columns.Part(i % columns.parts)};
      RunSerial(a, b, job, part, scratch);
    }
  });
}

}  // namespace

void RunSerial(const Source& a, const Source& b, const Job& job, const Part& part,
               std::byte* scratch) {
  const Shape& shape = job.shape;
  const CoreTiles tiles = job.tiles.ForThisThread();
  const size_t matrices = internal::MatricesPerBlock(job);
  BlockArgs args;
  internal::StartArguments(job, args);
  for (size_t index = part.matrices.begin; index < part.matrices.end; index += args.matrices) {
    args.matrices = std::min(part.matrices.end - index, matrices);
    if (shape.outer_rank != 0) {
      args.matrices = std::min(args.matrices, shape.inner.size - index % shape.inner.size);
    }
    if (job.output.staging != nullptr) {
      job.output.staging->RunMatrices(a, b, job, tiles, part, index, scratch, args);
    } else {
      RunMatrices(a, b, job, tiles, part, index, scratch, args);
    }
  }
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

void internal::FillOrScaleC(Output output, size_t first_row, const tw_gemm_args& args) {
  for (size_t matrix = 0; matrix < args.matrices; ++matrix) {
    for (size_t row = 0; row < args.rows; ++row) {
      auto* const c =
          reinterpret_cast<float*>(At(args.c, matrix * args.c_step + row * args.c_stride));
      if (output.row_bias != nullptr) {
        std::fill_n(c, args.columns, output.row_bias[first_row + row]);
      } else if (args.bias != nullptr) {
        std::transform(c, c + args.columns, static_cast<const float*>(args.bias), c,
                       [beta = output.beta](float x, float bias) { return beta * x + bias; });
      } else {
        std::transform(c, c + args.columns, c, [beta = output.beta](float x) { return beta * x; });
      }
    }
  }
}

// A product counts as having at least three rows and two columns. With fewer, reading the other
// operand takes longer than the arithmetic.
uint64_t internal::EstimateCycles(const Shape& shape, const Kernel& tile) {
  constexpr size_t kCyclesPerMatrix = 20;
  const size_t columns = RoundUp(shape.n, std::max<size_t>(tile.panel / 2, 2));
  const size_t outputs = SaturatingMultiply(std::max<size_t>(shape.m, 3), columns);
  size_t cycles = SaturatingMultiply(outputs, shape.k + 2) / tile.multiplies_per_cycle;
  if (tile.blocks.columns_together != 0) {
    // These are a language model's weights, which each token has to fetch from memory again.
    constexpr size_t kWeightsPerCycle = 16;
    cycles = std::max(cycles, SaturatingMultiply(columns, shape.k) / kWeightsPerCycle);
  }
  return SaturatingMultiply(cycles + kCyclesPerMatrix, shape.count);
}

void internal::RunBlocks(const Source& a, const Source& b, const Job& job, const Workers& workers) {
  if (workers.count() > 1) {
    RunInParallel(a, b, job, workers);
  } else {
    workers.Run(1, [&](size_t /*task*/, std::byte* scratch) { RunSerial(a, b, job, scratch); });
  }
}

void Run(const Source& a, const Source& b, const Job& job, Workers& workers) {
  RunInline(a, b, job, workers);
}

}  // namespace tw::gemm
