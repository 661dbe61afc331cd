// Runs MobileNet v1 at 224x224, and prints the time of each layer. README.md has the details.
#include <getopt.h>
#include <pthreadpool.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>

#include "network.h"
#include "tensors.h"

namespace {

constexpr char kUsage[] = R"(Usage: mobilenet [OPTIONS]
  --weights FOLDER  of .npy files (default: seeded weights)
  --sparsity SHARE  of zeros in the seeded pointwise layers: 0.9, 90 or 90% (the default)
  --image FILE      a 224x224x3 .npy file (default: seeded noise)
  --classes N       the classifier's outputs (default 1000)
  --threads N       (default 1)
  --runs N          to take the median of (default 50)
  --logits          print them all
)";

struct Options {
  std::optional<std::string> weights;
  std::optional<double> sparsity;
  std::optional<std::string> image;
  size_t classes = 1000;
  size_t threads = 1;
  size_t runs = 50;
  bool logits = false;
};

size_t ParseCount(const std::string& flag, const char* text, long limit) {
  char* rest = nullptr;
  const long count = std::strtol(text, &rest, 10);
  if (*rest == '\0' && count >= 1 && count <= limit) return count;
  throw std::runtime_error(flag + ": '" + text + "' is not from 1 to " + std::to_string(limit));
}

double ParseSparsity(const std::string& text) {
  char* rest = nullptr;
  double share = std::strtod(text.c_str(), &rest);
  const bool is_number = rest != text.c_str();
  if (*rest == '%' || share > 1) share /= 100;
  if (is_number && rest[*rest == '%' ? 1 : 0] == '\0' && share >= 0 && share < 1) return share;
  throw std::runtime_error("--sparsity: '" + text + "' is not from 0 to below 100%");
}

Options ParseOptions(int argc, char** argv) {
  constexpr option kFlags[] = {{"weights", required_argument, nullptr, 'w'},
                               {"sparsity", required_argument, nullptr, 's'},
                               {"image", required_argument, nullptr, 'i'},
                               {"classes", required_argument, nullptr, 'c'},
                               {"threads", required_argument, nullptr, 't'},
                               {"runs", required_argument, nullptr, 'r'},
                               {"logits", no_argument, nullptr, 'l'},
                               {"help", no_argument, nullptr, 'h'},
                               {}};
  Options options;
  for (int flag = 0; (flag = getopt_long(argc, argv, "h", kFlags, nullptr)) != -1;) {
    if (flag == 'w') options.weights = optarg;
    if (flag == 's') options.sparsity = ParseSparsity(optarg);
    if (flag == 'i') options.image = optarg;
    if (flag == 'c') options.classes = ParseCount("--classes", optarg, 100'000);
    if (flag == 't') options.threads = ParseCount("--threads", optarg, 1024);
    if (flag == 'r') options.runs = ParseCount("--runs", optarg, 100'000);
    if (flag == 'l') options.logits = true;
    if (flag == '?') throw std::runtime_error("see --help");
    if (flag == 'h') {
      std::fputs(kUsage, stdout);
      std::exit(EXIT_SUCCESS);
    }
  }
  if (optind < argc) throw std::runtime_error("'" + std::string(argv[optind]) + "' is no option");
  if (options.weights && options.sparsity) {
    throw std::runtime_error("--sparsity: is for seeded weights, so it cannot go with --weights");
  }
  return options;
}

struct alignas(kLineBytes) CacheLine {
  float values[kLineFloats];
};

double Median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

void RunMobileNet(const Options& options) {
  const std::unique_ptr<pthreadpool, decltype(&pthreadpool_destroy)> pool(
      pthreadpool_create(options.threads), pthreadpool_destroy);
  if (pool == nullptr) throw std::runtime_error("--threads: they could not be started");
  const tw_threads threads = tw_threads_from_pool(pool.get());
  const std::vector<float> image =
      options.image ? ReadNpy(*options.image, {kImageSide, kImageSide, kImageChannels})
                    : SeededValues(kImageSide * kImageSide * kImageChannels, 1);
  const std::vector<Layer> layers =
      BuildMobileNet(options.weights ? WeightsFromFolder(*options.weights)
                                     : SeededWeights(options.sparsity.value_or(0.9)),
                     options.classes, options.threads);

  // The layers share one workspace, and write to two buffers in turn.
  std::vector<CacheLine> workspace;
  std::vector<CacheLine> buffers[2];
  for (size_t i = 0; i < layers.size(); ++i) {
    const size_t lines = layers[i].channels * layers[i].side * layers[i].side / kLineFloats + 1;
    buffers[i % 2].resize(std::max(buffers[i % 2].size(), lines));
    workspace.resize(std::max(workspace.size(), layers[i].workspace_size / kLineBytes + 1));
  }

  using Clock = std::chrono::steady_clock;
  const auto milliseconds_since = [](Clock::time_point start) {
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  };
  std::vector<std::vector<double>> times(layers.size());
  std::vector<double> totals;
  const float* activations = nullptr;
  for (size_t run = 0; run < options.runs; ++run) {
    const Clock::time_point run_start = Clock::now();
    activations = image.data();
    for (size_t i = 0; i < layers.size(); ++i) {
      const Clock::time_point start = Clock::now();
      auto* out = reinterpret_cast<float*>(buffers[i % 2].data());
      layers[i].run(activations, out, std::as_writable_bytes(std::span(workspace)), threads);
      activations = out;
      times[i].push_back(milliseconds_since(start));
    }
    totals.push_back(milliseconds_since(run_start));
  }

  const double total = Median(totals);
  std::printf("%-24s %14s %8s %6s  %s\n", "layer", "output", "ms", "share", "kernel");
  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    const double time = Median(times[i]);
    std::printf("%-24s %6zu x %3zu^2 %8.3f %5.1f%%  %s\n", layer.name.c_str(), layer.channels,
                layer.side, time, 100 * time / total, layer.kernel.c_str());
  }
  std::printf("%-39s %8.3f\n", "total", total);

  const std::span logits(activations, options.classes);
  std::printf("class %td\n", std::ranges::max_element(logits) - logits.begin());
  if (!options.logits) return;
  std::printf("logits");
  for (const float logit : logits) std::printf(" %.9g", logit);
  std::printf("\n");
}

}  // namespace

int main(int argc, char** argv) try {
  RunMobileNet(ParseOptions(argc, argv));
} catch (const std::exception& error) {
  std::fprintf(stderr, "mobilenet: %s\n", error.what());
  return EXIT_FAILURE;
}
