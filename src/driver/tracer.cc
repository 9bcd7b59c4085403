// Nodes, meta-ops and steps; and what expanders may ask about values.
#include "driver/tracer.h"

#include <algorithm>
#include <new>
#include <utility>

#include "driver/folding.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"
#include "llvm/Support/SaveAndRestore.h"
#include "support/limits.h"
#include "support/strings.h"

namespace expander {

std::string ChainOf(const Call& call) { return ChainOf(call.provenance.get(), call.op); }

void RethrowAt(const Call& call) {
  const auto placed = [&](std::string_view what) {
    return PlacedError(
        Text("node ", Quoted(call.provenance->source()), ": ", ChainOf(call), ": ", what));
  };
  try {
    throw;
  } catch (const PlacedError&) {
    throw;
  } catch (const Unsupported&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw placed(error.what());
  } catch (...) {
    throw placed("the expander threw something that is not an exception");
  }
}

FailurePtr CurrentDecline(const Call& call) {
  try {
    throw;
  } catch (const PlacedDecline& decline) {
    return std::make_shared<Failure>(decline.what(), "", decline.needs());
  } catch (const Declined& decline) {
    return std::make_shared<Failure>(Text(ChainOf(call), ": ", decline.what()), "",
                                     decline.needs());
  } catch (const Unsupported& error) {
    return std::make_shared<Failure>(Text(ChainOf(call), ": ", error.what()));
  }
}

Tracer::Tracer(Target target, Options options)
    : target_(std::move(target)), options_(std::move(options)) {
  Require(target_.is_legal != nullptr, "the target has no predicate");
  builder_.Init(Borrow(this), nullptr, nullptr, target_.processor);
  frames_.push_back({.provenance = std::make_shared<Provenance>("sizes")});
}

NodePtr Tracer::NewNode(TensorType type) {
  if (outermost_source_ && ++nodes_made_ > options_.max_nodes) {
    throw LimitError(Text("node ", Quoted(outermost_source_->source()),
                          ": the expansion makes more than ", options_.max_nodes, " nodes"));
  }
  return std::make_shared<TraceNode>(this, std::move(type));
}

NodePtr Tracer::Constant(Tensor tensor) {
  NodePtr node = NewNode(tensor.type());
  Traced(node).known.tensor = std::move(tensor);
  return node;
}

NodePtr Tracer::SizesNode(const TensorType& type, std::vector<Fraction> elements) {
  NodePtr node = NewNode(type);
  for (const Fraction& element : elements) Traced(node).facts |= trace_.FactsOf(element.numerator);
  Traced(node).known.symbolic = std::move(elements);
  const Dims sizes = *node->contents();
  if (!IsStatic(sizes)) return node;
  return Constant(Tensor::FromInts(type.dtype, node->GetShape(), StaticShape(sizes)));
}

NodePtr Tracer::EmitValue(const ValuePtr& value) {
  NodePtr node;
  if (std::optional<Tensor> tensor = TensorOf(value)) {
    node = Constant(*std::move(tensor));
  } else if (!value) {
    node = NewNode({DType::kNone});
  } else if (const auto sizes = Catching([&] { return value.as<Dims>(); });
             sizes.ok() && value.kind() != Attr::Kind::kDType) {
    node = value.kind() == Attr::Kind::kList ? builder_.Sizes(*sizes)
                                             : builder_.Scalar(value, DType::kI64);
  } else {
    node = NewNode({DType::kOpaque, std::nullopt, "value"});
  }
  Traced(node).value = value;
  return node;
}

NodePtr Tracer::Import(const NodePtr& host) {
  NodePtr node = NewNode(host->type());
  TraceNode& traced = Traced(node);
  traced.host = host;
  traced.value = host->GetValue();
  traced.known.tensor = TensorOf(traced.value);
  traced.computed = !traced.known.tensor;
  if (const std::optional<Dims> sizes = traced.computed ? host->contents() : std::nullopt) {
    traced.known.symbolic.emplace();
    for (const SymInt& size : *sizes) traced.known.symbolic->push_back({size});
  }
  return node;
}

NodePtr Tracer::Sequence(NodePtrList members) {
  NodePtr node = NewNode({DType::kOpaque, std::nullopt, "sequence"});
  Traced(node).sequence = std::move(members);
  return node;
}

NodePtr Tracer::EmitOp(MetaOp /*op*/, const NodePtrList& /*args*/, const NodePtrDict& /*kargs*/) {
  return EmitCall(current_call()).front();
}

NodePtrList Tracer::EmitCall(const Call& call) {
  return Dispatch({call.op, call.operands, call.attrs, {}, frames_.back().provenance}, 0);
}

NodePtrList Tracer::Dispatch(Call call, size_t num_results) {
  call.processor = target_.processor;
  // Nothing that follows from a failure can be kept, so only its type is of use.
  const llvm::SaveAndRestore typing(typing_, typing_ || FailureOf(call.operands) != nullptr);
  const std::optional<MetaOp> op = MetaOpNamed(call.op);
  const Call place{.op = call.op, .provenance = call.provenance};
  try {
    if (!op) return EmitComposite(call, num_results);
    // Only `SizesIn` may bind symbols, or they could rebind the size of a tensor.
    Require(op != MetaOp::ReadSizes, "expected 1 operand; an expander calls SizesIn instead");
    if (op == MetaOp::If) return EmitIf(std::move(call));
    if (op == MetaOp::Loop) return EmitLoop(std::move(call));
    return {EmitMeta(*op, std::move(call))};
  } catch (...) {
    RethrowAt(place);
  }
}

NodePtr Tracer::EmitMeta(MetaOp op, Call call) {
  TakeParameters(op, call, [&](const NodePtr& node, bool as_sizes) {
    if (Attr value = node->GetValue()) return value;
    return as_sizes ? Attr(SizesIn(node)) : Attr(ConstantIn(node));
  });
  if (op == MetaOp::Assign && !call.operands.empty()) call.operands[0] = Unbound(call.operands[0]);
  InferResultType(op, call);
  if (IsIdentity(op, call)) return call.operands.front();
  ForEachSymbolicSize(call.attrs, [&](const SymInt& size) {
    Require(trace_.InScope(size), "nothing defines the size ", size);
  });

  Known known{.tensor = FoldConstants(op, call)};
  if (known.tensor && IsWorthStoring(call, *known.tensor)) return Constant(*known.tensor);
  if (!known.tensor && (!spelling_sizes_ || op == MetaOp::Sizes))
    known.symbolic = FoldSizes(op, call);
  const TensorType& type = call.result_types.front();
  if (known.symbolic && !IsFloat(type.dtype)) return SizesNode(type, *std::move(known.symbolic));

  NodePtr result = Lower(std::move(call)).front();
  if ((known.tensor || known.symbolic) && Traced(result).computed) {
    Traced(result).known = std::move(known);
  }
  return result;
}

bool Tracer::IsLegal(const Call& call) const {
  bool bound = true;
  ForEachSymbolicSize(call.attrs, [&](const SymInt& size) {
    for (const SymInt& symbol : size.symbols()) {
      const SymbolSource* source = trace_.Find(symbol.name());
      bound &= source == nullptr || source->kind != SymbolSource::Kind::kUnboundElement;
    }
  });
  return bound && target_.is_legal(call);
}

NodePtrList Tracer::Lower(Call call, std::vector<TraceBlock> blocks) {
  if (typing_ || IsLegal(call)) return Append(std::move(call), std::move(blocks));
  Attempt found = SearchMeta(call);
  if (!found.failure) return std::move(found.results);
  const llvm::SaveAndRestore typing(typing_, true);
  return Append(std::move(call), std::move(blocks), found.failure);
}

NodePtr Tracer::Computed(const NodePtr& node) {
  const TraceNode& traced = Traced(node);
  if (traced.computed || !traced.known.symbolic || typing_) return node;
  const llvm::SaveAndRestore spelling(spelling_sizes_, true);
  return Lower({"Sizes",
                {},
                {{"values", *node->contents()},
                 {"shape", node->GetShape()},
                 {"dtype", node->dtype()}},
                {node->type()},
                frames_.back().provenance,
                target_.processor})
      .front();
}

NodePtrList Tracer::Append(Call call, std::vector<TraceBlock> blocks, FailurePtr failure) {
  Facts facts = 0;
  for (NodePtr& operand : call.operands) {
    operand = Computed(operand);
    facts |= Traced(operand).facts;
  }
  ForEachSymbolicSize(call.attrs, [&](const SymInt& size) { facts |= trace_.FactsOf(size); });
  if (!failure) failure = FailureOf(call.operands);
  for (const TraceBlock& block : blocks) {
    if (!failure) failure = FailureOf(block.results);
    for (const NodePtr& result : block.results) facts |= Traced(result).facts;
    call.assigns |= AnyAssigns(block.steps);
  }

  call.assigns |= call.op == MetaOpStr[MetaOp::Assign];
  Step step{.blocks = std::move(blocks), .pinned = call.assigns};
  for (const TensorType& type : call.result_types) {
    const NodePtr& result = step.results.emplace_back(NewNode(type));
    Traced(result).computed = true;
    Traced(result).failure = failure;
    Traced(result).facts = facts;
    step.pinned |= trace_.DefineAxes(result);
  }
  step.call = std::move(call);
  return trace_.steps().emplace_back(std::move(step)).results;
}

Dims Tracer::SizesIn(const NodePtr& node) {
  if (std::optional<Dims> contents = node->contents()) return *std::move(contents);
  TraceNode& traced = Traced(node);
  if (traced.known.tensor) return Attr(*traced.known.tensor).as<Dims>();
  if (!traced.read_as.empty() && trace_.InScope(traced.read_as.front())) return traced.read_as;

  const int64_t count = StaticSize(Product(node->shape()));
  if (count == 0) return {};
  if (count > kMaxKnownContents) return Attr(ConstantIn(node)).as<Dims>();
  Call call{"ReadSizes", {node}, {}, {}, frames_.back().provenance, target_.processor};
  InferResultType(MetaOp::ReadSizes, call);
  traced.read_as.clear();
  for (int64_t i = 0; i < count; ++i) traced.read_as.push_back(trace_.FreshSymbol('$'));
  call.attrs["symbols"] = traced.read_as;
  // Without the op, the symbols are read from the tensor wherever they are needed.
  const bool bound = typing_ || target_.is_legal(call);
  Append(std::move(call));
  trace_.steps().back().pinned = true;
  trace_.steps().back().silent = !bound;
  using enum SymbolSource::Kind;
  for (int64_t i = 0; i < count; ++i) {
    trace_.Define(
        {traced.read_as[i].name(), node, bound ? kElement : kUnboundElement, i, traced.facts});
  }
  return traced.read_as;
}

Tensor Tracer::ConstantIn(const NodePtr& node) {
  const TraceNode& traced = Traced(node);
  if (traced.known.tensor) return *traced.known.tensor;
  if (IsStatic(node->shape()) && Product(node->shape()) == 0)
    return {node->dtype(), node->GetShape()};
  throw Declined(Text("the value of an operand of ", node->type(), " must be known"), traced.facts);
}

int64_t Tracer::StaticSize(const SymInt& size) {
  if (size.is_constant()) return size.constant();
  throw Declined(Text("the size ", size, " must be known"), trace_.FactsOf(size));
}

NodePtr Tracer::ReadSymbol(const SymInt& symbol) {
  const SymbolSource* found = trace_.Find(symbol.name());
  Require(found != nullptr, "nothing defines the size ", symbol);
  const SymbolSource source = *found;
  const llvm::SaveAndRestore spelling(spelling_sizes_, true);
  const NodePtr list = source.kind == SymbolSource::Kind::kAxis
                           ? builder_.Shape(source.node)
                           : builder_.Cast(builder_.Reshape(source.node, {-1}), DType::kI64);
  return list->dim(0) == 1 ? list : builder_.Gather(list, builder_.Tensor({source.index}), 0);
}

}  // namespace expander
