// Command lines, described once for both parsing and help.
#ifndef TILEWRIGHT_BENCH_COMMON_FLAGS_H_
#define TILEWRIGHT_BENCH_COMMON_FLAGS_H_

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tw::bench {

struct Flag {
  const char* name;
  const char* value;  // What the help calls its value, or null if it takes none.
  const char* help;
  std::function<void(std::string_view value)> set;
};

// Applies each --name=value or --name value, and returns the other arguments.
std::vector<std::string> ParseFlags(int argc, char** argv, const std::vector<Flag>& flags);

void PrintFlags(const std::vector<Flag>& flags);

// A list such as "0.8,0.9", "80,90" or "80%,90%", as fractions.
std::vector<double> ParseSparsities(std::string_view text);

size_t ParseThreads(std::string_view text);

}  // namespace tw::bench

#endif  // TILEWRIGHT_BENCH_COMMON_FLAGS_H_
