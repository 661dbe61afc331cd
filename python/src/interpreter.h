// Raising Python's exceptions, and letting go of its lock.
#ifndef TILEWRIGHT_PYTHON_SRC_INTERPRETER_H_
#define TILEWRIGHT_PYTHON_SRC_INTERPRETER_H_

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

namespace tw::python {

namespace nb = nanobind;

// The message is formatted as by str.format.
template <typename... Args>
[[noreturn]] void Raise(PyObject* type, const char* message, const Args&... args) {
  PyErr_SetObject(type, nb::str(message).format(args...).ptr());
  nb::raise_python_error();
}

// Takes the new reference that a function of Python's C API returned, or raises its error.
inline nb::object Take(PyObject* result) {
  if (result == nullptr) nb::raise_python_error();
  return nb::steal(result);
}

// Calls a function that throws nothing, and may release the GIL and ask for it again. Before 3.14,
// Python answers a daemon thread that asks during shutdown by unwinding its stack, which aborts a
// process in C++ frames. This parks such a thread instead, as later versions do.
template <typename Function>
auto ParkingAtShutdown(const Function& function) {
  struct Guard {
    ~Guard() {
      while (!returned) std::this_thread::sleep_for(std::chrono::hours(1));
    }
    bool returned = false;
  } guard;
  const auto result = function();
  guard.returned = true;
  return result;
}

template <typename Function>
auto WithoutGil(const Function& function) {
  return ParkingAtShutdown([&] {
    PyThreadState* const state = PyEval_SaveThread();
    const auto result = function();
    PyEval_RestoreThread(state);
    return result;
  });
}

}  // namespace tw::python

#endif  // TILEWRIGHT_PYTHON_SRC_INTERPRETER_H_
