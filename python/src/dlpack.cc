// nanobind's own import would do, but it hides why an export failed, and it always goes through
// __dlpack__, which in PyTorch takes longer than all the rest of a call.
#include "python/src/dlpack.h"

#include <cstdint>

namespace tw::python {
namespace {

// The parts of DLPack's ABI that nanobind does not declare, up to the last field that is used.
constexpr uint32_t kMajorVersion = 1;
constexpr uint64_t kReadOnly = 1;
constexpr uint64_t kIsCopy = 2;

struct VersionedTensor {
  uint32_t major;
  uint32_t minor;
  void* manager;
  void (*deleter)(VersionedTensor* self);
  uint64_t flags;
  nb::dlpack::dltensor description;
};

struct ExchangeApi {
  uint32_t major;
  uint32_t minor;
  const void* earlier_version;
  void (*allocate)();
  int (*export_tensor)(void* object, VersionedTensor** tensor);
};

constexpr const char* kLegacyCapsule = "dltensor";
constexpr const char* kVersionedCapsule = "dltensor_versioned";
constexpr const char* kApiCapsule = "dlpack_exchange_api";

// What the capsule holds, or null if `object` is not a capsule of that name.
template <typename T>
T* Open(nb::handle object, const char* name) {
  if (PyCapsule_IsValid(object.ptr(), name) == 0) return nullptr;
  return static_cast<T*>(PyCapsule_GetPointer(object.ptr(), name));
}

// DLPack has no place for these two states of a PyTorch tensor, and the export drops them.
void RefuseHiddenState(nb::handle object, const char* name) {
  static const nb::handle requires_grad = PyUnicode_InternFromString("requires_grad");
  static const nb::handle is_neg = PyUnicode_InternFromString("is_neg");
  if (nb::getattr(object, requires_grad, nb::none()).is(Py_True)) {
    Raise(PyExc_TypeError, "{}: requires a gradient, which would be lost; use detach()", name);
  }
  const nb::object negated = nb::getattr(object, is_neg, nb::none());
  if (!negated.is_none() && negated().is(Py_True)) {
    Raise(PyExc_TypeError, "{}: is negated lazily; use resolve_neg()", name);
  }
}

// Through the table of C functions that DLPack 1.2 added. Null if that is absent or refuses.
nb::object ExportDirectly(nb::handle object) {
  static const nb::handle attribute = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  const auto* api =
      Open<const ExchangeApi>(nb::getattr(object.type(), attribute, nb::none()), kApiCapsule);
  if (api == nullptr || api->major != kMajorVersion) return {};
  VersionedTensor* tensor = nullptr;
  if (api->export_tensor(object.ptr(), &tensor) != 0) {
    PyErr_Clear();  // __dlpack__ explains itself better.
    return {};
  }
  return nb::capsule(tensor, kVersionedCapsule, [](void* pointer) noexcept {
    auto* const held = static_cast<VersionedTensor*>(pointer);
    if (held->deleter != nullptr) held->deleter(held);
  });
}

nb::object ExportByMethod(nb::handle object, const char* name) {
  const nb::object method = nb::getattr(object, "__dlpack__", nb::none());
  if (method.is_none()) {
    Raise(PyExc_TypeError, "{}: expected a NumPy array or a DLPack tensor, got {}", name,
          nb::inst_name(object));
  }
  static const nb::handle version = nb::make_tuple(kMajorVersion, 0).release();
  static const nb::handle keywords = nb::make_tuple("max_version").release();
  PyObject* const capsule = ParkingAtShutdown([&] {
    PyObject* const value = version.ptr();
    PyObject* const versioned = PyObject_Vectorcall(method.ptr(), &value, 0, keywords.ptr());
    if (versioned != nullptr || PyErr_ExceptionMatches(PyExc_TypeError) == 0) return versioned;
    PyErr_Clear();  // The producer is older than that keyword.
    return PyObject_CallNoArgs(method.ptr());
  });
  if (capsule == nullptr && PyErr_ExceptionMatches(PyExc_Exception) != 0) {
    const nb::python_error error;
    Raise(PyExc_TypeError, "{}: cannot be read through DLPack: {}", name, error.value());
  }
  return Take(capsule);
}

}  // namespace

Tensor BorrowTensor(nb::handle object, const char* name) {
  RefuseHiddenState(object, name);
  // The capsule is never marked as used, so it frees the tensor itself.
  Tensor tensor = {.owner = ExportDirectly(object)};
  if (!tensor.owner.is_valid()) tensor.owner = ExportByMethod(object, name);

  const auto* versioned = Open<const VersionedTensor>(tensor.owner, kVersionedCapsule);
  if (versioned != nullptr && versioned->major == kMajorVersion) {
    tensor.description = &versioned->description;
    tensor.writable = (versioned->flags & (kReadOnly | kIsCopy)) == 0;
  } else {
    tensor.description = Open<const nb::dlpack::dltensor>(tensor.owner, kLegacyCapsule);
    tensor.writable = true;
  }
  if (tensor.description == nullptr) {
    Raise(PyExc_TypeError, "{}: its __dlpack__ returned no tensor of a known version", name);
  }
  if (tensor.description->device.device_type != nb::device::cpu::value) {
    Raise(PyExc_TypeError, "{}: is not in the CPU's memory", name);
  }
  return tensor;
}

}  // namespace tw::python
