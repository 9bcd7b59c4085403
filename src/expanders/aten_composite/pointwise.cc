// PyTorch's element-wise ops above Core ATen. Most are another name for one in it.
#include <cmath>
#include <string>
#include <utility>

#include "expanders/aten/builder.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// ---- Other names ----

// Registers the overloads `.Tensor` and `.Scalar` of `name`.
#define EXPANDER_BINARY_ALIAS(name, ...)                                               \
  REG_ATEN(name ".Tensor(Tensor self, Tensor other)").SetBody(ForwardTo(__VA_ARGS__)); \
  REG_ATEN(name ".Scalar(Tensor self, Scalar other)").SetBody(ForwardTo(__VA_ARGS__))

EXPANDER_BINARY_ALIAS("__and__", "aten.bitwise_and.Tensor");
EXPANDER_BINARY_ALIAS("__or__", "aten.bitwise_or.Tensor");
EXPANDER_BINARY_ALIAS("__xor__", "aten.bitwise_xor.Tensor");
EXPANDER_BINARY_ALIAS("__lshift__", "aten.bitwise_left_shift.Tensor");
EXPANDER_BINARY_ALIAS("__rshift__", "aten.bitwise_right_shift.Tensor");
EXPANDER_BINARY_ALIAS("multiply", "aten.mul.Tensor");
EXPANDER_BINARY_ALIAS("divide", "aten.div.Tensor");
EXPANDER_BINARY_ALIAS("true_divide", "aten.div.Tensor");
EXPANDER_BINARY_ALIAS("greater", "aten.gt.Tensor");
EXPANDER_BINARY_ALIAS("greater_equal", "aten.ge.Tensor");
EXPANDER_BINARY_ALIAS("less", "aten.lt.Tensor");
EXPANDER_BINARY_ALIAS("less_equal", "aten.le.Tensor");
EXPANDER_BINARY_ALIAS("not_equal", "aten.ne.Tensor");

#undef EXPANDER_BINARY_ALIAS

REG_ATEN("floor_divide(Tensor self, Tensor other)")
    .SetBody(ForwardTo("aten.div.Tensor_mode", {{"rounding_mode", "floor"}}));
REG_ATEN("floor_divide.Scalar(Tensor self, Scalar other)")
    .SetBody(ForwardTo("aten.floor_divide.default"));
REG_ATEN("subtract.Tensor(Tensor self, Tensor other, *, Scalar alpha=1)")
    .SetBody(ForwardTo("aten.sub.Tensor"));
REG_ATEN("max.other(Tensor self, Tensor other)").SetBody(ForwardTo("aten.maximum.default"));
REG_ATEN("min.other(Tensor self, Tensor other)").SetBody(ForwardTo("aten.minimum.default"));
REG_ATEN("negative(Tensor self)").SetBody(ForwardTo("aten.neg.default"));
REG_ATEN("absolute(Tensor self)").SetBody(ForwardTo("aten.abs.default"));
REG_ATEN("sgn(Tensor self)").SetBody(ForwardTo("aten.sign.default"));
REG_ATEN("special_expit(Tensor self)").SetBody(ForwardTo("aten.sigmoid.default"));
REG_ATEN("special_erf(Tensor self)").SetBody(ForwardTo("aten.erf.default"));
REG_ATEN("square(Tensor self)").SetBody(ForwardTo("aten.pow.Tensor_Scalar", {{"exponent", 2}}));

REG_ATEN("clamp_min(Tensor self, Scalar min)").SetBody(ForwardTo("aten.clamp.default"));
REG_ATEN("clamp_max(Tensor self, Scalar max)").SetBody(ForwardTo("aten.clamp.default"));
REG_ATEN("clamp_min.Tensor(Tensor self, Tensor min)").SetBody(ForwardTo("aten.clamp.Tensor"));
REG_ATEN("clamp_max.Tensor(Tensor self, Tensor max)").SetBody(ForwardTo("aten.clamp.Tensor"));
REG_ATEN("clip(Tensor self, Scalar? min=None, Scalar? max=None)")
    .SetBody(ForwardTo("aten.clamp.default"));
REG_ATEN("clip.Tensor(Tensor self, Tensor? min=None, Tensor? max=None)")
    .SetBody(ForwardTo("aten.clamp.Tensor"));

// Unlike arithmetic, PyTorch's `where.self` takes no number for a tensor.
NodePtrList WhereOfTensors(const AtenBuilder* ib) {
  const DType dtype = ib->ResultDType({"self", "other"});
  return ib->Forward("aten.where.self",
                     {{"self", ib->As("self", dtype)}, {"other", ib->As("other", dtype)}});
}

REG_ATEN("where.ScalarSelf(Tensor condition, Scalar self, Tensor other)").SetBody(WhereOfTensors);
REG_ATEN("where.ScalarOther(Tensor condition, Tensor self, Scalar other)").SetBody(WhereOfTensors);
REG_ATEN("where.Scalar(Tensor condition, Scalar self, Scalar other)").SetBody(WhereOfTensors);

NodePtrList SubtractedFrom(const AtenBuilder* ib) {
  return ib->Forward("aten.sub.Tensor",
                     {{"self", ib->argument("other")}, {"other", ib->argument("self")}});
}

REG_ATEN("rsub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1)").SetBody(SubtractedFrom);
REG_ATEN("rsub.Scalar(Tensor self, Scalar other, Scalar alpha=1)").SetBody(SubtractedFrom);

// ---- Composites, on promoted operands ----

using ArgumentNames = std::initializer_list<std::string_view>;

NodePtrList EmitIn(const AtenBuilder* ib, DType dtype, const std::string& op, ArgumentNames names) {
  NodePtrList operands;
  for (const std::string_view name : names) operands.push_back(ib->As(name, dtype));
  return ib->Emit(op, operands);
}

AtenBody OnReals(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) {
    const DType dtype = RealDType(ib->ResultDType({"self", "other"}));
    return ib->has("other") ? EmitIn(ib, dtype, op, {"self", "other"})
                            : EmitIn(ib, dtype, op, {"self"});
  };
}

REG_ATEN("exp2(Tensor self)").SetBody(OnReals("Exp2"));
REG_ATEN("erfc(Tensor self)").SetBody(OnReals("Erfc"));
REG_ATEN("special_ndtr(Tensor self)").SetBody(OnReals("NormCdf"));
REG_ATEN("logaddexp(Tensor self, Tensor other)").SetBody(OnReals("LogAddExp"));
REG_ATEN("xlogy.Tensor(Tensor self, Tensor other)").SetBody(OnReals("XLogY"));
REG_ATEN("xlogy.Scalar_Self(Scalar self, Tensor other)").SetBody(OnReals("XLogY"));
REG_ATEN("xlogy.Scalar_Other(Tensor self, Scalar other)").SetBody(OnReals("XLogY"));

REG_ATEN("logit(Tensor self, float? eps=None)").SetBody(ATEN_BODY(ib) {
  const DType dtype = RealDType(ib->self()->dtype());
  auto p = ib->As("self", WideDType(dtype));
  const double margin = ib->has("eps") ? ib->attr<double>("eps") : -1;
  if (margin >= 0) p = ib->Select(p < margin, margin, ib->Minimum(p, 1 - margin));
  return {ib->Cast(ib->Apply("Logit", {p}), dtype)};
});

NodePtrList Interpolated(const AtenBuilder* ib) {
  const DType dtype = ib->ResultDType({"self", "end", "weight"});
  return {ib->Cast(EmitIn(ib, WideDType(dtype), "Lerp", {"self", "end", "weight"}).front(), dtype)};
}

REG_ATEN("lerp.Scalar(Tensor self, Tensor end, Scalar weight)").SetBody(Interpolated);
REG_ATEN("lerp.Tensor(Tensor self, Tensor end, Tensor weight)").SetBody(Interpolated);

AtenBody AddsScaled(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) -> NodePtrList {
    const DType dtype = ib->ResultDType({"self", "tensor1", "tensor2"});
    const DType wide = WideDType(dtype);
    const auto term = EmitIn(ib, wide, op, {"tensor1", "tensor2"}).front();
    return {ib->Cast(ib->Apply("AddScaled", {ib->As("self", wide), term, ib->As("value", wide)}),
                     dtype)};
  };
}

REG_ATEN("addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1)")
    .SetBody(AddsScaled("Mul"));
REG_ATEN("addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1)")
    .SetBody(AddsScaled("Div"));

AtenBody Shift(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) {
    return EmitIn(ib, ib->ResultDType({"self", "other"}), op, {"self", "other"});
  };
}

REG_ATEN("bitwise_left_shift.Tensor(Tensor self, Tensor other)").SetBody(Shift("ShiftLeft"));
REG_ATEN("bitwise_left_shift.Tensor_Scalar(Tensor self, Scalar other)").SetBody(Shift("ShiftLeft"));
REG_ATEN("bitwise_right_shift.Tensor(Tensor self, Tensor other)").SetBody(Shift("ShiftRight"));
REG_ATEN("bitwise_right_shift.Tensor_Scalar(Tensor self, Scalar other)")
    .SetBody(Shift("ShiftRight"));

REG_ATEN("round.decimals(Tensor self, *, int decimals)").ComputeInF32().SetBody(ATEN_BODY(ib) {
  const auto decimals = ib->attr<double>("decimals");
  const double unit = std::pow(10.0, std::abs(decimals));
  return {decimals < 0 ? ib->Round(ib->self() / unit) * unit : ib->Round(ib->self() * unit) / unit};
});

REG_ATEN("frac(Tensor self)").SetBody(ATEN_BODY(ib) {
  return {ib->self() - ib->Apply("Trunc", ib->inputs())};
});

// ---- Selections ----

NodePtrList FilledWhereMasked(const AtenBuilder* ib) {
  return {ib->Select(ib->tensor("mask"), ib->As("value", ib->self()->dtype()), ib->self())};
}

REG_ATEN("masked_fill.Scalar(Tensor self, Tensor mask, Scalar value)").SetBody(FilledWhereMasked);
REG_ATEN("masked_fill.Tensor(Tensor self, Tensor mask, Tensor value)").SetBody(FilledWhereMasked);

REG_ATEN("isfinite(Tensor self)").SetBody(ATEN_BODY(ib) {
  return {~(ib->Forward("aten.isinf.default").front() | ib->Forward("aten.isnan.default").front())};
});
REG_ATEN("isposinf(Tensor self)").SetBody(ForwardTo("aten.eq.Scalar", {{"other", kInfinity}}));
REG_ATEN("isneginf(Tensor self)").SetBody(ForwardTo("aten.eq.Scalar", {{"other", -kInfinity}}));

REG_ATEN("nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None)")
    .SetBody(ATEN_BODY(ib) {
      const auto& x = ib->self();
      if (!IsFloat(x->dtype())) return {x};
      const FloatLayout layout = LayoutOf(x);
      const double largest = (2 - TwoTo(-layout.fraction_bits)) * TwoTo(layout.max_exponent);
      const auto given = [&](std::string_view name, double fallback) {
        return ib->Scalar(ib->has(name) ? ib->attr(name) : fallback, x->dtype());
      };
      const auto limit = ib->Select(x > 0, given("posinf", largest), given("neginf", -largest));
      return {ib->Select(ib->IsNan(x), given("nan", 0), ib->Select(ib->IsInf(x), limit, x))};
    });

}  // namespace
}  // namespace expander
