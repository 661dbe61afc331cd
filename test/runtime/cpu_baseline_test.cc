// Runs each operator once as a user would, to catch an illegal instruction on an old CPU. This file
// is also built alone against an unoptimized library, so it uses the public API and nothing else.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <sstream>
#include <string>
#include <vector>

#include "tilewright/core.h"
#include "tilewright/spmm.h"

namespace {

using testing::Each;

// Wide enough for whole tiles and a tail on every instruction set.
constexpr size_t kWidth = 211;

// A kernel's name holds its instruction set between underscores.
bool RunsOnThisCpu(const std::string& kernel) {
  std::istringstream words(kernel);
  for (std::string word; std::getline(words, word, '_');) {
    if (tw_cpu_supports(word.c_str())) return true;
  }
  return false;
}

// Multiplies W = [[w, w]] by a 2 x kWidth matrix of x.
template <typename T>
std::vector<T> Spmm(tw_type type, T w, T x, bool allow_f16_accumulation) {
  const std::vector<T> weights(2, w);
  const std::vector<T> in(2 * kWidth, x);
  std::vector<T> out(kWidth);
  const tw_spmm_params params = {.type = type,
                                 .n = 1,
                                 .k = 2,
                                 .weights = weights.data(),
                                 .allow_f16_accumulation = allow_f16_accumulation};
  tw_spmm* op = nullptr;
  EXPECT_EQ(tw_spmm_create(&params, nullptr, &op).code, TW_OK);
  if (op == nullptr) return out;
  EXPECT_PRED1(RunsOnThisCpu, tw_spmm_describe(op, kWidth).kernel);
  std::vector<std::byte> workspace(tw_spmm_workspace_size(op, 1));
  const tw_status status = tw_spmm_run(op, kWidth, in.data(), kWidth, out.data(), kWidth,
                                       workspace.data(), workspace.size(), nullptr);
  EXPECT_EQ(status.code, TW_OK) << status.message;
  tw_spmm_destroy(op);
  return out;
}

TEST(CpuBaseline, SpmmF32) { EXPECT_THAT(Spmm<float>(TW_F32, 127, 255, false), Each(64770.0F)); }

TEST(CpuBaseline, SpmmF16) {
  constexpr uint16_t kTwo = 0x4000, kThree = 0x4200, kTwelve = 0x4A00;
  for (const bool allow_f16_accumulation : {false, true}) {
    EXPECT_THAT(Spmm(TW_F16, kTwo, kThree, allow_f16_accumulation), Each(kTwelve));
  }
}

}  // namespace
