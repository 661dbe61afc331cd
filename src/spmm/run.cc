// Running an SpMM: dividing it into tasks, and each task into strips of pixels.
#include <algorithm>
#include <cstdint>
#include <numeric>

#include "src/runtime/arguments.h"
#include "src/runtime/elements.h"
#include "src/runtime/workers.h"
#include "src/spmm/operator.h"

namespace tw::spmm {
namespace {

using Tiles = std::span<const tw_spmm_kernel* const>;

// Copying aligns the inputs and keeps them out of each other's cache sets, which pays only if each
// is then used this often.
constexpr size_t kMinUsesToCopy = 16;

// With this many uses of each input, fetching the inputs is a small part of a task.
constexpr size_t kMinUsesPerTask = 24;

// Equal cores do best with one task each. Unequal ones need spare tasks to finish together.
constexpr size_t kTasksPerMixedWorker = 4;

// Tasks meet at multiples of a cache line's worth of pixels, where the tile allows it.
constexpr size_t kPixelGrain = 16;

struct Strip {
  const tw_spmm_kernel* kernel;
  size_t pixels;
};

// The first strip of `left` pixels. The last two tiles share what remains evenly, since a narrow
// tile costs nearly as much as a middling one.
Strip NextStrip(Tiles tiles, size_t left, size_t max_pixels) {
  const size_t mr = tiles.back()->mr;
  if (left > 2 * mr) return {tiles.back(), std::min(max_pixels, left - mr - 1) / mr * mr};
  const size_t wanted = left > mr ? DivideUp(left, 2) : left;
  const tw_spmm_kernel* kernel =
      *std::ranges::find_if(tiles, [&](const tw_spmm_kernel* tile) { return tile->mr >= wanted; });
  return {kernel, std::min<size_t>(left, kernel->mr)};
}

struct Interval {
  size_t begin;
  size_t end;
};

Interval Part(size_t total, size_t parts, size_t index) {
  return {PartStart(total, parts, index), PartStart(total, parts, index + 1)};
}

struct Job {
  const tw_spmm& op;
  size_t m;
  const std::byte* in;
  size_t in_stride;
  std::byte* out;
  size_t out_stride;

  [[nodiscard]] bool ReadsInPlace(const Strip& strip, Interval panels) const {
    const tw_spmm_kernel& kernel = *strip.kernel;
    if (kernel.operand_type != kernel.type || strip.pixels % kernel.mr != 0 || op.nonzeros == 0) {
      return false;
    }
    // A contiguous column of inputs is already what a copy would make.
    return in_stride == 1 || uint64_t{op.uses_per_input} * (panels.end - panels.begin) <
                                 uint64_t{kMinUsesToCopy} * op.packed.panels;
  }

  void RunStrip(const Strip& strip, size_t x, Interval panels, std::byte* scratch) const {
    const PackedWeights& packed = op.packed;
    const tw_spmm_kernel& kernel = *strip.kernel;
    const size_t element_bytes = BytesOf(kernel.type);
    const size_t sum_bytes = BytesOf(kernel.sum_type);
    const size_t padded = std::max<size_t>(strip.pixels, kernel.mr);
    const bool in_place = ReadsInPlace(strip, panels);

    tw_spmm_operands operands = {.m = strip.pixels,
                                 .in = scratch,
                                 .in_stride = in_place ? in_stride : padded,
                                 .bias = nullptr,
                                 .partials = nullptr,
                                 .partial_stride = padded,
                                 .out = nullptr,
                                 .out_stride = out_stride,
                                 .clamp = op.clamp ? &*op.clamp : nullptr};
    for (size_t r = 0; r < packed.range_count; ++r) {
      const ColumnRange& range = packed.ranges[r];
      if (range.used_count != 0) {
        const std::byte* source = in + (range.first * in_stride + x) * element_bytes;
        if (in_place) {
          operands.in = source;
        } else {
          kernel.copy(strip.pixels, range.used, range.used_count, source, in_stride, scratch, padded);
        }
      }
      for (size_t panel = panels.begin; panel < panels.end; ++panel) {
        const size_t row = panel * packed.panel_rows;
        operands.bias = r == 0 ? op.bias.data() + row * sum_bytes : nullptr;
        if (packed.range_count > 1) {
          const size_t band_row = (panel - panels.begin) * packed.panel_rows;
          operands.partials = scratch + op.strips.partials_offset + band_row * padded * sum_bytes;
        }
        if (r + 1 == packed.range_count) operands.out = out + (row * out_stride + x) * element_bytes;
        kernel.multiply(&packed.blocks[r * packed.panels + panel], &operands);
      }
    }
  }

  void RunTask(Interval pixels, Interval panels, std::byte* scratch) const {
    const Tiles tiles = op.selection.ForThisThread().tiles;
    for (size_t first = panels.begin; first < panels.end; first += op.strips.band_panels) {
      const Interval band = {first, std::min(first + op.strips.band_panels, panels.end)};
      for (size_t x = pixels.begin; x < pixels.end;) {
        const Strip strip = NextStrip(tiles, pixels.end - x, op.strips.pixels);
        RunStrip(strip, x, band, scratch);
        x += strip.pixels;
      }
    }
  }

  // The order of magnitude only: a step of one vector takes about 4 cycles.
  [[nodiscard]] uint64_t Cycles() const {
    const uint64_t rows_moved = op.n + op.packed.used_columns.size();
    return (op.packed.steps + rows_moved) * (m / 4 + 4);
  }

  void Run(Workers& workers) const {
    if (workers.count() > 1) workers.LimitTo(Cycles());
    if (workers.count() == 1) {
      workers.Run(1, [&](size_t /*task*/, std::byte* scratch) {
        RunTask({0, m}, {0, op.packed.panels}, scratch);
      });
      return;
    }

    // Tasks that split the panels write whole rows and read only their own weights, but each reads
    // all the inputs. So panels are split while that stays cheap, and pixels after that.
    const size_t tasks = workers.count() * (op.mixed_cores ? kTasksPerMixedWorker : 1);
    const size_t grain = std::gcd<size_t>(op.selection.main->tiles.back()->mr, kPixelGrain);
    const size_t grains = DivideUp(m, grain);
    const size_t most_pixel_parts = DivideUp(m, op.selection.main->tiles.back()->mr);
    size_t panel_parts = std::max(op.uses_per_input / kMinUsesPerTask, DivideUp(tasks, most_pixel_parts));
    panel_parts = std::min({panel_parts, op.packed.panels, tasks});
    while (tasks % panel_parts != 0 && tasks / panel_parts < most_pixel_parts) --panel_parts;
    const size_t pixel_parts = std::min(tasks / panel_parts, most_pixel_parts);

    workers.Run(pixel_parts * panel_parts, [&](size_t task, std::byte* scratch) {
      const Interval pixels = Part(grains, pixel_parts, task % pixel_parts);
      RunTask({pixels.begin * grain, std::min(pixels.end * grain, m)},
              Part(op.packed.panels, panel_parts, task / pixel_parts), scratch);
    });
  }
};

}  // namespace
}  // namespace tw::spmm

size_t tw_spmm_workspace_size(const tw_spmm* op, size_t num_threads) {
  return op != nullptr ? tw::WorkspaceSize(op->strips.worker_bytes, num_threads) : 0;
}

tw_status tw_spmm_run(const tw_spmm* op, size_t m, const void* in, size_t in_stride, void* out,
                      size_t out_stride, void* workspace, size_t workspace_size,
                      const tw_threads* threads) {
  if (op == nullptr) return tw::Invalid("op: is null");
  const size_t element_bytes = tw::BytesOf(op->layout().type);
  TW_CHECK_DIMENSION("m", m);
  TW_CHECK_MATRIX("in", in, op->k, m, in_stride, element_bytes);
  TW_CHECK_MATRIX("out", out, op->n, m, out_stride, element_bytes);
  tw::Workers workers;
  TW_RETURN_IF_ERROR(workers.Init(threads, workspace, workspace_size, op->strips.worker_bytes));
  if (m == 0 || op->n == 0) return tw::kOk;

  const tw::spmm::Job job = {
      *op, m, static_cast<const std::byte*>(in), in_stride, static_cast<std::byte*>(out), out_stride};
  job.Run(workers);
  return tw::kOk;
}

tw_spmm_info tw_spmm_describe(const tw_spmm* op, size_t m) {
  if (op == nullptr) return {"", "", 0, 0};
  const tw::spmm::Strip first = tw::spmm::NextStrip(op->selection.main->tiles, m, op->strips.pixels);
  return {"sparse", first.kernel->name, op->nonzeros,
          sizeof(*op) + op->packed.bytes() + op->bias.bytes()};
}
