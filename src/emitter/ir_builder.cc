// The builder's access to the op being expanded, its constants, and its shorthands.
#include "expander/ir_builder.h"

#include <algorithm>
#include <numeric>

#include "emitter/expansion_context.h"
#include "ir/shapes.h"
#include "support/strings.h"

namespace expander {

void IrBuilder::Init(const EmitterPtr& emitter, const NodePtrList* inputs, const Attrs* attrs,
                     const std::string& processor) {
  static const NodePtrList kNoInputs;
  static const Attrs kNoAttrs;
  e = emitter;
  inputs_ = inputs != nullptr ? inputs : &kNoInputs;
  attrs_ = attrs != nullptr ? attrs : &kNoAttrs;
  processor_ = processor;
}

ExpansionContext& IrBuilder::context() const {
  static ExpansionContext bare;
  auto* driver = dynamic_cast<ExpansionContext*>(e.get());
  return driver != nullptr ? *driver : bare;
}

const NodePtr& IrBuilder::input(size_t i) const {
  Require(i < inputs().size(), "input ", i, " is out of range: the op has ", inputs().size(),
          " inputs");
  return inputs()[i];
}

bool IrBuilder::has_input(size_t i) const {
  return i < inputs().size() && inputs()[i] && inputs()[i]->dtype() != DType::kNone;
}

ValuePtr IrBuilder::attr(std::string_view key) const {
  const auto found = attrs().find(key);
  return found != attrs().end() ? found->second : nullptr;
}

const Attr& IrBuilder::RequiredAttr(std::string_view key) const {
  const auto found = attrs().find(key);
  if (found != attrs().end() && found->second) return found->second;
  // The slip may be the body's own.
  std::vector<std::string> given;
  for (const auto& [name, value] : attrs()) {
    if (value) given.push_back(name);
  }
  Fail("the attribute ", key, " is required", DidYouMean(key, given));
}

size_t IrBuilder::num_results() const { return context().num_results(); }
bool IrBuilder::TargetHolds(DType dtype) const { return context().TargetHolds(dtype); }
int64_t IrBuilder::onnx_opset() const { return context().dialects().VersionOf("onnx"); }

// NOLINTNEXTLINE(performance-unnecessary-value-param): most callers pass a temporary.
NodePtrList IrBuilder::Decline(std::string reason) const {
  context().NoteDecline(reason);
  return {};
}

NodePtr IrBuilder::Tensor(const ShapeVector& values) const {
  return Value(expander::Tensor::FromInts(DType::kI64, {std::ssize(values)}, values));
}

NodePtr IrBuilder::Tensor(TypeId data_type, const ShapeVector& shape, const void* data,
                          TypeId src_data_type) const {
  const expander::Tensor source(src_data_type, shape, data, nullptr);
  auto copy = expander::Tensor::Uninitialized(src_data_type, shape);
  std::copy_n(source.data(), source.byte_size(), copy.mutable_data());
  return Value(copy.Converted(data_type));
}

NodePtr IrBuilder::Scalar(const Attr& value, DType dtype) const {
  if (value.kind() == Attr::Kind::kTensor) {
    return Value(value.as<expander::Tensor>().Reshaped({}).Converted(dtype));
  }
  if (value.kind() != Attr::Kind::kInt) {
    return Value(expander::Tensor::FromDoubles(dtype, {}, {value.as<double>()}));
  }
  const auto size = value.as<SymInt>();
  if (size.is_constant()) return Value(expander::Tensor::FromInts(dtype, {}, {size.constant()}));
  return Cast(Apply("Sizes", {}, {{"values", Dims{size}}, {"shape", ShapeVector{}}}), dtype);
}

NodePtr IrBuilder::Sequence(NodePtrList members) const {
  return context().Sequence(std::move(members));
}

NodePtr IrBuilder::Unavailable(TensorType type, const std::string& reason) const {
  return context().Unavailable(std::move(type), reason);
}

Dims IrBuilder::SizesIn(const NodePtr& node) const { return context().SizesIn(node); }
Tensor IrBuilder::ConstantIn(const NodePtr& node) const { return context().ConstantIn(node); }
bool IrBuilder::WillBeConstant(const NodePtr& node) const { return context().WillBeConstant(node); }

int64_t IrBuilder::StaticSize(const SymInt& size) const { return context().StaticSize(size); }
NodePtr IrBuilder::ReadSymbol(const SymInt& symbol) const { return context().ReadSymbol(symbol); }

Call IrBuilder::CallOf(std::string op, NodePtrList operands, Attrs attrs) const {
  for (NodePtr& operand : operands) {
    if (!operand) operand = None();
  }
  std::erase_if(attrs, [](const auto& entry) { return !entry.second; });
  return {.op = std::move(op),
          .operands = std::move(operands),
          .attrs = std::move(attrs),
          .processor = processor_};
}

NodePtrList IrBuilder::Emit(std::string op, NodePtrList operands, Attrs attrs) const {
  return e->EmitCall(CallOf(std::move(op), std::move(operands), std::move(attrs)));
}

NodePtr IrBuilder::Apply(std::string op, NodePtrList operands, Attrs attrs) const {
  return Emit(std::move(op), std::move(operands), std::move(attrs)).at(0);
}

NodePtrList IrBuilder::EmitInstead(std::string op, NodePtrList operands, Attrs attrs) const {
  return context().EmitInstead(CallOf(std::move(op), std::move(operands), std::move(attrs)));
}

NodePtrList IrBuilder::EmitWhole(std::string op, NodePtrList operands, Attrs attrs) const {
  return context().EmitWhole(CallOf(std::move(op), std::move(operands), std::move(attrs)));
}

NodePtr IrBuilder::NotEqual(const Operand& lhs, const Operand& rhs) const {
  return LogicalNot(Equal(lhs, rhs));
}

NodePtr IrBuilder::Clamp(const NodePtr& x, const Operand& low, const Operand& high) const {
  return Minimum(Maximum(x, low), high);
}

NodePtr IrBuilder::Full(const Dims& shape, const Attr& value, DType dtype) const {
  return BroadcastTo(Scalar(value, dtype), shape);
}

NodePtr IrBuilder::Unsqueeze(const NodePtr& x, int64_t axis) const {
  Dims shape = x->shape();
  shape.insert(shape.begin() + NormalizeAxis(axis, x->rank() + 1), 1);
  return Reshape(x, shape);
}

NodePtr IrBuilder::Squeeze(const NodePtr& x, int64_t axis) const {
  Require(!ProvablyDifferent(x->dim(axis), 1), "cannot squeeze axis ", axis, " of ", x->type());
  Dims shape = x->shape();
  shape.erase(shape.begin() + NormalizeAxis(axis, x->rank()));
  return Reshape(x, shape);
}

NodePtr IrBuilder::MoveAxis(const NodePtr& x, int64_t from, int64_t to) const {
  ShapeVector perm(x->shape().size());
  std::iota(perm.begin(), perm.end(), 0);
  from = NormalizeAxis(from, x->rank());
  perm.erase(perm.begin() + from);
  perm.insert(perm.begin() + NormalizeAxis(to, x->rank()), from);
  return Transpose(x, perm);
}

NodePtr IrBuilder::Slice(const NodePtr& x, int64_t axis, const SymInt& begin, const SymInt& end,
                         int64_t stride) const {
  const int64_t count = NormalizeAxis(axis, x->rank()) + 1;
  Dims begins(count, 0);
  Dims ends(x->shape().begin(), x->shape().begin() + count);
  ShapeVector strides(count, 1);
  begins.back() = begin;
  ends.back() = end;
  strides.back() = stride;
  return StridedSlice(x, begins, ends, strides);
}

bool CheckAllFormatsSame(const IrBuilder* ib) {
  return std::ranges::all_of(
      ib->inputs(), [&](const NodePtr& x) { return x->GetFormat() == ib->input(0)->GetFormat(); });
}

bool CheckAllDataTypeSame(const IrBuilder* ib) {
  return std::ranges::all_of(ib->inputs(),
                             [&](const NodePtr& x) { return x->dtype() == ib->input(0)->dtype(); });
}

bool CheckAttrs(const IrBuilder* ib, const std::vector<std::string>& names) {
  return std::ranges::all_of(names,
                             [&](const std::string& name) { return ib->attr(name) != nullptr; });
}

}  // namespace expander
