#include "bench/common/flags.h"

#include <getopt.h>

#include <cstdio>

#include "bench/common/text.h"

namespace tw::bench {

std::vector<std::string> ParseFlags(int argc, char** argv, const std::vector<Flag>& flags) {
  // getopt_long calls an abbreviation ambiguous only if its matches return different codes.
  constexpr int kFirstCode = 256;
  std::vector<option> options;
  options.reserve(flags.size() + 1);
  for (const Flag& flag : flags) {
    options.push_back({flag.name, flag.value != nullptr ? required_argument : no_argument, nullptr,
                       kFirstCode + static_cast<int>(options.size())});
  }
  options.emplace_back();
  for (int code = 0; (code = getopt_long(argc, argv, "", options.data(), nullptr)) != -1;) {
    if (code < kFirstCode) throw std::runtime_error("--help lists the options");
    flags[static_cast<size_t>(code - kFirstCode)].set(optarg != nullptr ? optarg : "");
  }
  return {argv + optind, argv + argc};
}

void PrintFlags(const std::vector<Flag>& flags) {
  for (const Flag& flag : flags) {
    const std::string usage =
        std::string(flag.name) + " " + (flag.value != nullptr ? flag.value : "");
    std::printf("  --%-18s %s\n", usage.c_str(), flag.help);
  }
}

std::vector<double> ParseSparsities(std::string_view text) {
  std::vector<double> sparsities;
  for (const std::string_view item : Split(text, ", ")) {
    const bool marked = item.ends_with('%');
    const double value = ParseReal(item.substr(0, item.size() - (marked ? 1 : 0)), "--sparsity");
    const double fraction = marked || value > 1 ? value / 100 : value;
    if (fraction >= 1) throw Error("--sparsity", "'" + std::string(item) + "' leaves no weights");
    sparsities.push_back(fraction);
  }
  if (sparsities.empty()) throw Error("--sparsity", "expected a list such as 0.8,0.9");
  return sparsities;
}

size_t ParseThreads(std::string_view text) {
  constexpr size_t kMaxThreads = 1024;
  const size_t threads = ParseSize(text, "--threads");
  if (threads > kMaxThreads)
    throw Error("--threads", "the limit is " + std::to_string(kMaxThreads));
  return threads;
}

}  // namespace tw::bench
