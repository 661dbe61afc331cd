// Runs the tasks of an f32 direct convolution.
#ifndef TILEWRIGHT_SRC_CONV_DIRECT_FLOAT_TASK_H_
#define TILEWRIGHT_SRC_CONV_DIRECT_FLOAT_TASK_H_

#include "src/conv/direct/float_program.h"
#include "src/conv/problem.h"
#include "src/runtime/workers.h"

namespace tw::conv::direct {

void Run(const FloatProgram& program, const Images& images, Workers& workers);

}  // namespace tw::conv::direct

#endif  // TILEWRIGHT_SRC_CONV_DIRECT_FLOAT_TASK_H_
