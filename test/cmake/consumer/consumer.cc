// Prints, as consumer.c does, what the C++ wrappers of two operators make of 3 x 5.
#include <cstddef>
#include <cstdio>
#include <tilewright/tilewright.hpp>

namespace {

void Report(const char* name, tilewright::Status status, float out) {
  if (status.ok()) {
    std::printf("%s=%g\n", name, out);
  } else {
    std::printf("%s=%d %s\n", name, status.code(), status.message());
  }
}

}  // namespace

int main() {
  static std::byte workspace[1 << 22];
  const float weight = 3, in = 5;
  float out = 0;
  std::printf("version=%s\n", tw_version());

  const tilewright::SparseMatMul<float> spmm({.n = 1, .k = 1, .weights = &weight});
  const tilewright::Status spmm_status = spmm.Run(1, &in, &out, workspace);
  Report("spmm_f32", spmm_status, out);

  const tilewright::MatMul matmul({.b = &weight, .b_layout = {1, 1}});
  const tilewright::Status matmul_status = matmul.Run({&in, {1, 1}}, {&out, {1, 1}}, workspace);
  Report("matmul", matmul_status, out);
}
