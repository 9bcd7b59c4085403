// Shifts and bit operations by integer arithmetic, for a target that has none.
#include <bit>
#include <cstdint>
#include <functional>

#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// x modulo 2^count, and x divided by that, rounded down. 2^count must fit the dtype.
NodePtr LowBits(const IrBuilder* ib, const NodePtr& x, int count) {
  return ib->Apply("FloorMod", {x, ib->Scalar(int64_t{1} << count, x->dtype())});
}
NodePtr HighBits(const IrBuilder* ib, const NodePtr& x, int count) {
  return (x - LowBits(ib, x, count)) / (int64_t{1} << count);
}

// A barrel shifter: one step for each bit of the amount. Two steps of half the width stand for any
// amount that is out of range.
NodePtrList Shift(const IrBuilder* ib, const std::function<NodePtr(const NodePtr&, int)>& step) {
  const auto& amount = ib->input(1);
  const int width = BitWidth(amount->dtype());
  auto x = ib->input(0);
  const auto emptied = step(step(x, width / 2), width / 2);
  auto rest = amount;
  for (int count = width / 2; count > 0; count /= 2) {
    const auto fits = rest > count - 1;
    x = ib->Select(fits, step(x, count), x);
    rest = ib->Select(fits, rest - count, rest);
  }
  return {ib->Select(ib->Equal(rest, 0), x, emptied)};
}

REG_EXPANDER_FUNC("ShiftLeft").SetBody(BODYFUNC(ib) {
  return Shift(ib, [](const NodePtr& x, int count) { return x * (int64_t{1} << count); });
});

REG_EXPANDER_FUNC("ShiftRight").SetBody(BODYFUNC(ib) {
  return Shift(ib, [ib](const NodePtr& x, int count) { return HighBits(ib, x, count); });
});

// a & mask for a known mask of all bits or of the lowest ones; null for any other.
NodePtr AndWithMask(const IrBuilder* ib, const NodePtr& a, const NodePtr& mask) {
  const auto known = KnownScalar(mask);
  if (!known) return nullptr;
  const auto bits = static_cast<uint64_t>(known->GetInt(0));
  const int count = std::countr_one(bits);
  if (count >= BitWidth(a->dtype())) return a;
  return bits >> count == 0 && count < BitWidth(a->dtype()) - 1 ? LowBits(ib, a, count) : nullptr;
}

REG_EXPANDER_FUNC("BitAnd").SetBody(BODYFUNC(ib) {
  auto a = ib->input(0);
  auto b = ib->input(1);
  for (const auto& masked : {AndWithMask(ib, a, b), AndWithMask(ib, b, a)}) {
    if (masked) return {ib->BroadcastTo(masked, BroadcastShapes(a->shape(), b->shape()))};
  }
  auto result = ib->Scalar(0, a->dtype());
  auto weight = ib->Scalar(1, a->dtype());
  for (int bit = 0; bit < BitWidth(a->dtype()); ++bit) {
    const auto a_bit = ib->Abs(ib->Rem(a, 2));
    const auto b_bit = ib->Abs(ib->Rem(b, 2));
    result = result + a_bit * b_bit * weight;
    a = (a - a_bit) / 2;
    b = (b - b_bit) / 2;
    weight = weight * 2;
  }
  return {result};
});

// a + b counts the bits that both have twice.
REG_EXPANDER_FUNC("BitOr").SetBody(BODYFUNC(ib) {
  const auto& a = ib->input(0);
  const auto& b = ib->input(1);
  return {a + b - (a & b)};
});

REG_EXPANDER_FUNC("BitXor").SetBody(BODYFUNC(ib) {
  const auto& a = ib->input(0);
  const auto& b = ib->input(1);
  return {(a | b) - (a & b)};
});

REG_EXPANDER_FUNC("Bitcast").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto dtype = ib->attr<DType>("dst_type");
  const auto is_plain_integer = [](DType each) { return IsInteger(each) && !IsStorageOnly(each); };
  const bool from_integer = is_plain_integer(x->dtype()) || x->dtype() == DType::kBool;
  if (from_integer && is_plain_integer(dtype)) return {ib->Cast(x, dtype)};
  return ib->Decline("only the bits of an integer can be reached by arithmetic");
});

}  // namespace
}  // namespace expander
