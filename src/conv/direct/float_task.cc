#include "src/conv/direct/float_task.h"

#include <algorithm>
#include <array>
#include <utility>

#include "src/conv/direct/patch.h"
#include "src/conv/direct/scratch.h"
#include "src/runtime/sizes.h"

namespace tw::conv::direct {
namespace {

// Along T, H and W.
using Taps = std::array<Range, TW_MAX_CONV_RANK>;

// An input that is larger is unlikely to be in any cache.
constexpr size_t kMaxCachedBytes = size_t{4} << 20;
constexpr size_t kMaxPrefetchedRows = 3;

// Whether a tap on the padding is skipped or multiplied by zero shows in the sign of a zero, and
// with a weight that is not finite. So it follows from a pixel's place in the image, and never from
// its place in a task.
class Runner {
 public:
  Runner(const FloatProgram& program, const Images& images, const Task& task, std::byte* scratch)
      : program_(program),
        filter_(program.filter),
        images_(images),
        task_(task),
        scratch_(program, scratch),
        patch_(program, images, task, scratch_) {
    PlanPrefetch();
  }

  void Run() {
    std::fill_n(scratch_.staged_planes, filter_.kernel[0], kNoPlane);
    for (size_t block = task_.blocks.begin; block < task_.blocks.end; block += task_.pass_blocks) {
      blocks_ = {block, std::min(block + task_.pass_blocks, task_.blocks.end)};
      for (plane_ = task_.planes.begin; plane_ < task_.planes.end; ++plane_) {
        taps_[0] = AtLeastOne(patch_.TapsInside(0, plane_));
        ForEachRun(1, task_.rows, [&](Range rows) { RunRows(rows); });
      }
    }
  }

 private:
  // Calls run(outputs) for the runs of outputs that have the same taps, with those in taps_.
  template <typename RunOutputs>
  void ForEachRun(size_t dimension, Range outputs, RunOutputs run) {
    for (size_t begin = 0, end = 0; begin < outputs.size(); begin = end) {
      const Range taps = patch_.TapsInside(dimension, outputs.begin + end++);
      while (end < outputs.size() && patch_.TapsInside(dimension, outputs.begin + end) == taps)
        ++end;
      taps_[dimension] = AtLeastOne(taps);
      run(Range{begin, end});
    }
  }

  // Near the top and the bottom, runs of columns would be too small to fill a tile.
  void RunRows(Range rows) {
    const Region& interior = patch_.interior();
    if (program_.kernel().feed == TW_DIRECT_BROADCAST && taps_[1].size() == filter_.kernel[1] &&
        images_.out_dims[1] > filter_.kernel[1]) {
      return ForEachRun(2, task_.columns, [&](Range columns) { Multiply({rows, columns}); });
    }
    taps_[2] = {0, filter_.kernel[2]};
    if (rows != interior.rows) return Multiply({rows, {0, task_.columns.size()}});
    Multiply(interior);
    Multiply({rows, {0, interior.columns.begin}});
    Multiply({rows, {interior.columns.end, task_.columns.size()}});
  }

  void Multiply(const Region& region) {
    if (region.size() == 0) return;
    const size_t nr = program_.layout.nr;
    const size_t first_term = blocks_.begin * program_.terms;
    const bool picks = program_.kernel().feed == TW_DIRECT_LANES;
    const auto [planes, rows, columns] = images_.out_dims;
    const size_t first_pixel =
        ((task_.image * planes + plane_) * rows + task_.rows.begin + region.rows.begin) * columns +
        task_.columns.begin + region.columns.begin;
    tw_direct_f32_args args = {
        .rows = region.rows.size(),
        .columns = region.columns.size(),
        .steps = steps(),
        .terms = program_.terms,
        .block_count = blocks_.size(),
        .blocks = &program_.blocks[blocks_.begin],
        .bias = &program_.bias[blocks_.begin * nr],
        .weights = &program_.weights[blocks_.begin * program_.block_floats()],
        .weight_block_stride = program_.block_floats() * sizeof(float),
        .windows = picks ? &program_.windows[first_term * nr / program_.kernel().lanes] : nullptr,
        .orders = picks ? &program_.orders[first_term * nr] : nullptr,
        .clamp = program_.clamp,
        .out = images_.out + first_pixel * images_.out_pixel_stride,
        .out_pixel_stride = images_.out_pixel_stride,
        .out_row_stride = columns * images_.out_pixel_stride,
        .prefetch_count = region.columns.size() > task_.kernel->mr ? prefetch_count_ : 0,
        .prefetch_distances = prefetch_distances_.data(),
        .prefetch_bytes = prefetch_bytes_,
    };
    const int64_t first_plane = patch_.Position(0, plane_, taps_[0].begin);
    if (region == patch_.interior() && patch_.Inside(0, first_plane)) {
      ReadPixels(first_plane, args);
    } else {
      ReadPointers(region, args);
    }
    const bool slides = task_.kernel->sliding_taps != 0;
    (slides ? task_.kernel : ChooseTile(program_.tiles, region.size()))->run_f32(&args);
  }

  void ReadPixels(int64_t first_plane, tw_direct_f32_args& args) const {
    args.cells = patch_.InteriorOf(first_plane);
    args.cell_stride = filter_.stride[2] * images_.in_pixel_stride;
    args.cell_row_stride = filter_.stride[1] * patch_.row_bytes();
    // Where the channels of a row of taps touch, they are the terms of one step.
    const bool rows_touch = program_.kernel().feed == TW_DIRECT_BROADCAST &&
                            filter_.dilation[2] == 1 &&
                            images_.in_pixel_stride == args.terms * sizeof(float);
    const size_t step_taps = rows_touch ? filter_.kernel[2] : 1;
    args.terms *= step_taps;
    args.step_count = WriteSteps(step_taps, scratch_.pixel_offsets, [&](size_t i) {
      return (i - taps_[0].begin) * filter_.dilation[0] * patch_.plane_bytes();
    });
  }

  void ReadPointers(const Region& region, tw_direct_f32_args& args) const {
    const size_t slot_bytes = patch_.cells() * sizeof(float*);
    args.pointers = true;
    args.cell_stride = sizeof(float*);
    args.cell_row_stride = patch_.cell_columns() * sizeof(float*);
    args.cells = scratch_.cells + region.rows.begin * args.cell_row_stride +
                 region.columns.begin * sizeof(float*);
    const size_t step_taps = std::max<size_t>(task_.kernel->sliding_taps, 1);
    args.step_count = WriteSteps(step_taps, scratch_.cell_offsets, [&](size_t i) {
      const int64_t plane = patch_.Position(0, plane_, i);
      const size_t slot = patch_.SlotOf(plane);
      if (std::exchange(scratch_.staged_planes[slot], plane) != plane) {
        patch_.PointAt(plane, slot,
                       reinterpret_cast<const uint8_t**>(scratch_.cells + slot * slot_bytes));
      }
      return slot * slot_bytes;
    });
  }

  // Takes the taps' offsets from those for one plane, shifted for each. Returns how many it wrote.
  template <typename Shift>
  size_t WriteSteps(size_t step_taps, const uint32_t* offsets, Shift shift) const {
    const size_t tap_bytes = program_.tap_floats() * sizeof(float);
    tw_direct_step* step = steps();
    for (size_t t = taps_[0].begin; t < taps_[0].end; ++t) {
      const size_t base = shift(t);
      for (size_t h = taps_[1].begin; h < taps_[1].end; ++h) {
        for (size_t w = taps_[2].begin; w < taps_[2].end; w += step_taps) {
          const size_t tap = h * filter_.kernel[2] + w;
          *step++ = {static_cast<uint32_t>(base + offsets[tap]),
                     static_cast<uint32_t>((t * program_.layout.plane_offsets + tap) * tap_bytes)};
        }
      }
    }
    return static_cast<size_t>(step - steps());
  }

  // The rows of the input that a row of outputs is the first to read, a tile ahead.
  void PlanPrefetch() {
    const size_t planes = images_.batch * images_.in_dims[0];
    if (planes * patch_.plane_bytes() <= kMaxCachedBytes || filter_.stride[2] > filter_.kernel[2])
      return;
    const size_t tile_pixels = task_.kernel->mr * filter_.stride[2];
    prefetch_bytes_ = tile_pixels * program_.layout.nr * sizeof(float);
    prefetch_count_ = std::min({filter_.stride[1], filter_.kernel[1], kMaxPrefetchedRows});
    for (size_t i = 0; i < prefetch_count_; ++i) {
      prefetch_distances_[i] = static_cast<ptrdiff_t>((tile_pixels + task_.kernel->sliding_taps) *
                                                          images_.in_pixel_stride -
                                                      i * filter_.dilation[1] * patch_.row_bytes());
    }
  }

  [[nodiscard]] tw_direct_step* steps() const {
    return reinterpret_cast<tw_direct_step*>(scratch_.offsets);
  }

  const FloatProgram& program_;
  const Filter& filter_;
  const Images& images_;
  const Task& task_;
  const Scratch scratch_;
  const Patch patch_;
  size_t prefetch_count_ = 0;
  size_t prefetch_bytes_ = 0;
  std::array<ptrdiff_t, kMaxPrefetchedRows> prefetch_distances_ = {};

  // Where the loops are.
  Range blocks_ = {};
  size_t plane_ = 0;
  Taps taps_ = {};
};

}  // namespace

void RunTask(const FloatProgram& program, const Images& images, const Task& task,
             std::byte* scratch) {
  Runner(program, images, task, scratch).Run();
}

}  // namespace tw::conv::direct
