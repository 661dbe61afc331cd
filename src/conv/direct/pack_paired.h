// The weights of the kernels whose lanes pick their inputs in pairs that cannot saturate.
#ifndef TILEWRIGHT_SRC_CONV_DIRECT_PACK_PAIRED_H_
#define TILEWRIGHT_SRC_CONV_DIRECT_PACK_PAIRED_H_

#include <cstddef>

#include "src/conv/direct/pack.h"

namespace tw::conv::direct {

inline constexpr size_t kWindowQuads = TW_STAGE_WINDOW / 4;

// Whether nearly every window finds safe pairs. One that does not takes twice as long.
bool WeightsPair(const Filter& filter, const QuantizedWeights& weights,
                 const tw_direct_kernel& kernel);

// Writes a block's indices and weights, and where its group starts.
void PackPaired(const Filter& filter, const QuantizedWeights& source,
                const tw_direct_kernel& kernel, const Layout& layout, size_t block, Packed& packed);

}  // namespace tw::conv::direct

#endif  // TILEWRIGHT_SRC_CONV_DIRECT_PACK_PAIRED_H_
