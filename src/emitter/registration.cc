#include "emitter/registration.h"

#include <algorithm>
#include <mutex>

#include "emitter/expansion_context.h"
#include "expander/ir_builder.h"
#include "ir/dtype_table.h"
#include "support/strings.h"

namespace expander {

bool Registration::Widens(const Call& call) const {
  return compute_in_f32 &&
         std::ranges::any_of(call.operands, [](const NodePtr& x) { return IsHalf(x->dtype()); });
}

NodePtrList Registration::Run(Emitter& emitter, const Call& call, bool widen) const {
  const std::unique_ptr<IrBuilder> builder = create();
  Require(builder != nullptr, "the registered creator returned no builder");
  NodePtrList operands = call.operands;
  builder->Init(Borrow(&emitter), &operands, &call.attrs, call.processor);

  std::optional<DType> narrow;
  if (widen && Widens(call)) {
    const DType first = (*std::ranges::find_if(operands, [](const NodePtr& x) {
                          return IsFloat(x->dtype());
                        }))->dtype();
    if (IsHalf(first)) narrow = first;
    for (NodePtr& operand : operands) {
      if (IsHalf(operand->dtype())) operand = builder->Cast(operand, DType::kF32);
    }
  }

  NodePtrList results = builder->Expand();
  if (real_outputs && !results.empty()) {
    NodePtrList real;
    for (const size_t index : *real_outputs) {
      Require(index < results.size(), "output index ", index, " is past the ", results.size(),
              " nodes that the body returned");
      real.push_back(results[index]);
    }
    results = std::move(real);
  }
  for (NodePtr& result : results) {
    Require(result != nullptr, "the body returned a null node");
    if (narrow && result->dtype() == DType::kF32) result = builder->Cast(result, *narrow);
  }
  return results;
}

std::string Registration::ToString() const {
  constexpr std::array kRoles = {"form", "definition", "alternative", "plain formula", "spelling"};
  return Text(origin == IrBuilderRegistry::Origin::kUser ? "the user's " : "the built-in ",
              kRoles[static_cast<size_t>(role)], label.empty() ? "" : " " + Quoted(label),
              processor.empty() ? "" : " for " + Quoted(processor));
}

void Expanders::Complete(Call& call, Emitter& emitter, const Dialects& dialects) const {
  dialects.AddVersion(call);
  if (with_signature == nullptr) return;
  const Registration& owner = *with_signature;
  static std::mutex parsing;
  {
    const std::scoped_lock lock(parsing);
    if (!owner.signature) owner.signature.emplace(*owner.signature_text);
  }
  owner.signature->Complete(call, emitter);
}

}  // namespace expander
