#include "src/ops/conv/planar/in_place.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "src/ops/conv/planar/blocking.h"
#include "src/runtime/elements.h"

namespace tw::planar {
namespace {

// The output of one call of a kernel. It is still in L1 when an activation passes over it.
constexpr size_t kBlockBytes = size_t{16} << 10U;

// The input that one of an edge's two loads covers.
size_t PieceColumns(const tw_planar_kernel& tile) { return size_t{tile.columns} * tile.stride / 2; }

bool HasAtMostHalfAWindowOfPadding(const Window& window) {
  const size_t middle = window.taps / 2;
  return window.Inside(window.Position(0, middle)) &&
         window.Inside(window.Position(window.outputs - 1, middle));
}

bool RowsSuit(const Window& x, const tw_planar_kernel& tile) {
  if (x.outputs < TW_PLANAR_MIN_COLUMNS || x.inputs < PieceColumns(tile)) return false;
  // At stride 1, a tile that is wider than the output loads each row once, so the row must fit it.
  return x.stride != 1 || x.outputs >= tile.columns || x.inputs <= tile.columns;
}

// The rows of output in each vector of tile.narrow, or 0 if that is not the fastest function.
size_t RowsPerVector(const Images& images, const tw_planar_kernel& tile) {
  const Window& x = images.x;
  const size_t longest_run = x.stride == 1 ? tile.columns : 2 * tile.columns - 1;
  if (tile.narrow == nullptr || x.inputs > longest_run) return 0;
  const size_t rows =
      std::min(tile.columns / x.outputs, (longest_run - x.inputs) / (x.stride * x.inputs) + 1);
  // Each vector's masks are computed once for all of a block's planes. A block holds few tall
  // planes, so those need more rows to repay that.
  const size_t fewest_rows = images.y.outputs > 64 ? 4 : 2;
  return rows >= fewest_rows ? rows : 0;
}

using Bytes = int8_t __attribute__((vector_size(16)));

// Fits a position into a byte. A tile loads fewer than 64 pixels of a row, so one that is farther
// away lies outside them whether or not it is clamped.
int8_t Nearby(int64_t position) {
  return static_cast<int8_t>(std::clamp<int64_t>(position, -64, 64));
}

// For the tile whose first output is `column`. Every call needs two of these, so each order is
// computed as a vector, with an element for each byte of the lanes.
tw_planar_edge EdgeAt(size_t column, const Window& x, const tw_planar_kernel& tile) {
  constexpr Bytes kIndices = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const int shift = tile.type == TW_F16 ? 1 : 2;  // From pixels to bytes.
  const size_t piece = PieceColumns(tile);
  const auto last_start = static_cast<int64_t>(std::max(x.inputs, 2 * piece) - 2 * piece);
  const auto overlap =
      static_cast<int8_t>(tile.columns - std::min<size_t>(x.outputs, tile.columns));
  const bool shares_pieces = x.stride == 2 && x.taps == 3;
  const Bytes lanes = kIndices >> shift;
  const Bytes outputs = lanes - ((kIndices >= 8) & overlap);

  tw_planar_edge edge = {.column = column};
  for (size_t tap = 0; tap < x.taps; ++tap) {
    auto& [pieces, order] = edge.taps[tap];
    const int64_t start =
        std::clamp<int64_t>(x.Position(column, shares_pieces ? 0 : tap), 0, last_start);
    pieces[0] = static_cast<size_t>(start);
    pieces[1] = std::min(pieces[0] + piece, x.inputs - piece);

    // Pixels count from the first piece. The second may repeat some of it.
    const auto second = static_cast<int8_t>(pieces[1] - pieces[0]);
    const Bytes pixels =
        outputs * static_cast<int8_t>(x.stride) + Nearby(x.Position(column, tap) - start);
    const Bytes loaded = pixels + ((pixels >= second) & static_cast<int8_t>(piece - second));
    const Bytes inside =
        (pixels >= Nearby(-start)) & (pixels < Nearby(static_cast<int64_t>(x.inputs) - start));
    const Bytes picks = (kIndices + (((loaded - lanes) & inside) << shift)) |
                        (~inside & static_cast<int8_t>(TW_PLANAR_EDGE_ZERO));
    std::memcpy(order, &picks, sizeof(order));
  }
  return edge;
}

// Gives a tile to each end of a row that meets padding, and the rest to the inner tiles.
void DivideRow(const Window& x, const tw_planar_kernel& tile, tw_planar_planes& planes) {
  const size_t lanes = tile.columns;
  const Range unpadded = x.OutputsInside({0, x.outputs}, {0, x.taps});
  const bool only_edges = unpadded.size() < lanes;
  Range inner = {0, x.outputs};
  if (only_edges || unpadded.begin != 0) {
    planes.edges[planes.edge_count++] = EdgeAt(0, x, tile);
    inner.begin = lanes;
  }
  if ((only_edges || unpadded.end != x.outputs) && inner.begin < inner.end) {
    inner.end -= lanes;
    planes.edges[planes.edge_count++] = EdgeAt(inner.end, x, tile);
  }
  if (inner.begin < inner.end) {
    planes.inner_begin = inner.begin;
    planes.inner_end = std::max(inner.end, unpadded.begin + lanes);
  }
}

}  // namespace

const tw_planar_kernel* InPlaceTile(const Layer& layer, const Images& images) {
  const tw_planar_kernel& smallest = *layer.tiles[0];
  if (!HasAtMostHalfAWindowOfPadding(images.y) || !HasAtMostHalfAWindowOfPadding(images.x)) {
    return nullptr;
  }
  if (smallest.slides || RowsPerVector(images, smallest) != 0) return &smallest;
  if (smallest.in_place == nullptr) return nullptr;
  if (images.y.outputs < smallest.rows || !RowsSuit(images.x, smallest)) return nullptr;
  Tiles tiles = layer.tiles;
  while (tiles.back()->rows > images.y.outputs) tiles = tiles.first(tiles.size() - 1);
  return CheapestTile(tiles, images);
}

void RunInPlace(const Layer& layer, const Images& images, const tw_planar_kernel& tile,
                Share share) {
  const size_t bytes = BytesOf(layer.type);
  tw_planar_planes planes = {.columns = images.x.outputs,
                             .in_plane_stride = images.in_plane_stride,
                             .in_rows = images.y.inputs,
                             .in_columns = images.x.inputs,
                             .left_padding = static_cast<size_t>(-images.x.origin),
                             .clamp = images.epilogue->bounds(),
                             .out_plane_stride = images.out_plane_stride,
                             .rows_per_vector = RowsPerVector(images, tile)};
  const bool narrow = planes.rows_per_vector != 0;
  const bool masks = tile.slides || narrow;
  if (!masks) DivideRow(images.x, tile, planes);

  // A block is a band of rows of one large plane, or several small planes of one image.
  // A function with masks shares L1 with the next block, which it prefetches.
  const size_t block_rows = kBlockBytes / (masks ? 2 : 1) / bytes / images.x.outputs;
  const Cuts bands = CutIntoTiles(images.y.outputs, tile.rows, block_rows);
  const size_t block_planes = std::max<size_t>(block_rows / images.y.outputs, 1);

  // The bytes from the first plane to where a band starts.
  const auto in_offset = [&](size_t plane, Range rows) {
    return (plane * images.in_plane_stride + rows.begin * images.y.stride * images.x.inputs) *
           bytes;
  };
  const auto out_offset = [&](size_t plane, Range rows) {
    return (plane * images.out_plane_stride + rows.begin * images.x.outputs) * bytes;
  };

  const Range mine = share.Of(images.batch * layer.out_channels * bands.parts);
  for (size_t band = mine.begin; band < mine.end; band += planes.channels) {
    const size_t plane = band / bands.parts;
    const size_t channel = plane % layer.out_channels;
    const Range rows = bands.Part(band % bands.parts);
    planes.channels = std::min({block_planes, mine.end - band, layer.out_channels - channel});
    planes.rows = rows.size();
    planes.in = images.in + plane * images.in_plane_stride * bytes;
    planes.top = static_cast<ptrdiff_t>(images.y.Position(rows.begin));
    planes.weights = layer.WeightsOf(channel);
    planes.out = images.out + out_offset(plane, rows);
    if (masks) {
      const size_t next = band + planes.channels < mine.end ? band + planes.channels : band;
      const Range next_rows = bands.Part(next % bands.parts);
      planes.next_in = in_offset(next / bands.parts, next_rows) - in_offset(plane, rows);
      planes.next_out = out_offset(next / bands.parts, next_rows) - out_offset(plane, rows);
    }
    (narrow ? tile.narrow : tile.in_place)(&planes);
    if (images.epilogue->has_pass()) {
      images.epilogue->Finish(planes.out, planes.channels, planes.rows * planes.columns,
                              planes.out_plane_stride * bytes);
    }
  }
}

}  // namespace tw::planar
