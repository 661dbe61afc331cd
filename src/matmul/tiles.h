// Chooses among a family's kernels: a rule when an operator is created, and its tiles for a block.
#ifndef TILEWRIGHT_SRC_MATMUL_TILES_H_
#define TILEWRIGHT_SRC_MATMUL_TILES_H_

#include <cstddef>
#include <span>

#include "src/runtime/cpu.h"
#include "src/runtime/rule.h"
#include "src/runtime/select.h"
#include "tilewright/matmul.h"
#include "tilewright/microkernels/gemm.h"

namespace tw::matmul {

using GemmRule = Rule<tw_gemm_kernel>;
using Tiles = Selection<tw_gemm_kernel>;

// Its `main` is null if no rule has kernels of this form for the CPU.
Tiles SelectTiles(std::span<const GemmRule> rules, const Cpu& cpu, tw_gemm_form form);

// The kernels of a family that has one set for each ISA, or null.
template <typename Kernels>
const Kernels* SelectKernels(std::span<const Rule<Kernels>> rules, const Cpu& cpu) {
  for (const Rule<Kernels>& rule : rules) {
    if (cpu.isas.Has(rule.isa)) return rule.tiles[0];
  }
  return nullptr;
}

// The tallest tile, which also stands for the layout that all of them share.
inline const tw_gemm_kernel& Tallest(const Tiles& tiles) { return *tiles.main->tiles.back(); }

// The shortest tile with that many rows, or else the tallest. Of those, the narrowest that has that
// many columns, or else the widest.
const tw_gemm_kernel& FitTile(const GemmRule& rule, size_t rows, size_t columns);

// Whether running along k beats padding n columns to the vectors of a panel.
bool PrefersDot(const Tiles& panels, const Tiles& dot, size_t n, size_t k);

// Covers the rows and columns of `args` with tiles that fit them, and meanwhile prefetches
// `prefetch_bytes` from args.prefetch on.
void RunTiles(const GemmRule& rule, tw_gemm_args& args, size_t prefetch_bytes);

tw_matmul_info Describe(const Tiles& tiles, size_t m, size_t n, size_t bytes);

}  // namespace tw::matmul

#endif  // TILEWRIGHT_SRC_MATMUL_TILES_H_
