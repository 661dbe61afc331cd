"""NEON and its extensions, on AArch64 and ARMv7."""

from dataclasses import replace

from tilewright_tools.isa import (
    arm_bytes,
    arm_products,
    arm_shuffles,
    blocks,
    byte_math,
    products,
    sme,
)
from tilewright_tools.isa.model import (
    F16,
    F32,
    Access,
    Architecture,
    FloatMath,
    Isa,
    LaneFeed,
    Multiply,
    Spelling,
    SplitLoad,
    Vector,
)
from tilewright_tools.isa.portable import FLOAT, HALF_HEADER, SCALAR, across_lanes, fused

AARCH64 = Architecture("aarch64", "defined(__aarch64__)")
ARMV7 = Architecture("armv7", "defined(__arm__)")

# FMAX and FMIN, unlike FMAXNM and FMINNM, return NaN if either operand is NaN.
F32X4 = Vector(
    element=F32,
    lanes=4,
    c_type="float32x4_t",
    zero="vdupq_n_f32(0.0f)",
    splat=Spelling("vdupq_n_f32({0})"),
    broadcast=Spelling("vld1q_dup_f32({0})"),
    add=Spelling("vaddq_f32({0}, {1})"),
    multiply=Spelling("vmulq_f32({0}, {1})"),
    at_least=Spelling("vmaxq_f32({0}, {1})"),
    at_most=Spelling("vminq_f32({0}, {1})"),
    memory={
        F32: Access(Spelling("vld1q_f32({0})"), Spelling("vst1q_f32({0}, {1})")),
        F16: Access(
            Spelling("vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16({0})))"),
            Spelling("vst1_u16({0}, vreinterpret_u16_f16(vcvt_f16_f32({1})))"),
        ),
    },
    from_lanes=Spelling("(float32x4_t{{{0}, {1}, {2}, {3}}})"),
    unzips=(Spelling("vuzpq_f32({0}, {1}).val[0]"), Spelling("vuzpq_f32({0}, {1}).val[1]")),
    swaps=(Spelling("vrev64q_f32({0})"), Spelling("vextq_f32({0}, {0}, 2)")),
    pair_sums=(Spelling("vaddq_f32(vuzpq_f32({0}, {1}).val[0], vuzpq_f32({0}, {1}).val[1])"),) * 2,
    where_set=Spelling(
        "({{ uint32_t word; __builtin_memcpy(&word, {0}, 4);"
        " const uint32x4_t bytes = {{0xFF, 0xFF00, 0xFF0000, 0xFF000000}};"
        " vbslq_f32(vtstq_u32(vdupq_n_u32(word), bytes), {1}, {2}); }})"
    ),
)

F16X8 = Vector(
    element=F16,
    lanes=8,
    c_type="float16x8_t",
    zero="vreinterpretq_f16_u16(vdupq_n_u16(0))",
    splat=Spelling("vdupq_n_f16((float16_t)({0}))"),
    broadcast=Spelling("vreinterpretq_f16_u16(vld1q_dup_u16({0}))"),
    add=Spelling("vaddq_f16({0}, {1})"),
    multiply=Spelling("vmulq_f16({0}, {1})"),
    at_least=Spelling("vmaxq_f16({0}, {1})"),
    at_most=Spelling("vminq_f16({0}, {1})"),
    memory={
        F16: Access(
            Spelling("vreinterpretq_f16_u16(vld1q_u16({0}))"),
            Spelling("vst1q_u16({0}, vreinterpretq_u16_f16({1}))"),
        ),
    },
    unzips=(Spelling("vuzpq_f16({0}, {1}).val[0]"), Spelling("vuzpq_f16({0}, {1}).val[1]")),
    swaps=(
        Spelling("vreinterpretq_f16_u16(vrev32q_u16(vreinterpretq_u16_f16({0})))"),
        Spelling("vreinterpretq_f16_u32(vrev64q_u32(vreinterpretq_u32_f16({0})))"),
        Spelling("vextq_f16({0}, {0}, 4)"),
    ),
)


def _fmlal_by_lane(mnemonic: str) -> Spelling:
    """Inline assembly, because the register that is read by lane must be one of v0 to v15.

    With the intrinsic, Clang 14 may choose a higher one, and then encodes the wrong register.
    """
    instruction = f'"{mnemonic} %0.4s, %1.4h, %2.h[{{3}}]" : "+w"(sum) : "w"({{2}}), "x"({{1}})'
    return Spelling(f"({{{{ float32x4_t sum = {{0}}; __asm__({instruction}); sum; }}}})")


# ARMv7 has no fused multiply-add by lane.
FMA_F32_V7 = fused(F32X4, "vfmaq_f32({0}, {2}, {1})")
FMA_F16_V7 = fused(F16X8, "vfmaq_f16({0}, {2}, {1})")

FMA_F32 = replace(
    FMA_F32_V7,
    by_lane=LaneFeed(
        4, F32X4.c_type, F32X4.memory[F32].load, (Spelling("vfmaq_laneq_f32({0}, {2}, {1}, {3})"),)
    ),
)
FMA_F16 = replace(
    FMA_F16_V7,
    by_lane=LaneFeed(
        4,
        "float16x4_t",
        Spelling("vreinterpret_f16_u16(vld1_u16({0}))"),
        (Spelling("vfmaq_lane_f16({0}, {2}, {1}, {3})"),),
    ),
)
# One half, in every lane of a 64-bit register. It gives the bits of any lane of F16X8.
_F16X1 = Vector(
    element=F16,
    lanes=1,
    c_type="float16x4_t",
    zero="vreinterpret_f16_u16(vdup_n_u16(0))",
    splat=Spelling("vdup_n_f16((float16_t)({0}))"),
    broadcast=Spelling("vreinterpret_f16_u16(vld1_dup_u16({0}))"),
    add=Spelling("vadd_f16({0}, {1})"),
    multiply=Spelling("vmul_f16({0}, {1})"),
    at_least=Spelling("vmax_f16({0}, {1})"),
    at_most=Spelling("vmin_f16({0}, {1})"),
    memory={
        F16: Access(
            Spelling("vreinterpret_f16_u16(vld1_dup_u16({0}))"),
            Spelling("vst1_lane_u16({0}, vreinterpret_u16_f16({1}), 0)"),
        ),
    },
)
_FMA_F16X1 = replace(
    fused(_F16X1, "vfma_f16({0}, {2}, {1})"),
    by_lane=LaneFeed(
        4,
        _F16X1.c_type,
        Spelling("vreinterpret_f16_u16(vld1_u16({0}))"),
        (Spelling("vfma_lane_f16({0}, {2}, {1}, {3})"),),
    ),
)
FMLAL = Multiply(
    operand=F16X8,
    accumulator=F32X4,
    steps=(Spelling("vfmlalq_low_f16({0}, {2}, {1})"), Spelling("vfmlalq_high_f16({0}, {2}, {1})")),
    by_lane=LaneFeed(
        4,
        F16X8.c_type,  # Clang's constraint "x" accepts only 128-bit types.
        Spelling("vreinterpretq_f16_u16(vcombine_u16(vld1_u16({0}), vcreate_u16(0)))"),
        (_fmlal_by_lane("fmlal"), _fmlal_by_lane("fmlal2")),
    ),
)

# Each of two Newton steps doubles the 8 bits of an estimate.
_NEWTON_STEP = "inverse = vmulq_f32(inverse, vrecpsq_f32(inverse, divisor)); "
_RECIPROCAL = Spelling(
    "({{ const float32x4_t divisor = {0}; float32x4_t inverse = vrecpeq_f32(divisor); "
    + 2 * _NEWTON_STEP
    + "inverse; }})"
)
_MATH = FloatMath(
    floats=F32X4,
    subtract=Spelling("vsubq_f32({0}, {1})"),
    multiply_add=Spelling("vfmaq_f32({2}, {0}, {1})"),
    multiply_subtract=Spelling("vfmsq_f32({2}, {0}, {1})"),
    fused=True,
    divide=Spelling("vdivq_f32({0}, {1})"),
    abs=Spelling("vabsq_f32({0})"),
    select_less=Spelling("vbslq_f32(vcltq_f32({0}, {1}), {2}, {3})"),
    power_of_two=Spelling("vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32({0}), 23))"),
    sum=Spelling("vaddvq_f32({0})"),
    greatest=Spelling("vmaxvq_f32({0})"),
    overwrites_addend=True,
    reciprocal=_RECIPROCAL,
)
_MATH_V7 = replace(
    _MATH,
    # ARMv7 cannot divide vectors.
    divide=Spelling(F32X4.multiply("{0}", _RECIPROCAL.replace("{0}", "{1}"))),
    sum=across_lanes(F32X4, F32X4.add, F32X4.swaps),
    greatest=across_lanes(F32X4, F32X4.at_least, F32X4.swaps),
)

# A load of 128 bits keeps a Cortex-A55 from multiplying for two cycles, and these do not.
_SPLIT_LOAD = SplitLoad(
    low=Spelling('__asm__ volatile("ldr %d0, [%1], #8" : "=w"({0}), "+r"({1}))'),
    high=Spelling('__asm__ volatile("ldr %0, [%1], #8" : "=r"({0}), "+r"({1}))'),
    low_at=Spelling('__asm__ volatile("ldr %d0, [%1, %2]" : "=w"({0}) : "r"({1}), "i"({2}))'),
    high_at=Spelling('__asm__ volatile("ldr %0, [%1, %2]" : "=r"({0}) : "r"({1}), "i"({2}))'),
    copy=Spelling('__asm__ volatile("mov %0.16b, %1.16b" : "=w"({0}) : "w"({1}))'),
    insert=Spelling('__asm__ volatile("ins %0.d[1], %1" : "+w"({0}) : "r"({1}))'),
    hold=Spelling('__asm__ volatile("" : "+w"({0}))'),
    hold_word=Spelling('__asm__ volatile("" : "+r"({0}))'),
)

NEON = Isa(
    name="neon",
    description="AArch64 NEON",
    architecture=AARCH64,
    base=SCALAR,
    flags=(),
    headers=("arm_neon.h", HALF_HEADER),
    registers=32,
    multiplies=(FMA_F32, fused(FLOAT)),
    products=arm_products.aarch64(FMA_F32),
    dot=arm_products.aarch64_dot(F32X4),
    math=_MATH,
    bytes=arm_bytes.aarch64_bytes(F32X4),
    blocks=blocks.neon(arm_products.aarch64(FMA_F32)[-1]),
    quads=arm_products.smull_quads(arm_products.aarch64_dot(F32X4).integers),
    split_load=_SPLIT_LOAD,
    shuffles=(arm_shuffles.aarch64(F32X4),),
    byte_math=byte_math.aarch64(arm_products.aarch64_dot(F32X4).integers),
    probe="float32x4_t* v = (float32x4_t*)p; v[0] = vfmaq_f32(v[0], v[1], v[2]);",
)

NEONFP16 = replace(
    NEON,
    name="neonfp16",
    description="AArch64 NEON with FP16 arithmetic",
    base=NEON,
    flags=("-march=armv8.2-a+fp16",),
    multiplies=(FMA_F16, *NEON.multiplies),
    partial_multiplies=(_FMA_F16X1,),
    products=(*NEON.products, *arm_products.fmla_f16(FMA_F16)),
    shuffles=(arm_shuffles.aarch64(F16X8), *NEON.shuffles),
    probe="float16x8_t* v = (float16x8_t*)p; v[0] = vfmaq_f16(v[0], v[1], v[2]);",
)

NEONDOT = replace(
    NEON,
    name="neondot",
    description="AArch64 NEON with the int8 dot product",
    base=NEON,
    flags=("-march=armv8.2-a+dotprod",),
    products=(arm_products.sdot(F32X4), *NEON.products),
    dot=arm_products.sdot_within_lanes(F32X4),
    bytes=arm_bytes.sdot_bytes(F32X4),
    quads=arm_products.sdot_quads(F32X4),
    blocks=blocks.sdot(NEON.blocks, arm_products.sdot(F32X4)),
    probe="int8x16_t* v = (int8x16_t*)p; *(int32x4_t*)p = vdotq_s32(vdupq_n_s32(0), v[1], v[2]);",
)

NEONFHM = replace(
    NEONFP16,
    name="neonfhm",
    description="AArch64 NEON with FMLAL, which multiplies f16 into f32",
    base=NEONFP16,
    flags=("-march=armv8.2-a+fp16+fp16fml",),
    multiplies=(FMLAL, *NEONFP16.multiplies),
    products=(*NEONFP16.products, arm_products.fmlal(FMLAL)),
    probe="float16x8_t* v = (float16x8_t*)p;"
    " *(float32x4_t*)p = vfmlalq_low_f16(vdupq_n_f32(0), v[1], v[2]);",
)

NEONI8MM = replace(
    NEONDOT,
    name="neoni8mm",
    description="AArch64 NEON with the int8 matrix multiply",
    base=NEONDOT,
    flags=("-march=armv8.2-a+dotprod+i8mm",),
    products=(arm_products.smmla(F32X4), *NEONDOT.products),
    blocks=blocks.smmla(NEON.blocks, arm_products.smmla(F32X4)),
    probe="int8x16_t* v = (int8x16_t*)p; *(int32x4_t*)p = vmmlaq_s32(vdupq_n_s32(0), v[1], v[2]);",
)

# Its NEON kernels take the products that are too small for the matrix unit, from the same weights.
# So they use sdot, which reads them in the order that the unit does, and not smmla.
SME2 = replace(
    NEONDOT,
    name="sme2",
    description="AArch64 with the Scalable Matrix Extension 2, and not necessarily SVE",
    base=NEONI8MM,
    flags=("-march=armv8.2-a+dotprod+fp16+fp16fml+sme2",),
    headers=("arm_sme.h", *NEON.headers),
    products=(*NEONDOT.products, arm_products.fmlal_pairs(F32X4)),
    matrix_unit=sme.UNIT,
    probe=sme.PROBE,
)

NEONV7 = replace(
    NEON,
    name="neonv7",
    description="ARMv7 NEON with VFPv4",
    architecture=ARMV7,
    flags=("-march=armv7-a", "-mfpu=neon-vfpv4"),
    registers=16,
    multiplies=(FMA_F32_V7, fused(FLOAT)),
    products=arm_products.armv7(FMA_F32_V7),
    dot=arm_products.armv7_dot(F32X4),
    math=_MATH_V7,
    bytes=arm_bytes.armv7_bytes(F32X4),
    blocks=blocks.neon(arm_products.armv7(FMA_F32_V7)[-1]),
    quads=arm_products.smull_quads(arm_products.armv7_integers(F32X4)),
    shuffles=(),
    byte_math=byte_math.armv7(arm_products.armv7_integers(F32X4)),
    split_load=None,
)

NEONV7FP16 = replace(
    NEONV7,
    name="neonv7fp16",
    description="32-bit NEON with FP16 arithmetic",
    base=NEONV7,
    flags=("-march=armv8.2-a+fp16", "-mfpu=neon-fp-armv8"),
    multiplies=(FMA_F16_V7, *NEONV7.multiplies),
    products=(*NEONV7.products, products.outer(FMA_F16_V7)),
    probe=NEONFP16.probe,
)

ISAS = (NEON, NEONFP16, NEONDOT, NEONFHM, NEONI8MM, SME2, NEONV7, NEONV7FP16)
