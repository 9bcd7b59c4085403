#include "driver/trace.h"

#include <algorithm>
#include <utility>

#include "llvm/ADT/ScopeExit.h"

namespace expander {

ValuePtr TraceNode::GetValue() const {
  return value || !known.tensor ? value : Attr(*known.tensor);
}

std::optional<Dims> TraceNode::contents() const {
  if (IsFloat(dtype())) return {};
  if (!known.symbolic) return Node::contents();
  Dims sizes;
  for (const Fraction& element : *known.symbolic) sizes.push_back(element.numerator);
  return sizes;
}

TraceNode& Traced(const NodePtr& node) {
  Node& any = *node.operator->();
  Require(typeid(any) == typeid(TraceNode), "a node of another emitter was used");
  return static_cast<TraceNode&>(any);
}

NodePtr Unbound(const NodePtr& node) {
  return Traced(node).bound_input ? Traced(node).bound_input : node;
}

bool AnyAssigns(std::span<const Step> steps) {
  return std::ranges::any_of(steps, [](const Step& step) { return step.call.assigns; });
}

FailurePtr FailureOf(const NodePtrList& nodes) {
  for (const NodePtr& node : nodes) {
    const TraceNode& traced = Traced(node);
    if (traced.failure) return traced.failure;
    if (!traced.sequence || traced.computed) continue;
    if (FailurePtr failure = FailureOf(*traced.sequence)) return failure;
  }
  return nullptr;
}

std::vector<TensorType> TypesOf(const NodePtrList& nodes) {
  std::vector<TensorType> types;
  for (const NodePtr& node : nodes) types.push_back(node->type());
  return types;
}

void Trace::RollBack(Mark mark) {
  stuck_ops_.resize(mark.stuck_ops);
  steps_.resize(mark.steps);
  ForgetSymbols(mark.symbols);
}

void Trace::ForgetSymbols(size_t count) {
  for (; symbols_.size() > count; symbols_.pop_back()) symbol_index_.erase(symbols_.back().name);
}

FailurePtr Trace::PinnedFailure(Mark mark) const {
  for (size_t i = mark.steps; i < steps_.size(); ++i) {
    if (!steps_[i].pinned) continue;
    if (FailurePtr failure = FailureOf(steps_[i].results)) return failure;
  }
  return nullptr;
}

FailurePtr Trace::StuckSince(Mark mark) const {
  return stuck_ops_.size() > mark.stuck_ops ? stuck_ops_[mark.stuck_ops] : nullptr;
}

std::vector<Step> Trace::Nest(const std::function<void()>& fill) {
  std::vector<Step> outer = std::exchange(steps_, {});
  ++depth_;
  const auto leave = llvm::make_scope_exit([&, count = symbols_.size()] {
    --depth_;
    steps_ = std::move(outer);
    ForgetSymbols(count);
  });
  fill();
  return std::move(steps_);
}

const SymbolSource* Trace::Find(const std::string& symbol) const {
  const auto found = symbol_index_.find(symbol);
  return found != symbol_index_.end() ? &symbols_[found->second] : nullptr;
}

void Trace::Define(SymbolSource source) {
  const auto [entry, added] = symbol_index_.try_emplace(source.name, symbols_.size());
  if (added) symbols_.emplace_back();
  symbols_[entry->second] = std::move(source);
}

bool Trace::DefineAxes(const NodePtr& node) {
  if (!node->type().shape) return false;
  const size_t before = symbols_.size();
  for (int64_t axis = 0; axis < node->rank(); ++axis) {
    const SymInt& dim = node->dim(axis);
    if (dim.kind() != SymInt::Kind::kSymbol || Find(dim.name()) != nullptr) continue;
    Define({dim.name(), node, SymbolSource::Kind::kAxis, axis, Traced(node).facts});
  }
  return symbols_.size() > before;
}

SymInt Trace::FreshSymbol(char prefix) {
  std::string name;
  do {
    name = Text(prefix, "n", next_symbol_++);
  } while (Find(name) != nullptr);
  return SymInt::Symbol(std::move(name));
}

bool Trace::InScope(const SymInt& size) const {
  return size.is_constant() || std::ranges::all_of(size.symbols(), [&](const SymInt& symbol) {
           return Find(symbol.name()) != nullptr;
         });
}

void Trace::Adopt(std::vector<TensorType>& types) {
  std::unordered_map<std::string, SymInt> fresh;
  for (TensorType& type : types) {
    if (!type.shape) continue;
    for (SymInt& dim : *type.shape) {
      if (!InScope(dim)) dim = fresh.try_emplace(dim.ToString(), FreshSymbol('?')).first->second;
    }
  }
}

Facts Trace::FactsOf(const SymInt& size) const {
  Facts facts = 0;
  for (const SymInt& symbol : size.symbols()) {
    if (const SymbolSource* source = Find(symbol.name())) facts |= source->facts;
  }
  return facts;
}

}  // namespace expander
