// Nodes, and what an emitter does when no driver stands in front of it.
#include "expander/emitter.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "emitter/expansion_context.h"
#include "emitter/registration.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"
#include "llvm/Support/SaveAndRestore.h"
#include "support/limits.h"

namespace expander {
namespace {

NodePtrList ExpandByDefinition(Emitter& emitter, Call call) {
  thread_local int depth = 0;
  const auto leave = absl::MakeCleanup([] { --depth; });
  Require(++depth <= kMaxExpansionDepth, call.op, ": expanders nest deeper than ",
          kMaxExpansionDepth);
  const Expanders expanders = FindExpanders(call.op, call.processor);
  Require(expanders.definition != nullptr, "there is no expander for ", call.op);
  expanders.Complete(call, emitter, {});
  NodePtrList results = expanders.definition->Run(emitter, call, /*widen=*/true);
  if (results.empty()) throw Declined(Text("the expander for ", call.op, " declined"));
  return results;
}

// As the builder interface prescribes: axes and shapes as tensors, and a dtype as its id.
Attr ParameterValue(const ParamInfo& param, const Attr& value) {
  if (param.kind == ParamKind::kDType) return static_cast<int64_t>(value.as<DType>());
  const bool is_list = param.kind == ParamKind::kInts || param.kind == ParamKind::kSizes;
  if (!is_list) return value;
  const auto items = value.as<Dims>();
  if (!IsStatic(items)) return value;
  return Tensor::FromInts(DType::kI64, {std::ssize(items)}, StaticShape(items));
}

size_t OperandCount(const MetaOpInfo& info, const Call& call) {
  if (info.arity != MetaOpInfo::kVariadic) {
    return std::min<size_t>(info.arity, call.operands.size());
  }
  const auto missing = std::ranges::count_if(
      info.params, [&](const ParamInfo& param) { return !call.attrs.contains(param.name); });
  return call.operands.size() - std::min<size_t>(missing, call.operands.size());
}

}  // namespace

Node* NodePtr::operator->() const {
  Require(node_ != nullptr, "a null node was used");
  return node_.get();
}

bool BaseShape::IsDynamic() const {
  return std::ranges::any_of(sizes_, [](int64_t size) { return size < 0; });
}

bool BaseShape::IsDimUnknown() const { return sizes_ == ShapeVector{-2}; }

std::optional<Dims> Node::contents() const {
  const std::optional<Tensor> tensor = TensorOf(GetValue());
  if (!tensor || IsFloat(tensor->dtype()) || tensor->size() > kMaxKnownContents) return {};
  return Attr(*tensor).as<Dims>();
}

const Dims& Node::shape() const {
  const std::optional<Dims>& shape = type().shape;
  if (shape) return *shape;
  Require(dtype() != DType::kNone, "a required operand is absent");
  throw Declined(Text("expected a tensor of known rank, but found ", type()));
}

const SymInt& Node::dim(int64_t axis) const { return shape()[NormalizeAxis(axis, rank())]; }

ShapeVector Node::GetShape() const {
  if (dtype() == DType::kNone) return {};
  if (!type().shape) return {-2};
  ShapeVector sizes;
  for (const SymInt& dim : shape()) sizes.push_back(dim.is_constant() ? dim.constant() : -1);
  return sizes;
}

std::optional<Tensor> TensorOf(const Attr& value) {
  using enum Attr::Kind;
  if (value.kind() == kTensor) return value.as<Tensor>();
  if (!value) return {};
  const auto items = value.as<std::vector<Attr>>();
  const ShapeVector shape = value.kind() == kList ? ShapeVector{std::ssize(items)} : ShapeVector{};
  DType dtype = value.kind() == kBool ? DType::kBool : DType::kI64;
  for (const Attr& item : items) {
    if (item.kind() == kFloat) {
      dtype = DType::kF32;
    } else if (item.kind() != kBool && (item.kind() != kInt || !item.as<SymInt>().is_constant())) {
      return {};
    }
  }
  return IsFloat(dtype) ? Tensor::FromDoubles(dtype, shape, value.as<std::vector<double>>())
                        : Tensor::FromInts(dtype, shape, value.as<ShapeVector>());
}

std::optional<DType> WorkingDType(const Call& call) {
  if (call.operands.empty()) return {};
  const bool chooses = call.operands.size() == 3 && call.operands[0]->dtype() == DType::kBool &&
                       call.operands[1]->dtype() == call.operands[2]->dtype();
  return call.operands[chooses ? 1 : 0]->dtype();
}

void TakeParameters(MetaOp op, Call& call,
                    const std::function<Attr(const NodePtr&, bool as_sizes)>& read) {
  const MetaOpInfo& info = InfoOf(op);
  const size_t count = OperandCount(info, call);
  size_t next = count;
  for (const ParamInfo& param : info.params) {
    if (next == call.operands.size() || call.attrs.contains(param.name)) continue;
    const bool as_sizes = param.kind == ParamKind::kSize || param.kind == ParamKind::kSizes;
    call.attrs.emplace(param.name, read(call.operands[next++], as_sizes));
  }
  if (op == MetaOp::ReduceSum && next + 1 == call.operands.size()) {
    Require(!read(call.operands[next++], false).as<bool>(), "skip_mode must be false");
  }
  Require(next == call.operands.size(), "expected ", count, " operands, but found ",
          call.operands.size());
  call.operands.resize(count);
}

bool InferResultType(MetaOp op, Call& call) {
  Typing typing{.attrs = call.attrs};
  for (const NodePtr& operand : call.operands) {
    operand->shape();
    if (!IsNumeric(operand->dtype())) {
      throw Declined(Text("expected a numeric tensor, but found ", operand->type()));
    }
    typing.operands.push_back(&operand->type());
  }
  call.result_types = {InferType(op, typing)};
  return typing.assumes;
}

NodePtr Emitter::Emit(MetaOp op, const NodePtrList& args, const NodePtrDict& kargs) {
  Call call{.op = std::string(MetaOpStr[op]), .operands = args};
  for (const auto& [name, node] : kargs) call.attrs.emplace(name, node->GetValue());
  return Forward(op, std::move(call), args, kargs);
}

NodePtrList Emitter::EmitCall(const Call& call) {
  const std::optional<MetaOp> op = MetaOpNamed(call.op);
  const bool lacking = call.result_types.empty() && call.processor == kAicore && op &&
                       std::ranges::count(kMissingOnAicore, *op) > 0;
  if (!op || lacking) return ExpandByDefinition(*this, call);
  const MetaOpInfo& info = InfoOf(*op);
  Require(info.op_class != OpClass::kControlFlow, call.op, " needs an emitter with an EmitCall");

  const auto emit = [&](const NodePtrList& args) {
    NodePtrList results(1);
    const llvm::SaveAndRestore current(current_call_, &call);
    results[0] = call.result_types.empty() ? Forward(*op, call, args, {}) : EmitOp(*op, args, {});
    return results;
  };
  const size_t count = OperandCount(info, call);
  if (info.params.empty() && count == call.operands.size()) return emit(call.operands);
  NodePtrList args;
  args.reserve(count + info.params.size() + 1);
  args.assign(call.operands.begin(), call.operands.begin() + static_cast<ptrdiff_t>(count));
  size_t next = count;
  for (const ParamInfo& param : info.params) {
    const auto given = call.attrs.find(param.name);
    if (given == call.attrs.end() && next < call.operands.size()) {
      args.push_back(call.operands[next++]);
    } else {
      args.push_back(EmitValue(
          ParameterValue(param, given != call.attrs.end() ? given->second : param.fallback)));
    }
  }
  if (op == MetaOp::ReduceSum) args.push_back(EmitValue(false));  // skip_mode
  return emit(args);
}

NodePtr Emitter::Forward(MetaOp op, Call call, const NodePtrList& args, const NodePtrDict& kargs) {
  // A bare emitter may know too little of its nodes for the type rule; it then types them itself.
  Call typed = call;
  const absl::Status status = Catching([&] {
    TakeParameters(op, typed, [](const NodePtr& node, bool /*as_sizes*/) {
      const std::optional<Dims> contents = node->contents();
      return node->GetValue() || !contents ? node->GetValue() : Attr(*contents);
    });
    if (InfoOf(op).rule != nullptr) InferResultType(op, typed);
  });
  if (status.ok()) call = std::move(typed);
  const llvm::SaveAndRestore<const Call*> current(current_call_, &call);
  return EmitOp(op, args, kargs);
}

const Dialects& ExpansionContext::dialects() const {
  static constexpr Dialects kAssumed;
  return kAssumed;
}

Dims ExpansionContext::SizesIn(const NodePtr& node) {
  if (std::optional<Dims> contents = node->contents()) return *std::move(contents);
  return Attr(ConstantIn(node)).as<Dims>();
}

Tensor ExpansionContext::ConstantIn(const NodePtr& node) {
  if (std::optional<Tensor> tensor = TensorOf(node->GetValue())) return *std::move(tensor);
  throw Declined(Text("the value of an operand of ", node->type(), " must be known"));
}

NodePtr ExpansionContext::ReadSymbol(const SymInt& /*symbol*/) {
  throw Declined("reading a symbol needs a Driver");
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the driver's override keeps it.
NodePtrList ExpansionContext::EmitInstead(Call /*call*/) { throw Declined("forms need a Driver"); }

// NOLINTNEXTLINE(performance-unnecessary-value-param): the driver's override keeps it.
NodePtrList ExpansionContext::EmitWhole(Call /*call*/) { return {}; }

// NOLINTNEXTLINE(performance-unnecessary-value-param): the driver's override keeps it.
NodePtr ExpansionContext::Unavailable(TensorType /*type*/, const std::string& reason) {
  throw Declined(reason);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): so does this one's.
NodePtr ExpansionContext::Sequence(NodePtrList /*members*/) {
  throw Declined("sequences need a Driver");
}

}  // namespace expander
