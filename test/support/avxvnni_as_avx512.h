// No emulator has AVX-VNNI. Included ahead of its kernels, this gives them the AVX-512 encoding of
// the same instructions, which runs everything about them but that encoding.
#ifndef TILEWRIGHT_TEST_SUPPORT_AVXVNNI_AS_AVX512_H_
#define TILEWRIGHT_TEST_SUPPORT_AVXVNNI_AS_AVX512_H_

#include <immintrin.h>

#define _mm_dpbusd_avx_epi32 _mm_dpbusd_epi32
#define _mm_dpwssd_avx_epi32 _mm_dpwssd_epi32
#define _mm256_dpbusd_avx_epi32 _mm256_dpbusd_epi32
#define _mm256_dpwssd_avx_epi32 _mm256_dpwssd_epi32

#endif  // TILEWRIGHT_TEST_SUPPORT_AVXVNNI_AS_AVX512_H_
