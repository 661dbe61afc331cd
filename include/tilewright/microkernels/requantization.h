// The last step of every kernel whose output is uint8 or int8:
//
//   y = clamp(round_half_even(float(sum) * multiplier) + zero_point, min, max)
#ifndef TILEWRIGHT_MICROKERNELS_REQUANTIZATION_H_
#define TILEWRIGHT_MICROKERNELS_REQUANTIZATION_H_

#include "tilewright/core.h"

#ifdef __cplusplus
extern "C" {
#endif

// Narrow values repeat to fill 32 bits, which most CPUs broadcast with nothing but a load.
typedef struct tw_requantization {
  float min_product;              // min - zero_point
  float max_product;              // max - zero_point
  uint32_t zero_point_above_min;  // Two int16.
  uint32_t max_above_min;         // Four bytes.
  uint32_t min;                   // Four bytes.
} tw_requantization;

// All three lie in the range of the output's type, and min <= max.
TW_API tw_requantization tw_make_requantization(int32_t zero_point, int32_t min, int32_t max);

#ifdef __cplusplus
}
#endif

#endif  // TILEWRIGHT_MICROKERNELS_REQUANTIZATION_H_
