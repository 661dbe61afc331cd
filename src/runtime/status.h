#ifndef TILEWRIGHT_SRC_RUNTIME_STATUS_H_
#define TILEWRIGHT_SRC_RUNTIME_STATUS_H_

#include "tilewright/core.h"

namespace tw {

inline constexpr tw_status kOk = {TW_OK, "ok"};
inline constexpr tw_status kOutOfMemory = {TW_OUT_OF_MEMORY, "allocator: out of memory"};

// The message starts with the name of the argument at fault.
constexpr tw_status Invalid(const char* message) { return {TW_INVALID_ARGUMENT, message}; }

}  // namespace tw

#define TW_RETURN_IF_ERROR(call)                                                    \
  do {                                                                              \
    if (const tw_status tw_result = (call); tw_result.code != TW_OK) [[unlikely]] { \
      return tw_result;                                                             \
    }                                                                               \
  } while (false)

#endif  // TILEWRIGHT_SRC_RUNTIME_STATUS_H_
