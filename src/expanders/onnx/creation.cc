// ONNX ops that make a tensor from attributes and sizes, or hand one on unchanged.
#include <algorithm>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

REG_EXPANDER_FUNC("onnx.Constant")
    .Takes(
        "; value?, sparse_value?, value_float?, value_floats?, value_int?, value_ints?, "
        "value_string?, value_strings?")
    .SetBody(BODYFUNC(ib) {
      Attrs given = ib->attrs();
      given.erase("opset");
      Require(given.size() == 1, "expected one value attribute, but found ", given.size());
      const auto& [name, value] = *given.begin();
      if (name.starts_with("value_string")) return ib->Decline("strings cannot be computed");
      if (name == "value" && value.kind() == Attr::Kind::kList) {
        return ib->Decline("strings and complex numbers cannot be computed");
      }
      if (name.ends_with("value")) return {ib->Value(ib->attr<Tensor>(name))};
      const auto count = std::ssize(ib->attr<std::vector<Attr>>(name));
      const ShapeVector shape = name.ends_with('s') ? ShapeVector{count} : ShapeVector{};
      return {ib->Value(
          name.starts_with("value_int")
              ? Tensor::FromInts(DType::kI64, shape, value.as<ShapeVector>())
              : Tensor::FromDoubles(DType::kF32, shape, value.as<std::vector<double>>()))};
    });

REG_EXPANDER_FUNC("onnx.ConstantOfShape").Takes("shape; value?").SetBody(BODYFUNC(ib) {
  const Tensor value = ib->attr("value") ? ib->attr<Tensor>("value") : Tensor(DType::kF32, {});
  Require(value.size() == 1, "value must have one element, but is ", value.type());
  return {ib->BroadcastTo(ib->Value(value.Reshaped({})), ib->SizesIn(ib->input(0)))};
});

REG_EXPANDER_FUNC("onnx.EyeLike").Takes("x; dtype?, k=0").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  RequireRank(x, "x", 2);
  const NodePtr diagonal = IndexAlong(ib, x, 1) - IndexAlong(ib, x, 0);
  return {ib->Cast(ib->Equal(diagonal, ib->attr<int64_t>("k")),
                   ib->attr("dtype") ? ib->attr<DType>("dtype") : x->dtype())};
});

// ceil((limit - start) / delta) of f32 operands as if it were worked out exactly, without f64: the
// remainder is exact, and Knuth's two-sum gives what the difference loses.
NodePtr ExactStepCount(const IrBuilder* ib, const NodePtr& start, const NodePtr& limit,
                       const NodePtr& delta) {
  const NodePtr span = limit - start;
  const NodePtr taken = limit - span;
  const NodePtr lost = (limit - (span + taken)) + (taken - start);
  const NodePtr rest = ib->Rem(span, delta);
  // What is lost may carry the rest past a whole step by less than their sum can show.
  const NodePtr past_one = ((rest - delta) + lost) / delta > 0;
  const NodePtr last = ib->Select(past_one, 2, ib->Apply("Ceil", {(rest + lost) / delta}));
  return ib->Cast(ib->Round((span - rest) / delta) + last, DType::kI64);
}

// How many steps of `delta` lie in [start, limit).
SymInt StepCount(const IrBuilder* ib, const NodePtr& start, const NodePtr& limit,
                 const NodePtr& delta) {
  if (IsFloat(delta->dtype())) {
    // ONNX Runtime counts in f64, where 0.01f falls short of a hundredth.
    const auto wide = [&](const NodePtr& x) { return ib->Cast(x, DType::kF64); };
    NodePtr steps =
        ib->Cast(ib->Apply("Ceil", {(wide(limit) - wide(start)) / wide(delta)}), DType::kI64);
    if (!steps->contents() && delta->dtype() == DType::kF32) {
      steps = ExactStepCount(ib, start, limit, delta);
    }
    return Max(ib->SizesIn(steps)[0], 0);
  }
  const SymInt step =
      ib->SizesIn(delta->contents() ? delta : ib->Apply("RequireNonZeroDivisor", {delta}))[0];
  Require(step != 0, "delta must not be 0");
  return Max(-FloorDiv(ib->SizesIn(start)[0] - ib->SizesIn(limit)[0], step), 0);
}

REG_EXPANDER_FUNC("onnx.Range").Takes("start, limit, delta; stash_type=1").SetBody(BODYFUNC(ib) {
  const DType dtype = ib->input(0)->dtype();
  Require(CheckAllDataTypeSame(ib), "start, limit and delta must share a dtype");
  const bool stashed = IsFloat(dtype) && BitWidth(dtype) == 16;
  const DType working = stashed ? FloatTypeAttr(ib, "stash_type") : dtype;
  const NodePtr start = ib->Cast(AsScalar(ib, ib->input(0), "start"), working);
  const NodePtr limit = ib->Cast(AsScalar(ib, ib->input(1), "limit"), working);
  const NodePtr delta = ib->Cast(AsScalar(ib, ib->input(2), "delta"), working);
  const NodePtr steps = ib->Cast(ib->Iota(StepCount(ib, start, limit, delta)), working);
  return {ib->Cast(start + steps * delta, dtype)};
});

REG_EXPANDER_FUNC("onnx.Shape").Takes("x; start=0, end?").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const int64_t rank = x->rank();
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound(ib->attr<int64_t>("start"));
  const int64_t end = ib->attr("end") ? bound(ib->attr<int64_t>("end")) : rank;
  return {ib->Sizes(Dims(x->shape().begin() + start, x->shape().begin() + std::max(start, end)))};
});

REG_EXPANDER_FUNC("onnx.Size").Takes("x").SetBody(BODYFUNC(ib) {
  return {ib->Scalar(Product(ib->input(0)->shape()), DType::kI64)};
});

REG_EXPANDER_FUNC("onnx.Identity").Takes("x").SetBody(BODYFUNC(ib) { return {ib->input(0)}; });

}  // namespace
}  // namespace expander
