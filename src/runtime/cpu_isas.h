// Asks the processor and the operating system which instruction sets may be used. This works
// without cpuinfo, and covers the extensions that packaged versions of cpuinfo do not know.
#ifndef TILEWRIGHT_SRC_RUNTIME_CPU_ISAS_H_
#define TILEWRIGHT_SRC_RUNTIME_CPU_ISAS_H_

#include <cstdint>

#include "src/runtime/cpu.h"

namespace tw {

// What this system reports, one extension at a time. Pass it through WithoutOrphans() before use.
IsaSet ReportedIsas();

// Drops each instruction set whose base is missing, since kernels use their base's instructions
// too. Hypervisors that mask single features produce such sets.
IsaSet WithoutOrphans(IsaSet isas);

// The decoding behind ReportedIsas(), apart from the system calls so that any host can test it.

struct X86Registers {
  uint32_t leaf1_ecx = 0;
  uint32_t leaf7_ebx = 0;
  uint32_t leaf7_ecx = 0;
  uint32_t leaf7_1_eax = 0;
  uint64_t xcr0 = 0;  // The register state that the operating system saves.
};

IsaSet DecodeX86(const X86Registers& registers);
IsaSet DecodeAarch64Hwcaps(uint64_t hwcap, uint64_t hwcap2);
IsaSet DecodeArmv7Hwcaps(uint64_t hwcap);

}  // namespace tw

#endif  // TILEWRIGHT_SRC_RUNTIME_CPU_ISAS_H_
