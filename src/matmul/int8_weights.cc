#include "src/matmul/int8_weights.h"

#include <algorithm>
#include <array>

#include "gen/transpose/tables.h"
#include "src/runtime/sizes.h"
#include "src/runtime/status.h"

namespace tw::matmul {
namespace {

struct Attempt {
  size_t group_columns;  // Zero for kernels that need no pairing.
  float loner_share;     // Past this, the next attempt is the faster one.
  size_t max_k;
};

// Each group rewrites A, which costs less than one more column, and wider groups leave more
// loners. The narrowest would make a large layer more than a tenth larger.
constexpr std::array<Attempt, 5> kAttempts = {{{kMaxGroupColumns, 0.01F, SIZE_MAX},
                                               {32, 0.01F, 480},
                                               {16, 0.12F, 480},
                                               {32, 0.08F, SIZE_MAX},
                                               {0, 0, SIZE_MAX}}};

// Below this, rewriting A costs more than the faster multiply saves.
constexpr size_t kMinPairedK = 64;

// All the columns of a tile read one copy of A.
bool FitsGroup(const Tiles& tiles, size_t group) {
  return std::ranges::all_of(tiles.rules, [&](const GemmRule* rule) {
    return std::ranges::all_of(rule->tiles, [&](const tw_gemm_kernel* tile) {
      return group % FitTile(*rule, tile->mr, group).nr == 0;
    });
  });
}

}  // namespace

tw_status Int8Weights::Init(std::span<const GemmRule> rules, const tw_dynamic_matmul_params& params,
                            const Matrices& b, const Cpu& cpu, const tw_allocator& allocator) {
  const size_t k = b.rows;
  const size_t n = b.columns;
  const Tiles plain = SelectTiles(rules, cpu, TW_GEMM_PANELS);
  const Tiles paired = SelectTiles(rules, cpu, TW_GEMM_PAIRED);
  const tw_transpose_kernels* const transpose = SelectKernels(transpose::Rules(), cpu);
  if (plain.main == nullptr || transpose == nullptr) return kNoKernel;
  // Pairing only beats a multiply that has to widen its operands, and not by enough to make up for
  // a half-empty panel that is one of only two.
  const size_t panel = plain.largest->panel;
  const bool fills_panels = n > 2 * panel || (n - 1) % panel >= panel / 2;
  const bool may_pair = paired.main != nullptr && k >= kMinPairedK && fills_panels &&
                        plain.largest->a_format == TW_GEMM_A_CENTERED_INT16;

  const auto pack = [&](float loner_share) {
    const BlockOfB first = FirstOf(params.b, b, params.transpose_b, 1);
    for (size_t index = 0; index < b.count && n != 0; ++index) {
      BlockOfB matrix = first;
      matrix.data += b.OffsetOf(index);
      const float* const scales = params.scales != nullptr ? params.scales + index * n : nullptr;
      if (!PackInt8(*transpose, layout_, matrix, scales, params.bias, loner_share,
                    data_.data() + index * layout_.bytes)) {
        return false;
      }
    }
    return true;
  };
  for (const Attempt& attempt : kAttempts) {
    const size_t group = attempt.group_columns;
    if (group != 0 && (!may_pair || k > attempt.max_k || !FitsGroup(paired, group))) continue;
    tiles_ = group != 0 ? paired : plain;
    layout_ = Int8Layout(*tiles_.largest, k, n, group);
    TW_RETURN_IF_ERROR(Allocate(b, layout_.bytes, cpu, allocator));
    if (pack(attempt.loner_share)) break;
  }

  // L2 holds a block of B, the next one as it arrives, and the converted rows of A.
  blocks_.column_unit = std::max(panel, layout_.group_columns);
  blocks_.columns =
      BlockColumns(tiles_, cpu.l2_bytes / 4, layout_.panel_stride / panel, blocks_.column_unit);
  return kOk;
}

uint32_t& Int8Weights::Header(size_t matrix, size_t column, size_t array) {
  const size_t panel = layout_.tile->panel;
  auto* const header = reinterpret_cast<uint32_t*>(data_.data() + matrix * layout_.bytes +
                                                   column / panel * layout_.panel_stride);
  return header[array * panel + column % panel];
}

Prefetch Int8Weights::Supply(const Shape& shape, const Origin& origin, std::byte* /*scratch*/,
                             tw_gemm_args& args) const {
  const size_t panel = layout_.tile->panel;
  const size_t skipped = origin.column / panel * layout_.panel_stride;
  args.depth = layout_.depth;
  args.panel_stride = layout_.panel_stride;
  if (const size_t group = layout_.group_columns; group != 0) {
    args.pairing.tables_offset =
        layout_.tables_offset - skipped + origin.column / group * layout_.table_stride;
    args.pairing.table_stride = layout_.table_stride;
    args.pairing.group_columns = group;
  }
  return SupplyAt(shape, origin.offsets.b + skipped,
                  DivideUp(args.columns, panel) * layout_.panel_stride, args);
}

}  // namespace tw::matmul
