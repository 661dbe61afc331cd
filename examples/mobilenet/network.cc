#include "network.h"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "operators.h"
#include "stripes.h"

namespace {

// A block is a 3x3 depthwise convolution with this stride, then a pointwise one to these channels.
constexpr std::pair<size_t, size_t> kBlocks[] = {{1, 64},  {2, 128},  {1, 128}, {2, 256}, {1, 256},
                                                 {2, 512}, {1, 512},  {1, 512}, {1, 512}, {1, 512},
                                                 {1, 512}, {2, 1024}, {1, 1024}};

std::vector<Convolution> LoadConvolutions(const WeightSource& source) {
  std::vector<Convolution> all;
  size_t channels = kImageChannels;
  const auto add = [&](const std::string& name, size_t outputs, size_t groups, size_t kernel,
                       size_t stride) {
    all.push_back({name,
                   {.rank = 2,
                    .in_channels = channels,
                    .out_channels = outputs,
                    .groups = groups,
                    .kernel = {kernel, kernel},
                    .stride = {stride, stride},
                    .dilation = {1, 1},
                    .same_padding = true},
                   source(name, {outputs, kernel, kernel, channels / groups})});
    channels = outputs;
  };
  add("first", 32, 1, 3, 2);
  for (int number = 1; const auto& [stride, outputs] : kBlocks) {
    add("depthwise" + std::to_string(number), channels, channels, 3, stride);
    add("pointwise" + std::to_string(number++), outputs, 1, 1, 1);
  }
  return all;
}

bool IsMostlyZeros(const std::vector<Convolution>& convolutions) {
  size_t zeros = 0;
  size_t count = 0;
  for (const Convolution& each : convolutions) {
    zeros += std::ranges::count(each.weights.values, 0.0F);
    count += each.weights.values.size();
  }
  return zeros > count / 2;
}

// Most operators run as Run(sizes, in, out, workspace, threads).
template <typename Operator, typename Sizes>
Layer Bind(const Convolution& conv, size_t side, size_t num_threads,
           const std::shared_ptr<Operator>& op, Sizes sizes, const char* kernel) {
  return {conv.name,
          conv.geometry.out_channels,
          side / conv.geometry.stride[0],
          kernel,
          op->WorkspaceSize(num_threads),
          [=](const auto&... arguments) { Check(op->Run(sizes, arguments...)); }};
}

// SpMM wants a plane for each channel. The first layer makes those from the interleaved image, and
// the depthwise layers keep them, so nothing is ever transposed.
Layer ChannelMajor(const Convolution& conv, size_t side, size_t num_threads) {
  if (conv.pointwise()) {
    const auto op = CreateSparse(conv);
    return Bind(conv, side, num_threads, op, side * side, op->Describe(side * side).kernel);
  }
  const auto op = CreatePlanar(conv, conv.geometry);
  return Bind(conv, side, num_threads, op, tw_planar_sizes{1, {side, side}}, op->Describe().kernel);
}

// Dense weights are faster with the channels of each pixel together.
Layer ChannelsLast(const Convolution& conv, size_t side, size_t num_threads) {
  const auto op = Keep(tilewright::Conv({.geometry = conv.geometry,
                                         .weights = conv.weights.values.data(),
                                         .bias = conv.weights.bias.data(),
                                         .clamp = &kRelu6}));
  return Bind(conv, side, num_threads, op, tw_conv_sizes{1, {side, side}}, op->Describe().kernel);
}

Layer AveragePool(size_t channels, size_t pixels, bool channel_major) {
  const tw_global_pool_params params = {
      .batch = 1, .channels = channels, .pixels = pixels, .channel_major = channel_major};
  const auto run = [=](const float* in, float* out, tilewright::Workspace, const auto& threads) {
    Check(tilewright::GlobalAveragePool(params, in, out, threads));
  };
  return {"pool", channels, 1, "global_average_pool", 0, run};
}

Layer Classifier(const WeightSource& source, size_t features, size_t classes, size_t num_threads) {
  const Weights weights = source("classifier", {classes, 1, 1, features});
  const auto op = Keep(tilewright::MatMul({.b = weights.values.data(),
                                           .b_layout = {classes, features},
                                           .transpose_b = true,
                                           .bias = weights.bias.data()}));
  const auto run = [=](const float* in, float* out, const auto&... rest) {
    Check(op->Run({in, {1, features}}, {out, {1, classes}}, rest...));
  };
  return {"classifier", classes, 1, op->Describe(1).kernel, op->WorkspaceSize(num_threads), run};
}

}  // namespace

std::vector<Layer> BuildMobileNet(const WeightSource& source, size_t classes, size_t num_threads) {
  const std::vector<Convolution> convolutions = LoadConvolutions(source);
  const bool sparse = IsMostlyZeros(convolutions);
  std::vector<Layer> layers;
  size_t side = kImageSide;
  for (std::span rest(convolutions); !rest.empty(); side = layers.back().side) {
    const size_t striped = sparse ? CountStripedLayers(rest, side, num_threads) : 0;
    if (striped != 0) {
      layers.push_back(InStripes(rest.first(striped), side, num_threads));
    } else {
      layers.push_back((sparse ? ChannelMajor : ChannelsLast)(rest.front(), side, num_threads));
    }
    rest = rest.subspan(std::max<size_t>(striped, 1));
  }
  const size_t features = layers.back().channels;
  layers.push_back(AveragePool(features, side * side, /*channel_major=*/sparse));
  layers.push_back(Classifier(source, features, classes, num_threads));
  return layers;
}
