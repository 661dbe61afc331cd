// The entry point of the test binary, which can hold a run to what is expected of its CPU.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <iostream>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "gen/isa.h"
#include "src/runtime/cpu.h"
#include "test/support/environment.h"

namespace tw::test {
namespace {

constexpr std::string_view kUsage = R"(Flags beside GoogleTest's own. ISAS is a list with commas.
  --reduced            Use the smaller sweeps that suit an emulator.
  --expect_isas=ISAS   Fail unless exactly these instruction sets are detected.
  --assume_isas=ISAS   Run these too, although the CPU does not report them.
  --require_isas=ISAS  Fail if one of these has kernels and no test ran them.
)";

using Names = std::set<std::string>;

struct Flags {
  bool reduced = false;
  std::optional<Names> expect_isas;
  Names assume_isas;
  Names require_isas;
};

Flags flags;
Names detected_isas;
Names tested_isas;

Names Split(std::string_view list) {
  Names names;
  std::istringstream stream{std::string(list)};
  for (std::string name; std::getline(stream, name, ',');) names.insert(name);
  return names;
}

std::string Join(const Names& names) {
  std::string list;
  for (const std::string& name : names) list += " " + name;
  return list;
}

// Returns false if `argument` is not one of our flags, or names an unknown instruction set.
bool ParseFlag(std::string_view argument) {
  if (argument == "--reduced") return flags.reduced = true;
  const size_t equals = argument.find('=');
  const std::string_view flag = argument.substr(0, equals);
  const Names isas = Split(argument.substr(equals + 1));
  Names unknown = isas;
  for (const IsaInfo& info : kIsas) unknown.erase(info.name);
  if (flag == "--expect_isas") {
    flags.expect_isas = isas;
  } else if (flag == "--assume_isas") {
    flags.assume_isas = isas;
  } else if (flag == "--require_isas") {
    flags.require_isas = isas;
  } else {
    return false;
  }
  return unknown.empty();
}

// Editing the detected CPU in place keeps any way to overrule detection out of the library.
void DetectAndAssumeIsas() {
  IsaSet& isas = const_cast<Cpu&>(HostCpu()).isas;
  for (const IsaInfo& info : kIsas) {
    if (isas.Has(info.isa)) detected_isas.insert(info.name);
    if (flags.assume_isas.contains(info.name)) isas.Add(info.isa);
  }
}

class IsaAudit : public testing::Environment {
  void TearDown() override {
    std::cout << "ISAs detected:" << Join(detected_isas) << "\n";
    if (!flags.assume_isas.empty()) std::cout << "ISAs assumed:" << Join(flags.assume_isas) << "\n";
    std::cout << "ISAs tested:" << Join(tested_isas) << "\n";

    if (flags.expect_isas) {
      EXPECT_EQ(detected_isas, *flags.expect_isas);
    }
    for (const std::string& isa : Split(TW_ISAS_WITH_KERNELS)) {
      if (!flags.require_isas.contains(isa)) continue;
      EXPECT_TRUE(tested_isas.contains(isa)) << "No test ran the " << isa << " kernels";
    }
  }
};

}  // namespace

bool Reduced() { return flags.reduced; }

std::vector<const char*> RunnableIsas() {
  std::vector<const char*> names;
  for (const IsaInfo& info : kIsas) {
    if (info.built && HostCpu().isas.Has(info.isa)) names.push_back(info.name);
  }
  return names;
}

bool ClaimIsa(const std::string& isa) {
  for (const char* runnable : RunnableIsas()) {
    if (isa != runnable) continue;
    tested_isas.insert(isa);
    return true;
  }
  return false;
}

}  // namespace tw::test

int main(int argc, char** argv) {
  // Ours come first, because GoogleTest expands parameterized tests as it reads its own.
  for (int i = 1; i < argc; ++i) {
    const std::string_view argument = argv[i];
    if (argument == "--help") {
      std::cout << tw::test::kUsage << "\n";
    } else if (!argument.starts_with("--gtest_") && !tw::test::ParseFlag(argument)) {
      std::cerr << "Unknown flag or instruction set: " << argument << "\n" << tw::test::kUsage;
      return 2;
    }
  }
  tw::test::DetectAndAssumeIsas();
  testing::InitGoogleMock(&argc, argv);
  testing::AddGlobalTestEnvironment(new tw::test::IsaAudit);
  return RUN_ALL_TESTS();
}
