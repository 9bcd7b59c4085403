#include "kernel/loop_builder.h"

#include <algorithm>
#include <iterator>
#include <memory>

#include "expander/error.h"

namespace expander {

Expr LoopBuilder::NewVariable(Variable variable) {
  if (const int earlier = uses_of_name_[variable.name]++) variable.name += Text("_", earlier);
  const ExprType type = variable.type;
  return Expr({.kind = Expr::Kind::kElement,
               .type = type,
               .variable = std::make_shared<const Variable>(std::move(variable))});
}

Expr LoopBuilder::Declare(Variable variable, const Expr& value) {
  Expr target = NewVariable(std::move(variable));
  Add({Stmt::Kind::kLet, target, value});
  return target;
}

SymInt LoopBuilder::Counter(const std::string& name, const SymInt& extent) {
  SymInt symbol = NewIndex(extent);
  Name(symbol, name);
  return symbol;
}

Variable LoopBuilder::VariableFor(const SymInt& symbol) const {
  return {.name = hints_.at(symbol.name()), .type = kIndexType, .symbol = symbol};
}

Expr LoopBuilder::Let(const SymInt& symbol, const Expr& value) {
  return Declare(VariableFor(symbol), Converted(value, kIndexType));
}

Expr LoopBuilder::Let(const std::string& name, const Expr& value) {
  return Declare({name, value->type}, value);
}

Expr LoopBuilder::Registers(const std::string& name, const ExprType& type, const Dims& shape) {
  return Declare({name, type, shape});
}

// Each array starts a cache line. Bools are kept as the masks that vectors of them are.
Expr LoopBuilder::Scratch(DType dtype, const SymInt& elements) {
  SymInt& used = result_.launch.scratch_bytes;
  Expr array = Declare({"scratch_array", dtype, {elements}, Space::kScratch}, used);
  used = used + CeilDiv(elements * (dtype == DType::kBool ? 4 : array->type.bytes()), 64) * 64;
  return array;
}

Expr LoopBuilder::Shared(const std::string& name, const ExprType& type, int elements) {
  return result_.shared.emplace_back(NewVariable({name, type, {elements}, Space::kShared}));
}

Expr LoopBuilder::View(const std::string& name, DType dtype, const Expr& element) {
  return Declare({name, dtype, element->variable->shape, element->variable->space, true},
                 Invoke(Intrinsic::kAddress, dtype, {element}));
}

void LoopBuilder::Advance(const Expr& view, const Expr& elements) {
  Assign(view, Invoke(Intrinsic::kAddress, view->type, {view[elements]}));
}

void LoopBuilder::Call(Intrinsic intrinsic, std::vector<Expr> operands) {
  Add({.kind = Stmt::Kind::kCall, .value = Invoke(intrinsic, {}, std::move(operands))});
}

std::vector<Stmt> LoopBuilder::Collect(Body body) {
  std::vector<Stmt> outer = std::exchange(result_.body, {});
  if (body) body();
  return std::exchange(result_.body, std::move(outer));
}

void LoopBuilder::Scope(Body body) {
  std::vector<Stmt> inner = Collect(body);
  if (std::ranges::count(inner, Stmt::Kind::kLet, &Stmt::kind) > 0)
    return Add({.kind = Stmt::Kind::kBlock, .body = std::move(inner)});
  std::ranges::move(inner, std::back_inserter(result_.body));
}

void LoopBuilder::If(const Expr& condition, Body body, Body otherwise) {
  if (condition->kind == Expr::Kind::kConstant)
    return Scope(condition->bits != 0 ? body : otherwise);
  Add({Stmt::Kind::kIf, {}, condition, Collect(body), Collect(otherwise)});
}

void LoopBuilder::ReturnIf(const Expr& condition) {
  If(condition, [&] { Add({Stmt::Kind::kReturn}); });
}

void LoopBuilder::Resume(const Expr& counter, const Bounds& bounds, Body body) {
  const auto& [begin, end, step, unroll, whole_steps] = bounds;
  Add({Stmt::Kind::kFor, counter, begin, Collect(body), {}, end, step, unroll, whole_steps});
}

void LoopBuilder::For(const SymInt& symbol, const Bounds& bounds, Body body) {
  Resume(NewVariable(VariableFor(symbol)), bounds, body);
}

void LoopBuilder::For(const std::string& name, const Bounds& bounds, CountedBody body) {
  const Expr counter = NewVariable({name, kIndexType});
  Resume(counter, bounds, [&] { body(counter); });
}

void LoopBuilder::ForEachPoint(const std::vector<Axis>& axes, Body body) {
  if (axes.empty()) return Scope(body);
  For(axes[0].index, {0, axes[0].extent},
      [&] { ForEachPoint({axes.begin() + 1, axes.end()}, body); });
}

void LoopBuilder::Locate(const std::vector<Axis>& axes, Expr position, const SymInt& lane_index,
                         int lanes) {
  for (size_t i = axes.size(); i-- > 0;) {
    const int run = axes[i].index == lane_index ? lanes : 1;
    Expr digit = position;
    if (i > 0) {
      const SymInt base = Max(FloorDiv(axes[i].extent, run), 1);
      position = Let("q", position / base);
      digit = digit - position * base;
    }
    Let(axes[i].index, digit * run);
  }
}

}  // namespace expander
