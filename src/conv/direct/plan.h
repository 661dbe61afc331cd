// What a direct convolution fixes at creation, and how it cuts a run into tasks.
#ifndef TILEWRIGHT_SRC_CONV_DIRECT_PLAN_H_
#define TILEWRIGHT_SRC_CONV_DIRECT_PLAN_H_

#include <cstddef>
#include <span>

#include "src/conv/direct/axis.h"
#include "src/conv/direct/layout.h"
#include "src/conv/problem.h"
#include "src/runtime/cpu.h"
#include "src/runtime/split.h"
#include "tilewright/microkernels/direct.h"

namespace tw::conv::direct {

inline constexpr tw_status kDeclined = {TW_UNSUPPORTED, "geometry: a matrix product is faster"};

struct Program {
  // Sets all but the last four fields.
  void SetFilter(const Filter& of, std::span<const tw_direct_kernel* const> with, const Layout& in);

  Filter filter;
  std::span<const tw_direct_kernel* const> tiles;  // Narrowest first.
  Layout layout;
  Axis rows;
  Axis columns;            // Its taps are the words of a row of the filter.
  size_t capacity;         // The cells that a worker has for each slice and plane of the filter.
  size_t pass_blocks;      // The blocks that a patch is sized for.
  size_t cached_bytes;     // A larger input probably comes from memory.
  const uint8_t* padding;  // A pixel of it.
};

// A task's part of the output. Its rows and columns are a patch, small enough to stage at once.
struct Task {
  size_t image;
  Range planes;
  Range rows;
  Range columns;
  Range blocks;
  size_t pass_blocks;  // The blocks that are staged together.
  const tw_direct_kernel* kernel;
  bool prefetches;
};

// Both set the program's capacity and pass_blocks. The second is for cells that are pointers, and
// also sets cached_bytes.
void ChooseCapacity(const Cpu& cpu, Program& program);
void ChoosePointerCapacity(const Cpu& cpu, size_t most_pass_blocks, size_t value_bytes,
                           Program& program);

// The tile that covers this many pixels soonest.
const tw_direct_kernel* ChooseTile(std::span<const tw_direct_kernel* const> tiles, size_t pixels);

class Plan {
 public:
  Plan(const Program& program, const Images& images, size_t workers);

  [[nodiscard]] size_t tasks() const;
  [[nodiscard]] Task operator[](size_t index) const;

 private:
  const tw_direct_kernel* kernel_;
  size_t batch_;
  Split planes_;
  Split rows_;
  Split columns_;
  Split blocks_;  // Without one that overlaps its neighbour, which goes to the same task.
  size_t all_blocks_;
  size_t pass_blocks_;
  bool prefetches_;
};

}  // namespace tw::conv::direct

#endif  // TILEWRIGHT_SRC_CONV_DIRECT_PLAN_H_
