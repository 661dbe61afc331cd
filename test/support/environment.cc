// The flags of the test binary, which can hold a run to what is expected of its CPU.
#include "test/support/environment.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <charconv>
#include <iostream>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "gen/isa.h"
#include "src/runtime/cpu.h"
#include "tilewright/core.h"

namespace tw::test {
namespace {

constexpr std::string_view kUsage = R"(Flags beside GoogleTest's own. ISAS is a list with commas.
  --reduced            Use the smaller sweeps that suit an emulator.
  --expect_isas=ISAS   Fail unless exactly these instruction sets are detected.
  --assume_isas=ISAS   Treat these as present, whether or not the CPU reports them.
  --test_isas=ISAS     Sweep only these, and fail if one has kernels that no test ran.
                       By default, a run of every test must cover all that the CPU supports.
  --bad_half_ties      Avoid values halfway between two f16s, which this emulator misrounds.
  --bad_masked_loads   Leave room beside buffers, since this emulator reads lanes that are masked.
  --expect_cores=KIND  out_of_order, in_order, or first_in_order (and the others out of order).
  --cases=N            Give each property test this many cases.
  --first_case=N       Start them at this seed.
)";

using Names = std::set<std::string>;

struct Flags {
  bool reduced = false;
  bool bad_half_ties = false;
  bool bad_masked_loads = false;
  std::optional<Names> expect_isas;
  std::optional<Names> assume_isas;
  std::optional<Names> test_isas;
  Cores expect_cores = Cores::kUnknown;
  CaseRange cases;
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

void Print(std::string_view label, const Names& isas) {
  std::cout << label << ":";
  for (const IsaInfo& info : kIsas) {
    if (isas.contains(info.name)) std::cout << " " << info.name;
  }
  std::cout << "\n";
}

bool ParseIsas(std::string_view list, std::optional<Names>& isas) {
  isas = Split(list);
  Names unknown = *isas;
  for (const IsaInfo& info : kIsas) unknown.erase(info.name);
  return unknown.empty();
}

bool ParseCores(std::string_view kind, Cores& cores) {
  std::map<std::string_view, Cores> kinds = {{"out_of_order", Cores::kOutOfOrder},
                                             {"in_order", Cores::kInOrder},
                                             {"first_in_order", Cores::kFirstInOrder}};
  cores = kinds[kind];
  return cores != Cores::kUnknown;
}

bool ParseCount(std::string_view text, size_t& count) {
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, count);
  return error == std::errc() && stop == end;
}

bool ParseFlag(std::string_view argument) {
  const size_t equals = argument.find('=');
  const std::string_view flag = argument.substr(0, equals);
  const std::string_view value = argument.substr(equals + 1);
  if (argument == "--reduced") return flags.reduced = true;
  if (argument == "--bad_half_ties") return flags.bad_half_ties = true;
  if (argument == "--bad_masked_loads") return flags.bad_masked_loads = true;
  if (flag == "--expect_isas") return ParseIsas(value, flags.expect_isas);
  if (flag == "--assume_isas") return ParseIsas(value, flags.assume_isas);
  if (flag == "--test_isas") return ParseIsas(value, flags.test_isas);
  if (flag == "--expect_cores") return ParseCores(value, flags.expect_cores);
  if (flag == "--cases") return ParseCount(value, flags.cases.count);
  if (flag == "--first_case") return ParseCount(value, flags.cases.first);
  return false;
}

// Editing the detected CPU in place keeps any way to overrule detection out of the library.
void DetectAndAssumeIsas() {
  IsaSet& isas = const_cast<Cpu&>(HostCpu()).isas;
  for (const IsaInfo& info : kIsas) {
    if (isas.Has(info.isa)) detected_isas.insert(info.name);
    if (flags.assume_isas && flags.assume_isas->contains(info.name)) isas.Add(info.isa);
  }
}

Names RequiredIsas() {
  if (flags.test_isas) return *flags.test_isas;
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  // Reportable tests are those that the filter and the shard keep, even if they are disabled.
  if (tests.reportable_test_count() < tests.total_test_count()) return {};
  const std::vector<const char*> runnable = RunnableIsas();
  return {runnable.begin(), runnable.end()};
}

// Emulators differ in whether they report an assumed instruction set, so either answer will do.
Names WithoutAssumed(Names isas) {
  for (const std::string& isa : flags.assume_isas.value_or(Names())) isas.erase(isa);
  return isas;
}

class IsaAudit : public testing::Environment {
  void TearDown() override {
    Print("ISAs detected", detected_isas);
    if (flags.assume_isas) Print("ISAs assumed", *flags.assume_isas);
    if (!tested_isas.empty()) Print("ISAs tested", tested_isas);

    if (flags.expect_isas) {
      EXPECT_EQ(WithoutAssumed(detected_isas), *flags.expect_isas);
    }
    const Names with_kernels = Split(TW_ISAS_WITH_KERNELS);
    for (const std::string& isa : RequiredIsas()) {
      if (!with_kernels.contains(isa)) continue;
      EXPECT_TRUE(tested_isas.contains(isa)) << "No test ran the " << isa << " kernels";
    }
  }
};

}  // namespace

bool Reduced() { return flags.reduced; }

bool MisroundsHalfTies() { return flags.bad_half_ties; }

bool ReadsMaskedLanes() { return flags.bad_masked_loads; }

Cores ExpectedCores() { return flags.expect_cores; }

CaseRange ChosenCases() { return flags.cases; }

std::vector<const char*> RunnableIsas() {
  std::vector<const char*> names;
  for (const IsaInfo& info : kIsas) {
    if (flags.test_isas && !flags.test_isas->contains(info.name)) continue;
    if (tw_cpu_supports(info.name)) names.push_back(info.name);
  }
  return names;
}

bool ClaimIsa(const std::string& isa) {
  const std::vector<const char*> runnable = RunnableIsas();
  if (std::find(runnable.begin(), runnable.end(), isa) == runnable.end()) return false;
  tested_isas.insert(isa);
  return true;
}

int RunTests(int argc, char** argv) {
  // Ours come first, because GoogleTest expands parameterized tests as it reads its own.
  bool help = false;
  for (int i = 1; i < argc; ++i) {
    const std::string_view argument = argv[i];
    if (argument == "--help") {
      help = true;
      std::cout << kUsage << "\n";
    } else if (!argument.starts_with("--gtest_") && !ParseFlag(argument)) {
      std::cerr << "Unknown flag or value: " << argument << "\n" << kUsage;
      return 2;
    }
  }
  DetectAndAssumeIsas();
  testing::InitGoogleMock(&argc, argv);
  testing::AddGlobalTestEnvironment(new IsaAudit);
  const int status = RUN_ALL_TESTS();
  if (!help && testing::UnitTest::GetInstance()->test_to_run_count() == 0) {
    std::cerr << "No test matches the filter\n";
    return 1;
  }
  return status;
}

}  // namespace tw::test
