#include "stripes.h"

#include <pthreadpool.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

namespace {

// With more layers or fewer rows, the rows that two threads both compute would cost too much.
constexpr size_t kMaxLayers = 4;
constexpr size_t kMinRows = 7;

struct Rows {
  [[nodiscard]] size_t count() const { return end - begin; }

  size_t begin;
  size_t end;
};

template <typename Float>
struct Planes {
  Float* data;
  size_t stride;
};

// Runs one layer on one stripe.
using Step = std::function<tilewright::Status(Planes<const float> in, Planes<float> out,
                                              tilewright::Workspace)>;

// One thread's part of all the layers.
class Stripe {
 public:
  explicit Stripe(Rows outputs) : rows_(outputs) {}

  // Layers are added from the last to the first, since each decides which rows of its input are
  // needed. `side` is that of the layer's input.
  void AddPointwise(const Convolution& conv, size_t side,
                    const std::shared_ptr<tilewright::SparseMatMul<>>& op) {
    const size_t pixels = rows_.count() * side;
    Add(conv, side, op->WorkspaceSize(), [=](auto in, auto out, auto workspace) {
      return op->Run(pixels, in.data, in.stride, out.data, out.stride, workspace);
    });
  }

  // Only the stripes at the image's top and bottom have padding there.
  void AddPlanar(const Convolution& conv, size_t side) {
    const size_t stride = conv.geometry.stride[0];
    const size_t taps = conv.geometry.kernel[0];
    const size_t before = (taps - stride) / 2;
    const Rows padded = {rows_.begin * stride, (rows_.end - 1) * stride + taps};
    const Rows inputs = {std::max(padded.begin, before) - before,
                         std::min(padded.end - before, side)};
    tw_conv_geometry geometry = conv.geometry;
    geometry.same_padding = false;
    geometry.pad_before[0] = inputs.begin + before - padded.begin;
    geometry.pad_after[0] = padded.end - before - inputs.end;
    geometry.pad_before[1] = before;
    geometry.pad_after[1] = taps - stride - before;

    const auto op = CreatePlanar(conv, geometry);
    Add(conv, side / stride, op->WorkspaceSize(), [=](auto in, auto out, auto workspace) {
      return op->Run({1, {inputs.count(), side}, in.stride, out.stride}, in.data, out.data,
                     workspace);
    });
    rows_ = inputs;
  }

  // The rows of input that the layers added so far need.
  [[nodiscard]] Rows rows() const { return rows_; }

  [[nodiscard]] size_t memory_size() const { return 2 * buffer_size_ + workspace_size_; }

  // `in` and `out` start at the stripe's first row, and `memory` at a cache line.
  tilewright::Status Run(Planes<const float> in, Planes<float> out, std::byte* memory) const {
    const tilewright::Workspace workspace(memory + 2 * buffer_size_, workspace_size_);
    for (size_t i = steps_.size() - 1; i != 0; --i) {
      auto* const buffer = reinterpret_cast<float*>(memory + i % 2 * buffer_size_);
      const auto& [run, stride] = steps_[i];
      if (const tilewright::Status status = run(in, {buffer, stride}, workspace); !status.ok()) {
        return status;
      }
      in = {buffer, stride};
    }
    return steps_[0].first(in, out, workspace);
  }

 private:
  void Add(const Convolution& conv, size_t out_side, size_t workspace_size, Step step) {
    // Planes of an odd number of cache lines are aligned, and spread over all of the cache's sets.
    const size_t lines = (rows_.count() * out_side + kLineFloats - 1) / kLineFloats | 1U;
    steps_.emplace_back(std::move(step), lines * kLineFloats);
    buffer_size_ = std::max(buffer_size_, conv.geometry.out_channels * lines * kLineBytes);
    workspace_size_ = std::max(workspace_size_, workspace_size);
  }

  Rows rows_;
  std::vector<std::pair<Step, size_t>> steps_;  // Each has the stride of its output's planes.
  size_t buffer_size_ = 0;
  size_t workspace_size_ = 0;
};

template <typename Task>
void RunOnPool(pthreadpool* pool, size_t tasks, Task task) {
  const auto call = [](void* erased, size_t i) { (*static_cast<Task*>(erased))(i); };
  pthreadpool_parallelize_1d(pool, call, &task, tasks, 0);
}

}  // namespace

size_t CountStripedLayers(std::span<const Convolution> convolutions, size_t side,
                          size_t num_threads) {
  size_t count = 0;
  for (; num_threads > 1 && count < std::min(kMaxLayers, convolutions.size()); ++count) {
    side /= convolutions[count].geometry.stride[0];
    if (side / num_threads < kMinRows) break;
  }
  return count > 1 ? count : 0;
}

Layer InStripes(std::span<const Convolution> convolutions, size_t side, size_t num_threads) {
  size_t out_side = side;
  for (const Convolution& conv : convolutions) out_side /= conv.geometry.stride[0];
  const auto first_row = [=](size_t stripe) { return out_side * stripe / num_threads; };

  std::vector<Stripe> stripes;
  stripes.reserve(num_threads);
  for (size_t i = 0; i < num_threads; ++i)
    stripes.emplace_back(Rows{first_row(i), first_row(i + 1)});
  for (size_t i = convolutions.size(), in_side = out_side; i-- != 0;) {
    const Convolution& conv = convolutions[i];
    in_side *= conv.geometry.stride[0];
    if (conv.pointwise()) {
      const auto op = CreateSparse(conv);
      for (Stripe& stripe : stripes) stripe.AddPointwise(conv, in_side, op);
    } else {
      for (Stripe& stripe : stripes) stripe.AddPlanar(conv, in_side);
    }
  }

  // The image is interleaved, so its stride is from one pixel to the next.
  const bool reads_image = convolutions.front().geometry.in_channels == kImageChannels;
  const size_t in_stride = reads_image ? kImageChannels : side * side;
  const size_t in_row = reads_image ? side * kImageChannels : side;
  const auto run = [=](const float* in, float* out, tilewright::Workspace workspace,
                       const tw_threads& threads) {
    // Every layer divides the workspace in the same way, so that each part stays with one core.
    const size_t share = workspace.size() / kLineBytes / num_threads * kLineBytes;
    std::vector<tilewright::Status> statuses(num_threads, tilewright::Status(tw_status{}));
    RunOnPool(threads.pool, num_threads, [&](size_t i) {
      statuses[i] = stripes[i].Run({in + stripes[i].rows().begin * in_row, in_stride},
                                   {out + first_row(i) * out_side, out_side * out_side},
                                   workspace.data() + i * share);
    });
    std::ranges::for_each(statuses, Check);
  };
  const size_t memory_size = std::ranges::max(stripes, {}, &Stripe::memory_size).memory_size();
  return {convolutions.front().name + "-" + convolutions.back().name,
          convolutions.back().geometry.out_channels,
          out_side,
          "in stripes",
          (memory_size + kLineBytes) * num_threads,
          run};
}
