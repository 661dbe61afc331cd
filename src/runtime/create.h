// The steps with which creating any operator starts and ends.
#ifndef TILEWRIGHT_SRC_RUNTIME_CREATE_H_
#define TILEWRIGHT_SRC_RUNTIME_CREATE_H_

#include "src/runtime/cpu.h"
#include "src/runtime/memory.h"
#include "src/runtime/select.h"
#include "src/runtime/status.h"
#include "tilewright/core.h"

namespace tw {

// Makes an operator, and hands it over only if Init(*params, cpu, extras...) succeeds.
template <typename Operator, typename Params, typename... Extras>
tw_status CreateOperator(const Params* params, const tw_options* options, Operator** result,
                         Extras... extras) {
  if (result == nullptr) return Invalid("op: is null");
  *result = nullptr;
  if (params == nullptr) return Invalid("params: is null");
  Cpu cpu;
  TW_RETURN_IF_ERROR(UsableCpu(options, cpu));
  Operator* op = nullptr;
  TW_RETURN_IF_ERROR(NewOperator(options, op));
  const tw_status status = op->Init(*params, cpu, extras...);
  if (status.code != TW_OK) {
    OperatorDeleter()(op);
    return status;
  }
  *result = op;
  return kOk;
}

}  // namespace tw

#endif  // TILEWRIGHT_SRC_RUNTIME_CREATE_H_
