"""The matrix products of AArch64 and ARMv7."""

from dataclasses import replace

from tilewright_tools.isa.model import (
    F16,
    I8,
    I16,
    Dot,
    Feed,
    Integers,
    Interleaving,
    LaneFeed,
    Multiply,
    Narrowing,
    Product,
    Quad,
    Spelling,
    Vector,
)
from tilewright_tools.isa.products import (
    ROUNDER,
    for_each_value,
    inner,
    interleave,
    lane_by_lane,
    outer,
    value,
    weight,
)

_NARROWING = Narrowing(
    c_type="uint8x16_t",
    int16_type="int16x8_t",
    round=Spelling("vcvtnq_s32_f32({0})"),
    rounds_large_values=True,
    to_int16=Spelling(
        "vqaddq_s16(vcombine_s16(vqmovn_s32({0}), vqmovn_s32({1})),"
        " vreinterpretq_s16_u32(vdupq_n_u32({2})))"
    ),
    to_uint8=Spelling("vcombine_u8(vqmovun_s16({0}), vqmovun_s16({1}))"),
    zip_low_halves=Spelling("vtrnq_s16((int16x8_t){0}, (int16x8_t){1}).val[0]"),
    add=Spelling("vaddq_u8({0}, vreinterpretq_u8_u32(vdupq_n_u32({1})))"),
    at_most=Spelling("vminq_u8({0}, vreinterpretq_u8_u32(vdupq_n_u32({1})))"),
    in_order=Spelling("{0}"),
    store_piece={16: Spelling("vst1q_u8((uint8_t*)({0}), {1})")},
    low_halves_to_int16=Spelling(
        "vaddq_s16(vuzpq_s16((int16x8_t){0}, (int16x8_t){1}).val[0], (int16x8_t)vdupq_n_u32({2}))"
    ),
)


def aarch64_integers(floats: Vector) -> Integers:
    # Compilers define the signed intrinsics as C operators, whose overflow is undefined.
    def wrapping(name: str) -> Spelling:
        operands = "vreinterpretq_u32_s32({0}), vreinterpretq_u32_s32({1})"
        return Spelling(f"vreinterpretq_s32_u32(v{name}q_u32({operands}))")

    return Integers(
        floats=floats,
        c_type="int32x4_t",
        zero="vdupq_n_s32(0)",
        splat=Spelling("vdupq_n_s32({0})"),
        load=Spelling("vld1q_s32({0})"),
        add=wrapping("add"),
        subtract=wrapping("sub"),
        multiply=wrapping("mul"),
        to_floats=Spelling("vcvtq_f32_s32({0})"),
        from_floats=_NARROWING.round,
        store=Spelling("vst1q_s32({0}, {1})"),
        load_as_int16=Spelling("vmovl_s8(vld1_s8({0}))"),
        narrowing=_NARROWING,
    )


def armv7_integers(floats: Vector) -> Integers:
    """ARMv7 can only truncate floats to integers, so an addition does the rounding instead.

    Adding ROUNDER leaves the integer in the low bits, since NEON on ARMv7 always rounds to nearest.
    It also flushes subnormals, but their products would round to 0 anyway.
    """
    rounder = floats.splat(ROUNDER)
    bits = f"vreinterpretq_s32_f32(vaddq_f32({{0}}, {rounder}))"
    rounded = Spelling(f"vqsubq_s32({bits}, vreinterpretq_s32_f32({rounder}))")
    narrowing = replace(_NARROWING, round=rounded, low_halves_to_int16=None)
    return replace(aarch64_integers(floats), from_floats=rounded, narrowing=narrowing)


def _by_lane(c_type: str, load: str, intrinsic: str, lanes: int = 4) -> Feed:
    step = Spelling(intrinsic + "({0}, {2}, {1}, {3})")
    return lane_by_lane(LaneFeed(lanes, c_type, Spelling(load + "({0})"), (step,)))


def _ordered(instruction: str, by_lane: str = "w") -> Spelling:
    """`by_lane` is the constraint of the register that is read by lane."""
    operands = f'"+w"({{0}}) : "w"({{2}}), "{by_lane}"({{1}})'
    return Spelling(f'__asm__ volatile("{instruction}[{{3}}]" : {operands})')


def _smlal(floats: Vector) -> Product:
    loads = {I8: aarch64_integers(floats).load_as_int16, I16: "vld1q_s16({0})"}
    return Product(
        m=1,
        n=4,
        k=1,
        a=I16,
        feeds=(_by_lane("int16x4_t", "vld1_s16", "vmlal_lane_s16"),),
        b_type="int16x4_t",
        decoders={
            element: (Spelling(f"vget_low_s16({load})"), Spelling(f"vget_high_s16({load})"))
            for element, load in loads.items()
        },
        floats=floats,
        integers=aarch64_integers(floats),
    )


def sdot(floats: Vector) -> Product:
    return replace(
        _smlal(floats),
        k=4,
        a=I8,
        feeds=(
            _by_lane("int8x16_t", "vld1q_s8", "vdotq_laneq_s32"),
            _by_lane("int8x8_t", "vld1_s8", "vdotq_lane_s32", lanes=2),
        ),
        ordered_step=_ordered("sdot %0.4s, %1.16b, %2.4b"),
        b_type="int8x16_t",
        decoders={I8: (Spelling("vld1q_s8({0})"),)},
    )


def smmla(floats: Vector) -> Product:
    """An accumulator holds two columns of one row, and then the same two of the next row."""
    # With one row, sdot is as fast, and leaves half as much to add up: two lanes for each column.
    word = "({{ uint64_t word; __builtin_memcpy(&word, {0}, 8); word; }})"
    twice = Spelling(f"vreinterpretq_s8_u64(vdupq_n_u64({word}))")
    one_row = replace(
        sdot(floats),
        n=2,
        k=8,
        feeds=(Feed("int8x16_t", twice, (Spelling("vdotq_s32({0}, {1}, {2})"),)),),
        ordered_step=None,
        interleaved_load=twice,
        to_rows=(Spelling("vpaddq_s32({0}, {1})"),),
    )
    two_rows = Spelling("vcombine_s8(vld1_s8({0}), vld1_s8({1}))")
    # Clang would compile the intrinsic for zip1 to a copy and an insert.
    zip1 = '"zip1 %0.2d, %1.2d, %2.2d" : "=w"(low) : "w"({0}), "w"({1})'
    return replace(
        one_row,
        m=2,
        feeds=(Feed("int8x16_t", two_rows, (Spelling("vmmlaq_s32({0}, {1}, {2})"),)),),
        interleaved_load=Spelling("vld1q_s8({0})"),
        to_rows=(
            Spelling(f"({{{{ int32x4_t low; __asm__({zip1}); low; }}}})"),
            Spelling("vcombine_s32(vget_high_s32({0}), vget_high_s32({1}))"),
        ),
        for_one_row=one_row,
    )


def aarch64(fma: Multiply) -> tuple[Product, ...]:
    return (
        replace(outer(fma, by_lane=fma.by_lane), ordered_step=_ordered("fmla %0.4s, %1.4s, %2.s")),
        inner(fma, fma.operand, "vpaddq_f32(vpaddq_f32({0}, {1}), vpaddq_f32({2}, {3}))"),
        _smlal(fma.operand),
    )


def fmla_f16(fma: Multiply) -> tuple[Product, ...]:
    """Only the first 16 registers can be read by a lane of f16."""
    vector = fma.operand
    # With the intrinsic, GCC copies each lane to a register of its own, and spills those.
    step = Spelling(
        '({{ float16x8_t fused = {0}; __asm__("fmla %0.8h, %1.8h, %2.h[{3}]"'
        ' : "+w"(fused) : "w"({2}), "x"({1})); fused; }})'
    )
    by_lane = LaneFeed(vector.lanes, vector.c_type, vector.memory[F16].load, (step,))
    # Unlike a broadcast, a load of one value leaves the vector units alone.
    load_one = Spelling("__builtin_bit_cast(float16_t, *({0}))")
    one = Feed("float16_t", load_one, (Spelling("vfmaq_n_f16({0}, {2}, {1})"),))
    sums = [f"{{{lane}}}" for lane in range(vector.lanes)]
    while len(sums) > 1:
        sums = [f"vpaddq_f16({a}, {b})" for a, b in zip(sums[::2], sums[1::2], strict=True)]
    return (
        replace(
            outer(fma),
            feeds=(lane_by_lane(by_lane), one),
            ordered_step=_ordered("fmla %0.8h, %1.8h, %2.h", "x"),
        ),
        inner(fma, vector, sums[0]),
    )


def fmlal(multiply: Multiply) -> Product:
    """Each register of B holds four halves, so that it feeds one accumulator of f32."""
    assert multiply.by_lane is not None
    by_lane = lane_by_lane(multiply.by_lane)
    broadcast = Feed(by_lane.c_type, multiply.operand.broadcast, by_lane.steps[:1])
    return Product(
        m=1,
        n=multiply.accumulator.lanes,
        k=1,
        a=F16,
        feeds=(by_lane, broadcast),
        b_type="float16x4_t",
        decoders={F16: (Spelling("vreinterpret_f16_u16(vld1_u16({0}))"),)},
        floats=multiply.accumulator,
    )


def fmlal_pairs(floats: Vector) -> Product:
    """As fmlal, for weights whose columns each have two values of k together."""

    def step(pair: int) -> Spelling:
        first = f"vfmlalq_laneq_low_f16({{0}}, {{2}}, {{1}}, {2 * pair})"
        return Spelling(f"vfmlalq_laneq_high_f16({first}, {{2}}, {{1}}, {2 * pair + 1})")

    def halves(words: str) -> Spelling:
        return Spelling(f"vreinterpretq_f16_u32({words})")

    load = "vreinterpretq_f16_u16(vld1q_u16({0}))"
    by_k = f"__builtin_shufflevector({load}, {load}, 0, 2, 4, 6, 1, 3, 5, 7)"
    return Product(
        m=1,
        n=floats.lanes,
        k=2,
        a=F16,
        feeds=(
            Feed("float16x8_t", Spelling(load), tuple(map(step, range(4)))),
            Feed(
                "float16x8_t",
                halves("vdupq_n_u32(({0})[0] | (uint32_t)({0})[1] << 16)"),
                (step(0),),
            ),
        ),
        b_type="float16x8_t",
        decoders={F16: (Spelling(by_k),)},
        floats=floats,
        load_last=halves("vdupq_n_u32(*({0}))"),
        scratch_registers=1,
    )


def armv7(fma: Multiply) -> tuple[Product, ...]:
    """ARMv7 can multiply by lane only without fusing, which is no slower on its cores."""
    step = Spelling("vmlaq_lane_f32({0}, {2}, {1}, {3})")
    unfused = replace(fma, steps=(Spelling("vmlaq_f32({0}, {2}, {1})"),))
    halves = [f"vadd_f32(vget_low_f32({{{i}}}), vget_high_f32({{{i}}}))" for i in range(4)]
    sums = "vcombine_f32(vpadd_f32({}, {}), vpadd_f32({}, {}))".format(*halves)
    return (
        outer(unfused, by_lane=LaneFeed(2, "float32x2_t", Spelling("vld1_f32({0})"), (step,))),
        inner(fma, fma.operand, sums),
        replace(_smlal(fma.operand), integers=armv7_integers(fma.operand)),
    )


def _halves(side: str) -> str:
    return ", ".join(f"vget_{side}_s16(vreinterpretq_s16_s32({{{i}}}))" for i in (1, 2))


def aarch64_dot(floats: Vector) -> Dot:
    return Dot(
        integers=aarch64_integers(floats),
        k=2,
        a=I16,
        step=Spelling(
            f"vmlal_high_s16(vmlal_s16({{0}}, {_halves('low')}),"
            " vreinterpretq_s16_s32({1}), vreinterpretq_s16_s32({2}))"
        ),
        window=Spelling("vld1q_u8({0})"),
        pick=Spelling("vreinterpretq_s32_u8(vqtbl1q_u8({0}, vreinterpretq_u8_s32({1})))"),
        planar=True,
    )


def _interleaving() -> Interleaving:
    first, second = (f"vcombine_u8(vld1_u8({{{i}}}), vdup_n_u8(0))" for i in range(2))
    halves = "(int32x4_t)vtrn{}q_s16((int16x8_t){{0}}, (int16x8_t){{1}})"
    pixel = "const uint64_t pixel = ((uint64x2_t){1})[{2}]; __builtin_memcpy({0}, &pixel, 8)"
    return Interleaving(
        load=Spelling(f"(int32x4_t)vzip1q_u8({first}, {second})"),
        halves=(Spelling(halves.format(1)), Spelling(halves.format(2))),
        in_order=Spelling("{0}"),
        store=Spelling(pixel),
    )


def sdot_within_lanes(floats: Vector) -> Dot:
    step = Spelling("vdotq_s32({0}, vreinterpretq_s8_s32({1}), vreinterpretq_s8_s32({2}))")

    def zipped(half: int, bits: int) -> Spelling:
        operands = ", ".join(f"vreinterpretq_u{bits}_s32({{{i}}})" for i in range(2))
        return Spelling(f"vreinterpretq_s32_u{bits}(vzip{half}q_u{bits}({operands}))")

    zips = {size: (zipped(1, 8 * size), zipped(2, 8 * size)) for size in (1, 2)}
    # Clang would hoist the intrinsic's broadcast, which costs a register for each lane.
    instruction = '"sdot %0.4s, %1.16b, %2.4b[{3}]" : "+w"(sum) : "w"({1}), "w"({2})'
    by_lane = Spelling(f"({{{{ int32x4_t sum = {{0}}; __asm__({instruction}); sum; }}}})")
    dot = aarch64_dot(floats)
    dot = replace(dot, k=4, a=I8, step=step, planar=False, by_lane=by_lane, zips=zips)
    return replace(dot, interleaving=_interleaving())


def armv7_dot(floats: Vector) -> Dot:
    picks = (f"vtbl2_u8({{0}}, vreinterpret_u8_s32(vget_{s}_s32({{1}})))" for s in ("low", "high"))
    return replace(
        aarch64_dot(floats),
        integers=armv7_integers(floats),
        step=Spelling(f"vmlal_s16(vmlal_s16({{0}}, {_halves('low')}), {_halves('high')})"),
        window=Spelling("uint8x8x2_t{{{{vld1_u8({0}), vld1_u8({0} + 8)}}}}"),
        pick=Spelling(f"vreinterpretq_s32_u8(vcombine_u8({', '.join(picks)}))"),
    )


def smull_quads(integers: Integers) -> tuple[Quad, ...]:
    """Pairs of products are summed in int16, which only two weights of -128 can overflow."""
    pairs = (
        f"vmlal_s8(vmull_s8({value(row)}, {weight(row)}), {value(row + 1)}, {weight(row + 1)})"
        for row in (0, 2)
    )
    steps = (
        f"vaddw_s16(vaddw_s16({{2}}, vget_{side}_s16({value(0)})), vget_{side}_s16({value(1)}))"
        for side in ("low", "high")
    )
    eight = Quad(
        pixels=8,
        a=I8,
        integers=integers,
        load=Spelling("vld1_s8({0})"),
        weights=tuple(Spelling(f"vld1_dup_s8({{0}} + {row})") for row in range(4)),
        stages=(tuple(map(Spelling, pairs)),),
        steps=tuple(map(Spelling, steps)),
        saturates=True,
        scratch_registers=4,
    )
    # For one pixel, weights and inputs are both split into even and odd bytes, so that one multiply
    # and one multiply-add sum each pair.
    one = replace(
        eight,
        pixels=1,
        load=Spelling("vuzp_s8(vget_low_s8((int8x16_t){0}), vget_high_s8((int8x16_t){0}))"),
        weights=(Spelling("vld2_s8({0})"),),
        stages=(
            (
                Spelling(f"vmull_s8({value(0)}.val[0], {weight(0)}.val[0])"),
                Spelling(f"{value(0)}.val[1]"),
            ),
        ),
        steps=(
            Spelling(f"vpadalq_s16({{2}}, vmlal_s8({value(0)}, {value(1)}, {weight(0)}.val[1]))"),
        ),
    )
    return eight, one


def sdot_quads(floats: Vector) -> tuple[Quad, ...]:
    dot = sdot_within_lanes(floats)
    sixteen = Quad(
        pixels=16,
        a=I8,
        integers=dot.integers,
        load=Spelling("vreinterpretq_s32_s8(vld1q_s8({0}))"),
        weights=(Spelling(dot.integers.splat("LoadWord({0})")),),
        stages=interleave(dot.zips, 2),
        steps=for_each_value(dot.step, 4),
    )
    eight = replace(
        sixteen,
        pixels=8,
        load=Spelling("vreinterpretq_s32_s8(vcombine_s8(vld1_s8({0}), vdup_n_s8(0)))"),
        stages=interleave(dot.zips, 1),
        steps=sixteen.steps[:2],
    )
    one = replace(
        sixteen,
        pixels=1,
        load=Spelling("(int32x4_t)({0})"),
        weights=(sixteen.load,),
        stages=(),
        steps=sixteen.steps[:1],
    )
    return sixteen, eight, one
