#include "src/matmul/tiles.h"

#include <algorithm>

#include "src/matmul/matrices.h"
#include "src/runtime/sizes.h"

namespace tw::matmul {
namespace {

// The smallest tile for the last few columns, if it saves work over `main`.
const tw_gemm_kernel* TailTile(const GemmRule& rule, const tw_gemm_kernel& main, size_t columns) {
  const tw_gemm_kernel* best = nullptr;
  for (const tw_gemm_kernel* tile : rule.tiles) {
    const tw_gemm_kernel& rival = best != nullptr ? *best : main;
    const bool smaller = tile->mr * tile->nr < rival.mr * rival.nr;
    if (smaller && tile->mr >= main.mr && tile->nr >= columns) best = tile;
  }
  return best;
}

void RunRows(const GemmRule& rule, const tw_gemm_kernel& tile, tw_gemm_args& args) {
  const size_t columns = args.columns;
  const size_t left_over = columns < tile.nr ? columns : columns % tile.nr;
  // A second call can start only where a panel does, and not within a paired group.
  const bool divisible = tile.nr >= tile.panel && tile.form != TW_GEMM_PAIRED;
  const tw_gemm_kernel* tail =
      left_over != 0 && divisible ? TailTile(rule, tile, left_over) : nullptr;
  if (tail == nullptr || left_over == columns) {
    (tail != nullptr ? *tail : tile).run(&args);
    return;
  }
  const size_t first = columns - left_over;
  args.columns = first;
  tile.run(&args);

  tw_gemm_args rest = args;
  args.columns = columns;
  rest.columns = left_over;
  rest.b = At(args.b, first / tile.panel * args.panel_stride);
  rest.c += first;
  if (rest.bias != nullptr) rest.bias += first;
  tail->run(&rest);
}

// Gives each tile an equal share of the bytes, and returns how many a row of tiles covers.
size_t SpreadPrefetch(const tw_gemm_kernel& tile, size_t row_tiles, size_t bytes,
                      tw_gemm_args& args) {
  args.prefetch_tile_step = 0;
  args.prefetch_pass_step = 0;
  if (bytes == 0 || args.depth < tile.depth_per_pass) return 0;
  const size_t column_tiles = DivideUp(args.columns, tile.nr);
  args.prefetch_tile_step = bytes / (row_tiles * column_tiles);
  args.prefetch_pass_step = DivideUp(args.prefetch_tile_step, args.depth / tile.depth_per_pass);
  return column_tiles * args.prefetch_tile_step;
}

// Near-equal heights, such as 4 + 3 for 7, since a very short tile is slow.
struct RowSplit {
  size_t tiles;
  size_t height;  // Of the taller tiles, which come first. The others have one row less.
  size_t taller;
};

RowSplit SplitRows(const GemmRule& rule, size_t rows) {
  const size_t mr = rule.tiles.back()->mr;
  if (rows <= mr) return {1, rows, 1};
  const size_t tiles = DivideUp(rows, mr);
  const size_t height = DivideUp(rows, tiles);
  return {tiles, height, rows - tiles * (height - 1)};
}

}  // namespace

Tiles SelectTiles(std::span<const GemmRule> rules, const Cpu& cpu, tw_gemm_form form) {
  // Within an ISA, all tiles of a form share their layout and the order of their sums. Edges are
  // the exception, and so are only ever taken from the main core's rule.
  return Select(
      rules, cpu, [&](const tw_gemm_kernel& tile) { return tile.form == form; },
      [](const tw_gemm_kernel& tile, const tw_gemm_kernel& main) {
        return tile.form == main.form;
      });
}

const tw_gemm_kernel& FitTile(const GemmRule& rule, size_t rows, size_t columns) {
  const tw_gemm_kernel* best = rule.tiles.front();
  for (const tw_gemm_kernel* tile : rule.tiles) {
    if (tile->mr > best->mr && best->mr >= rows) break;
    if (tile->mr > best->mr || best->nr < columns) best = tile;
  }
  return *best;
}

bool PrefersDot(const Tiles& panels, const Tiles& dot, size_t n, size_t k) {
  if (dot.main == nullptr || n > Tallest(panels).panel) return false;
  // In multiplies per row. Adding up an accumulator's lanes costs about three of them, and a tile
  // of one panel or less has too few accumulators to run at the full rate.
  const size_t lanes = Tallest(dot).kr;
  const uint64_t along_k = uint64_t{RoundUp(n, 4)} * (DivideUp(k, lanes) + 3);
  const uint64_t along_n = uint64_t{DivideUp(n, lanes)} * k;
  return 4 * along_k <= 5 * along_n;
}

void RunTiles(const GemmRule& rule, tw_gemm_args& args, size_t prefetch_bytes) {
  const size_t rows = args.rows;
  const RowSplit split = SplitRows(rule, rows);
  const bool paired = rule.tiles[0]->form == TW_GEMM_PAIRED;
  const size_t width = paired ? std::min(args.columns, args.pairing.group_columns) : args.columns;
  const tw_gemm_kernel& tall = FitTile(rule, split.height, width);
  const size_t prefetched = SpreadPrefetch(tall, split.tiles, prefetch_bytes, args);
  const size_t tall_rows = split.taller * tall.mr;
  if (tall_rows >= rows) {
    RunRows(rule, tall, args);
    return;
  }
  args.rows = tall_rows;
  RunRows(rule, tall, args);

  tw_gemm_args rest = args;
  args.rows = rows;
  rest.rows = rows - tall_rows;
  rest.a = At(rest.a, tall_rows * rest.a_stride);
  rest.c = Advance(rest.c, tall_rows * rest.c_stride);
  if (rest.quantization != nullptr) rest.quantization += tall_rows;
  rest.prefetch = At(rest.prefetch, split.taller * prefetched);
  RunRows(rule, FitTile(rule, std::min(split.height - 1, rest.rows), width), rest);
}

tw_matmul_info Describe(const Tiles& tiles, size_t m, size_t n, size_t bytes) {
  const tw_gemm_kernel& tile = FitTile(*tiles.main, SplitRows(*tiles.main, m).height, n);
  return {tile.form == TW_GEMM_DOT ? "dot" : "panels", tile.name, bytes};
}

}  // namespace tw::matmul
