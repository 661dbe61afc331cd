// Runs an f32 or f16 depthwise convolution on kernels that know its filter, and find the padding.
#include <algorithm>
#include <utility>

#include "src/ops/conv/direct/f32/executor.h"
#include "src/ops/conv/direct/runner.h"
#include "src/runtime/sizes.h"

namespace tw::conv::direct::f32 {
namespace {

// With this many times FloatExecutor::cached_values, all the data comes from memory.
constexpr size_t kStreamedCaches = 3;

// Fewer columns leave much of a tile empty.
constexpr size_t kNarrowOutput = 4;

// Whether tiles run down the image. That changes the order of a sum, so it is decided from the
// image's shape, and results do not depend on the threads.
bool Transposes(const Images& images) {
  const auto [planes, rows, columns] = images.out_dims;
  return columns < kNarrowOutput && rows > columns;
}

// A tile of several rows cannot stop short of its width, so at the end of a row it overlaps the one
// before. It is slow if that adds much to the work, or if the output is smaller than itself.
bool FitsWell(const tw_direct_f32_kernel& tile, Size out) {
  return out.rows > 1 && out.columns >= tile.mr &&
         3 * RoundUp(out.columns, tile.mr) <= 4 * out.columns;
}

const tw_direct_f32_kernel& ChooseSlidingTile(const FloatExecutor& conv, const Images& images) {
  Size out = {images.out_dims[kH], images.out_dims[kW]};
  if (Transposes(images)) std::swap(out.rows, out.columns);
  if (conv.setup.filter.stride[kW] > 1) {
    // Reading the input takes longest. From memory, the smallest tile reads it most nearly in
    // order.
    const bool streams = conv.CountValues(images) > kStreamedCaches * conv.cached_values;
    const tw_direct_f32_kernel& largest = conv.widest();
    const bool suits = largest.rows > 1 ? FitsWell(largest, out) : out.columns > conv.tiles[0]->mr;
    return suits && !streams ? largest : *conv.tiles[0];
  }

  // A load costs a sixth of what an output does.
  const auto cost = [&](const tw_direct_f32_kernel* tile) {
    const size_t halo = tile->sliding_taps - 1;
    const size_t sixths =
        size_t{6} * tile->rows * tile->mr + (tile->rows + halo) * (tile->mr + halo);
    const uint64_t tiles =
        uint64_t{DivideUp(out.rows, tile->rows)} * DivideUp(out.columns, tile->mr);
    return std::pair(tile->rows > 1 && !FitsWell(*tile, out), tiles * sixths);
  };
  return **std::ranges::min_element(conv.tiles, {}, cost);
}

struct SlidingMultiplier {
  void Run(Range blocks, size_t plane) const {
    const TaskImage image(conv.setup.filter, images, task);
    const Window depth = image.window(kT);
    const Range planes = depth.TapsInside(plane);
    tw_direct_f32_args args = conv.Arguments(images, task, blocks, plane, image.patch());
    if (planes.size() != 0) args.cells = image.InputAt(depth.Position(plane, planes.begin));
    args.cell_stride = images.in_pixel_stride;
    args.cell_row_stride = images.in_row_stride();
    args.weights = (Transposes(images) ? conv.transposed_weights : conv.weights) +
                   blocks.begin * args.weight_block_stride +
                   planes.begin * conv.plan.layout.plane_steps * conv.plan.tap_bytes();
    args.window = {
        .planes = planes.size(),
        .plane_stride = depth.dilation * images.in_plane_stride(),
        .rows = static_cast<ptrdiff_t>(images.in_dims[kH]),
        .columns = static_cast<ptrdiff_t>(images.in_dims[kW]),
        .first_row = static_cast<ptrdiff_t>(image.window(kH).Position(task.rows.begin)),
        .first_column = static_cast<ptrdiff_t>(image.window(kW).Position(task.columns.begin))};
    if (Transposes(images)) Transpose(args);
    kernel.run(&args);
    conv.Finish(images, task, blocks, plane);
  }

  static void Transpose(tw_direct_f32_args& args) {
    std::swap(args.rows, args.columns);
    std::swap(args.cell_stride, args.cell_row_stride);
    std::swap(args.out_pixel_stride, args.out_row_stride);
    std::swap(args.window.rows, args.window.columns);
    std::swap(args.window.first_row, args.window.first_column);
    args.prefetches = false;
  }

  const FloatExecutor& conv;
  const tw_direct_f32_kernel& kernel;
  const Images& images;
  const Task& task;
};

}  // namespace

void FloatExecutor::RunSliding(const Images& images, const Workers& workers) const {
  const tw_direct_f32_kernel& tile = ChooseSlidingTile(*this, images);
  const auto multiplier = [&](const Task& task, std::byte* /*scratch*/) {
    return SlidingMultiplier{*this, tile, images, task};
  };
  if (setup.filter.kernel[kT] == 1 && workers.count() == 1 && !images.epilogue->has_pass()) {
    // No patch has to stay in a cache, and cutting tasks takes as long as a tiny layer.
    return workers.Run(images.batch, [&](size_t image, std::byte* scratch) {
      const Task whole = {.image = image,
                          .planes = {0, images.out_dims[kT]},
                          .rows = {0, images.out_dims[kH]},
                          .columns = {0, images.out_dims[kW]},
                          .blocks = {0, plan.layout.blocks},
                          .pass_blocks = setup.pass_blocks,
                          .mr = tile.mr};
      RunTask(whole, multiplier(whole, scratch));
    });
  }
  const Size size = Transposes(images) ? Size{tile.mr, tile.rows} : Size{tile.rows, tile.mr};
  RunTasks(setup, images, size, workers, multiplier);
}

}  // namespace tw::conv::direct::f32
