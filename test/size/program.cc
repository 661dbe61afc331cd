// The least that a program does to run SpMM, created by the function TW_CREATE. Without that
// definition it is the program from which growth is measured.
#include <cstdlib>

#include "tilewright/spmm.h"

int main() {
#ifdef TW_CREATE
  const float weight = 3, in = 5;
  float out = 0;
  const tw_spmm_params params = {.type = TW_F32, .n = 1, .k = 1, .weights = &weight};
  tw_spmm* op = nullptr;
  if (TW_CREATE(&params, nullptr, &op).code != TW_OK) return EXIT_FAILURE;
  const size_t bytes = tw_spmm_workspace_size(op, 1);
  void* workspace = std::malloc(bytes);
  const tw_status status = tw_spmm_run(op, 1, &in, 1, &out, 1, workspace, bytes, nullptr);
  std::free(workspace);
  tw_spmm_destroy(op);
  if (status.code != TW_OK || out != 15) return EXIT_FAILURE;
#endif
  return EXIT_SUCCESS;
}
