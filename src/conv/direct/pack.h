// Weights and staging tables in the form that a direct kernel reads.
#ifndef TILEWRIGHT_SRC_CONV_DIRECT_PACK_H_
#define TILEWRIGHT_SRC_CONV_DIRECT_PACK_H_

#include <cstddef>
#include <cstdint>

#include "src/conv/problem.h"
#include "src/runtime/memory.h"
#include "tilewright/microkernels/direct.h"

namespace tw::conv::direct {

// A staged word holds neighbouring pixels of one channel if a group has only one, and otherwise
// neighbouring channels of one pixel. A term is one word's worth of a group's channels, and a slice
// is the cell that has it: one term to a slice, or several if the kernel broadcasts.
struct Layout {
  bool in_place;
  size_t in_channels;
  size_t channels;  // Of the output.
  size_t nr;
  size_t blocks;
  size_t window;      // The values that a kernel reads from a pixel at once.
  bool short_pixels;  // Shorter than that.
  size_t cell_bytes;
  size_t cell_pixels;
  size_t row_cells;  // The cells that cover a row of the filter.
  size_t terms;
  size_t slice_terms;
  size_t slices;
  size_t plane_offsets;  // For one plane of the filter: [term][row][cell].
  size_t step_offsets;
  // Each plane has steps of its own, so that one in the padding can be skipped. Where that leaves
  // offsets to spare, the weights follow once more, in steps that run on from plane to plane.
  size_t plane_steps;
  size_t joined_steps;
  size_t block_steps;
  size_t step_words;  // Of weights.
  size_t part_words;  // A block's share of tw_direct_args::parts.

  // The last block ends at the last channel, if there are enough of them.
  [[nodiscard]] size_t FirstChannel(size_t block) const {
    return block + 1 < blocks || channels < nr ? block * nr : channels - nr;
  }
};

Layout ChooseLayout(const Filter& filter, const tw_direct_kernel& kernel);

struct Packed {
  tw_status Init(const Filter& filter, const QuantizedWeights& source,
                 const tw_direct_kernel& kernel, const Layout& layout,
                 const tw_allocator& allocator);

  [[nodiscard]] size_t bytes() const {
    return weights.bytes() + parts.bytes() + biases.bytes() + corrections.bytes() +
           multipliers.bytes() + windows.bytes() + orders.bytes() + padding.bytes();
  }

  Array<uint32_t> weights;  // [block][step][word]
  Array<uint32_t> parts;    // [block][word]
  Array<uint32_t> biases;   // [block][nr]
  // [plane + 1][block][nr]: what the input's zero point adds to a sum over the earlier planes. The
  // biases cancel that for the whole filter, so a plane that is skipped gives its share back.
  Array<uint32_t> corrections;
  Array<float> multipliers;  // [block][nr], or empty for raw sums.

  bool lone_tap = false;         // As in tw_direct_args, when no plane is skipped.
  bool biases_in_parts = false;  // So that `biases` is all zeros.

  // As in tw_stage_args, for each block. A paired kernel has only the start of each block's group.
  Array<uint32_t> windows;
  Array<uint32_t> orders;
  uint32_t flip = 0;
  Array<uint8_t> padding;  // A pixel of the input's zero point.
};

}  // namespace tw::conv::direct

#endif  // TILEWRIGHT_SRC_CONV_DIRECT_PACK_H_
