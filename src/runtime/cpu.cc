// Describes the host. This is the only file that includes cpuinfo, which may be switched off, or
// may fail to start where /proc and /sys are hidden. Its getters abort after such a failure.
#include "src/runtime/cpu.h"

#include <algorithm>
#include <cstdint>
#include <span>

#include "gen/isa.h"
#include "src/runtime/cpu_isas.h"

#if TW_USE_CPUINFO
#include <cpuinfo.h>
#else
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif
#endif

namespace tw {
namespace {

[[maybe_unused]] constexpr uint32_t kFamilyAndModel = 0x0FFF0FF0;  // Of x86's CPUID leaf 1.

Cpu DetectWithoutCpuinfo() {
#if defined(__ANDROID__) && defined(__aarch64__)
  // Some phones report extensions that only their little cores have, and only cpuinfo knows which.
  return {.isas = {Isa::kScalar, Isa::kNeon}};
#else
  return {.isas = WithoutOrphans(ReportedIsas())};
#endif
}

#if TW_USE_CPUINFO

// The core's identification register without its revision, which also tells apart cores that are
// newer than the installed cpuinfo. Apple hides that register.
uint32_t ModelOf(const cpuinfo_core& core) {
#if defined(__x86_64__)
  return core.cpuid & kFamilyAndModel;
#elif (defined(__aarch64__) || defined(__arm__)) && !defined(__APPLE__)
  constexpr uint32_t kImplementerAndPart = 0xFF00FFF0;
  return core.midr & kImplementerAndPart;
#else
  return core.uarch;
#endif
}

// Arm's in-order cores. Part numbers cover those that are newer than the installed cpuinfo.
Core KindOf([[maybe_unused]] const cpuinfo_core& core) {
#if defined(__aarch64__) || defined(__arm__)
  switch (ModelOf(core)) {
    case 0x4100D460:  // Cortex-A510
    case 0x4100D800:  // Cortex-A520
      return Core::kInOrder;
    default:
      break;
  }
  switch (core.uarch) {
    case cpuinfo_uarch_cortex_a5:
    case cpuinfo_uarch_cortex_a7:
    case cpuinfo_uarch_cortex_a8:
    case cpuinfo_uarch_cortex_a32:
    case cpuinfo_uarch_cortex_a35:
    case cpuinfo_uarch_cortex_a53:
    case cpuinfo_uarch_cortex_a55r0:
    case cpuinfo_uarch_cortex_a55:
    case cpuinfo_uarch_brahma_b53:
      return Core::kInOrder;
    default:
      break;
  }
#endif
  return Core::kOutOfOrder;
}

// cpuinfo knows the Arm chips whose kernels report too little, or too much: on the Exynos 9810,
// only the little cores have half-precision arithmetic.
IsaSet CorrectedByCpuinfo(IsaSet isas) {
#if defined(__aarch64__) && defined(__linux__)
  isas.Remove(Isa::kNeonfp16);
  isas.Remove(Isa::kNeondot);
  if (cpuinfo_has_arm_neon_fp16_arith()) isas.Add(Isa::kNeonfp16);
  if (cpuinfo_has_arm_neon_dot()) isas.Add(Isa::kNeondot);
#elif defined(__arm__)
  // Only recent kernels report this to a 32-bit process at all.
  if (cpuinfo_has_arm_neon_fp16_arith()) isas.Add(Isa::kNeonv7fp16);
#endif
  return isas;
}

Cpu Detect() {
  if (!cpuinfo_initialize() || cpuinfo_get_processors_count() == 0) return DetectWithoutCpuinfo();
  Cpu cpu = {.isas = WithoutOrphans(CorrectedByCpuinfo(ReportedIsas()))};

  // Not cpuinfo's list of microarchitectures, which merges all those that it does not know.
  const std::span processors(cpuinfo_get_processors(), cpuinfo_get_processors_count());
  const auto first_of = [&](Core kind) {
    return std::find_if(processors.begin(), processors.end(),
                        [kind](const cpuinfo_processor& p) { return KindOf(*p.core) == kind; });
  };
  if (first_of(Core::kOutOfOrder) == processors.end()) {
    cpu.main_core = Core::kInOrder;
  } else {
    cpu.mixed_cores = first_of(Core::kInOrder) != processors.end();
  }

  // cpuinfo lists the fastest cores first.
  for (const Core kind : {Core::kOutOfOrder, Core::kInOrder}) {
    const auto first = first_of(kind);
    if (first != processors.end()) cpu.models[static_cast<size_t>(kind)] = ModelOf(*first->core);
  }
  // Emulators and hypervisors may describe no cache.
  const auto& caches = first_of(cpu.main_core)->cache;
  if (caches.l1d != nullptr && caches.l1d->size != 0) cpu.l1_bytes = caches.l1d->size;
  if (caches.l2 != nullptr && caches.l2->size != 0) cpu.l2_bytes = caches.l2->size;
  return cpu;
}

#else

// The Python wheel is such a build, so it finds what it cheaply can: on x86 with glibc, everything.
Cpu Detect() {
  Cpu cpu = DetectWithoutCpuinfo();
#if defined(__GLIBC__)
  const auto l1_bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE);
  const auto l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (l1_bytes > 0 && l2_bytes >= l1_bytes) {
    cpu.l1_bytes = static_cast<size_t>(l1_bytes);
    cpu.l2_bytes = static_cast<size_t>(l2_bytes);
  }
#endif
#if defined(__x86_64__)
  uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);
  cpu.models[static_cast<size_t>(cpu.main_core)] = eax & kFamilyAndModel;
#endif
  return cpu;
}

#endif

}  // namespace

const Cpu& HostCpu() {
  static Cpu cpu = Detect();  // Not const: the test binary adds what an emulator does not report.
  return cpu;
}

Core CurrentCore() {
  const Cpu& cpu = HostCpu();
#if TW_USE_CPUINFO
  const cpuinfo_core* core = cpu.mixed_cores ? cpuinfo_get_current_core() : nullptr;
  if (core != nullptr) return KindOf(*core);
#endif
  return cpu.main_core;
}

CoreIdentity IdentifyCurrentCore() {
  const Cpu& cpu = HostCpu();
  const uint32_t main_model = cpu.models[static_cast<size_t>(cpu.main_core)];
#if TW_USE_CPUINFO
  if (main_model != 0) {  // So cpuinfo has started.
    const cpuinfo_core* core = cpuinfo_get_current_core();
    if (core == nullptr) core = cpuinfo_get_core(0);  // Only Linux can tell.
    return {ModelOf(*core), core->package->name};
  }
#endif
  return {main_model};
}

}  // namespace tw
