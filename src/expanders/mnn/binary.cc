// The operations of MNN's Metal binary kernel.
#include <functional>
#include <string>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/support/promotion.h"

namespace expander {
namespace {

using Formula = std::function<NodePtr(const IrBuilder*, const NodePtr& a, const NodePtr& b)>;

bool HasRelu(const IrBuilder* ib) {
  const Attr activation = ib->attr("activation");
  if (activation == 0 || activation == "none") return false;
  Require(activation == 1 || activation == "relu",
          R"(activation must be 0 ("none") or 1 ("relu"), but is )", activation);
  return true;
}

// A comparison gives i32, and everything else the dtype of a.
void Register(const std::string& name, Formula formula) {
  IrBuilderRegistry::RegHelper(name, EXPANDER_REGISTRATION_ORIGIN)
      .Takes("a, b; activation=0")
      .SetBody([formula = std::move(formula)](const DefaultIrBuilder* ib) -> NodePtrList {
        const DType a = ib->input(0)->dtype();
        const DType b = ib->input(1)->dtype();
        Require(CategoryOf(a) == CategoryOf(b) && a != DType::kBool,
                "the operands must be both float or both integer, but are ", a, " and ", b);
        const NodePtrList operands = CastAll(ib, ib->inputs(), CommonDType(a, b));
        const NodePtr value = formula(ib, operands[0], operands[1]);
        const NodePtr result = ib->Cast(value, value->dtype() == DType::kBool ? DType::kI32 : a);
        return {HasRelu(ib) ? ib->Apply("Relu", {result}) : result};
      });
}

Formula Op(const std::string& op) {
  return [op](const IrBuilder* ib, const NodePtr& a, const NodePtr& b) {
    return ib->Apply(op, {a, b});
  };
}

// Metal's min and max pass over a single NaN.
Formula SkippingNan(const std::string& op) {
  return [op](const IrBuilder* ib, const NodePtr& a, const NodePtr& b) {
    const auto result = ib->Apply(op, {a, b});
    if (!IsFloat(a->dtype())) return result;
    return ib->Select(ib->IsNan(a), b, ib->Select(ib->IsNan(b), a, result));
  };
}

NodePtr GuardedDiv(const IrBuilder* ib, const NodePtr& a, const NodePtr& b) {
  return ib->Select(ib->Equal(b, 0), 0, a / b);
}

// The sign is that of a for floats, but that of b for integers.
NodePtr Modulo(const IrBuilder* ib, const NodePtr& a, const NodePtr& b) {
  return ib->Apply(IsFloat(a->dtype()) ? "Rem" : "FloorMod", {a, b});
}

NodePtr Angle(const IrBuilder* ib, const NodePtr& a, const NodePtr& b) {
  return ib->Apply("Atan2", CastAll(ib, {a, b}, RealDType(a->dtype())));
}

NodePtr EitherIsSet(const IrBuilder* ib, const NodePtr& a, const NodePtr& b) {
  return ib->Cast(ib->NotEqual(a, 0) | ib->NotEqual(b, 0), a->dtype());
}

NodePtr Differ(const IrBuilder* ib, const NodePtr& a, const NodePtr& b) {
  return ib->NotEqual(a, b);
}

[[maybe_unused]] const bool kRegistered = [] {
  Register("mnn.add", Op("Add"));
  Register("mnn.sub", Op("Sub"));
  Register("mnn.mul", Op("Mul"));
  Register("mnn.div", GuardedDiv);
  Register("mnn.real_div", GuardedDiv);
  Register("mnn.floor_div", Op("FloorDiv"));
  Register("mnn.floor_mod", Op("FloorMod"));
  Register("mnn.mod", Modulo);
  Register("mnn.pow", Op("Pow"));
  Register("mnn.atan2", Angle);
  Register("mnn.squared_difference", Op("SquaredDifference"));
  Register("mnn.minimum", SkippingNan("Minimum"));
  Register("mnn.maximum", SkippingNan("Maximum"));
  Register("mnn.equal", Op("Equal"));
  Register("mnn.not_equal", Differ);
  Register("mnn.greater", Op("Greater"));
  Register("mnn.greater_equal", Op("GreaterEqual"));
  Register("mnn.less", Op("Less"));
  Register("mnn.less_equal", Op("LessEqual"));
  Register("mnn.logical_or", EitherIsSet);
  Register("mnn.bitwise_and", Op("BitAnd"));
  Register("mnn.bitwise_or", Op("BitOr"));
  Register("mnn.bitwise_xor", Op("BitXor"));
  return true;
}();

}  // namespace
}  // namespace expander
