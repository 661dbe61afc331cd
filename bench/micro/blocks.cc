// The block matmul, and each of its variants as the only tile of a rule.
#include "src/gemm/formats/blocks.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/common/block_matmul_problem.h"
#include "bench/common/operators.h"
#include "bench/micro/family.h"
#include "gen/gemm_blocks/tables.h"
#include "src/gemm/block_product.h"
#include "src/runtime/memory.h"

namespace tw::bench {
namespace {

// With more rows of f32, the weights are expanded for other kernels.
constexpr size_t kMostFloatRows = 8;

// An outer kernel needs a rule of ordinary tiles beside it, for which the weights are packed.
const gemm::Kernel& PlainPartner(const gemm::Kernel& kernel) {
  if (!kernel.outer) return kernel;
  return **std::ranges::find_if(gemm_blocks::Registry(), [&](const gemm::Kernel* other) {
    return !other->outer && other->form == kernel.form &&
           std::string_view(other->isa) == kernel.isa;
  });
}

// It includes preparing A, whose layout belongs to the kernel. Speed does not depend on the
// weights' values, and the results are left to the tests.
class KernelRun {
 public:
  KernelRun(const gemm::Kernel& kernel, const MatmulShape& shape)
      : tiles_{&kernel, &PlainPartner(kernel)},
        rules_{gemm::GemmRule{*FindIsa(kernel.isa), std::nullopt, std::span(tiles_).first(1)},
               gemm::GemmRule{*FindIsa(kernel.isa), std::nullopt, std::span(tiles_).last(1)}},
        shape_{.m = shape.batch * shape.m,
               .n = shape.n,
               .k = shape.k,
               .c_stride = shape.n * sizeof(float)},
        a_(RepeatedValues(shape_.m * shape.k * sizeof(float), TW_F32)),
        c_(shape_.m * shape_.c_stride) {
    const size_t bits = kernel.form == TW_GEMM_W4A8 || kernel.form == TW_GEMM_W4A32 ? 4 : 8;
    constexpr size_t kBlock = BlockMatmulProblem::kBlock;
    const gemm::BlockStorage storage = {bits, kBlock, DivideUp(shape.k, kBlock), TW_F16};
    const Buffer values = RepeatedValues(storage.ValuesOffset(shape.n, 0), TW_F16);
    const gemm::BlockWeights blocks = {storage, values.data<uint8_t>(), values.data<uint8_t>()};
    const gemm::Weights weights = {.matrices = {.rows = shape.k, .columns = shape.n},
                                   .plain_form = kernel.form,
                                   .blocks = &blocks};
    tw_allocator allocator;
    ThrowIfFailed(ChooseAllocator(nullptr, allocator));
    gemm::PackedPlan plan;
    ThrowIfFailed(gemm::Pack(rules_, weights, HostCpu(), BlobLayout(0), allocator, blob_, plan));
    ThrowIfFailed(product_.Bind(rules_, plan, blob_, HostCpu()));
    workspace_ = Buffer(WorkspaceSize(product_.scratch_bytes(), 1));
  }

  void Run() const {
    Workers workers;
    ThrowIfFailed(
        workers.Init(nullptr, workspace_.data(), workspace_.bytes(), product_.scratch_bytes()));
    product_.Run(shape_, a_.data<float>(), shape_.k * sizeof(float), {.c = c_.data()}, workers);
  }

 private:
  std::array<const gemm::Kernel*, 2> tiles_;
  std::array<gemm::GemmRule, 2> rules_;
  gemm::Shape shape_;
  Buffer a_;
  Buffer c_;
  Buffer workspace_;
  Blob blob_;
  gemm::BlockProduct product_;
};

using Shapes = std::shared_ptr<const std::vector<MatmulShape>>;

Subject OperatorSubject(const std::string& name, bool quantize_input, const Shapes& shapes) {
  return {name, "", [=](size_t i, const Pool& pool) {
            const MatmulShape& shape = (*shapes)[i];
            const auto& problem =
                Reuse<BlockMatmulProblem>(name + std::to_string(i), shape, quantize_input);
            return Job{BlockMatmulCall(problem, pool), shape.Operations(), shape.Operations()};
          }};
}

Subject KernelSubject(const gemm::Kernel& kernel, const Shapes& shapes) {
  const auto prepare = [&kernel, shapes](size_t i, const Pool& /*pool*/) {
    const MatmulShape& shape = (*shapes)[i];
    const auto run = std::make_shared<KernelRun>(kernel, shape);
    return Job{{kernel.name, [run] { run->Run(); }}, shape.Operations(), shape.Operations()};
  };
  const auto suits = [&kernel, shapes](size_t i) {
    const MatmulShape& shape = (*shapes)[i];
    return kernel.expand == nullptr || shape.batch * shape.m <= kMostFloatRows;
  };
  return {kernel.name, kernel.isa, prepare, /*threaded=*/false, suits};
}

Family Load(const ShapeOptions& options, bool quick) {
  std::vector<MatmulShape> listed = {
      {.m = 120, .n = 256, .k = 256}, {.m = 4, .n = 256, .k = 256}, {.m = 1, .n = 256, .k = 256}};
  if (!quick || !options.files.empty())
    listed = LoadMatmulShapes(options.files, {"llm_matmul.csv"});
  const Shapes shapes = std::make_shared<std::vector<MatmulShape>>(listed);
  Family family = {.name = "gemm_blocks", .unit = "GOP/s"};
  for (const MatmulShape& shape : *shapes) {
    family.shapes.push_back({shape.model, shape.Dimensions()});
  }
  family.subjects = {OperatorSubject("operator", true, shapes),
                     OperatorSubject("operator_f32_input", false, shapes)};
  for (const gemm::Kernel* kernel : gemm_blocks::Registry()) {
    family.subjects.push_back(KernelSubject(*kernel, shapes));
  }
  return family;
}

}  // namespace

std::vector<FamilySource> BlockFamilies() { return {{"gemm_blocks", Load}}; }

}  // namespace tw::bench
