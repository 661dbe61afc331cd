// Exact conversion between f32 and f16 bit patterns, without hardware support.
//
// Kernels of every ISA include this file, so it uses only C headers and all of it is static: the
// linker must never keep one ISA's copy of a function for another ISA to call.
#ifndef TILEWRIGHT_SRC_RUNTIME_HALF_H_
#define TILEWRIGHT_SRC_RUNTIME_HALF_H_

#include <stdint.h>

namespace tw {

// The two algorithms have no branches, so that Float and Bits can be scalars or vectors alike.
template <typename Float, typename Bits>
static inline Float WidenHalf(Bits half) {
  const Bits shifted = (half & 0x7FFFU) << 13;
  const Bits normal = shifted + ((127U - 15U) << 23);
  const Bits infinite_or_nan = shifted | 0x7F800000U;
  // A subnormal half is the normal 2^-14 * (1 + fraction), less 2^-14. No f32 on the way is
  // subnormal, so this holds when the CPU flushes those.
  const Float subnormal = __builtin_bit_cast(Float, normal + (1U << 23)) - 0x1p-14F;
  const Bits finite = shifted < (1U << 23) ? __builtin_bit_cast(Bits, subnormal) : normal;
  const Bits magnitude = shifted >= (31U << 23) ? infinite_or_nan : finite;
  return __builtin_bit_cast(Float, magnitude | (half & 0x8000U) << 16);
}

template <typename Bits, typename Float>
static inline Bits NarrowToHalf(Float value) {
  constexpr uint32_t kSmallestNormal = (127U - 14U) << 23;
  constexpr uint32_t kOverflow = (127U + 16U) << 23;
  const Bits bits = __builtin_bit_cast(Bits, value);
  const Bits magnitude = bits & 0x7FFFFFFFU;
  // Just under half a step, plus the last kept bit, carries exactly when ties-to-even rounds up.
  const Bits normal = (magnitude - ((127U - 15U) << 23) + 0xFFFU + (magnitude >> 13 & 1U)) >> 13;
  // The last place of 0.5f is the step between subnormal halves, so the addition does the rounding.
  const Bits subnormal =
      __builtin_bit_cast(Bits, __builtin_bit_cast(Float, magnitude) + 0.5F) - 0x3F000000U;
  const Bits infinite_or_nan = magnitude > 0x7F800000U ? Bits{} + 0x7E00U : Bits{} + 0x7C00U;
  const Bits finite = magnitude < kSmallestNormal ? subnormal : normal;
  return (magnitude >= kOverflow ? infinite_or_nan : finite) | (bits >> 16 & 0x8000U);
}

static inline float HalfToFloat(uint16_t half) { return WidenHalf<float, uint32_t>(half); }

// Rounds to nearest even.
static inline uint16_t FloatToHalf(float value) {
  return static_cast<uint16_t>(NarrowToHalf<uint32_t>(value));
}

#if defined(__SSE2__) || defined(__wasm_simd128__)
using Floats = float __attribute__((vector_size(16)));
using FloatBits = uint32_t __attribute__((vector_size(16)));
using Halves = uint16_t __attribute__((vector_size(8)));

static inline Floats LoadHalves(const uint16_t* from) {
  Halves halves;
  __builtin_memcpy(&halves, from, sizeof(halves));
  return WidenHalf<Floats>(__builtin_convertvector(halves, FloatBits));
}

static inline void StoreHalves(uint16_t* to, Floats values) {
  const Halves halves = __builtin_convertvector(NarrowToHalf<FloatBits>(values), Halves);
  __builtin_memcpy(to, &halves, sizeof(halves));
}
#endif

}  // namespace tw

#endif  // TILEWRIGHT_SRC_RUNTIME_HALF_H_
