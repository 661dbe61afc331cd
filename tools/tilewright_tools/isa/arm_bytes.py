"""The registers of AArch64 and ARMv7, as packers and quantizers see them."""

from dataclasses import replace

from tilewright_tools.isa.arm_products import aarch64_integers, armv7_integers
from tilewright_tools.isa.model import (
    I8,
    U8,
    Bytes,
    ByteSums,
    Quantizer,
    Spelling,
    Vector,
)
from tilewright_tools.isa.products import (
    ROUNDER,
)


def _zip(size: int, spelling: str) -> Spelling:
    """Applies `spelling`, over elements of `size` bytes, to registers of bytes."""
    if size == 1:
        return Spelling(spelling)
    bits = 8 * size
    operands = (f"vreinterpretq_u{bits}_u8({{{i}}})" for i in range(2))
    return Spelling(f"vreinterpretq_u8_u{bits}({spelling.format(*operands)})")


def _quantizer(floats: Vector) -> Quantizer:
    # Adding ROUNDER leaves the rounded value in the low 16 bits of a float.
    rounded = [
        f"vreinterpretq_s16_f32({floats.add(f'{{{i}}}', floats.splat(ROUNDER))})"
        for i in range(2, 6)
    ]
    halves = (
        f"vqmovn_s16(vaddq_s16(vuzpq_s16({a}, {b}).val[0], vdupq_n_s16((int16_t)({{1}}))))"
        for a, b in (rounded[:2], rounded[2:])
    )
    return Quantizer(
        floats=floats,
        lower=floats.at_most,
        higher=floats.at_least,
        least=Spelling("vminvq_f32({0})"),
        greatest=Spelling("vmaxvq_f32({0})"),
        multiply_add=Spelling("vfmaq_f32({0}, {1}, {2})"),
        store=Spelling(f"vst1q_s8({{0}}, vcombine_s8({', '.join(halves)}))"),
    )


_BYTE_SUMS = ByteSums(
    load={I8: Spelling("vmovl_s8(vld1_s8({0}))"), U8: Spelling("vmovl_u8(vld1_u8({0}))")},
    add_pairs={
        I8: Spelling("vpadalq_s8((int16x8_t){0}, (int8x16_t){1})"),
        U8: Spelling("vpadalq_u8((uint16x8_t){0}, (uint8x16_t){1})"),
    },
    widen=(
        Spelling("vmovl_s16(vget_low_s16((int16x8_t){0}))"),
        Spelling("vmovl_s16(vget_high_s16((int16x8_t){0}))"),
    ),
)


def aarch64_bytes(floats: Vector) -> Bytes:
    load = Spelling("vld1q_u8((const uint8_t*)({0}))")
    halves = (
        f"vqmovn_s16(vcombine_s16(vqmovn_s32({{{i}}}), vqmovn_s32({{{i + 1}}})))" for i in (1, 3)
    )
    return Bytes(
        c_type="uint8x16_t",
        parts=1,
        load=load,
        load_parts=load,
        load_half_parts=Spelling("vcombine_u8(vld1_u8((const uint8_t*)({0})), vdup_n_u8(0))"),
        store=Spelling("vst1q_u8((uint8_t*)({0}), (uint8x16_t)({1}))"),
        zips={
            size: (
                _zip(size, f"vzip1q_u{8 * size}({{0}}, {{1}})"),
                _zip(size, f"vzip2q_u{8 * size}({{0}}, {{1}})"),
            )
            for size in (1, 2, 4, 8)
        },
        widen_less=Spelling("vsubl_s8(vld1_s8({0}), vdup_n_s8((int8_t)({1})))"),
        integers=aarch64_integers(floats),
        divide=Spelling("({0} / {1})"),  # ARMv7 has no intrinsic, and divides lane by lane.
        store_narrowed=Spelling(f"vst1q_s8({{0}}, vcombine_s8({', '.join(halves)}))"),
        sums=_BYTE_SUMS,
        quantizer=_quantizer(floats),
    )


def sdot_bytes(floats: Vector) -> Bytes:
    add_quads = {
        I8: Spelling("vdotq_s32((int32x4_t){0}, (int8x16_t){1}, vdupq_n_s8(1))"),
        U8: Spelling("vdotq_u32((uint32x4_t){0}, (uint8x16_t){1}, vdupq_n_u8(1))"),
    }
    return replace(aarch64_bytes(floats), sums=replace(_BYTE_SUMS, add_quads=add_quads))


def armv7_bytes(floats: Vector) -> Bytes:
    common = aarch64_bytes(floats)
    zips = {
        size: (
            _zip(size, f"vzipq_u{8 * size}({{0}}, {{1}}).val[0]"),
            _zip(size, f"vzipq_u{8 * size}({{0}}, {{1}}).val[1]"),
        )
        for size in (1, 2, 4)
    }
    zips[8] = (
        Spelling("vcombine_u8(vget_low_u8({0}), vget_low_u8({1}))"),
        Spelling("vcombine_u8(vget_high_u8({0}), vget_high_u8({1}))"),
    )
    return replace(common, zips=zips, integers=armv7_integers(floats), quantizer=None)
