// Symbolic sizes as tensor arithmetic, for a target that has no op for them.
#include <cstdint>
#include <functional>
#include <numeric>

#include "expander/ir_builder.h"

namespace expander {
namespace {

// Div truncates, which is the same as flooring only for a dividend that is not negative.
NodePtr FlooredQuotient(const IrBuilder* ib, const SymInt& a, const SymInt& b) {
  constexpr int64_t kLargestShift = int64_t{1} << 56;
  if (a.min() >= 0 && b.min() >= 0) return ib->Sizes({a}) / ib->Sizes({b});
  if (!b.is_constant() || b.min() <= 0 || b.min() > kLargestShift || a.min() < -kLargestShift) {
    return ib->Apply("FloorDiv", {ib->Sizes({a}), ib->Sizes({b})});
  }
  const SymInt lift = CeilDiv(-a.min(), b);
  return ib->Sizes({a + lift * b}) / b - lift;
}

// An i64[1]. The expression's operands come back through `Sizes`, and equal ones are merged later.
NodePtr Spelled(const IrBuilder* ib, const SymInt& size) {
  using enum SymInt::Kind;
  if (size.kind() == kSymbol) return ib->ReadSymbol(size);
  const Dims parts = size.operands();
  if (size.kind() == kFloorDiv) return FlooredQuotient(ib, parts[0], parts[1]);
  NodePtrList nodes;
  for (const SymInt& part : parts) nodes.push_back(ib->Sizes({part}));
  switch (size.kind()) {
    case kSum:
      return std::accumulate(nodes.begin() + 1, nodes.end(), nodes[0], std::plus<NodePtr>());
    case kProduct:
      return std::accumulate(nodes.begin() + 1, nodes.end(), nodes[0], std::multiplies<NodePtr>());
    case kMod:
      return ib->Apply("FloorMod", nodes);
    case kMin:
      return ib->Minimum(nodes[0], nodes[1]);
    case kMax:
      return ib->Maximum(nodes[0], nodes[1]);
    case kBcast:
      return ib->Select(ib->Equal(nodes[0], 1), nodes[1], nodes[0]);
    default:
      return ib->Tensor({size.constant()});
  }
}

REG_EXPANDER_FUNC("Sizes").SetBody(BODYFUNC(ib) {
  const auto values = ib->attr<Dims>("values");
  NodePtrList elements;
  for (const SymInt& value : values) elements.push_back(Spelled(ib, value));
  const NodePtr list = ib->Reshape(ib->Concat(elements, 0), ib->attr<Dims>("shape"));
  return {ib->Cast(list, ib->attr<DType>("dtype"))};
});

REG_EXPANDER_FUNC("Iota").SetBody(BODYFUNC(ib) {
  constexpr int64_t kMaxStored = 1 << 20;
  const auto size = ib->attr<SymInt>("size");
  if (size.is_constant() && size.constant() <= kMaxStored) {
    ShapeVector values(size.constant());
    std::iota(values.begin(), values.end(), 0);
    return {ib->Tensor(values)};
  }
  return {ib->Cumulate(ib->Full({size}, 1, DType::kI64), 0, "add") - 1};
});

REG_EXPANDER_FUNC("Iota").AsAlternative("loop").SetBody(BODYFUNC(ib) {
  return ib->Loop(ib->Scalar(ib->attr("size"), DType::kI64), ib->Scalar(true, DType::kBool), {},
                  [](const NodePtrList& state) { return NodePtrList{state[1], state[0]}; });
});

}  // namespace
}  // namespace expander
