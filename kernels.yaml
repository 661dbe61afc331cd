# yaml-language-server: $schema=gen/kernels.schema.json
#
# Every kernel variant, and the rules that say which of them each CPU gets. Edit it, then run
# scripts/generate. docs/spec.md describes the format.
version: 1
families:
  spmm_f32:
    template: spmm
    variants:
      - {isa: scalar, mr: [1, 2, 3]}
      - {isa: sse41, mr: [1, 4, 8, 12]}
      - {isa: avx2, mr: [1, 8, 16, 24], nr: [1, 2, 4]}
      - {isa: avx2, mr: [32, 48, 64]}
      - {isa: avx2, mr: [1, 8, 16, 24], schedule: x2}
      - {isa: avx2, mr: 16, schedule: pipelined}
      - {isa: avx512, mr: [1, 8, 16, 32, 48, 64]}
      - {isa: neon, mr: [1, 4, 8, 16], nr: [1, 2, 4]}
      - {isa: neon, mr: [1, 4, 8, 16], schedule: [pipelined, x2]}
      - {isa: neonv7, mr: [4, 8]}
      - {isa: wasmsimd, mr: [1, 4, 8, 12]}
    select:
      - {isa: avx512, mr: [1, 8, 16, 32, 48, 64]}
      - {isa: avx2, mr: [1, 8, 16], nr: 4}
      - {isa: avx2, mr: [1, 8, 16, 24], nr: 2}
      - {isa: avx2, mr: [1, 8, 16, 24]}
      - {isa: sse41, mr: [1, 4, 8, 12]}
      - {isa: neon, mr: [1, 4, 8, 16], nr: 4}
      - {isa: neon, mr: [1, 4, 8, 16], nr: 2}
      - {isa: neon, core: in_order, mr: [1, 4, 8, 16], schedule: pipelined}
      - {isa: neon, mr: [1, 4, 8, 16]}
      - {isa: neonv7, mr: [4, 8]}
      - {isa: wasmsimd, mr: [1, 4, 8, 12]}
      - {isa: scalar, mr: [1, 2, 3]}

  spmm_f16:
    template: spmm
    variants:
      - {isa: scalar, mr: [1, 2, 3]}
      - {isa: sse41, mr: [1, 4, 8, 12]}
      - {isa: avx2, mr: [1, 8, 16, 24]}
      - {isa: avx512, mr: [1, 8, 16, 32, 48, 64]}
      - {isa: neon, mr: [1, 4, 8, 16]}
      - {isa: neonfhm, mr: [8, 16]}
      - {isa: neonfp16, mr: [8, 16, 24, 32], nr: 1, schedule: [plain, pipelined, x2], accumulate: f16}
      - {isa: neonv7, mr: [4, 8]}
      - {isa: neonv7fp16, mr: [8, 16, 24, 32], nr: 1, schedule: [plain, pipelined, x2], accumulate: f16}
      - {isa: wasmsimd, mr: [1, 4, 8, 12]}
    select:
      - {isa: avx512, mr: [1, 8, 16, 32, 48, 64]}
      - {isa: avx2, mr: [1, 8, 16, 24]}
      - {isa: sse41, mr: [1, 4, 8, 12]}
      - {isa: neonfp16, core: in_order, mr: [8, 16, 32], schedule: pipelined, accumulate: f16}
      - {isa: neonfp16, mr: [8, 16, 32], accumulate: f16}
      - {isa: neonfhm, mr: [8, 16]}
      - {isa: neon, mr: [1, 4, 8, 16]}
      - {isa: neonv7fp16, mr: [8, 16, 24], accumulate: f16}
      - {isa: neonv7, mr: [4, 8]}
      - {isa: wasmsimd, mr: [1, 4, 8, 12]}
      - {isa: scalar, mr: [1, 2, 3]}
