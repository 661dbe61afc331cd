#include "src/conv/patches.h"

#include <algorithm>

#include "src/runtime/sizes.h"

namespace tw::conv {
namespace {

constexpr size_t kT = 0;
constexpr size_t kH = 1;
constexpr size_t kW = 2;

// The taps along one axis that fall on the input and not on its padding.
struct Window {
  size_t begin;
  size_t end;
  size_t first_input;  // Under the tap `begin`.

  [[nodiscard]] bool Holds(size_t tap) const { return begin <= tap && tap < end; }
};

Window WindowAt(const Filter& filter, const Images& images, size_t axis, size_t output) {
  // Positions count from the start of the padding.
  const size_t start = output * filter.stride[axis];
  const size_t dilation = filter.dilation[axis];
  const auto taps_before = [&](size_t position) {
    return std::min(DivideUp(position - std::min(position, start), dilation), filter.kernel[axis]);
  };
  const size_t begin = taps_before(images.pad_before[axis]);
  return {begin, taps_before(images.pad_before[axis] + images.in_dims[axis]),
          start + begin * dilation - images.pad_before[axis]};
}

}  // namespace

struct Patches::Run {
  size_t image;
  size_t channel;
  Window t;
  Window h;
  Window w;
  size_t pixels;
  std::byte* out;
  size_t out_stride;
};

Patches::Patches(const Filter& filter, const Images& images, const PatchFormat& format)
    : filter_(filter),
      images_(images),
      format_(format),
      are_pixels_(filter.taps() == 1 && filter.stride == Dims{1, 1, 1} &&
                  images.in_dims == images.out_dims) {}

void Patches::Gather(size_t channel, size_t first, size_t count, std::byte* out,
                     size_t out_stride) const {
  if (filter_.group_inputs == 0) return;
  Run run = {.channel = channel, .pixels = count, .out = out, .out_stride = out_stride};
  if (are_pixels_) {
    const size_t stride = images_.in_pixel_stride;
    Copy(run, 0, 1, images_.in + first * stride + channel, stride);
    return;
  }
  const auto [depth, height, width] = images_.out_dims;
  for (size_t row = first / width, x = first % width; count != 0; ++row, x = 0) {
    run.image = row / height / depth;
    run.t = WindowAt(filter_, images_, kT, row / height % depth);
    run.h = WindowAt(filter_, images_, kH, row % height);
    for (; x < width && count != 0; x += run.pixels, count -= run.pixels) {
      run.w = WindowAt(filter_, images_, kW, x);
      run.pixels = 1;
      if (run.w.begin == 0 && run.w.end == filter_.kernel[kW]) {
        const size_t last_input = run.w.first_input + (run.w.end - 1) * filter_.dilation[kW];
        const size_t inside = DivideUp(images_.in_dims[kW] - last_input, filter_.stride[kW]);
        run.pixels = std::min({inside, width - x, count});
      }
      GatherRun(run);
      run.out += run.pixels * out_stride;
    }
  }
}

void Patches::GatherRun(const Run& run) const {
  const auto [depth, height, width] = images_.in_dims;
  const size_t pixel_bytes = images_.in_pixel_stride;
  const size_t row_taps = filter_.kernel[kW];
  const size_t tap_stride = filter_.dilation[kW] * pixel_bytes;
  // Taps that touch in the input are copied together.
  const size_t together =
      tap_stride == filter_.group_inputs * format_.in_bytes ? run.w.end - run.w.begin : 1;

  size_t first_tap = 0;
  for (size_t t = 0; t < filter_.kernel[kT]; ++t) {
    for (size_t h = 0; h < filter_.kernel[kH]; ++h, first_tap += row_taps) {
      if (!run.t.Holds(t) || !run.h.Holds(h) || run.w.begin == run.w.end) {
        Copy(run, first_tap, row_taps, format_.padding, 0);
        continue;
      }
      const size_t z = run.t.first_input + (t - run.t.begin) * filter_.dilation[kT];
      const size_t y = run.h.first_input + (h - run.h.begin) * filter_.dilation[kH];
      const size_t pixel = ((run.image * depth + z) * height + y) * width + run.w.first_input;
      const std::byte* const from = images_.in + pixel * pixel_bytes + run.channel;
      Copy(run, first_tap, run.w.begin, format_.padding, 0);
      for (size_t w = run.w.begin; w < run.w.end; w += together) {
        Copy(run, first_tap + w, together, from + (w - run.w.begin) * tap_stride,
             filter_.stride[kW] * pixel_bytes);
      }
      Copy(run, first_tap + run.w.end, row_taps - run.w.end, format_.padding, 0);
    }
  }
}

void Patches::Copy(const Run& run, size_t first_tap, size_t taps, const std::byte* from,
                   size_t stride) const {
  if (taps == 0) return;
  const size_t channels = filter_.group_inputs;
  const tw_pack_args args = {.rows = run.pixels,
                             .columns = taps * channels * format_.in_bytes,
                             .in = from,
                             .in_stride = stride,
                             .out = run.out + first_tap * channels * format_.patch_bytes,
                             .out_stride = run.out_stride};
  format_.copy(&args, format_.flip);
}

}  // namespace tw::conv
