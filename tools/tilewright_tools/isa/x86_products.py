"""The matrix products and packers' registers of x86-64."""

from collections.abc import Sequence
from dataclasses import replace

from tilewright_tools.isa.model import (
    I8,
    I16,
    U8,
    BytePairs,
    Bytes,
    ByteSums,
    Dot,
    Element,
    Feed,
    Integers,
    Interleaving,
    Multiply,
    Narrowing,
    Product,
    Quad,
    Quantizer,
    Spelling,
    Vector,
)
from tilewright_tools.isa.portable import across_lanes
from tilewright_tools.isa.products import for_each_value, inner, interleave, outer


def _prefix(bits: int) -> str:
    return "_mm" if bits == 128 else f"_mm{bits}"


def _load(bits: int, pointer: str = "{0}") -> str:
    if bits == 64:
        return f"_mm_loadl_epi64((const __m128i*)({pointer}))"
    return f"{_prefix(bits)}_loadu_si{bits}((const __m{bits}i*)({pointer}))"


def _store(bits: int, value: str = "{1}") -> Spelling:
    return Spelling(f"{_prefix(bits)}_storeu_si{bits}((__m{bits}i*)({{0}}), {value})")


def _first_bytes(count: str, size: int) -> str:
    return f"(__mmask{size})(~0ULL >> (64 - ({count})))"


def _store_first(size: int) -> Spelling:
    """A piece of a register of 512 bits."""
    extract = {16: "_mm512_extracti32x4_epi32({1}, {2})", 32: "_mm512_extracti64x4_epi64({1}, {2})"}
    operands = f"{{0}}, {_first_bytes('{3}', size)}, {extract.get(size, '{1}')}"
    return Spelling(f"{_prefix(8 * size)}_mask_storeu_epi8({operands})")


def _narrowing(bits: int) -> Narrowing:
    prefix = _prefix(bits)
    parts = bits // 128
    order = ", ".join(str(4 * part + source) for source in range(4) for part in range(parts))
    in_order = {
        128: "{0}",
        256: f"_mm256_permutevar8x32_epi32({{0}}, _mm256_setr_epi32({order}))",
        512: f"_mm512_permutexvar_epi32(_mm512_setr_epi32({order}), {{0}})",
    }
    pieces = {
        128: {},
        256: {16: _store(128, "_mm256_extracti128_si256({1}, {2})")},
        512: {
            16: _store(128, "_mm512_extracti32x4_epi32({1}, {2})"),
            32: _store(256, "_mm512_extracti64x4_epi64({1}, {2})"),
        },
    }
    word = prefix + "_set1_epi32((int)({{{}}}))"
    halves = f"{{0}}, {prefix}_slli_epi32({{1}}, 16)"
    blend = (
        f"mask_blend_epi16(0xAAAAAAAA, {halves})" if parts == 4 else f"blend_epi16({halves}, 0xAA)"
    )
    return Narrowing(
        c_type=f"__m{bits}i",
        int16_type=f"__m{bits}i",
        round=Spelling(prefix + "_cvtps_epi32({0})"),  # Out of range, it gives INT32_MIN.
        rounds_large_values=False,
        to_int16=Spelling(
            f"{prefix}_adds_epi16({prefix}_packs_epi32({{0}}, {{1}}), {word.format(2)})"
        ),
        to_uint8=Spelling(prefix + "_packus_epi16({0}, {1})"),
        zip_low_halves=Spelling(f"{prefix}_{blend}"),
        add=Spelling(f"{prefix}_add_epi8({{0}}, {word.format(1)})"),
        at_most=Spelling(f"{prefix}_min_epu8({{0}}, {word.format(1)})"),
        in_order=Spelling(in_order[bits]),
        store_piece={**pieces[bits], bits // 8: _store(bits)},
        store_first={size: _store_first(size) for size in (16, 32, 64) if bits == 512},
    )


def _load_parts(bits: int) -> Spelling | None:
    if bits == 128:
        return None
    insert = "_mm256_inserti128_si256" if bits == 256 else "_mm512_inserti32x4"
    parts = f"_mm{bits}_castsi128_si{bits}({_load(128)})"
    for part in range(1, bits // 128):
        parts = f"{insert}({parts}, {_load(128, f'{{{part}}}')}, {part})"
    return Spelling(parts)


def _integers(floats: Vector) -> Integers:
    bits = floats.lanes * 32
    prefix = _prefix(bits)
    return Integers(
        floats=floats,
        c_type=f"__m{bits}i",
        zero=f"{prefix}_setzero_si{bits}()",
        splat=Spelling(prefix + "_set1_epi32({0})"),
        load=Spelling(_load(bits)),
        add=Spelling(prefix + "_add_epi32({0}, {1})"),
        subtract=Spelling(prefix + "_sub_epi32({0}, {1})"),
        multiply=Spelling(prefix + "_mullo_epi32({0}, {1})"),
        to_floats=Spelling(prefix + "_cvtepi32_ps({0})"),
        from_floats=Spelling(prefix + "_cvtps_epi32({0})"),
        store=_store(bits),
        load_parts=_load_parts(bits),
        load_as_int16=Spelling(f"{prefix}_cvtepi8_epi16({_load(bits // 2)})"),
        narrowing=_narrowing(bits),
    )


def _int8(floats: Vector, a: Element, decode: str, step: str) -> Product:
    """Four bytes of A, broadcast, times as many values of k in each lane of B."""
    integers = _integers(floats)
    broadcast = Spelling(integers.splat("LoadWord({0})"))
    # Sums are declared with 32-bit lanes. As __m256i, whose lanes are 64-bit, GCC would copy each
    # one on every pass.
    lanes = f"__v{floats.lanes}su"
    step = f"({lanes})" + step.format(f"({integers.c_type}){{0}}", "{1}", "{2}")
    return Product(
        m=1,
        n=floats.lanes,
        k=4 // a.bytes,
        a=a,
        feeds=(Feed(integers.c_type, broadcast, (Spelling(step),)),),
        b_type=integers.c_type,
        decoders={I8: (Spelling(decode),)},
        floats=floats,
        integers=integers,
        to_rows=(Spelling(f"({integers.c_type}){{0}}"),),
        sum_type=lanes,
    )


def int16(floats: Vector, step: str) -> Product:
    """Pairs of int16. Weights may be stored as those, or as int8."""
    integers = _integers(floats)
    product = _int8(floats, I16, integers.load_as_int16, step)
    return replace(product, decoders={**product.decoders, I16: (integers.load,)})


def pmaddwd(floats: Vector) -> Product:
    bits = floats.lanes * 32
    prefix = _prefix(bits)
    term = Spelling(prefix + "_madd_epi16({0}, {1})")
    step = _integers(floats).add("{0}", "{1}")
    return replace(int16(floats, step), term_stages=(term,), scratch_registers=2)


def _add_neighbours(floats: Vector) -> Spelling:
    """Adds within each run of 16 bytes, so that only the result has to cross them."""
    bits = floats.lanes * 32
    operands = ", ".join(f"({floats.c_type}){{{i}}}" for i in range(2))
    halves = (f"(__m{bits}i){_prefix(bits)}_shuffle_ps({operands}, {i})" for i in ("0x88", "0xDD"))
    in_order = {
        128: "{}",
        256: "_mm256_permute4x64_epi64({}, 0xD8)",
        512: "_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), {})",
    }
    return Spelling(in_order[bits].format(_integers(floats).add(*halves)))


def _pmaddubsw(floats: Vector) -> Product:
    bits = floats.lanes * 32
    prefix = _prefix(bits)
    pairs = Spelling(prefix + "_maddubs_epi16({0}, {1})")
    quads = Spelling(f"{prefix}_madd_epi16({{0}}, {prefix}_set1_epi16(1))")
    product = _int8(floats, U8, _load(bits), _integers(floats).add("{0}", "{1}"))
    return replace(
        product,
        term_stages=(pairs, quads),
        saturates=True,
        add_neighbours=_add_neighbours(floats),
        scratch_registers=2,
    )


def vnni(floats: Vector, intrinsic: str) -> Product:
    return _int8(floats, U8, _load(floats.lanes * 32), intrinsic + "({0}, {1}, {2})")


def _zips(bits: int) -> dict[int, tuple[Spelling, Spelling]]:
    return {
        size: (
            Spelling(f"{_prefix(bits)}_unpacklo_epi{8 * size}({{0}}, {{1}})"),
            Spelling(f"{_prefix(bits)}_unpackhi_epi{8 * size}({{0}}, {{1}})"),
        )
        for size in (1, 2, 4, 8)
    }


def _byte_pairs(bits: int) -> BytePairs:
    lanes = f"__v{bits // 16}hu"
    return BytePairs(
        term=Spelling(f"({lanes}){_prefix(bits)}_maddubs_epi16({{0}}, {{1}})"),
        sum_type=lanes,
        join=Spelling(_prefix(bits) + "_madd_epi16({0}, {1})"),
    )


def _merged(instruction: str, kept: str, mask: str, first: str, second: str) -> Spelling:
    """A masked shuffle of bytes. Clang would turn the intrinsic into slower ones with constants."""
    text = f'"{instruction} %3, %2, %0%{{{{%1%}}}}"'
    operands = f'"+v"(merged) : "Yk"((__mmask64){mask}), "v"({first}), "v"({second})'
    return Spelling(f"({{{{ __m512i merged = {kept}; __asm__({text} : {operands}); merged; }}}})")


def _interleaving() -> Interleaving:
    """For 512 bits. Only the last shuffle crosses 128 bits, since such shuffles are slow."""
    first, second = (f"_mm512_broadcast_i64x4({_load(256, f'{{{i}}}')})" for i in range(2))
    low_half = f"_mm512_unpacklo_epi8({first}, {second})"
    swap_halves = "_mm512_set4_epi32(0x0D0C0F0E, 0x09080B0A, 0x05040706, 0x01000302)"
    return Interleaving(
        load=_merged("vpunpckhbw", low_half, "0xFFFFFFFF00000000", first, second),
        halves=(
            _merged("vpshufb", "{0}", "0x" + "C" * 16, "{1}", swap_halves),
            _merged("vpshufb", "{1}", "0x" + "3" * 16, "{0}", swap_halves),
        ),
        in_order=Spelling(
            "_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 4, 2, 6, 1, 5, 3, 7), {0})"
        ),
        store=_store(256, "_mm512_extracti64x4_epi64({1}, {2})"),
    )


def dot(floats: Vector, product: Product | None = None) -> Dot:
    """A Dot with the instruction of `product`. The default is pmaddwd, which needs no VNNI."""
    product = product or pmaddwd(floats)
    bits = floats.lanes * 32
    step = product.feeds[0].steps[0]
    if product.term_stages:
        (term,) = product.term_stages
        step = Spelling(step("{0}", term("{1}", "{2}")))
    window = {128: "{}", 256: "_mm256_broadcastsi128_si256({})", 512: "_mm512_broadcast_i32x4({})"}
    return Dot(
        integers=_integers(floats),
        k=product.k,
        a=product.a,
        step=step,
        window=Spelling(window[bits].format(_load(128))),
        pick=Spelling(_prefix(bits) + "_shuffle_epi8({0}, {1})"),
        sum_type=product.sum_type,
        byte_pairs=_byte_pairs(bits) if product.a == I16 else None,
        zips=_zips(bits),
        interleaving=_interleaving() if bits == 512 else None,
    )


def _quad(floats: Vector, pixels: int, intrinsic: str | None) -> Quad:
    bits = floats.lanes * 32
    product = vnni(floats, intrinsic) if intrinsic else _pmaddubsw(floats)
    sums = max(pixels // floats.lanes, 1)
    feed = product.feeds[0]
    stages = interleave(_zips(bits), sums // 2) if pixels > 1 else ()
    terms = (for_each_value(Spelling(term("{1}", "{2}")), sums) for term in product.term_stages)
    return Quad(
        pixels=pixels,
        a=U8,
        integers=_integers(floats),
        load=Spelling(_load(8 * pixels) if pixels > 1 else "(__m128i)({0})"),
        weights=(feed.load if pixels > 1 else Spelling(_load(bits)),),
        stages=(*stages, *terms),
        steps=for_each_value(feed.steps[0], sums),
        saturates=product.saturates,
        sum_type=product.sum_type,
    )


def quads(*vectors: Vector, vnni_name: str | None = None) -> tuple[Quad, ...]:
    """A Quad for each width of vector. The last, of 128 bits, also serves 8 pixels and 1."""
    sizes = [(floats, 4 * floats.lanes) for floats in vectors]
    return tuple(
        _quad(floats, pixels, vnni_name and f"{_prefix(floats.lanes * 32)}_{vnni_name}")
        for floats, pixels in (*sizes, (vectors[-1], 8), (vectors[-1], 1))
    )


def _pair_sums(prefix: str) -> str:
    """The sum of each of four vectors, within each 128 bits. It avoids `hadd`, slow on Zen."""

    def pair(operands: str) -> str:
        halves = (f"{prefix}_unpack{half}_ps({operands})" for half in ("lo", "hi"))
        return f"{prefix}_add_ps({', '.join(halves)})"

    pairs = f"{pair('{0}, {1}')}, {pair('{2}, {3}')}"
    halves = (f"{prefix}_shuffle_ps({pairs}, {order})" for order in ("0x44", "0xEE"))
    return f"{prefix}_add_ps({', '.join(halves)})"


def sse(xmm: Multiply) -> tuple[Product, ...]:
    return outer(xmm), inner(xmm, xmm.operand, _pair_sums("_mm")), pmaddwd(xmm.operand)


def avx2(ymm: Multiply, xmm: Multiply) -> tuple[Product, ...]:
    halves = _pair_sums("_mm256")
    sums = f"_mm_add_ps(_mm256_castps256_ps128({halves}), _mm256_extractf128_ps({halves}, 1))"
    return (
        outer(ymm),
        outer(xmm),
        inner(ymm, xmm.operand, sums),
        pmaddwd(ymm.operand),
        _pmaddubsw(ymm.operand),
    )


def avx512(zmm: Multiply) -> tuple[Product, ...]:
    return outer(zmm), pmaddwd(zmm.operand), _pmaddubsw(zmm.operand)


def _byte_sums(bits: int) -> ByteSums:
    prefix = _prefix(bits)
    operands = (f"(__m{bits}i){{1}}", f"{prefix}_set1_epi8(1)")
    halves = {
        128: ("(__m128i){0}", "_mm_srli_si128((__m128i){0}, 8)"),
        256: ("_mm256_castsi256_si128((__m256i){0})", "_mm256_extracti128_si256((__m256i){0}, 1)"),
    }
    low, high = (Spelling(f"{prefix}_cvtepi16_epi32({half})") for half in halves[bits])
    return ByteSums(
        load={
            element: Spelling(f"{prefix}_cvtep{element.name}_epi16({_load(bits // 2)})")
            for element in (I8, U8)
        },
        add_pairs={
            element: Spelling(
                f"{prefix}_add_epi16((__m{bits}i){{0}},"
                f" {prefix}_maddubs_epi16({unsigned}, {signed}))"
            )
            for element, (unsigned, signed) in ((U8, operands), (I8, operands[::-1]))
        },
        widen=(low, high),
    )


def _bytes(floats: Vector, join_parts: str, narrowed: str) -> Bytes:
    bits = floats.lanes * 32
    prefix = _prefix(bits)
    xor = Spelling(f"{prefix}_xor_si{bits}({{0}}, {{1}})")
    widened = f"{prefix}_cvtepi8_epi16({_load(bits // 2)})"
    # Bit 4 is tested by shifting it into the sign, since a mask would take up a register.
    complement = f"{prefix}_cmpgt_epi8({prefix}_setzero_si{bits}(), {prefix}_slli_epi16({{1}}, 3))"
    return Bytes(
        c_type=f"__m{bits}i",
        parts=bits // 128,
        load=Spelling(_load(bits)),
        load_parts=Spelling(join_parts.format(_load(128), _load(128, "{1}"))),
        load_half_parts=Spelling(join_parts.format(_load(64), _load(64, "{1}"))),
        store=_store(bits),
        zips=_zips(bits),
        widen_less=Spelling(f"{prefix}_sub_epi16({widened}, {prefix}_set1_epi16((short)({{1}})))"),
        integers=_integers(floats),
        divide=Spelling(prefix + "_div_ps({0}, {1})"),
        store_narrowed=Spelling(f"_mm_storeu_si128((__m128i*)({{0}}), {narrowed})"),
        sums=_byte_sums(bits),
        reorder=Spelling(xor(prefix + "_shuffle_epi8({0}, {1})", complement)),
    )


def sse_bytes(xmm: Vector) -> Bytes:
    narrowed = "_mm_packs_epi16(_mm_packs_epi32({1}, {2}), _mm_packs_epi32({3}, {4}))"
    return _bytes(xmm, "{0}", narrowed)


def avx2_bytes(ymm: Vector) -> Bytes:
    parts = "_mm256_inserti128_si256(_mm256_castsi128_si256({0}), {1}, 1)"
    # Packing works within each 128-bit half, so the 16 bytes end up in the 32-bit lanes 0, 4, 1, 5.
    packed = "_mm256_packs_epi16(_mm256_packs_epi32({1}, {2}), _mm256_setzero_si256())"
    ordered = f"_mm256_permutevar8x32_epi32({packed}, _mm256_setr_epi32(0, 4, 1, 5, 0, 0, 0, 0))"
    return _bytes(ymm, parts, f"_mm256_castsi256_si128({ordered})")


def quantizer(floats: Vector, folding_shuffles: Sequence[Spelling]) -> Quantizer:
    """It compares floats as integers, which unlike x86's float comparisons lose no NaN."""
    bits = floats.lanes * 32
    prefix = _prefix(bits)
    a, b = (f"{prefix}_castps_si{bits}({{{i}}})" for i in range(2))
    lower, higher = (
        Spelling(f"{prefix}_castsi{bits}_ps({prefix}_max_{kind}({a}, {b}))")
        for kind in ("epu32", "epi32")
    )
    narrowing = _narrowing(bits)
    rounded = [narrowing.round(f"{{{i}}}") for i in range(2, 6)]
    zero_points = "(uint32_t)({1}) % 0x10000 * 0x10001"
    halves = (narrowing.to_int16(*pair, zero_points) for pair in (rounded[:2], rounded[2:]))
    return Quantizer(
        floats=floats,
        lower=lower,
        higher=higher,
        least=across_lanes(floats, lower, folding_shuffles),
        greatest=across_lanes(floats, higher, folding_shuffles),
        multiply_add=Spelling(prefix + "_fmadd_ps({1}, {2}, {0})"),
        store=_store(bits, narrowing.in_order(f"{prefix}_packs_epi16({', '.join(halves)})")),
    )
