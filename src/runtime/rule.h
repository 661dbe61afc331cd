// A row of a family's selection table. The tables themselves are generated from kernels.yaml.
#ifndef TILEWRIGHT_SRC_RUNTIME_RULE_H_
#define TILEWRIGHT_SRC_RUNTIME_RULE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "src/runtime/cpu.h"

namespace tw {

// Cache block sizes, in elements. Zero leaves the choice to the operator.
struct BlockSizes {
  uint32_t nc = 0;
  uint32_t kc = 0;
};

template <typename Kernel>
struct Rule {
  Isa isa;
  std::optional<Core> core;  // Empty for any core.
  // Tiles that share one packed layout, in ascending order of the family's tile keys.
  std::span<const Kernel* const> tiles;
  BlockSizes blocks;
  uint32_t model = 0;  // The one model of core that a tuned rule is for. Zero for any.

  [[nodiscard]] bool AppliesTo(const Cpu& cpu, Core kind) const {
    return cpu.isas.Has(isa) && core.value_or(kind) == kind &&
           (model == 0 || model == cpu.models[static_cast<size_t>(kind)]);
  }
};

}  // namespace tw

#endif  // TILEWRIGHT_SRC_RUNTIME_RULE_H_
