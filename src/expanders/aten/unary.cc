// Core ATen's element-wise ops of one tensor.
#include <string>
#include <utility>

#include "expanders/aten/builder.h"

namespace expander {
namespace {

// Integers and bools become f32.
AtenBody RealValued(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) {
    return ib->Emit(op, {ib->As("self", RealDType(ib->self()->dtype()))});
  };
}

// Integers are whole already.
AtenBody Rounding(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) {
    return IsInteger(ib->self()->dtype()) ? ib->inputs() : ib->Emit(op, ib->inputs());
  };
}

// False for all but floats.
AtenBody FloatTest(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) -> NodePtrList {
    const auto& x = ib->self();
    return {IsFloat(x->dtype()) ? ib->Apply(op, {x}) : ib->Full(x->shape(), false, DType::kBool)};
  };
}

REG_ATEN("exp(Tensor self)").SetBody(RealValued("Exp"));
REG_ATEN("expm1(Tensor self)").SetBody(RealValued("Expm1"));
REG_ATEN("log(Tensor self)").SetBody(RealValued("Log"));
REG_ATEN("log1p(Tensor self)").SetBody(RealValued("Log1p"));
REG_ATEN("log2(Tensor self)").SetBody(RealValued("Log2"));
REG_ATEN("log10(Tensor self)").SetBody(RealValued("Log10"));
REG_ATEN("reciprocal(Tensor self)").SetBody(RealValued("Reciprocal"));
REG_ATEN("sqrt(Tensor self)").SetBody(RealValued("Sqrt"));
REG_ATEN("rsqrt(Tensor self)").SetBody(RealValued("Rsqrt"));
REG_ATEN("erf(Tensor self)").SetBody(RealValued("Erf"));
REG_ATEN("sigmoid(Tensor self)").SetBody(RealValued("Sigmoid"));
REG_ATEN("sin(Tensor self)").SetBody(RealValued("Sin"));
REG_ATEN("cos(Tensor self)").SetBody(RealValued("Cos"));
REG_ATEN("tan(Tensor self)").SetBody(RealValued("Tan"));
REG_ATEN("asin(Tensor self)").SetBody(RealValued("Asin"));
REG_ATEN("acos(Tensor self)").SetBody(RealValued("Acos"));
REG_ATEN("atan(Tensor self)").SetBody(RealValued("Atan"));
REG_ATEN("sinh(Tensor self)").SetBody(RealValued("Sinh"));
REG_ATEN("cosh(Tensor self)").SetBody(RealValued("Cosh"));
REG_ATEN("tanh(Tensor self)").SetBody(RealValued("Tanh"));
REG_ATEN("asinh(Tensor self)").SetBody(RealValued("Asinh"));
REG_ATEN("acosh(Tensor self)").SetBody(RealValued("Acosh"));
REG_ATEN("atanh(Tensor self)").SetBody(RealValued("Atanh"));

REG_ATEN("floor(Tensor self)").SetBody(Rounding("Floor"));
REG_ATEN("ceil(Tensor self)").SetBody(Rounding("Ceil"));
REG_ATEN("round(Tensor self)").SetBody(Rounding("Round"));
REG_ATEN("trunc(Tensor self)").SetBody(Rounding("Trunc"));

REG_ATEN("isnan(Tensor self)").SetBody(FloatTest("IsNan"));
REG_ATEN("isinf(Tensor self)").SetBody(FloatTest("IsInf"));

REG_ATEN("abs(Tensor self)").SetBody(SameAs("Abs"));
REG_ATEN("neg(Tensor self)").SetBody(SameAs("Neg"));
REG_ATEN("bitwise_not(Tensor self)").SetBody(ATEN_BODY(ib) { return {~ib->self()}; });

REG_ATEN("logical_not(Tensor self)").SetBody(ATEN_BODY(ib) {
  return {~ib->As("self", DType::kBool)};
});

// PyTorch gives 0 for NaN.
REG_ATEN("sign(Tensor self)").SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  if (x->dtype() == DType::kBool) return {x};
  return ib->Emit("Sign", {IsFloat(x->dtype()) ? ib->Select(ib->IsNan(x), 0, x) : x});
});

// ---- Activations ----

REG_ATEN("relu(Tensor self)").SetBody(SameAs("Relu"));
REG_ATEN(R"(gelu(Tensor self, *, str approximate="none"))").SetBody(SameAs("Gelu"));

REG_ATEN("leaky_relu(Tensor self, Scalar negative_slope=0.01)").SetBody(ATEN_BODY(ib) {
  return ib->Emit("LeakyRelu", {ib->self()},
                  {{"alpha", ib->number("negative_slope").as<double>()}});
});

REG_ATEN("elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1)")
    .SetBody(ATEN_BODY(ib) {
      const auto alpha = ib->number("alpha").as<double>();
      const auto scale = ib->number("scale").as<double>();
      const auto input_scale = ib->number("input_scale").as<double>();
      if (input_scale != 1) {
        return ib->Emit("ScaledElu", {ib->self()},
                        {{"alpha", alpha}, {"scale", scale}, {"input_scale", input_scale}});
      }
      if (scale != 1) return ib->Emit("Selu", {ib->self()}, {{"alpha", alpha}, {"gamma", scale}});
      return ib->Emit("Elu", {ib->self()}, {{"alpha", alpha}});
    });

// ---- Copies ----

// A negative float wraps into u8, where `Cast` would stop at 0.
NodePtr Converted(const IrBuilder* ib, const NodePtr& x, DType dtype) {
  const bool wraps = dtype == DType::kU8 && IsFloat(x->dtype());
  return ib->Cast(wraps ? ib->Cast(x, DType::kI32) : x, dtype);
}

REG_ATEN("_to_copy(Tensor self, *, " ATEN_TENSOR_OPTIONS
         ", bool non_blocking=False, MemoryFormat? memory_format=None)")
    .SetBody(ATEN_BODY(ib) {
      return {Converted(ib, ib->self(), ib->DTypeOr(ib->self()->dtype()))};
    });

REG_ATEN("copy(Tensor self, Tensor src, bool non_blocking=False)").SetBody(ATEN_BODY(ib) {
  const DType dtype = ib->self()->dtype();
  const NodePtr& src = ib->argument("src").tensor;
  return {
      ib->BroadcastTo(src ? Converted(ib, src, dtype) : ib->As("src", dtype), ib->self()->shape())};
});

REG_ATEN("clone(Tensor self, *, MemoryFormat? memory_format=None)").SetBody(ATEN_BODY(ib) {
  return ib->inputs();
});

REG_ATEN("alias(Tensor self)").SetBody(ATEN_BODY(ib) { return ib->inputs(); });

}  // namespace
}  // namespace expander
