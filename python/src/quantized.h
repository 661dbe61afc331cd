// The C API fixes the sign of a quantized operator's activations at creation, and Python learns it
// from each call's dtype. So this holds an operator for each sign that the parameters allow.
#ifndef TILEWRIGHT_PYTHON_SRC_QUANTIZED_H_
#define TILEWRIGHT_PYTHON_SRC_QUANTIZED_H_

#include <cstddef>
#include <cstdint>

#include "python/src/array.h"
#include "python/src/operands.h"
#include "python/src/operator.h"

namespace tw::python {

template <typename Op>
class Quantized {
 public:
  // `params` has its weights, and `quantization` is the Quantization of _arguments.py.
  template <typename Params>
  void Create(Params params, size_t channels, nb::handle quantization) {
    const Values bias(quantization.attr("bias"), "bias", Type::kInt32, {channels});
    const Values multipliers(quantization.attr("multiplier"), "multiplier", Type::kFloat32);
    const Values zero_points(quantization.attr("weight_zero_point"), "weight_zero_point",
                             Type::kInt32);
    params.bias = bias.data<int32_t>();
    params.multipliers = multipliers.data<float>();
    params.multiplier_count = multipliers.count();
    params.weight_zero_points = zero_points.data<int32_t>();
    params.weight_zero_point_count = zero_points.count();
    params.input_zero_point = nb::cast<int32_t>(quantization.attr("input_zero_point"));
    params.output_zero_point = nb::cast<int32_t>(quantization.attr("output_zero_point"));
    params.relu = nb::cast<bool>(quantization.attr("relu"));
    params.raw_sums = raw_sums_ = nb::cast<bool>(quantization.attr("raw_sums"));

    unsigned_.Create(params, quantization.attr("clamp"), {0, UINT8_MAX});
    signed_.Create(params, quantization.attr("clamp"), {INT8_MIN, INT8_MAX});
    if (unsigned_.ok() || signed_.ok()) return;
    const nb::str first = MessageOf(unsigned_.status);
    const nb::str second = MessageOf(signed_.status);
    Raise(PyExc_ValueError, first.equal(second) ? "{}" : "{} (for uint8), and {} (for int8)", first,
          second);
  }

  struct Choice {
    const Op& op;
    Type output_type;
  };

  [[nodiscard]] Choice For(const Array& x) const {
    const Type type = x.RequireType({Type::kUint8, Type::kInt8});
    const Attempt& attempt = type == Type::kInt8 ? signed_ : unsigned_;
    if (!attempt.ok()) {
      Raise(PyExc_ValueError, "x: dtype {} does not suit this operator: {}", NameOf(type),
            MessageOf(attempt.status));
    }
    return {attempt.op, raw_sums_ ? Type::kInt32 : type};
  }

  // Describes the uint8 operator if there is one, and counts the bytes of both.
  template <typename Describer, typename... Args>
  [[nodiscard]] nb::dict Describe(Describer describe, Args... args) const {
    auto info = describe((unsigned_.ok() ? unsigned_ : signed_).op.get(), args...);
    if (unsigned_.ok() && signed_.ok()) info.bytes += describe(signed_.op.get(), args...).bytes;
    return ToDict(info);
  }

 private:
  struct Attempt {
    template <typename Params>
    void Create(Params params, nb::handle clamp, tw_int_clamp bounds) {
      params.signed_activations = bounds.min < 0;
      if (!clamp.is_none()) {
        if (!clamp[0].is_none()) bounds.min = nb::cast<int32_t>(clamp[0]);
        if (!clamp[1].is_none()) bounds.max = nb::cast<int32_t>(clamp[1]);
        params.clamp = &bounds;
      }
      status = op.Create(params);
      if (status.code != TW_INVALID_ARGUMENT) Check(status);
    }

    [[nodiscard]] bool ok() const { return status.code == TW_OK; }

    Op op;
    tw_status status = {};
  };

  Attempt unsigned_;
  Attempt signed_;
  bool raw_sums_ = false;
};

}  // namespace tw::python

#endif  // TILEWRIGHT_PYTHON_SRC_QUANTIZED_H_
