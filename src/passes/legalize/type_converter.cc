#include "passes/legalize/type_converter.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "emitter/expansion_context.h"
#include "passes/legalize/deferral.h"
#include "passes/legalize/facts.h"
#include "support/strings.h"

namespace expander {
namespace {

// `tensor` in `dtype`, and whether a finite element had to be cut down to fit. Floats that are too
// large are masks as a rule, so they stop at half the range: two of them still add up.
std::pair<Tensor, bool> Saturated(const Tensor& tensor, DType dtype) {
  Tensor result = tensor.Converted(dtype);
  const double largest = IsFloat(dtype) ? LargestFinite(dtype) : 0;
  const Range room = IsFloat(dtype) ? Range{-largest, largest} : RangeOf(dtype);
  const double share = IsFloat(dtype) ? 0.5 : 1;
  bool cut = false;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double x = tensor.GetDouble(i);
    if (room.Holds(x) || !std::isfinite(x)) continue;
    result.SetDouble(i, std::clamp(x, room.low, room.high) * share);
    cut = true;
  }
  return {result, cut};
}

// An epsilon that rounds to 0 no longer keeps a divisor from being 0.
bool KeepFromVanishing(const Tensor& scalar, Tensor& converted) {
  double value = scalar.GetDouble(0);
  if (value == 0 || converted.GetDouble(0) != 0) return false;
  while (converted.GetDouble(0) == 0) converted.SetDouble(0, value *= 2);
  return true;
}

}  // namespace

TypeConverter::TypeConverter(const Graph& source, Graph& result, const Target& target,
                             const ExpandOptions& options)
    : source_(source),
      target_(target),
      options_(options),
      onnx_opset_(OnnxOpsetOf(source, options)),
      writer_(result),
      ranges_(source, onnx_opset_),
      held_(source.values.size()),
      is_input_(source.values.size()) {
  builder_.Init(Borrow(&writer_), nullptr, nullptr, target.processor);
  for (const ValueId id : source.body.arguments) is_input_[id] = true;
}

DType TypeConverter::Carrier(ValueId id) const { return CarrierOf(target_, DTypeOf(id)); }

NodePtr TypeConverter::ConstantAs(ValueId id, DType dtype) {
  const auto tensor = held_[id]->GetValue().as<Tensor>();
  const auto [entry, added] = converted_.try_emplace({id, dtype});
  if (added) {
    bool cut = false;
    std::tie(entry->second, cut) = Saturated(tensor, dtype);
    if (cut) Assume(Text("a constant is past the range of ", dtype, ", and saturates"));
    if (tensor.size() == 1 && IsFloat(dtype) && KeepFromVanishing(tensor, entry->second)) {
      Assume(Text("the constant ", static_cast<float>(tensor.GetDouble(0)), " is too small for ",
                  dtype, ", and becomes its least positive value"));
    }
  }
  return builder_.Value(entry->second);
}

NodePtr TypeConverter::Compact(ValueId id, DType dtype) {
  const NodePtr& node = held_[id];
  if (node->dtype() == dtype) return node;
  if (node->GetValue() && dtype != DType::kBool) return ConstantAs(id, dtype);
  if (is_input_[id] && IsInteger(dtype) && Lacks(target_, node->dtype()) && options_.note &&
      !RangeOf(node->dtype()).IsWithin(RangeOf(dtype))) {
    options_.note(Text("input ", Quoted(source_.value(id).name), ": its ", node->dtype(),
                       " values are assumed to fit ", dtype));
  }
  return builder_.Cast(node, dtype);
}

NodePtr TypeConverter::Whole(ValueId id, DType dtype) {
  const NodePtr node = Compact(id, dtype);
  const TensorType& type = source_.type(id);
  if (!type.shape || !node->type().shape || node->shape() == *type.shape) return node;
  return builder_.BroadcastTo(node, *type.shape);
}

bool TypeConverter::CanCompute(const Operation& node,
                               const std::vector<IsolatedOperand>& operands) {
  const auto [entry, added] = computable_.try_emplace({node.op, operands.front().type.dtype});
  if (added) {
    const Target target = DeferringReshapes(WithinFacts(target_, EdgeCasts::kRefused));
    entry->second = ExpandIsolated(node, operands, target, onnx_opset_).has_value();
  }
  return entry->second;
}

void TypeConverter::Enter(const Operation& node) {
  const std::string& source = node.provenance ? node.provenance->source() : node.op;
  place_ = Text("node ", Quoted(source));
  writer_.SetProvenance(node.provenance);
}

void TypeConverter::Assume(std::string_view assumption) const {
  if (options_.note) options_.note(Text(place_, ": ", assumption));
}

}  // namespace expander
