#include "passes/legalize/deferral.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string_view>

#include "ir/meta_op_table.h"
#include "passes/legalize/dtype_conversion.h"
#include "passes/legalize/facts.h"

namespace expander {
namespace {

Target AlsoTaking(const Target& target, const std::function<bool(const Call&)>& is_deferred) {
  return target.WithPredicate([is_legal = target.is_legal, is_deferred](const Call& call) {
    return is_deferred(call) || is_legal(call);
  });
}

template <typename Predicate>
bool AnyTensor(const Call& call, const Predicate& holds) {
  return std::ranges::any_of(call.operands, [&](const NodePtr& x) { return holds(x->type()); }) ||
         std::ranges::any_of(call.result_types, holds);
}

// Masks are made of these. Expanded early, they would be written in terms of masks; and the
// conversion has to see a rounding to know that a float is whole, and a softmax to keep NaN out.
bool WaitsForConversion(std::string_view op) {
  constexpr auto kOps = std::to_array<std::string_view>(
      {"Abs", "Blend", "Cast", "Div", "Floor", "Maximum", "Minimum", "Round", "Softmax"});
  return std::ranges::count(kOps, op) > 0;
}

bool IsDeferred(const Target& target, const Call& call) {
  if (!IsCanonical(call.op)) return false;
  if (WaitsForConversion(call.op)) return true;
  const auto changes = [&](const TensorType& type) {
    return CarrierOf(target, type.dtype) != type.dtype;
  };
  const std::optional<MetaOp> op = MetaOpNamed(call.op);
  if (HasIndices(call.op)) {
    return changes(call.operands[0]->type()) &&
           IsInteger(CarrierOf(target, call.operands[1]->dtype()));
  }
  if (!op) {
    return std::ranges::any_of(
        call.operands, [&](const NodePtr& x) { return IsFloat(x->dtype()) && changes(x->type()); });
  }
  if (!IsConvertible(*op)) return false;
  // A device may hold integers, and yet compute only on floats.
  const bool computes = InfoOf(*op).dtypes == DTypeClass::kNumber;
  return AnyTensor(call, changes) || (computes && IsInteger(call.operands.front()->dtype()));
}

}  // namespace

Target DeferringReshapes(const Target& target) {
  if (!target.max_rank) return target;
  const auto too_high = [most = *target.max_rank](const TensorType& type) {
    return type.shape && std::ssize(*type.shape) > most;
  };
  const auto is_deferred = [too_high](const Call& call) {
    return call.op == MetaOpStr[MetaOp::Reshape] && AnyTensor(call, too_high);
  };
  Target deferring = AlsoTaking(target, is_deferred);
  if (!target.cost) return deferring;
  deferring.cost = [cost = target.cost, is_deferred](const Call& call) {
    return is_deferred(call) ? 0 : cost(call);
  };
  return deferring;
}

Target DeferringDTypes(const Target& target) {
  const Target facts{.dtypes = target.dtypes};
  return AlsoTaking(target, [facts](const Call& call) { return IsDeferred(facts, call); });
}

}  // namespace expander
