#include "passes/legalize/facts.h"

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>

#include "emitter/targets/onnx_conventions.h"
#include "passes/obstacles.h"

namespace expander {
namespace {

DType FirstHeld(const Target& target, std::initializer_list<DType> choices, DType otherwise) {
  const auto* found =
      std::ranges::find_if(choices, [&](DType dtype) { return !Lacks(target, dtype); });
  return found != choices.end() ? *found : otherwise;
}

bool IsCast(std::string_view op) { return op == "Cast" || op.ends_with(".Cast"); }

// The first of the call's tensors that the target cannot hold, or null.
const TensorType* Misfit(const Target& target, const Call& call, EdgeCasts casts) {
  // Of a cast at the edge, one side is the host's.
  int excused = casts == EdgeCasts::kAllowed && IsCast(call.op) ? 1 : 0;
  const auto fits = [&](const TensorType& type) {
    if (target.max_rank && type.shape && std::ssize(*type.shape) > *target.max_rank) return false;
    return !Lacks(target, type.dtype) || excused-- > 0;
  };
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const NodePtr& operand = call.operands[i];
    if (!operand || fits(operand->type())) continue;
    if (!HasFixedDType(call.op, i) || !operand->GetValue()) return &operand->type();
  }
  for (size_t i = 0; i < call.result_types.size(); ++i) {
    if (!fits(call.result_types[i]) && !IsOptionalResult(call.op, i)) return &call.result_types[i];
  }
  return nullptr;
}

}  // namespace

bool LimitsTensors(const Target& target) { return !target.dtypes.empty() || target.max_rank; }

bool Lacks(const Target& target, DType dtype) {
  return !target.dtypes.empty() && IsNumeric(dtype) &&
         std::ranges::count(target.dtypes, dtype) == 0;
}

DType FloatCarrier(const Target& target) {
  return FirstHeld(target, {DType::kF32, DType::kF64, DType::kF16, DType::kBF16}, DType::kUnknown);
}

DType CarrierOf(const Target& target, DType dtype) {
  // A cast to an 8-bit float is there for its rounding, which no wider float would keep.
  if (!Lacks(target, dtype) || (IsFloat(dtype) && IsStorageOnly(dtype))) return dtype;
  const DType real = FloatCarrier(target);
  const DType fallback = real == DType::kUnknown ? dtype : real;
  if (!IsInteger(dtype)) return fallback;
  return BitWidth(dtype) < 32 ? FirstHeld(target, {DType::kI32, DType::kI64}, fallback)
                              : FirstHeld(target, {DType::kI64, DType::kI32}, fallback);
}

Target WithinFacts(const Target& target, EdgeCasts casts) {
  if (!LimitsTensors(target)) return target;
  Target within = target.WithPredicate([target, casts](const Call& call) {
    return target.is_legal(call) && Misfit(target, call, casts) == nullptr;
  });
  const auto obstacle = [target, casts](const Call& call) {
    const TensorType* misfit = target.is_legal(call) ? Misfit(target, call, casts) : nullptr;
    return misfit != nullptr ? TensorObstacle(target, *misfit) : std::nullopt;
  };
  within.why_not = [obstacle, why_not = target.why_not](const Call& call) {
    const std::optional<Obstacle> found = obstacle(call);
    return found ? found->cause : why_not ? why_not(call) : "";
  };
  within.line_for = [obstacle, line_for = target.line_for](const Call& call) {
    const std::optional<Obstacle> found = obstacle(call);
    return found ? found->line : line_for ? line_for(call) : call.op;
  };
  return within;
}

}  // namespace expander
