// Borrows the memory of another library's tensor, through DLPack.
#ifndef TILEWRIGHT_PYTHON_SRC_DLPACK_H_
#define TILEWRIGHT_PYTHON_SRC_DLPACK_H_

#include <nanobind/ndarray.h>

#include "python/src/interpreter.h"

namespace tw::python {

struct Tensor {
  nb::object owner;  // Keeps the description and the memory alive.
  const nb::dlpack::dltensor* description;
  bool writable;
};

// Raises TypeError, naming the argument, unless `object` exports a tensor in the CPU's memory.
Tensor BorrowTensor(nb::handle object, const char* name);

}  // namespace tw::python

#endif  // TILEWRIGHT_PYTHON_SRC_DLPACK_H_
