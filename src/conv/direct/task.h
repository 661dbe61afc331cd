// Runs one task of a direct convolution: stages its patch of the input, and calls the kernel on it.
#ifndef TILEWRIGHT_SRC_CONV_DIRECT_TASK_H_
#define TILEWRIGHT_SRC_CONV_DIRECT_TASK_H_

#include <cstddef>

#include "src/conv/direct/plan.h"
#include "src/conv/problem.h"

namespace tw::conv::direct {

void RunTask(const QuantizedProgram& program, const Images& images, const Task& task,
             std::byte* scratch);

}  // namespace tw::conv::direct

#endif  // TILEWRIGHT_SRC_CONV_DIRECT_TASK_H_
