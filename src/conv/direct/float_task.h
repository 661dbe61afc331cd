// Runs one task of an f32 direct convolution.
#ifndef TILEWRIGHT_SRC_CONV_DIRECT_FLOAT_TASK_H_
#define TILEWRIGHT_SRC_CONV_DIRECT_FLOAT_TASK_H_

#include <cstddef>

#include "src/conv/direct/float_program.h"
#include "src/conv/problem.h"

namespace tw::conv::direct {

void RunTask(const FloatProgram& program, const Images& images, const Task& task,
             std::byte* scratch);

}  // namespace tw::conv::direct

#endif  // TILEWRIGHT_SRC_CONV_DIRECT_FLOAT_TASK_H_
