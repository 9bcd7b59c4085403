// Reads the operands and attributes that several MindSpore ops share.
#ifndef EXPANDER_EXPANDERS_MS_OPERANDS_H_
#define EXPANDER_EXPANDERS_MS_OPERANDS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/support/arguments.h"
#include "expanders/support/promotion.h"

namespace expander {

// The body of an op that is `op`, with the operands at these positions and the same attributes.
inline ExpandFunc Reordered(std::string op, std::vector<size_t> positions) {
  return [op = std::move(op), positions = std::move(positions)](const DefaultIrBuilder* ib) {
    NodePtrList operands;
    for (const size_t i : positions) operands.push_back(ib->input(i));
    return ib->Emit(op, operands, ib->attrs());
  };
}

// The channel axis that the attribute `data_format` names.
inline int64_t ChannelAxis(const IrBuilder* ib) {
  return ChoiceOf(ib, "data_format", {"NCHW", "NHWC"}) == "NCHW" ? 1 : -1;
}

// An optional operand that holds a dtype's number.
inline DType DTypeInput(const IrBuilder* ib, size_t i, DType fallback) {
  return ib->has_input(i) ? KnownInput(ib, i).as<DType>() : fallback;
}

inline double NumberInput(const IrBuilder* ib, size_t i, double fallback) {
  return ib->has_input(i) ? KnownInput(ib, i).as<double>() : fallback;
}

// Stores a value of any dtype in a variable.
inline NodePtr Store(const IrBuilder* ib, const NodePtr& variable, const NodePtr& value) {
  return ib->Assign(variable, ib->Cast(value, variable->dtype()));
}

// The values of MindSpore Lite's `activation_type`.
enum class FusedActivation : uint8_t {
  kNone = 0,
  kRelu = 1,
  kSigmoid = 2,
  kSwish = 18,
  kGelu = 19
};

inline constexpr std::initializer_list<FusedActivation> kAnyActivation = {
    FusedActivation::kRelu, FusedActivation::kSigmoid, FusedActivation::kSwish,
    FusedActivation::kGelu};

// Applies the op's `activation_type` to `x`, and declines unless it is none or one of `supported`.
inline NodePtrList Activated(const IrBuilder* ib, const NodePtr& x,
                             std::initializer_list<FusedActivation> supported = {}) {
  const auto code = ib->attr<int64_t>("activation_type");
  const auto* found = std::ranges::find(
      supported, code, [](FusedActivation activation) { return static_cast<int64_t>(activation); });
  if (code != 0 && found == supported.end()) {
    return ib->Decline(Text("activation_type ", code, " is not supported"));
  }
  switch (static_cast<FusedActivation>(code)) {
    case FusedActivation::kRelu:
      return ib->Emit("Relu", {x});
    case FusedActivation::kSigmoid:
      return ib->Emit("Sigmoid", {x});
    case FusedActivation::kSwish:
      return ib->Emit("Silu", {x});
    case FusedActivation::kGelu:
      return ib->Emit("Gelu", {x}, {{"approximate", "tanh"}});
    case FusedActivation::kNone:
      break;
  }
  return {x};
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_MS_OPERANDS_H_
