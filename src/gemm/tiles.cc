#include "src/gemm/tiles.h"

#include <algorithm>
#include <array>

#include "src/gemm/matrices.h"
#include "src/runtime/sizes.h"

namespace tw::gemm {
namespace {

// Up to this k, storing a tile takes about as long as computing it.
constexpr size_t kShortDepth = 8;

// The smallest tile for the last few columns, if it saves work over `main`.
const Kernel* TailTile(const GemmRule& rule, const Kernel& main, size_t columns) {
  const Kernel* best = nullptr;
  for (const Kernel* tile : rule.tiles) {
    const Kernel& rival = best != nullptr ? *best : main;
    const bool smaller = tile->mr * tile->nr < rival.mr * rival.nr;
    if (smaller && tile->mr >= main.mr && tile->nr >= columns) best = tile;
  }
  return best;
}

// The outputs that a tile computes of this many columns. A tile narrower than a panel counts 0
// unless it covers every column. With weights in blocks such tiles are the rule, since more rows
// share the unpacking, and so they are in wide panels.
size_t UsefulWork(const Kernel& tile, size_t columns) {
  const bool may_be_narrow = tile.blocks.columns_together != 0 || tile.form == TW_GEMM_WIDE;
  if (tile.nr < tile.panel && tile.nr < columns && !may_be_narrow) return 0;
  return tile.mr * std::min<size_t>(tile.nr, columns);
}

// The tile that does the most work on a wide block, and the tallest of those.
const Kernel& LargestTile(const GemmRule& rule) {
  const Kernel* best = rule.tiles.front();
  for (const Kernel* tile : rule.tiles) {
    if (UsefulWork(*tile, SIZE_MAX) >= UsefulWork(*best, SIZE_MAX)) best = tile;
  }
  return *best;
}

// Whether skipping rows x columns wasted outputs saves more than calling a second kernel costs.
// Storing an output takes about as long as two steps along k.
bool RepaysCall(size_t rows, size_t columns, const BlockArgs& args) {
  constexpr uint64_t kMultipliesPerCall = 1024;
  return uint64_t{rows} * columns * (args.depth + 2) >= kMultipliesPerCall;
}

// Moves on by whole tiles of rows, and by what those tiles prefetch.
void SkipRows(const Kernel& tile, size_t rows, BlockArgs& args) {
  args.SkipRows(rows);
  if (args.prefetch_tile_step == 0) return;
  args.prefetch =
      At(args.prefetch, rows / tile.mr * DivideUp(args.columns, tile.nr) * args.prefetch_tile_step);
}

// Some columns of a block, and the tile that takes them.
struct Strip {
  const Kernel* tile;
  size_t columns;
};

// The strips lie side by side, and some may be empty. They alternate every few rows, so that each
// finds A and C still in the cache.
void RunStrips(const std::array<Strip, 3>& strips, BlockArgs args) {
  constexpr size_t kTilesInTurn = 8;
  const Kernel& widest = *strips[0].tile;
  args.columns = strips[0].columns;
  for (size_t rows = args.rows;; SkipRows(widest, args.rows, args)) {
    args.rows = std::min(rows, kTilesInTurn * widest.mr);
    BlockArgs part = args;
    for (const auto& [tile, columns] : strips) {
      if (columns == 0) continue;
      part.columns = columns;
      tile->run(&part);
      part.b = At(part.b, columns / widest.panel * part.panel_stride);
      part.c = At(part.c, columns * part.c_bytes);
      part.SkipBias(columns);
    }
    if ((rows -= args.rows) == 0) return;
  }
}

// For columns that are not whole tiles.
[[gnu::noinline]] void RunRagged(const GemmRule& rule, const Kernel& tile, size_t left_over,
                                 const BlockArgs& args) {
  // A second call can start only where a panel does, and not within a group of columns.
  if (tile.nr < tile.panel || args.group_columns != 0) return tile.run(&args);
  const Strip whole = {&tile, args.columns - left_over};
  if (const Kernel* tail = TailTile(rule, tile, left_over)) {
    return whole.columns == 0 ? tail->run(&args) : RunStrips({whole, {tail, left_over}}, args);
  }
  // Columns that reach a little into a second panel can go to two tiles that are narrower together.
  if (left_over > tile.panel) {
    const Strip first = {TailTile(rule, tile, tile.panel), tile.panel};
    const Strip second = {TailTile(rule, tile, left_over - tile.panel), left_over - tile.panel};
    if (first.tile != nullptr && second.tile != nullptr &&
        first.tile->nr + second.tile->nr < tile.nr) {
      return RunStrips({whole, first, second}, args);
    }
  }
  tile.run(&args);
}

inline void RunRows(const GemmRule& rule, const Kernel& tile, const BlockArgs& args) {
  const size_t left_over = static_cast<uint32_t>(args.columns) % tile.nr;
  if (args.depth > kShortDepth && left_over != 0 &&
      RepaysCall(args.rows, (tile.nr - left_over) / 2, args)) {
    RunRagged(rule, tile, left_over, args);
  } else {
    tile.run(&args);
  }
}

[[gnu::noinline]] void RunTwoHeights(const GemmRule& rule, const Kernel& tall, const Kernel& low,
                                     size_t tall_rows, BlockArgs args) {
  const size_t low_rows = args.rows - tall_rows;
  args.rows = tall_rows;
  RunRows(rule, tall, args);
  SkipRows(tall, tall_rows, args);
  args.rows = low_rows;
  RunRows(rule, low, args);
}

// Gives each tile an equal share of the bytes to prefetch.
void SpreadPrefetch(const Kernel& tile, size_t row_tiles, Prefetch prefetch, BlockArgs& args) {
  if (args.depth < tile.depth_per_pass) return;
  args.prefetch = prefetch.from;
  args.prefetch_tile_step = prefetch.bytes / (row_tiles * DivideUp(args.columns, tile.nr));
  args.prefetch_pass_step = DivideUp(args.prefetch_tile_step, args.depth / tile.depth_per_pass);
}

// Near-equal heights, such as 5 + 4 for 9, since a very short tile is slow.
struct RowSplit {
  size_t tiles;
  size_t height;  // Of the taller tiles, which come first. The others have one row less.
  size_t taller;
};

inline RowSplit SplitRows(CoreTiles core, size_t rows, size_t columns, size_t depth) {
  size_t mr = core.largest.mr;
  if (rows <= mr) return {1, rows, 1};
  const Kernel* rival = core.rule.tiles.back();
  // A second pass over B costs more than a tile of half the width does, if that takes whole panels.
  const bool rival_is_wide = rival->nr >= std::max(rival->panel, core.largest.nr / 2);
  if (rows <= rival->mr && rival_is_wide && depth > kShortDepth) return {1, rows, 1};
  // On few columns, the tallest tile may do more than the largest. With a short k, a flatter one
  // gains by storing to fewer and longer rows, if it wastes few of its columns.
  if (depth <= kShortDepth && columns > core.largest.nr) {
    const Kernel& flat = FitTile(core.rule, mr / 2, columns);
    if (RoundUp(columns, flat.nr) - columns <= columns / 7) rival = &flat;
  }
  if (UsefulWork(*rival, columns) >= UsefulWork(core.largest, columns)) mr = rival->mr;
  const size_t tiles = DivideUp(rows, mr);
  const size_t height = DivideUp(rows, tiles);
  return {tiles, height, rows - tiles * (height - 1)};
}

}  // namespace

[[gnu::cold]] Tiles SelectTiles(Rules rules, const Cpu& cpu, tw_gemm_form form) {
  // Within an ISA, all tiles of one `form` share their weight layout and the order of their sums.
  // Edges are the exception, and so are only ever taken from the main core's rule.
  Tiles tiles = {Select(
      rules, cpu, [&](const Kernel& tile) { return tile.form == form && !IsOuter(tile); },
      [](const Kernel& tile, const Kernel& main) { return tile.form == main.form; })};
  if (tiles.main == nullptr) return tiles;
  tiles.mixed_cores = cpu.mixed_cores;
  for (const GemmRule* rule : tiles.rules) {
    (rule == tiles.main ? tiles.largest : tiles.largest_of_other_core) = &LargestTile(*rule);
  }
  return tiles;
}

void RunTiles(CoreTiles tiles, BlockArgs& args, Prefetch prefetch) {
  if (IsOuter(tiles.largest)) return tiles.largest.run(&args);
  args.prefetch = args.b;
  args.prefetch_tile_step = 0;
  args.prefetch_pass_step = 0;
  const size_t width = TileColumns(args.columns, args.group_columns);
  const RowSplit split = SplitRows(tiles, args.rows, width, args.depth);
  const Kernel& tall = FitTile(tiles.rule, split.height, width);
  if (prefetch.bytes != 0) SpreadPrefetch(tall, split.tiles, prefetch, args);

  const size_t tall_rows = split.taller * tall.mr;
  if (tall_rows < args.rows && RepaysCall(split.tiles * tall.mr - args.rows, args.columns, args)) {
    const size_t height = std::min(split.height - 1, args.rows - tall_rows);
    const Kernel& low = FitTile(tiles.rule, height, width);
    if (&low != &tall) {
      RunTwoHeights(tiles.rule, tall, low, tall_rows, args);
      return;
    }
  }
  RunRows(tiles.rule, tall, args);
}

[[gnu::cold]] const Kernel& FirstTile(const Tiles& tiles, size_t m, size_t n, size_t k) {
  return FitTile(*tiles.main, SplitRows({*tiles.main, *tiles.largest}, m, n, k).height, n);
}

}  // namespace tw::gemm
