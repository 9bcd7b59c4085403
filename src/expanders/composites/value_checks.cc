// Ops that pass a tensor through, and fail the run if their rule is broken.
#include <algorithm>
#include <optional>
#include <string_view>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"
#include "expanders/support/guard.h"

namespace expander {
namespace {

// The one check that every backend makes on data is that of an index, so a fault becomes index 1
// into a tensor that holds a single zero.
NodePtr FailWhere(const IrBuilder* ib, const NodePtr& fault, const NodePtr& x) {
  Require(IsInteger(x->dtype()), "expected an integer operand, but found ", x->type());
  return x + ib->Gather(ib->Value(Tensor(x->dtype(), {1})), ib->Cast(fault, DType::kI32), 0);
}

// Known contents are checked at once. False if some element is left to be checked by the run.
bool KnownToHold(const NodePtr& x, bool (*holds)(const SymInt&), std::string_view rule) {
  const std::optional<Dims> contents = x->contents();
  return contents && std::ranges::all_of(*contents, [&](const SymInt& element) {
           Require(holds(element) || !element.is_constant(), rule, ", but found ", element);
           return holds(element);
         });
}

REG_EXPANDER_FUNC("RequireNonZeroDivisor").Takes("x").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto holds = [](const SymInt& divisor) { return ProvablyDifferent(divisor, 0); };
  if (KnownToHold(x, holds, "an integer divisor must not be zero")) return {x};
  return {FailWhere(ib, ib->Equal(x, 0), x)};
});

REG_EXPANDER_FUNC("RequireNonNegativeIndex").Takes("x").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto holds = [](const SymInt& index) { return index.min() >= 0; };
  if (KnownToHold(x, holds, "an index must not be negative")) return {x};
  return {FailWhere(ib, x < 0, x)};
});

// A device that looks up embeddings need not be able to compare integers.
REG_EXPANDER_FUNC("RequireNonNegativeIndex").AsPlain().SetBody(BODYFUNC(ib) {
  return ib->inputs();
});

// `condition` has one element, of any dtype.
REG_EXPANDER_FUNC("RequireTrue").Takes("x, condition").SetBody(BODYFUNC(ib) {
  const auto holds = ib->Cast(AsScalar(ib, ib->input(1), "the condition"), DType::kBool);
  if (holds->contents() == Dims{1}) return {ib->input(0)};
  return {Unless(ib, ~holds, ib->input(0))};
});

}  // namespace
}  // namespace expander
