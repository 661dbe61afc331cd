#include "src/conv/direct/task.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "src/runtime/sizes.h"

namespace tw::conv::direct {
namespace {

constexpr int64_t kNoPlane = -1;
constexpr ptrdiff_t kInPadding = -1;

size_t InChannels(const Filter& filter) { return filter.groups * filter.group_inputs; }

// A worker's arrays. With a null base it only measures them.
class Scratch {
 public:
  Scratch(const Program& program, std::byte* base) : base_(base) {
    const Layout& layout = program.layout;
    const size_t planes = program.filter.kernel[0];
    const size_t pointers = program.capacity * layout.cell_pixels;
    const size_t pass_blocks = layout.in_place ? program.pass_blocks : 1;
    cells = Take<std::byte>(planes * layout.slices * program.capacity * layout.cell_bytes);
    pixels = Take<const uint8_t*>(layout.in_place ? 0 : pointers);
    offsets = Take<uint32_t>(planes * layout.plane_offsets);
    plane_offsets = Take<uint32_t>(layout.plane_offsets);
    staged_planes = Take<int64_t>(planes);
    row_starts = Take<size_t>(program.rows.taps());
    column_starts = Take<size_t>(program.columns.taps());
    positions = Take<int64_t>(program.capacity);
    row_offsets = Take<ptrdiff_t>(program.capacity);
    column_offsets = Take<ptrdiff_t>(pointers);
    initial = Take<uint32_t>(std::min(program.capacity * pass_blocks, layout.blocks) * layout.nr);
    const bool short_pixels = InChannels(program.filter) < layout.window;
    pixel_copies = Take<uint8_t>(short_pixels ? planes * pointers * layout.window : 0);
    const bool may_be_narrow = !layout.in_place || short_pixels;
    narrow_out =
        Take<std::byte>(may_be_narrow ? program.capacity * layout.nr * sizeof(int32_t) : 0);
  }

  [[nodiscard]] size_t bytes() const { return bytes_; }

  std::byte* cells;  // [slot][block][slice][row][column], with a slot for each filter plane.
  const uint8_t** pixels;
  uint32_t* offsets;
  uint32_t* plane_offsets;  // Within a slot.
  int64_t* staged_planes;   // The plane of the input that each slot holds.
  size_t* row_starts;
  size_t* column_starts;
  int64_t* positions;
  ptrdiff_t* row_offsets;  // Into a plane of the input, or kInPadding.
  ptrdiff_t* column_offsets;
  uint32_t* initial;
  uint8_t* pixel_copies;  // For pixels that are shorter than a window.
  std::byte* narrow_out;  // For outputs that are smaller than a tile.

 private:
  template <typename T>
  T* Take(size_t count) {
    T* const array = base_ != nullptr ? reinterpret_cast<T*>(base_ + bytes_) : nullptr;
    bytes_ += RoundUp(count * sizeof(T), kCacheLine);
    return array;
  }

  std::byte* base_;
  size_t bytes_ = 0;
};

class Runner {
 public:
  Runner(const Program& program, const Images& images, const Task& task, std::byte* scratch)
      : program_(program),
        layout_(program.layout),
        images_(images),
        task_(task),
        scratch_(program, scratch),
        columns_(std::max<size_t>(task.columns.size(), layout_.in_place ? 1 : task.kernel->mr)),
        cell_rows_(program.rows.Size(task.rows.size())),
        cell_columns_(program.columns.Size(columns_)),
        slice_bytes_(cell_rows_ * cell_columns_ * layout_.cell_bytes),
        slot_bytes_((layout_.in_place ? 1 : task.pass_blocks) * layout_.slices * slice_bytes_) {}

  void Run() {
    LayOutPatch();
    for (size_t block = task_.blocks.begin; block < task_.blocks.end; block += task_.pass_blocks) {
      const Range blocks = {block, std::min(block + task_.pass_blocks, task_.blocks.end)};
      std::fill_n(scratch_.staged_planes, program_.filter.kernel[0], kNoPlane);
      for (size_t plane = task_.planes.begin; plane < task_.planes.end; ++plane) {
        Multiply(blocks, plane, StagePlanes(blocks, plane));
      }
    }
  }

 private:
  // The position that the first tap of an output reads.
  [[nodiscard]] int64_t Origin(size_t dimension, size_t output) const {
    return static_cast<int64_t>(uint64_t{output} * program_.filter.stride[dimension]) -
           static_cast<int64_t>(images_.pad_before[dimension]);
  }

  [[nodiscard]] bool Inside(size_t dimension, int64_t position) const {
    return static_cast<uint64_t>(position) < images_.in_dims[dimension];
  }

  [[nodiscard]] ptrdiff_t Offset(size_t dimension, int64_t position, size_t stride) const {
    if (!Inside(dimension, position)) return kInPadding;
    return static_cast<ptrdiff_t>(static_cast<size_t>(position) * stride);
  }

  void LayOutPatch() {
    const size_t pixel_stride = images_.in_pixel_stride;
    program_.rows.LayOut(task_.rows.size(), Origin(1, task_.rows.begin), scratch_.row_starts,
                         scratch_.positions);
    for (size_t i = 0; i < cell_rows_; ++i) {
      scratch_.row_offsets[i] = Offset(1, scratch_.positions[i], images_.in_dims[2] * pixel_stride);
    }

    program_.columns.LayOut(columns_, Origin(2, task_.columns.begin), scratch_.column_starts,
                            scratch_.positions);
    const auto dilation = static_cast<int64_t>(program_.filter.dilation[2]);
    ptrdiff_t* column_offset = scratch_.column_offsets;
    for (size_t i = 0; i < cell_columns_; ++i) {
      int64_t position = scratch_.positions[i];
      for (size_t pixel = 0; pixel < layout_.cell_pixels; ++pixel, position += dilation) {
        *column_offset++ = Offset(2, position, pixel_stride);
      }
    }

    uint32_t* offset = scratch_.plane_offsets;
    for (size_t term = 0; term < layout_.terms; ++term) {
      const size_t start =
          term / layout_.slice_terms * slice_bytes_ + term % layout_.slice_terms * sizeof(uint32_t);
      for (size_t row = 0; row < program_.rows.taps(); ++row) {
        for (size_t word = 0; word < layout_.row_cells; ++word) {
          const size_t cell =
              scratch_.row_starts[row] * cell_columns_ + scratch_.column_starts[word];
          *offset++ = static_cast<uint32_t>(start + cell * layout_.cell_bytes);
        }
      }
    }
    std::fill(offset, scratch_.plane_offsets + layout_.plane_offsets, offset[-1]);
  }

  // Stages the planes of the input that a plane of the output reads, unless their slots still hold
  // them, and writes the steps' offsets. Returns the planes of the filter that are not in padding.
  Range StagePlanes(Range blocks, size_t out_plane) {
    const size_t planes = program_.filter.kernel[0];
    const size_t dilation = program_.filter.dilation[0];
    Range inside = {};
    uint32_t* offset = scratch_.offsets;
    for (size_t i = 0; i < planes; ++i) {
      const int64_t plane = Origin(0, out_plane) + static_cast<int64_t>(uint64_t{i} * dilation);
      if (!Inside(0, plane)) continue;
      inside = {inside.size() == 0 ? i : inside.begin, i + 1};
      const size_t slot = static_cast<size_t>(plane) / dilation % planes;
      if (std::exchange(scratch_.staged_planes[slot], plane) != plane) Stage(blocks, plane, slot);
      for (size_t step = 0; step < layout_.plane_offsets; ++step) {
        *offset++ = scratch_.plane_offsets[step] + static_cast<uint32_t>(slot * slot_bytes_);
      }
    }
    return inside;
  }

  void Stage(Range blocks, int64_t plane, size_t slot) {
    std::byte* const cells = scratch_.cells + slot * slot_bytes_;
    if (layout_.in_place) return PointAt(plane, reinterpret_cast<const uint8_t**>(cells), slot);
    if (std::exchange(pointed_plane_, plane) != plane) PointAt(plane, scratch_.pixels, 0);
    const Packed& packed = program_.packed;
    const size_t first_slice = blocks.begin * layout_.slices;
    const tw_stage_args args = {
        .cells = cell_rows_ * cell_columns_,
        .slices = blocks.size() * layout_.slices,
        .cell_pixels = layout_.cell_pixels,
        .pixels = scratch_.pixels,
        .windows = &packed.windows[first_slice * layout_.nr / task_.kernel->lanes],
        .orders = &packed.orders[first_slice * layout_.cell_pixels * layout_.nr],
        .flip = packed.flip,
        .to = cells,
        .slice_stride = slice_bytes_,
    };
    task_.kernel->stage(&args);
  }

  void PointAt(int64_t plane, const uint8_t** table, size_t slot) const {
    const auto [planes, rows, columns] = images_.in_dims;
    const size_t plane_bytes = rows * columns * images_.in_pixel_stride;
    const auto* const in = reinterpret_cast<const uint8_t*>(images_.in);
    const uint8_t* const first =
        in + (task_.image * planes + static_cast<size_t>(plane)) * plane_bytes;
    const uint8_t* const padding = program_.packed.padding.data();
    const size_t row_pixels = cell_columns_ * layout_.cell_pixels;
    const ptrdiff_t* const column_offsets = scratch_.column_offsets;
    const uint8_t** pixels = table;
    for (size_t i = 0; i < cell_rows_; ++i, pixels += row_pixels) {
      if (scratch_.row_offsets[i] == kInPadding) {
        std::fill_n(pixels, row_pixels, padding);
        continue;
      }
      const uint8_t* const row = first + scratch_.row_offsets[i];
      for (size_t j = 0; j < row_pixels; ++j) {
        pixels[j] = column_offsets[j] == kInPadding ? padding : row + column_offsets[j];
      }
    }
    if (InChannels(program_.filter) < layout_.window) {
      const size_t planes_left =
          (images_.batch - task_.image) * planes - static_cast<size_t>(plane);
      CopyShortPixels({table, pixels}, slot, first, planes_left * plane_bytes, plane_bytes);
    }
  }

  // A window may run on into the next pixels, but neither into a gap nor past the input's end.
  void CopyShortPixels(std::span<const uint8_t*> pixels, size_t slot, const uint8_t* plane,
                       size_t bytes_left, size_t plane_bytes) const {
    const size_t channels = InChannels(program_.filter);
    const bool has_gaps = images_.in_pixel_stride != channels;
    if (!has_gaps && bytes_left >= plane_bytes + layout_.window) return;
    uint8_t* copy = scratch_.pixel_copies + slot * pixels.size() * layout_.window;
    for (const uint8_t*& pixel : pixels) {
      if (pixel == program_.packed.padding.data()) continue;
      if (has_gaps || static_cast<size_t>(pixel - plane) + layout_.window > bytes_left) {
        pixel = static_cast<uint8_t*>(std::memcpy(copy, pixel, channels));
        copy += layout_.window;
      }
    }
  }

  void Multiply(Range blocks, size_t out_plane, Range filter_planes) {
    const Packed& packed = program_.packed;
    const size_t first_lane = blocks.begin * layout_.nr;
    const uint32_t* const before =
        &packed.corrections[filter_planes.begin * packed.biases.size() + first_lane];
    const uint32_t* const after = before + filter_planes.size() * packed.biases.size();
    for (size_t i = 0; i < blocks.size() * layout_.nr; ++i) {
      scratch_.initial[i] = packed.biases[first_lane + i] - (after[i] - before[i]);
    }

    const bool raw = packed.multipliers.size() == 0;
    const size_t value_bytes = raw ? sizeof(int32_t) : 1;
    const size_t first_channel = layout_.FirstChannel(blocks.begin);
    const size_t channels = std::min(blocks.end * layout_.nr, layout_.channels) - first_channel;
    const auto [planes, rows, columns] = images_.out_dims;
    const size_t first_pixel =
        ((task_.image * planes + out_plane) * rows + task_.rows.begin) * columns +
        task_.columns.begin;
    const size_t plane_words = layout_.plane_steps * layout_.step_words;
    const size_t block_words = program_.filter.kernel[0] * plane_words;
    const tw_direct_args args = {
        .rows = task_.rows.size(),
        .columns = columns_,
        .channels = std::max(channels, layout_.nr),
        .cells = scratch_.cells,
        .cell_row_stride = cell_columns_ * layout_.cell_bytes,
        .cell_block_stride = layout_.slices * slice_bytes_,
        .steps = filter_planes.size() * layout_.plane_steps,
        .offsets = scratch_.offsets,
        .first_channel = first_channel,
        .flip = packed.flip,
        .parts = reinterpret_cast<const int32_t*>(packed.parts.data()) +
                 blocks.begin * layout_.part_words,
        .weights = &packed.weights[blocks.begin * block_words + filter_planes.begin * plane_words],
        .weight_block_stride = block_words * sizeof(uint32_t),
        .initial = reinterpret_cast<const int32_t*>(scratch_.initial),
        .multipliers = raw ? nullptr : &packed.multipliers[first_lane],
        .requantization = program_.requantization,
        .out = images_.out + first_pixel * images_.out_pixel_stride + first_channel * value_bytes,
        .out_pixel_stride = images_.out_pixel_stride,
        .out_row_stride = columns * images_.out_pixel_stride,
    };
    if (args.channels == channels && args.columns == task_.columns.size()) {
      task_.kernel->run(&args);
    } else {
      MultiplyNarrow(args, value_bytes, channels);
    }
  }

  // Computes whole tiles aside, and copies out the part that exists.
  void MultiplyNarrow(const tw_direct_args& args, size_t value_bytes, size_t channels) const {
    tw_direct_args aside = args;
    aside.out = scratch_.narrow_out;
    aside.out_pixel_stride = args.channels * value_bytes;
    aside.out_row_stride = args.columns * aside.out_pixel_stride;
    task_.kernel->run(&aside);
    for (size_t row = 0; row < args.rows; ++row) {
      std::byte* const to = static_cast<std::byte*>(args.out) + row * args.out_row_stride;
      const std::byte* const from = scratch_.narrow_out + row * aside.out_row_stride;
      for (size_t i = 0; i < task_.columns.size(); ++i) {
        std::memcpy(to + i * args.out_pixel_stride, from + i * aside.out_pixel_stride,
                    channels * value_bytes);
      }
    }
  }

  const Program& program_;
  const Layout& layout_;
  const Images& images_;
  const Task& task_;
  const Scratch scratch_;
  const size_t columns_;  // At least a tile.
  const size_t cell_rows_;
  const size_t cell_columns_;
  const size_t slice_bytes_;
  const size_t slot_bytes_;
  int64_t pointed_plane_ = kNoPlane;  // The one that Scratch::pixels leads into.
};

}  // namespace

size_t ScratchBytes(const Program& program) { return Scratch(program, nullptr).bytes(); }

void RunTask(const Program& program, const Images& images, const Task& task, std::byte* scratch) {
  Runner(program, images, task, scratch).Run();
}

}  // namespace tw::conv::direct
