// Chooses a rule from a family's table. Given a Cpu, the choice is a pure function.
#ifndef TILEWRIGHT_SRC_RUNTIME_SELECT_H_
#define TILEWRIGHT_SRC_RUNTIME_SELECT_H_

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "src/runtime/cpu.h"
#include "src/runtime/rule.h"
#include "src/runtime/status.h"
#include "tilewright/core.h"

namespace tw {

// Looks a name up in any letter case.
std::optional<Isa> FindIsa(const char* name);

// For a kernel that the caller names.
inline tw_status CheckKernelIsa(const char* name, const Cpu& cpu) {
  const std::optional<Isa> isa = FindIsa(name);
  if (isa && cpu.isas.Has(*isa)) return kOk;
  return {TW_UNSUPPORTED, "kernel: this CPU or the ISA cap excludes its instruction set"};
}

// Removes the ISAs that come after `cap`.
void CapIsas(Isa cap, Cpu& cpu);

// The host CPU, capped by TILEWRIGHT_MAX_ISA and by the options.
tw_status UsableCpu(const tw_options* options, Cpu& cpu);

// The rule for each kind of core. All of them read the same packed weights.
template <typename Kernel>
struct Selection {
  std::array<const Rule<Kernel>*, kCoreKinds> rules = {};
  const Rule<Kernel>* main = nullptr;  // The main core's, whose block sizes hold for all.

  [[nodiscard]] const Rule<Kernel>& ForThisThread() const {
    return rules[0] == rules[1] ? *main : *rules[static_cast<size_t>(CurrentCore())];
  }
};

inline constexpr tw_status kNoKernel = {TW_UNSUPPORTED,
                                        "this build has no kernel for the operator on this CPU"};

// The first rule that a kind of core supports and that `suits(rule)`, or null.
template <typename Kernel, typename Suits>
const Rule<Kernel>* FirstRule(std::span<const Rule<Kernel>> rules, const Cpu& cpu, Core core,
                              Suits suits) {
  for (const Rule<Kernel>& rule : rules) {
    if (rule.AppliesTo(cpu, core) && suits(rule)) return &rule;
  }
  return nullptr;
}

// The first rule that the main core supports and for whose first tile `accepts(kernel)`, or null.
// Where the tile shapes the tasks, every core has to take this one.
template <typename Kernel, typename Accepts>
const Rule<Kernel>* MainRule(std::span<const Rule<Kernel>> rules, const Cpu& cpu, Accepts accepts) {
  return FirstRule(rules, cpu, cpu.main_core,
                   [&](const Rule<Kernel>& rule) { return accepts(*rule.tiles[0]); });
}

// Beside the main rule, another kind of core takes its own first rule among those that give the
// same bits from the same packed weights: those of the same ISA for which
// `interchangeable(kernel, main core's kernel)`. Without a rule, `main` is null.
template <typename Kernel, typename Accepts, typename Interchangeable>
Selection<Kernel> Select(std::span<const Rule<Kernel>> rules, const Cpu& cpu, Accepts accepts,
                         Interchangeable interchangeable) {
  const Rule<Kernel>* main = MainRule(rules, cpu, accepts);
  Selection<Kernel> selection = {{main, main}, main};
  if (main == nullptr || !cpu.mixed_cores) return selection;

  const Core other_core = cpu.main_core == Core::kInOrder ? Core::kOutOfOrder : Core::kInOrder;
  const Rule<Kernel>* other = FirstRule(rules, cpu, other_core, [&](const Rule<Kernel>& rule) {
    return rule.isa == main->isa && interchangeable(*rule.tiles[0], *main->tiles[0]);
  });
  if (other != nullptr) selection.rules[static_cast<size_t>(other_core)] = other;
  return selection;
}

// The index-th distinct kernel that the rules name, or null past the last.
template <typename Kernel>
const Kernel* SelectableKernel(std::span<const Rule<Kernel>> rules, size_t index) {
  for (size_t i = 0; i < rules.size(); ++i) {
    for (const Kernel* tile : rules[i].tiles) {
      const auto names_tile = [&](const Rule<Kernel>& earlier) {
        return std::ranges::count(earlier.tiles, tile) != 0;
      };
      if (std::ranges::none_of(rules.first(i), names_tile) && index-- == 0) return tile;
    }
  }
  return nullptr;
}

}  // namespace tw

#endif  // TILEWRIGHT_SRC_RUNTIME_SELECT_H_
