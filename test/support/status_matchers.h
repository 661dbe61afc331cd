#ifndef TILEWRIGHT_TEST_SUPPORT_STATUS_MATCHERS_H_
#define TILEWRIGHT_TEST_SUPPORT_STATUS_MATCHERS_H_

#include <gmock/gmock.h>

#include <string>

#include "tilewright/core.h"

namespace tw::test {

MATCHER(IsOk, "is TW_OK") {
  *result_listener << arg.message;
  return arg.code == TW_OK;
}

MATCHER_P(Refuses, argument, "is TW_INVALID_ARGUMENT and names " + std::string(argument)) {
  *result_listener << arg.message;
  return arg.code == TW_INVALID_ARGUMENT &&
         std::string(arg.message).starts_with(std::string(argument) + ": ");
}

}  // namespace tw::test

#endif  // TILEWRIGHT_TEST_SUPPORT_STATUS_MATCHERS_H_
