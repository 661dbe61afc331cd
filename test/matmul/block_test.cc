// Weights in blocks: each kernel, and what the property tests' products do not reach.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <string_view>
#include <vector>

#include "gen/gemm_blocks/tables.h"
#include "src/gemm/block_product.h"
#include "src/ops/matmul/block_format.h"
#include "src/runtime/memory.h"
#include "test/matmul/block_problem.h"
#include "test/support/environment.h"
#include "test/support/guarded_buffer.h"
#include "test/support/status_matchers.h"
#include "tilewright/block_matmul.hpp"

namespace tw::test::matmul_block_test {
namespace {

using testing::Each;
using tilewright::BlockMatMul;

tw_status InC(tilewright::Status status) { return {status.code(), status.message()}; }

// An outer kernel needs a rule of ordinary tiles beside it, for which the weights are packed.
const gemm::Kernel& PlainPartner(const gemm::Kernel& kernel) {
  if (!kernel.outer) return kernel;
  return **std::ranges::find_if(gemm_blocks::Registry(), [&](const gemm::Kernel* other) {
    return !other->outer && other->form == kernel.form &&
           std::string_view(other->isa) == kernel.isa;
  });
}

// The product as the operator computes it, but with only this kernel to choose from.
std::vector<float> RunAlone(const gemm::Kernel& kernel, const BlockProblem& problem) {
  const std::array tiles = {&kernel};
  const std::array partner = {&PlainPartner(kernel)};
  const std::array rules = {gemm::GemmRule{*FindIsa(kernel.isa), std::nullopt, tiles},
                            gemm::GemmRule{*FindIsa(kernel.isa), std::nullopt, partner}};
  const tw_block_matmul_params params = problem.Params();
  const size_t n = params.format.n;
  const size_t k = params.format.k;
  gemm::BlockWeights blocks;
  EXPECT_THAT(gemm::ReadBlockWeights(params, blocks), IsOk());
  tw_allocator allocator;
  EXPECT_THAT(ChooseAllocator(nullptr, allocator), IsOk());
  const gemm::Weights weights = {.matrices = {.rows = k, .columns = n},
                                 .plain_form = kernel.form,
                                 .blocks = &blocks,
                                 .bias = params.bias};
  Blob blob;
  gemm::PackedPlan plan;
  EXPECT_THAT(gemm::Pack(rules, weights, HostCpu(), BlobLayout(0), allocator, blob, plan), IsOk());
  gemm::BlockProduct product;
  EXPECT_THAT(product.Bind(rules, plan, blob, HostCpu()), IsOk());

  const GuardedBuffer<std::byte> workspace(WorkspaceSize(product.scratch_bytes(), 1));
  Workers workers;
  EXPECT_THAT(workers.Init(nullptr, workspace.data(), workspace.size(), product.scratch_bytes()),
              IsOk());
  std::vector<float> out(problem.m * n);
  product.Run({.m = problem.m, .n = n, .k = k, .c_stride = n * sizeof(float)}, problem.a.data(),
              k * sizeof(float), {.c = out.data()}, workers);
  return out;
}

class BlockKernelTest : public testing::TestWithParam<const gemm::Kernel*> {};

TEST_P(BlockKernelTest, AnyFormatAndTail) {
  const gemm::Kernel& kernel = *GetParam();
  TW_REQUIRE_ISA(kernel.isa);
  for (uint64_t seed = 0; seed < (Reduced() ? 6 : 24); ++seed) {
    Choices choices(seed);
    const bool deep = seed % 6 == 5;
    tw_block_format format =
        DrawBlockFormat(choices, 1 + choices.Below(deep ? kernel.nr : 2 * kernel.panel),
                        (deep ? 1024 : 0) + choices.Size(150));
    format.bits = kernel.form == TW_GEMM_W4A8 || kernel.form == TW_GEMM_W4A32 ? 4 : 8;
    const size_t m = seed % 3 == 2 ? kernel.mr : 1 + choices.Below(3 * kernel.mr);
    const BlockProblem problem(choices, format, m, PlainPartner(kernel).quantize != nullptr);
    const std::vector<float> out = RunAlone(kernel, problem);
    for (size_t i = 0; i < out.size(); ++i) {
      const Allowed& allowed = problem.allowed[i];
      ASSERT_TRUE(allowed.nan ? std::isnan(out[i])
                              : allowed.least <= out[i] && out[i] <= allowed.most)
          << problem.Describe() << ": output " << i << " is " << out[i] << ", not " << allowed.most;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Registry, BlockKernelTest,
                         testing::ValuesIn(gemm_blocks::Registry().begin(),
                                           gemm_blocks::Registry().end()),
                         [](const auto& test) { return test.param->name; });

std::vector<float> AllRows(const BlockMatMul& op, const tw_block_format& format) {
  std::vector<int64_t> indices(format.n);
  std::iota(indices.begin(), indices.end(), 0);
  std::vector<float> rows(format.n * format.k);
  EXPECT_THAT(InC(op.ReadRows(indices, rows.data())), IsOk());
  return rows;
}

TEST(BlockMatMulTest, RowsComeBackExactly) {
  for (uint64_t seed = 0; seed < (Reduced() ? 8 : 40); ++seed) {
    Choices choices(seed);
    const size_t k = seed % 2 == 0 ? 32 * choices.Size(40) : choices.Size(1300);
    const BlockProblem problem(choices, DrawBlockFormat(choices, choices.Size(70), k), 0,
                               choices.OneIn(2));
    for (const char* isa : RunnableIsas()) {
      const BlockMatMul op(problem.Params(), {.max_isa = isa});
      EXPECT_TRUE(AllRows(op, problem.format) == problem.w) << problem.Describe() << " on " << isa;
    }
  }
}

TEST(BlockMatMulTest, ABadIndexLeavesTheRowsUnwritten) {
  Choices choices(uint64_t{1});
  const BlockProblem problem(choices, {.n = 3, .k = 5, .bits = 4}, 0, false);
  const BlockMatMul op(problem.Params());
  std::vector<float> out(12, 7);
  for (const int64_t bad : {int64_t{-1}, int64_t{3}, int64_t{1} << 32}) {
    EXPECT_THAT(InC(op.ReadRows(std::array{int64_t{0}, bad}, out.data())), Refuses("indices"));
  }
  EXPECT_THAT(InC(op.ReadRows(std::array<int64_t, 2>{}, out.data(), 4)), Refuses("out_stride"));
  EXPECT_THAT(out, Each(7));
  ASSERT_THAT(InC(op.ReadRows(std::array<int64_t, 2>{2, 0}, out.data(), 7)), IsOk());
  EXPECT_EQ(out[4], problem.w[14]);
  EXPECT_EQ(out[5], 7);
  EXPECT_EQ(out[7], problem.w[0]);
}

// Arrays of the sizes that a format asks for.
struct Arrays {
  Arrays(const tw_block_format& of, bool symmetric) : format(of) {
    tw_block_sizes sizes;
    EXPECT_THAT(InC(tilewright::BlockSizes(format, sizes)), IsOk());
    q.resize(sizes.q, 1);
    scales.resize(sizes.scales);
    zero_points.resize(symmetric ? 0 : sizes.zero_points);
  }

  [[nodiscard]] tw_block_matmul_params Params() const {
    return {format,        q.data(),           q.size(),          scales.data(),
            scales.size(), zero_points.data(), zero_points.size()};
  }

  tw_block_format format;
  std::vector<uint8_t> q;
  std::vector<std::byte> scales;
  std::vector<uint8_t> zero_points;
};

TEST(BlockMatMulTest, QuantizingErrsByAboutAStep) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Choices choices(seed);
    const size_t k = seed % 2 == 0 ? 32 * choices.Size(4) : choices.Size(300);
    const tw_block_format format = DrawBlockFormat(choices, 3, k);
    Arrays arrays(format, choices.OneIn(2));
    std::vector<float> w(3 * k);  // The last row stays zero.
    for (size_t i = 0; i < 2 * k; ++i) w[i] = static_cast<float>(choices.Between(-99, 60)) / 99;
    ASSERT_THAT(InC(tilewright::QuantizeBlocks(format, w.data(), arrays.q, arrays.scales,
                                               arrays.zero_points)),
                IsOk());
    const std::vector<float> back = AllRows(BlockMatMul(arrays.Params()), format);
    // Half a step, except where the symmetric range of 4 bits clips a value by a whole one.
    const double most = format.bits == 8 ? 0.008 : arrays.zero_points.empty() ? 0.13 : 0.06;
    for (size_t i = 0; i < w.size(); ++i) ASSERT_NEAR(back[i], w[i], i < 2 * k ? most : 0) << seed;
  }
}

TEST(BlockMatMulTest, WeightsWithoutAScaleAreRefusedBeforeAnyIsWritten) {
  Arrays arrays({2, 16, 4, 16, TW_F16}, true);
  for (const float bad : {NAN, INFINITY, 1e6F}) {
    std::vector<float> w(32, 1);
    w[20] = bad;
    EXPECT_THAT(InC(tilewright::QuantizeBlocks(arrays.format, w.data(), arrays.q, arrays.scales)),
                Refuses("w"));
    EXPECT_THAT(arrays.q, Each(1));
  }
}

TEST(BlockMatMulTest, ErrorsNameTheArgument) {
  const Arrays arrays({4, 96, 4, 32}, false);
  const auto with = [&](auto change) {
    tw_block_matmul_params params = arrays.Params();
    change(params);
    return InC(BlockMatMul(params).status());
  };
  EXPECT_THAT(with([](auto& p) { p.q_bytes /= 2; }), Refuses("q"));
  EXPECT_THAT(with([](auto& p) { p.scales_bytes /= 2; }), Refuses("scales"));
  EXPECT_THAT(with([](auto& p) { p.zero_points_bytes = 6; }), Refuses("zero_points"));
  EXPECT_THAT(with([](auto& p) { p.format.bits = 3; }), Refuses("bits"));
  EXPECT_THAT(with([](auto& p) { p.format.block = 24; }), Refuses("block"));
  EXPECT_THAT(with([](auto& p) { p.format = {4, 1024, 4, 512}; }), Refuses("block"));
  EXPECT_THAT(with([](auto& p) { p.format.scale_type = TW_I8; }), Refuses("scale_type"));
  EXPECT_THAT(with([](auto& p) { p.format = {4, 40, 4, 32, TW_F16, TW_BLOCKS_GGUF}; }),
              Refuses("k"));
}

TEST(BlockMatMulTest, PackedWeightsAreWithinFivePercentOfTheSource) {
  for (const size_t block : {16, 32, 256, 0}) {
    for (const tw_type type : {TW_F32, TW_F16}) {
      const Arrays arrays({1024, 1024, 4, block, type}, false);
      const size_t source = arrays.q.size() + arrays.scales.size() + arrays.zero_points.size();
      EXPECT_LE(BlockMatMul(arrays.Params()).Describe(1).bytes, source + source / 20) << block;
    }
    if (Reduced()) break;
  }
}

}  // namespace
}  // namespace tw::test::matmul_block_test
