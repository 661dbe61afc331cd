#include "tilewright/microkernels/requantization.h"

#include <cstdint>

tw_requantization tw_make_requantization(int32_t zero_point, int32_t min, int32_t max) {
  return {.min_product = static_cast<float>(min - zero_point),
          .max_product = static_cast<float>(max - zero_point),
          .zero_point_above_min = static_cast<uint16_t>(zero_point - min) * 0x00010001U,
          .max_above_min = static_cast<uint8_t>(max - min) * 0x01010101U,
          .min = static_cast<uint8_t>(min) * 0x01010101U};
}
