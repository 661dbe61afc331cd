#include "src/gemm/block_product.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "gen/gemm_f32/tables.h"
#include "src/runtime/sizes.h"
#include "src/runtime/status.h"

namespace tw::gemm {
namespace {

constexpr size_t kChunk = TW_GEMM_CHUNK;

// B is read once for each block of rows, but a tile's chunks of A lie on more pages in a taller
// one.
constexpr size_t kChunkedRows = 64;
// B is expanded once for each block of rows, which then costs about a hundredth of the product.
constexpr size_t kExpandedRows = 256;

// Of one row in a chunk.
size_t RowBytes(const Kernel& tile) {
  if (tile.a_format == TW_GEMM_A_F32) return kChunk * sizeof(float);
  return kChunk * (tile.a_format == TW_GEMM_A_CENTERED_INT16 ? sizeof(int16_t) : sizeof(int8_t));
}

size_t ChunkStride(const Kernel& tile, size_t rows) {
  return RowStride(RoundUp(rows, 2) * RowBytes(tile));
}

// A tile that has too few rows of its own reads into the next chunk, or past the last.
size_t ChunkedBytes(const Kernel& tile, const Layout& layout, size_t rows) {
  constexpr size_t kMaxTileRows = 16;
  const size_t run =
      tile.blocks.short_runs ? std::gcd(layout.scaled_block, 32) : layout.scaled_block;
  const size_t chunks = layout.block_depth / run * (run / kChunk + tile.blocks.header_chunks);
  return chunks * ChunkStride(tile, rows) + kMaxTileRows * RowBytes(tile);
}

void CopyIntoChunks(const tw_pack_args* args, const tw_gemm_blocks* blocks) {
  constexpr size_t kBytes = kChunk * sizeof(float);
  for (size_t row = 0; row < args->rows; ++row) {
    const std::byte* from = At(args->in, row * args->in_stride);
    std::byte* to = At(args->out, row * kBytes);
    size_t bytes = args->columns * sizeof(float);
    for (; bytes >= kBytes; bytes -= kBytes, from += kBytes, to += blocks->chunk_stride) {
      std::memcpy(to, from, kBytes);
    }
    if (bytes == 0) continue;
    std::memset(to, 0, kBytes);
    std::memcpy(to, from, bytes);
  }
}

class ChunkedRows final : public Source {
 public:
  ChunkedRows(const PackedWeights& weights, const float* a, size_t stride)
      : weights_(weights), a_(a), stride_(stride) {}

  Prefetch Supply(const Shape& /*shape*/, const Origin& origin, std::byte* scratch,
                  tw_gemm_args& args) const override {
    const Kernel& tile = *weights_.tiles().largest;
    const Layout& layout = weights_.layout();
    args.blocks = {.block = layout.scaled_block,
                   .chunk_stride = ChunkStride(tile, args.rows),
                   .scale_type = layout.scale_type,
                   .has_zero_points = layout.has_zero_points != 0};
    args.a = scratch;
    args.a_stride = RowBytes(tile);
    args.a_step = 0;
    if (args.depth == 0) return {};
    const tw_pack_args rows = {
        .rows = args.rows,
        .columns = args.depth,
        .in = At(a_, origin.offsets.a + origin.row * stride_ + origin.k * sizeof(float)),
        .in_stride = stride_,
        .out = scratch};
    (tile.quantize != nullptr ? tile.quantize : CopyIntoChunks)(&rows, &args.blocks);
    return {};
  }

 private:
  const PackedWeights& weights_;
  const float* a_;
  size_t stride_;
};

class ExpandedWeights final : public Source {
 public:
  ExpandedWeights(const PackedWeights& weights, size_t panel) : weights_(weights), panel_(panel) {}

  Prefetch Supply(const Shape& shape, const Origin& origin, std::byte* scratch,
                  tw_gemm_args& args) const override {
    tw_gemm_args packed = args;
    weights_.Supply(shape, origin, scratch, packed);
    weights_.tiles().largest->expand(&packed, reinterpret_cast<float*>(scratch), panel_);
    args.b = scratch;
    args.depth_stride = panel_ * sizeof(float);
    args.panel_stride = packed.depth * args.depth_stride;
    args.b_step = 0;
    return {};
  }

 private:
  const PackedWeights& weights_;
  size_t panel_;
};

}  // namespace

[[gnu::cold]] tw_status BlockProduct::Bind(Rules rules, const PackedPlan& plan, const Blob& blob,
                                           const Cpu& cpu) {
  TW_RETURN_IF_ERROR(weights_.Bind(rules, plan, blob, cpu));
  const Kernel& tile = *weights_.tiles().largest;
  // Where rows come in pairs, a tile of one row reads only a row that has no partner.
  const bool one_by_one = tile.mr == 1 && tile.a_format == TW_GEMM_A_INT8_ROW_PAIRS;
  block_rows_ = one_by_one ? 1 : RoundUp(kChunkedRows, weights_.TileForManyRows().mr);

  if (tile.expand != nullptr) {
    float_tiles_ = SelectTiles(gemm_f32::Rules(), cpu, TW_GEMM_PANELS);
  }
  // A tailored build may lack f32 kernels, or have only narrower ones.
  if (float_tiles_.main != nullptr && float_tiles_.largest->panel >= tile.blocks.columns_together) {
    // Expanding is bound by its stores, which cost more as vectors widen.
    least_rows_to_expand_ = std::max<size_t>(tile.blocks.columns_together, 8) + 1;
    block_rows_ = least_rows_to_expand_;
    const size_t column_bytes = plan.layout.block_depth * sizeof(float);
    expanded_unit_ = std::lcm(tile.panel, float_tiles_.largest->nr);
    outer_float_tiles_.Select(gemm_f32::Rules(), cpu);
    if (outer_float_tiles_.exist()) {
      expanded_unit_ = std::lcm(expanded_unit_, outer_float_tiles_.largest->panel);
    }
    expanded_columns_ = BlockColumns(float_tiles_, cpu.l2_bytes / 4, column_bytes, expanded_unit_);
    scratch_bytes_ = expanded_columns_ * column_bytes;
  }
  scratch_bytes_ = std::max(scratch_bytes_, ChunkedBytes(tile, plan.layout, block_rows_));
  return kOk;
}

[[gnu::cold]] const Kernel& BlockProduct::FirstTile(size_t m) const {
  const Matrices& b = weights_.matrices();
  if (Expands(m)) return gemm::FirstTile(FloatTilesFor(m), m, b.columns, b.rows);
  const bool outer = weights_.outer_tiles().Take(m, b.columns, b.rows);
  return weights_.FirstTile(outer ? m : std::min(m, block_rows_));
}

const Tiles& BlockProduct::FloatTilesFor(size_t m) const {
  const Matrices& b = weights_.matrices();
  return outer_float_tiles_.Take(m, b.columns, b.rows) ? outer_float_tiles_ : float_tiles_;
}

void BlockProduct::Run(const Shape& shape, const float* a, size_t a_stride, const Output& output,
                       Workers& workers) const {
  Job job = weights_.JobFor(shape, output);
  job.blocks.matrices = 1;
  if (!Expands(shape.RowsPerB())) {
    job.blocks.rows = block_rows_;
    gemm::Run(ChunkedRows(weights_, a, a_stride), weights_, job, workers);
    return;
  }
  job.blocks.rows = kExpandedRows;
  job.blocks.columns = expanded_columns_;
  job.blocks.column_unit = expanded_unit_;
  const Tiles& tiles = FloatTilesFor(shape.RowsPerB());
  gemm::Run(RowsInPlace(a, a_stride), ExpandedWeights(weights_, tiles.largest->panel),
            {shape, tiles, job.output, job.blocks, {}, /*packs_b=*/true}, workers);
}

}  // namespace tw::gemm
