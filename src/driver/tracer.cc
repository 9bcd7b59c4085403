#include "driver/tracer.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "driver/composites.h"
#include "driver/control_flow.h"
#include "driver/culprits.h"
#include "driver/folding.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"
#include "llvm/Support/SaveAndRestore.h"

namespace expander {

Tracer::Tracer(const Target& target, Options options)
    : target_(target),
      options_(std::move(options)),
      trace_(this, options_.freshness),
      search_(*this, trace_, target, options_.explain) {
  Require(target.is_legal != nullptr, "the target has no predicate");
  builder_.Init(Borrow(this), nullptr, nullptr, target.processor);
}

NodePtr Tracer::Constant(Tensor tensor) {
  NodePtr node = trace_.NewNode(tensor.type());
  Traced(node).set_known({.tensor = std::move(tensor)});
  return node;
}

NodePtr Tracer::SizesNode(const TensorType& type, std::vector<Fraction> elements) {
  NodePtr node = trace_.NewNode(type);
  for (const Fraction& x : elements) Traced(node).facts |= symbols().FactsOf(x.numerator);
  Traced(node).set_known({.symbolic = std::move(elements)});
  const Dims sizes = *node->contents();
  if (!IsStatic(sizes)) return node;
  return Constant(Tensor::FromInts(type.dtype, node->GetShape(), StaticShape(sizes)));
}

NodePtr Tracer::EmitValue(const ValuePtr& value) {
  NodePtr node;
  if (std::optional<Tensor> tensor = TensorOf(value)) {
    node = Constant(*std::move(tensor));
  } else if (!value) {
    node = trace_.NewNode({DType::kNone});
  } else if (const auto sizes = Catching([&] { return value.as<Dims>(); });
             sizes.ok() && value.kind() != Attr::Kind::kDType) {
    node = value.kind() == Attr::Kind::kList ? builder_.Sizes(*sizes)
                                             : builder_.Scalar(value, DType::kI64);
  } else {
    node = trace_.NewNode({DType::kOpaque, std::nullopt, "value"});
  }
  Traced(node).set_value(value);
  return node;
}

NodePtr Tracer::Import(const NodePtr& host) {
  NodePtr node = trace_.NewNode(host->type());
  TraceNode& traced = Traced(node);
  Attr value = host->GetValue();
  Known known{.tensor = TensorOf(value)};
  // A template may keep a small constant for longer than the host keeps its bytes.
  if (value.kind() == Attr::Kind::kTensor && known.tensor->size() <= kMaxKnownContents) {
    Tensor copy = Tensor::Uninitialized(known.tensor->dtype(), known.tensor->shape());
    std::copy_n(known.tensor->data(), copy.byte_size(), copy.mutable_data());
    value = *(known.tensor = std::move(copy));
  }
  traced.host = host;
  traced.computed = !known.tensor;
  if (const std::optional<Dims> sizes = traced.computed ? host->contents() : std::nullopt) {
    known.symbolic.emplace();
    for (const SymInt& size : *sizes) known.symbolic->push_back({size});
  }
  traced.set_value(std::move(value));
  traced.set_known(std::move(known));
  return node;
}

NodePtr Tracer::Sequence(NodePtrList members) {
  NodePtr node = trace_.NewNode({DType::kOpaque, std::nullopt, "sequence"});
  Traced(node).sequence = std::move(members);
  return node;
}

NodePtr Tracer::Unavailable(TensorType type, const std::string& reason) {
  NodePtr node = trace_.NewNode(std::move(type));
  Traced(node).computed = true;
  Traced(node).failure = std::make_shared<Failure>(reason);
  return node;
}

Call Tracer::Placed(Call call) const {
  call.provenance = search_.stack().top().provenance;
  call.processor = target_.processor;
  return call;
}

NodePtr Tracer::EmitOp(MetaOp /*op*/, const NodePtrList& /*args*/, const NodePtrDict& /*kargs*/) {
  return EmitCall(current_call()).front();
}

NodePtrList Tracer::EmitCall(const Call& call) {
  return Dispatch(Placed({call.op, call.operands, call.attrs}), 0);
}

NodePtrList Tracer::EmitInstead(Call call) { return TraceForm(*this, Placed(std::move(call))); }

bool Tracer::TargetHolds(DType dtype) const {
  return target_.dtypes.empty() || std::ranges::count(target_.dtypes, dtype) > 0;
}

NodePtrList Tracer::EmitWhole(Call call) {
  call = Placed(std::move(call));
  if (trace_.typing || FailureOf(call.operands)) return {};
  Frame& frame = search_.stack().top();
  frame.restates |= frame.call != nullptr && frame.call->op == call.op;
  const std::optional<MetaOp> op = MetaOpNamed(call.op);
  if (!op) return TraceWhole(*this, call);
  Known known;
  if (NodePtr folded = Fold(*op, call, known)) return {std::move(folded)};
  if (IsLegal(call)) return Append(std::move(call));
  return search_.ExpandByForm(call, FindExpanders(call.op, target_.processor));
}

NodePtrList Tracer::Dispatch(Call call, size_t num_results) {
  call.processor = target_.processor;
  // Nothing that follows from a failure can be kept, so only its type is of use.
  const llvm::SaveAndRestore typing(trace_.typing, trace_.typing || FailureOf(call.operands));
  const std::optional<MetaOp> op = MetaOpNamed(call.op);
  const std::string name = call.op;
  const std::shared_ptr<const Provenance> provenance = call.provenance;
  const Call* untyped = nullptr;
  try {
    if (!op) return TraceComposite(*this, call, num_results);
    // Only `SizesIn` may bind symbols, or they could rebind the size of a tensor.
    Require(op != MetaOp::ReadSizes, "expected 1 operand; an expander calls SizesIn instead");
    if (op == MetaOp::If) return TraceIf(*this, std::move(call));
    if (op == MetaOp::Loop) return TraceLoop(*this, std::move(call));
    Known known;
    untyped = &call;
    if (NodePtr folded = Fold(*op, call, known)) return {std::move(folded)};
    untyped = nullptr;
    NodePtrList results = Lower(std::move(call));
    TraceNode& result = Traced(results.front());
    if ((known.tensor || known.symbolic) && result.computed) result.set_known(std::move(known));
    return results;
  } catch (...) {
    RethrowAt(*provenance, name, [&] {
      const Call* outer = search_.stack().top().call;
      return untyped != nullptr && outer != nullptr ? Culprits(*untyped, *outer, trace_.steps())
                                                    : "";
    });
  }
}

NodePtr Tracer::Fold(MetaOp op, Call& call, Known& known) {
  TakeParameters(op, call, [&](const NodePtr& node, bool as_sizes) {
    if (Attr value = node->GetValue()) return value;
    return as_sizes ? Attr(SizesIn(node)) : Attr(ConstantIn(node));
  });
  if (op == MetaOp::Assign && !call.operands.empty()) call.operands[0] = Unbound(call.operands[0]);
  InferResultType(op, call);
  if (IsIdentity(op, call)) return call.operands.front();
  ForEachSymbolicSize(call.attrs, [&](const SymInt& size) {
    Require(symbols().InScope(size), "nothing defines the size ", size);
  });

  known.tensor = FoldConstants(op, call);
  if (known.tensor && IsWorthStoring(call, *known.tensor)) return Constant(*known.tensor);
  if (!known.tensor && (!spelling_sizes_ || op == MetaOp::Sizes))
    known.symbolic = FoldSizes(op, call);
  const TensorType& type = call.result_types.front();
  if (known.symbolic && !IsFloat(type.dtype)) return SizesNode(type, *std::move(known.symbolic));
  return nullptr;
}

bool Tracer::IsLegal(const Call& call) const {
  bool bound = true;
  ForEachSymbolicSize(call.attrs, [&](const SymInt& size) {
    for (const SymInt& symbol : size.symbols()) {
      const SymbolSource* source = trace_.symbols().Find(symbol.name());
      bound &= source == nullptr || source->kind != SymbolSource::Kind::kUnboundElement;
    }
  });
  if (!bound) return false;
  // To a target, only what will be written as a constant is one.
  const auto only_known = [](const NodePtr& x) {
    return Traced(x).computed && Traced(x).is_constant();
  };
  if (std::ranges::none_of(call.operands, only_known)) return target_.is_legal(call);
  Call seen = call;
  for (NodePtr& x : seen.operands) {
    if (only_known(x)) x = std::make_shared<TraceNode>(x->emitter(), x->type());
  }
  return target_.is_legal(seen);
}

NodePtrList Tracer::Lower(Call call, std::vector<TraceBlock> blocks) {
  if (trace_.typing || IsLegal(call)) return Append(std::move(call), std::move(blocks));
  Search::Attempt found = search_.ExpandMetaOp(call);
  if (!found.failure) return std::move(found.results);
  const llvm::SaveAndRestore typing(trace_.typing, true);
  return Append(std::move(call), std::move(blocks), found.failure);
}

NodePtrList Tracer::Append(Call call, std::vector<TraceBlock> blocks, FailurePtr failure) {
  Facts facts = 0;
  for (NodePtr& operand : call.operands) {
    operand = Computed(operand);
    facts |= Traced(operand).facts;
  }
  ForEachSymbolicSize(call.attrs, [&](const SymInt& size) { facts |= symbols().FactsOf(size); });
  if (!failure) failure = FailureOf(call.operands);
  for (const TraceBlock& block : blocks) {
    if (!failure) failure = block.failure;
    for (const NodePtr& result : block.results) facts |= Traced(result).facts;
    call.assigns |= AnyAssigns(block.steps);
  }

  call.assigns |= call.op == MetaOpStr[MetaOp::Assign];
  Step step{.blocks = std::move(blocks), .pinned = call.assigns};
  for (const TensorType& type : call.result_types) {
    const NodePtr& result = step.results.emplace_back(trace_.NewNode(type));
    Traced(result).computed = true;
    Traced(result).failure = failure;
    Traced(result).facts = facts;
    step.pinned |= symbols().DefineAxes(result);
  }
  step.call = std::move(call);
  return trace_.steps().emplace_back(std::move(step)).results;
}

NodePtr Tracer::Computed(const NodePtr& node) {
  const TraceNode& traced = Traced(node);
  if (traced.computed || !traced.symbolic() || trace_.typing) return node;
  const llvm::SaveAndRestore spelling(spelling_sizes_, true);
  Dims sizes = *node->contents();
  Call call = Placed({"Sizes",
                      {},
                      {{"values", sizes}, {"shape", node->GetShape()}, {"dtype", node->dtype()}},
                      {node->type()}});
  if (!IsLegal(call)) {
    for (SymInt& size : sizes) size = symbols().InReadableTerms(size);
    call.attrs["values"] = sizes;
  }
  return Lower(std::move(call)).front();
}

Dims Tracer::SizesIn(const NodePtr& node) {
  if (std::optional<Dims> contents = node->contents()) return *std::move(contents);
  TraceNode& traced = Traced(node);
  if (traced.is_constant()) return Attr(*traced.known().tensor).as<Dims>();
  if (!traced.read_as.empty() && symbols().InScope(traced.read_as.front())) return traced.read_as;

  const int64_t count = StaticSize(Product(node->shape()));
  if (count == 0) return {};
  if (count > kMaxKnownContents) return Attr(ConstantIn(node)).as<Dims>();
  Dims fresh;
  for (int64_t i = 0; i < count; ++i) fresh.push_back(symbols().Fresh('$'));
  Bind(fresh, node, search_.stack().top().provenance);
  return traced.read_as = fresh;
}

void Tracer::Bind(const Dims& fresh, const NodePtr& node, std::shared_ptr<const Provenance> place) {
  const NodePtr list = Computed(node);
  Call call{"ReadSizes", {list}, {}, {}, std::move(place), target_.processor};
  InferResultType(MetaOp::ReadSizes, call);
  call.attrs["symbols"] = fresh;
  // Without the op, the symbols are read from the tensor wherever they are needed.
  const bool bound = trace_.typing || target_.is_legal(call);
  Append(std::move(call));
  trace_.steps().back().pinned = true;
  trace_.steps().back().silent = !bound;
  using enum SymbolSource::Kind;
  for (int64_t i = 0; i < std::ssize(fresh); ++i) {
    symbols().Define(
        {fresh[i].name(), list, bound ? kElement : kUnboundElement, i, Traced(node).facts});
  }
}

Tensor Tracer::ConstantIn(const NodePtr& node) {
  const TraceNode& traced = Traced(node);
  if (traced.is_constant()) return *traced.known().tensor;
  if (IsStatic(node->shape()) && Product(node->shape()) == 0)
    return {node->dtype(), node->GetShape()};
  throw Declined(Text("the value of an operand of ", node->type(), " must be known"), traced.facts);
}

bool Tracer::WillBeConstant(const NodePtr& node) const {
  return Traced(node).is_constant() || IsOffered(Traced(node).facts);
}

int64_t Tracer::StaticSize(const SymInt& size) {
  if (size.is_constant()) return size.constant();
  throw Declined(Text("the size ", size, " must be known"), symbols().FactsOf(size));
}

NodePtr Tracer::ReadSymbol(const SymInt& symbol) {
  const SymbolSource* found = symbols().Find(symbol.name());
  Require(found != nullptr, "nothing defines the size ", symbol);
  const SymbolSource source = *found;
  if (!source.node) {
    throw LimitError(Text("the target needs the size ", symbol, " as a tensor, but no operand ",
                          "gives it; pass a value that does in size_sources"));
  }
  const llvm::SaveAndRestore spelling(spelling_sizes_, true);
  const NodePtr list = source.kind == SymbolSource::Kind::kAxis
                           ? builder_.Shape(source.node)
                           : builder_.Cast(builder_.Reshape(source.node, {-1}), DType::kI64);
  return list->dim(0) == 1 ? list : builder_.Gather(list, builder_.Tensor({source.index}), 0);
}

}  // namespace expander
