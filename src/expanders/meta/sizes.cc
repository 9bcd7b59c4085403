// Symbolic sizes as tensor arithmetic, for a target that has no op for them.
#include <cstdint>
#include <functional>
#include <numeric>
#include <unordered_map>

#include "expander/ir_builder.h"

namespace expander {
namespace {

// Writes sizes as i64[1] tensors, each subexpression once.
class SizeSpeller {
 public:
  explicit SizeSpeller(const IrBuilder* ib) : ib_(ib) {}

  NodePtr Spell(const SymInt& size) {
    if (size.is_constant()) return ib_->Tensor({size.constant()});
    const auto found = spelled_.find(size);
    if (found != spelled_.end()) return found->second;
    const NodePtr node =
        size.kind() == SymInt::Kind::kSymbol ? ib_->ReadSymbol(size) : Compound(size);
    return spelled_[size] = node;
  }

 private:
  struct Hash {
    size_t operator()(const SymInt& size) const { return size.Hash(); }
  };

  NodePtr Compound(const SymInt& size) {
    using enum SymInt::Kind;
    const Dims parts = size.operands();
    if (size.kind() == kFloorDiv) return FlooredQuotient(parts[0], parts[1]);
    NodePtrList nodes;
    for (const SymInt& part : parts) nodes.push_back(Spell(part));
    switch (size.kind()) {
      case kSum:
        return std::accumulate(nodes.begin() + 1, nodes.end(), nodes[0], std::plus<>());
      case kProduct:
        return std::accumulate(nodes.begin() + 1, nodes.end(), nodes[0], std::multiplies<>());
      case kMod:
        return ib_->Apply("FloorMod", nodes);
      case kMin:
        return ib_->Minimum(nodes[0], nodes[1]);
      case kMax:
        return ib_->Maximum(nodes[0], nodes[1]);
      default:
        return ib_->Select(ib_->Equal(nodes[0], 1), nodes[1], nodes[0]);
    }
  }

  // Div truncates, which is the same as flooring only for a dividend that is not negative.
  NodePtr FlooredQuotient(const SymInt& a, const SymInt& b) {
    constexpr int64_t kLargestLift = int64_t{1} << 56;
    const NodePtr dividend = Spell(a);
    const NodePtr divisor = Spell(b);
    if (a.min() >= 0 && b.min() >= 0) return dividend / divisor;
    if (!b.is_constant() || b.min() <= 0 || b.min() > kLargestLift || a.min() < -kLargestLift) {
      return ib_->Apply("FloorDiv", {dividend, divisor});
    }
    const SymInt lift = CeilDiv(-a.min(), b);
    return (dividend + lift * b) / divisor - lift;
  }

  const IrBuilder* ib_;
  std::unordered_map<SymInt, NodePtr, Hash> spelled_;
};

REG_EXPANDER_FUNC("Sizes").SetBody(BODYFUNC(ib) {
  const auto values = ib->attr<Dims>("values");
  SizeSpeller speller(ib);
  NodePtrList elements;
  for (const SymInt& value : values) elements.push_back(speller.Spell(value));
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
