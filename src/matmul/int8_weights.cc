#include "src/matmul/int8_weights.h"

#include <algorithm>
#include <array>

#include "gen/transpose/tables.h"
#include "src/runtime/sizes.h"
#include "src/runtime/status.h"

namespace tw::matmul {
namespace {

struct Attempt {
  tw_gemm_form form;
  size_t group_columns;  // Zero, unless the form is paired.
  float loner_share;     // Past this, the next attempt is the faster one.
};

// Each group rewrites A, which costs less than one more column, and wider groups leave more loners.
constexpr std::array<Attempt, 4> kAttempts = {{{TW_GEMM_PAIRED, kMaxGroupColumns, 0.01F},
                                               {TW_GEMM_PAIRED, 32, 0.08F},
                                               {TW_GEMM_PICKED, 0, 0.2F},
                                               {TW_GEMM_PANELS, 0, 0}}};

// Picked weights are half as large again, and spare the rewriting of A. That is the better trade
// while they stay in the cache, and wherever few columns or a short k cannot repay the rewriting.
bool Suits(tw_gemm_form form, size_t k, size_t n, size_t panel) {
  constexpr size_t kSmallBytes = size_t{256} << 10;
  const bool prefers_picked = SaturatingMultiply(k, n) < kSmallBytes || n < 4 * panel || k < 192;
  if (form == TW_GEMM_PAIRED) return !prefers_picked;
  // A few weights, each near its column's largest, need more steps than widening does.
  return (prefers_picked || k < 512) && (k >= 12 || k <= 2 || n <= panel / 2);
}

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
  const tw_transpose_kernels* const transpose = SelectKernels(transpose::Rules(), cpu);
  if (plain.main == nullptr || transpose == nullptr) return kNoKernel;
  // Pairing only beats a multiply that has to widen its operands.
  const bool widens = plain.largest->a_format == TW_GEMM_A_CENTERED_INT16;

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
    if (attempt.form != TW_GEMM_PANELS &&
        !(widens && Suits(attempt.form, k, n, plain.largest->panel)))
      continue;
    tiles_ = SelectTiles(rules, cpu, attempt.form);
    if (tiles_.main == nullptr || (group != 0 && !FitsGroup(tiles_, group))) continue;
    layout_ = Int8Layout(*tiles_.largest, k, n, group);
    TW_RETURN_IF_ERROR(Allocate(b, layout_.bytes, cpu, allocator));
    if (pack(attempt.loner_share)) break;
  }

  // L2 holds a block of B, the next one as it arrives, and the converted rows of A.
  const size_t panel = layout_.tile->panel;
  blocks_.column_unit = std::max(panel, layout_.group_columns);
  blocks_.columns =
      BlockColumns(tiles_, cpu.l2_bytes / 4, layout_.panel_stride / panel, blocks_.column_unit);
  return kOk;
}

uint32_t& Int8Weights::Header(size_t matrix, size_t column, size_t array) {
  const size_t panel = layout_.tile->panel;
  auto* const header = reinterpret_cast<uint32_t*>(data_.data() + matrix * layout_.bytes +
                                                   column / panel * layout_.panel_stride);
  return header[layout_.HeaderIndex(array, column)];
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
