"""x86-64, from SSE4.1 to AVX-512 VNNI."""

from dataclasses import replace

from tilewright_tools.isa import blocks, byte_math, x86_products
from tilewright_tools.isa.model import (
    F16,
    F32,
    Access,
    Architecture,
    Bytes,
    FloatMath,
    Isa,
    LaneFeed,
    Masks,
    Multiply,
    Spelling,
    Vector,
)
from tilewright_tools.isa.portable import FLOAT, HALF_HEADER, SCALAR, across_lanes, fused, unfused

X86_64 = Architecture("x86_64", "defined(__x86_64__)")

_NEAREST = "_MM_FROUND_TO_NEAREST_INT"
_FIRST_LANES = "(__mmask16)((1U << ({1})) - 1)"
_MASKED_STORE = Spelling(f"_mm512_mask_storeu_ps({{0}}, {_FIRST_LANES}, {{2}})")
_PIN_OPERAND = Spelling('"+v"({0})')
_PIN = Spelling(f'__asm__ volatile("" : {_PIN_OPERAND})')


def _unzip(lanes: int, parity: int) -> Spelling:
    order = f"_MM_SHUFFLE({parity + 2}, {parity}, {parity + 2}, {parity})"
    if lanes == 4:
        return Spelling(f"_mm_shuffle_ps({{0}}, {{1}}, {order})")
    if lanes == 8:
        pairs = f"_mm256_castps_pd(_mm256_shuffle_ps({{0}}, {{1}}, {order}))"
        return Spelling(f"_mm256_castpd_ps(_mm256_permute4x64_pd({pairs}, 0xD8))")
    picks = ", ".join(map(str, range(parity, 2 * lanes, 2)))
    return Spelling(f"_mm512_permutex2var_ps({{0}}, _mm512_setr_epi32({picks}), {{1}})")


def _third(prefix: str, lanes: int, first: int) -> Spelling:
    """No two of the wanted values share a lane, so two blends and a permute collect them."""
    wanted = range(first, 3 * lanes, 3)
    blended = "{0}"
    for source in (1, 2):
        mask = hex(sum(1 << i % lanes for i in wanted if i // lanes == source))
        if lanes == 16:
            blended = f"_mm512_mask_blend_ps({mask}, {blended}, {{{source}}})"
        else:
            blended = f"_mm256_blend_ps({blended}, {{{source}}}, {mask})"
    order = f"{prefix}_setr_epi32({', '.join(str(i % lanes) for i in wanted)})"
    if lanes == 16:
        return Spelling(f"_mm512_permutexvar_ps({order}, {blended})")
    return Spelling(f"_mm256_permutevar8x32_ps({blended}, {order})")


def _swaps(prefix: str, lanes: int) -> tuple[Spelling, ...]:
    steps = [("shuffle_ps", "0xB1"), ("shuffle_ps", "0x4E")]
    if lanes == 8:
        steps += [("permute2f128_ps", "1")]
    return tuple(Spelling(f"{prefix}_{name}({{0}}, {{0}}, {order})") for name, order in steps)


def _greater(prefix: str, lanes: int) -> Spelling:
    if lanes == 16:
        return Spelling("_mm512_mask_max_ps({0}, _mm512_cmpord_ps_mask({0}, {0}), {0}, {1})")
    unordered = (
        "_mm_cmpunord_ps({0}, {1})" if lanes == 4 else "_mm256_cmp_ps({0}, {1}, _CMP_UNORD_Q)"
    )
    return Spelling(f"{prefix}_or_ps({prefix}_max_ps({{0}}, {{1}}), {unordered})")


def _pair_sums(prefix: str, lanes: int) -> tuple[Spelling, ...]:
    """Within each 128 bits, and then across them. A blend is cheaper than a shuffle."""

    def both(name: str, order: str) -> str:
        return f"{prefix}_{name}({{0}}, {{1}}, {order})"

    blend = both("blend_ps", "0xCC" if lanes == 8 else "0xC")
    if lanes == 16:
        blend = "_mm512_mask_blend_ps(0xCCCC, {0}, {1})"
    stages = [(blend, both("shuffle_ps", "0x4E"))]
    stages += [(both("shuffle_ps", "0x88"), both("shuffle_ps", "0xDD"))]
    if lanes == 8:
        stages += [(both("blend_ps", "0xF0"), both("permute2f128_ps", "0x21"))]
    if lanes == 16:
        stages += [(both("shuffle_f32x4", "0x88"), both("shuffle_f32x4", "0xDD"))] * 2
    return tuple(Spelling(f"{prefix}_add_ps({a}, {b})") for a, b in stages)


def _where_set(prefix: str, lanes: int) -> Spelling:
    if lanes == 16:
        flags = "_mm_loadu_si128((const __m128i*)({0}))"
        return Spelling(f"_mm512_mask_blend_ps(_mm_test_epi8_mask({flags}, {flags}), {{2}}, {{1}})")
    bits = 32 * lanes
    flags = "_mm_loadl_epi64((const __m128i*)({0}))" if lanes == 8 else "_mm_loadu_si32({0})"
    clear = f"{prefix}_cmpeq_epi32({prefix}_cvtepu8_epi32({flags}), {prefix}_setzero_si{bits}())"
    return Spelling(f"{prefix}_blendv_ps({{1}}, {{2}}, {prefix}_castsi{bits}_ps({clear}))")


def _masked_load(prefix: str, lanes: int) -> Spelling:
    if lanes == 16:
        return Spelling(f"_mm512_maskz_loadu_ps({_FIRST_LANES}, {{0}})")
    indices = f"{prefix}_setr_epi32({', '.join(map(str, range(lanes)))})"
    # The load reads only the sign of each lane of the mask, so a subtraction serves. Clang would
    # repeat a comparison in every pass of a loop.
    mask = f"{prefix}_sub_epi32({indices}, {prefix}_set1_epi32((int)({{1}})))"
    return Spelling(f"{prefix}_maskload_ps({{0}}, {mask})")


def _floats(prefix: str, lanes: int, halves: Access, *, masks: bool = True) -> Vector:
    return Vector(
        element=F32,
        lanes=lanes,
        c_type=f"__m{lanes * 32}",
        zero=f"{prefix}_setzero_ps()",
        splat=Spelling(prefix + "_set1_ps({0})"),
        broadcast=Spelling(prefix + "_set1_ps(*({0}))"),
        add=Spelling(prefix + "_add_ps({0}, {1})"),
        multiply=Spelling(prefix + "_mul_ps({0}, {1})"),
        # Both return their second operand if either is NaN.
        at_least=Spelling(prefix + "_max_ps({1}, {0})"),
        at_most=Spelling(prefix + "_min_ps({1}, {0})"),
        memory={
            F32: Access(
                Spelling(prefix + "_loadu_ps({0})"), Spelling(prefix + "_storeu_ps({0}, {1})")
            ),
            F16: halves,
        },
        from_lanes=Spelling("_mm_setr_ps({0}, {1}, {2}, {3})") if lanes == 4 else None,
        greater=_greater(prefix, lanes),
        unzips=(_unzip(lanes, 0), _unzip(lanes, 1)),
        thirds=tuple(_third(prefix, lanes, first) for first in range(3) if lanes > 4),
        swaps=_swaps(prefix, lanes),
        pair_sums=_pair_sums(prefix, lanes),
        where_set=_where_set(prefix, lanes),
        load_first=_masked_load(prefix, lanes) if masks else None,
        store_first=_MASKED_STORE if lanes == 16 else None,
    )


# AVX2 can mask only whole pairs of halves, so an odd last one is loaded apart.
_FIRST_HALVES = (
    "({{ const uint16_t* const from = {0}; const int halves = (int)({1});"
    " const __m128i mask = _mm_sub_epi32(_mm_setr_epi32(0, 1, 2, 3), _mm_set1_epi32(halves / 2));"
    " const __m128i last = _mm_cmpeq_epi16(_mm_setr_epi16(1, 2, 3, 4, 5, 6, 7, 8),"
    " _mm_set1_epi16((short)halves));"
    " __m128i first = _mm_maskload_epi32((const int*)from, mask);"
    " if (halves & 1) first = _mm_or_si128(first,"
    " _mm_and_si128(last, _mm_set1_epi16((short)from[halves - 1]))); first; }})"
)


def _f16c(prefix: str, load: str, store: str) -> Access:
    """Hardware f16 conversion around a load and a store of half the vector's width."""
    return Access(
        Spelling(f"{prefix}_cvtph_ps({load})"),
        Spelling(store.format("{0}", f"{prefix}_cvtps_ph({{1}}, {_NEAREST})")),
        load_first=None if prefix == "_mm512" else Spelling(f"{prefix}_cvtph_ps({_FIRST_HALVES})"),
    )


def _fma(prefix: str, vector: Vector) -> Multiply:
    return fused(vector, prefix + "_fmadd_ps({1}, {2}, {0})")


def _folding_shuffles(floats: Vector) -> tuple[Spelling, ...]:
    """In turn, they bring every lane together with every other."""
    if floats.lanes < 16:
        return floats.swaps
    parts = (f"_mm512_shuffle_f32x4({{0}}, {{0}}, {order})" for order in ("0xB1", "0x4E"))
    return (*floats.swaps[:2], *map(Spelling, parts))


def _math(prefix: str, floats: Vector, *, fuses: bool = True) -> FloatMath:
    bits = 32 * floats.lanes
    select_less = {
        128: "_mm_blendv_ps({3}, {2}, _mm_cmplt_ps({0}, {1}))",
        256: "_mm256_blendv_ps({3}, {2}, _mm256_cmp_ps({0}, {1}, _CMP_LT_OQ))",
        512: "_mm512_mask_blend_ps(_mm512_cmp_ps_mask({0}, {1}, _CMP_LT_OQ), {3}, {2})",
    }
    shuffles = _folding_shuffles(floats)
    subtract = Spelling(prefix + "_sub_ps({0}, {1})")
    product = floats.multiply("{0}", "{1}")
    shifted = f"{prefix}_slli_epi32({prefix}_castps_si{bits}({{0}}), 23)"
    return FloatMath(
        floats=floats,
        subtract=subtract,
        multiply_add=Spelling(
            prefix + "_fmadd_ps({0}, {1}, {2})" if fuses else floats.add(product, "{2}")
        ),
        multiply_subtract=Spelling(
            prefix + "_fnmadd_ps({0}, {1}, {2})" if fuses else subtract("{2}", product)
        ),
        fused=fuses,
        divide=Spelling(prefix + "_div_ps({0}, {1})"),
        abs=Spelling(f"{prefix}_andnot_ps({floats.splat('-0.0f')}, {{0}})"),
        select_less=Spelling(select_less[bits]),
        power_of_two=Spelling(f"{prefix}_castsi{bits}_ps({shifted})"),
        sum=across_lanes(floats, floats.add, shuffles),
        greatest=across_lanes(floats, floats.at_least, shuffles),
        fraction=Spelling(f"_mm512_reduce_ps({{0}}, {_NEAREST})") if bits == 512 else None,
        scale=Spelling("_mm512_scalef_ps({0}, {1})") if bits == 512 else None,
    )


def _with_shuffles(multiply: Multiply, load: str, shuffle: str) -> Multiply:
    """Adds a feed that loads four values into each 128-bit half, and broadcasts by shuffling."""
    step = multiply.steps[0]("{0}", shuffle + "({1}, {1}, {3} * 0x55)", "{2}")
    feed = LaneFeed(4, multiply.operand.c_type, Spelling(load), (Spelling(step),), 1)
    return replace(multiply, by_lane=feed)


XMM_SSE = _floats(
    "_mm",
    4,
    Access(
        Spelling("tw::LoadHalves({0})"), Spelling("tw::StoreHalves({0}, {1})"), in_software=True
    ),
    masks=False,
)
XMM = _floats(
    "_mm",
    4,
    _f16c(
        "_mm", "_mm_loadl_epi64((const __m128i*)({0}))", "_mm_storel_epi64((__m128i*)({0}), {1})"
    ),
)
YMM = _floats(
    "_mm256",
    8,
    _f16c(
        "_mm256", "_mm_loadu_si128((const __m128i*)({0}))", "_mm_storeu_si128((__m128i*)({0}), {1})"
    ),
)
ZMM = _floats(
    "_mm512",
    16,
    _f16c(
        "_mm512",
        "_mm256_loadu_si256((const __m256i*)({0}))",
        "_mm256_storeu_si256((__m256i*)({0}), {1})",
    ),
)
PAIR = replace(
    XMM,
    lanes=2,
    from_lanes=None,
    unzips=(),
    swaps=(),
    pair_sums=(),
    where_set=None,
    memory={
        F32: Access(
            Spelling("_mm_castsi128_ps(_mm_loadl_epi64((const __m128i*)({0})))"),
            Spelling("_mm_storel_epi64((__m128i*)({0}), _mm_castps_si128({1}))"),
        ),
        F16: _f16c("_mm", "_mm_loadu_si32({0})", "_mm_storeu_si32({0}, {1})"),
    },
)
FLOAT_F16C = replace(
    FLOAT,
    memory={
        **FLOAT.memory,
        F16: Access(
            Spelling("_cvtsh_ss(*({0}))"), Spelling(f"*({{0}}) = _cvtss_sh({{1}}, {_NEAREST})")
        ),
    },
)

MULTIPLY_ADD_XMM = _with_shuffles(unfused(XMM_SSE), "_mm_loadu_ps({0})", "_mm_shuffle_ps")
FMA_YMM = _with_shuffles(
    _fma("_mm256", YMM), "_mm256_broadcast_ps((const __m128*)({0}))", "_mm256_shuffle_ps"
)
FMA_ZMM = _with_shuffles(
    _fma("_mm512", ZMM), "_mm512_broadcast_f32x4(_mm_loadu_ps({0}))", "_mm512_shuffle_ps"
)
FMA_XMM, FMA_PAIR = (
    _with_shuffles(_fma("_mm", vector), "_mm_loadu_ps({0})", "_mm_shuffle_ps")
    for vector in (XMM, PAIR)
)
ZMM_MASKS = Masks(
    vector=ZMM,
    from_bits=Spelling("(__mmask16)({0})"),
    memory={
        F32: Access(
            Spelling("_mm512_maskz_loadu_ps({1}, {0})"),
            Spelling("_mm512_mask_storeu_ps({0}, {1}, {2})"),
        ),
        F16: Access(
            Spelling("_mm512_cvtph_ps(_mm256_maskz_loadu_epi16({1}, {0}))"),
            Spelling(f"_mm256_mask_storeu_epi16({{0}}, {{1}}, _mm512_cvtps_ph({{2}}, {_NEAREST}))"),
        ),
    },
    load_four={
        F32: Spelling("_mm512_castps128_ps512(_mm_maskz_loadu_ps((__mmask8){1}, {0}))"),
        F16: Spelling(
            "_mm512_castps128_ps512(_mm_cvtph_ps(_mm_maskz_loadu_epi16((__mmask8){1}, {0})))"
        ),
    },
    shift=Spelling(
        "_mm512_castsi512_ps("
        "_mm512_alignr_epi32(_mm512_castps_si512({1}), _mm512_castps_si512({0}), {2}))"
    ),
    permute=Spelling("_mm512_permutex2var_ps({0}, (__m512i){2}, {1})"),
)
VNNI_YMM = x86_products.vnni(YMM, "_mm256_dpbusd_avx_epi32")
VNNI_ZMM = x86_products.vnni(ZMM, "_mm512_dpbusd_epi32")
VNNI_INT16_YMM = x86_products.int16(YMM, "_mm256_dpwssd_avx_epi32({0}, {1}, {2})")
VNNI_INT16_ZMM = x86_products.int16(ZMM, "_mm512_dpwssd_epi32({0}, {1}, {2})")


def _quantizing_bytes(floats: Vector) -> Bytes:
    quantizer = x86_products.quantizer(floats, _folding_shuffles(floats))
    return replace(x86_products.avx2_bytes(YMM), quantizer=quantizer)


SSE41 = Isa(
    name="sse41",
    description="SSE4.1",
    architecture=X86_64,
    base=SCALAR,
    flags=("-msse4.1",),
    headers=("smmintrin.h", HALF_HEADER),
    registers=16,
    multiplies=(MULTIPLY_ADD_XMM, unfused(FLOAT)),
    products=x86_products.sse(unfused(XMM_SSE)),
    dot=x86_products.dot(XMM_SSE),
    math=_math("_mm", XMM_SSE, fuses=False),
    bytes=x86_products.sse_bytes(XMM_SSE),
    blocks=blocks.x86(x86_products.pmaddwd(XMM_SSE)),
    quads=x86_products.quads(XMM_SSE),
    byte_math=byte_math.x86(x86_products.dot(XMM_SSE).integers),
    pin=_PIN,
    pin_operand=_PIN_OPERAND,
    probe="__m128i* v = (__m128i*)p; v[0] = _mm_mullo_epi32(v[1], v[2]);",
)

AVX2 = Isa(
    name="avx2",
    description="AVX2 with FMA and F16C",
    architecture=X86_64,
    base=SSE41,
    flags=("-mavx2", "-mfma", "-mf16c"),
    headers=("immintrin.h",),
    registers=16,
    multiplies=(FMA_YMM, FMA_XMM, fused(FLOAT_F16C)),
    partial_multiplies=(FMA_PAIR,),
    products=x86_products.avx2(_fma("_mm256", YMM), _fma("_mm", XMM)),
    dot=x86_products.dot(YMM),
    math=_math("_mm256", YMM),
    bytes=_quantizing_bytes(YMM),
    blocks=blocks.x86(x86_products.pmaddwd(YMM)),
    quads=x86_products.quads(YMM, XMM),
    byte_math=byte_math.x86(x86_products.dot(YMM).integers),
    pin=_PIN,
    pin_operand=_PIN_OPERAND,
    probe="__m256i* v = (__m256i*)p; v[0] = _mm256_madd_epi16(v[1], v[2]);",
    memory_operands=True,
)

AVXVNNI = replace(
    AVX2,
    name="avxvnni",
    description="AVX-VNNI",
    base=AVX2,
    flags=(*AVX2.flags, "-mavxvnni"),
    products=(VNNI_YMM, VNNI_INT16_YMM, *AVX2.products),
    dot=x86_products.dot(YMM, VNNI_YMM),
    blocks=blocks.x86(x86_products.pmaddwd(YMM), VNNI_YMM),
    quads=x86_products.quads(YMM, XMM, vnni_name="dpbusd_avx_epi32"),
    probe="__m256i* v = (__m256i*)p; v[0] = _mm256_dpbusd_avx_epi32(v[0], v[1], v[2]);",
)

AVX512 = replace(
    AVX2,
    name="avx512",
    description="AVX-512 F, BW, DQ and VL",
    base=AVX2,
    flags=(*AVX2.flags, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"),
    registers=32,
    multiplies=(FMA_ZMM, *AVX2.multiplies),
    products=(*x86_products.avx512(_fma("_mm512", ZMM)), *AVX2.products),
    dot=x86_products.dot(ZMM),
    math=_math("_mm512", ZMM),
    blocks=blocks.x86(x86_products.pmaddwd(ZMM)),
    quads=x86_products.quads(ZMM, YMM, XMM),
    masks=ZMM_MASKS,
    bytes=_quantizing_bytes(ZMM),
    # Every CPU with AVX-512 has this instruction, but compilers want another flag for it.
    prefetch_to_write=Spelling('__asm__("prefetchw (%0)" : : "r"({0}))'),
    byte_math=byte_math.x86(x86_products.dot(ZMM).integers),
    probe="__m512i* v = (__m512i*)p; v[0] = _mm512_madd_epi16(v[1], v[2]);",
)

AVX512VNNI = replace(
    AVX512,
    name="avx512vnni",
    description="AVX-512 VNNI",
    base=AVX512,
    flags=(*AVX512.flags, "-mavx512vnni"),
    products=(VNNI_ZMM, VNNI_INT16_ZMM, *AVX512.products),
    dot=x86_products.dot(ZMM, VNNI_ZMM),
    blocks=blocks.x86(x86_products.pmaddwd(ZMM), VNNI_ZMM),
    quads=x86_products.quads(ZMM, YMM, XMM, vnni_name="dpbusd_epi32"),
    probe="__m512i* v = (__m512i*)p; v[0] = _mm512_dpbusd_epi32(v[0], v[1], v[2]);",
)

ISAS = (SSE41, AVX2, AVXVNNI, AVX512, AVX512VNNI)
