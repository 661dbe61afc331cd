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

// The tile that does the most useful work on this many columns, and the tallest of those.
const tw_gemm_kernel& LargestTile(const GemmRule& rule, size_t columns) {
  const auto work = [&](const tw_gemm_kernel* tile) {
    const bool only_for_tails = tile->nr < tile->panel && tile->nr < columns;
    return only_for_tails ? 0 : tile->mr * std::min<size_t>(tile->nr, columns);
  };
  const tw_gemm_kernel* best = rule.tiles.front();
  for (const tw_gemm_kernel* tile : rule.tiles) best = work(tile) >= work(best) ? tile : best;
  return *best;
}

// Moves on by some rows, which are whole tiles.
void SkipRows(const tw_gemm_kernel& tile, size_t rows, tw_gemm_args& args) {
  args.a = At(args.a, rows * args.a_stride);
  args.c = At(args.c, rows * args.c_stride);
  if (args.row_sums != nullptr) args.row_sums += rows;
  if (args.quantization != nullptr) args.quantization += rows;
  if (args.prefetch_tile_step == 0) return;
  args.prefetch =
      At(args.prefetch, rows / tile.mr * DivideUp(args.columns, tile.nr) * args.prefetch_tile_step);
}

// The two take turns over the rows, so that the tail finds A and C still in the cache.
void RunWithTail(const tw_gemm_kernel& tile, const tw_gemm_kernel& tail, size_t left_over,
                 tw_gemm_args args) {
  constexpr size_t kTilesInTurn = 8;
  args.columns -= left_over;
  for (size_t rows = args.rows;; SkipRows(tile, args.rows, args)) {
    args.rows = std::min(rows, kTilesInTurn * tile.mr);
    tile.run(&args);

    tw_gemm_args rest = args;
    rest.columns = left_over;
    rest.b = At(args.b, args.columns / tile.panel * args.panel_stride);
    rest.c = At(args.c, args.columns * OutputBytes(args));
    if (rest.bias != nullptr) rest.bias += args.columns;
    tail.run(&rest);
    if ((rows -= args.rows) == 0) return;
  }
}

void RunRows(const GemmRule& rule, const tw_gemm_kernel& tile, const tw_gemm_args& args) {
  const size_t left_over = args.columns < tile.nr ? args.columns : args.columns % tile.nr;
  // A second call can start only where a panel does, and not within a paired group.
  const bool divisible = tile.nr >= tile.panel && tile.form != TW_GEMM_PAIRED;
  const tw_gemm_kernel* tail =
      left_over != 0 && divisible ? TailTile(rule, tile, left_over) : nullptr;
  if (tail != nullptr && left_over != args.columns) {
    RunWithTail(tile, *tail, left_over, args);
  } else {
    (tail != nullptr ? *tail : tile).run(&args);
  }
}

// Gives each tile an equal share of the bytes.
void SpreadPrefetch(const tw_gemm_kernel& tile, size_t row_tiles, Prefetch prefetch,
                    tw_gemm_args& args) {
  args.prefetch = prefetch.bytes != 0 ? prefetch.from : args.b;
  args.prefetch_tile_step = 0;
  args.prefetch_pass_step = 0;
  if (prefetch.bytes == 0 || args.depth < tile.depth_per_pass) return;
  args.prefetch_tile_step = prefetch.bytes / (row_tiles * DivideUp(args.columns, tile.nr));
  args.prefetch_pass_step = DivideUp(args.prefetch_tile_step, args.depth / tile.depth_per_pass);
}

// Near-equal heights, such as 4 + 3 for 7, since a very short tile is slow.
struct RowSplit {
  size_t tiles;
  size_t height;  // Of the taller tiles, which come first. The others have one row less.
  size_t taller;
};

RowSplit SplitRows(const GemmRule& rule, size_t rows, size_t columns) {
  const size_t mr = rows == 1 ? 1 : LargestTile(rule, columns).mr;
  if (rows <= mr) return {1, rows, 1};
  const size_t tiles = DivideUp(rows, mr);
  const size_t height = DivideUp(rows, tiles);
  return {tiles, height, rows - tiles * (height - 1)};
}

}  // namespace

Tiles SelectTiles(std::span<const GemmRule> rules, const Cpu& cpu, tw_gemm_form form) {
  // Within an ISA, all tiles of a form share their layout and the order of their sums. Edges are
  // the exception, and so are only ever taken from the main core's rule.
  Tiles tiles = {Select(
      rules, cpu, [&](const tw_gemm_kernel& tile) { return tile.form == form; },
      [](const tw_gemm_kernel& tile, const tw_gemm_kernel& main) {
        return tile.form == main.form;
      })};
  if (tiles.main != nullptr) tiles.largest = &LargestTile(*tiles.main, SIZE_MAX);
  return tiles;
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
  if (dot.main == nullptr || RoundUp(n, 4) >= panels.largest->panel) return false;
  // In multiplies per row. Adding up an accumulator's lanes costs about three of them, and a tile
  // of one panel or less has too few accumulators to run at the full rate.
  const size_t lanes = dot.largest->kr;
  const uint64_t along_k = uint64_t{RoundUp(n, 4)} * (DivideUp(k, lanes) + 3);
  const uint64_t along_n = uint64_t{DivideUp(n, lanes)} * k;
  return 4 * along_k <= 5 * along_n;
}

const tw_gemm_kernel* NarrowTile(const Tiles& panels, const Tiles& edges, size_t m, size_t n) {
  const bool narrow =
      m <= 2 && n <= panels.largest->panel && panels.largest->form == TW_GEMM_PANELS;
  return narrow && edges.main != nullptr ? &FitTile(*edges.main, m, n) : nullptr;
}

void RunTiles(const GemmRule& rule, tw_gemm_args& args, Prefetch prefetch) {
  const size_t rows = args.rows;
  const bool paired = rule.tiles[0]->form == TW_GEMM_PAIRED;
  const size_t width = paired ? std::min(args.columns, args.pairing.group_columns) : args.columns;
  const RowSplit split = SplitRows(rule, rows, width);
  const tw_gemm_kernel& tall = FitTile(rule, split.height, width);
  SpreadPrefetch(tall, split.tiles, prefetch, args);
  const size_t tall_rows = split.taller * tall.mr;
  if (tall_rows >= rows) {
    RunRows(rule, tall, args);
    return;
  }
  args.rows = tall_rows;
  RunRows(rule, tall, args);

  tw_gemm_args rest = args;
  args.rows = rows;
  SkipRows(tall, tall_rows, rest);
  rest.rows = rows - tall_rows;
  RunRows(rule, FitTile(rule, std::min(split.height - 1, rest.rows), width), rest);
}

tw_matmul_info Describe(const Tiles& tiles, size_t m, size_t n, size_t bytes) {
  const tw_gemm_kernel& tile = FitTile(*tiles.main, SplitRows(*tiles.main, m, n).height, n);
  return {tile.form == TW_GEMM_DOT ? "dot" : "panels", tile.name, bytes};
}

}  // namespace tw::matmul
