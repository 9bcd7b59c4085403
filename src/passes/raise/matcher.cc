#include "passes/raise/matcher.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "emitter/graph_emitter.h"
#include "emitter/registration.h"
#include "emitter/targets/graph_calls.h"
#include "ir/graph_walk.h"
#include "ir/shapes.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "support/permutation.h"
#include "support/status.h"

namespace expander {
namespace {

using enum Arithmetic;

// Exporters write 1.41421 and 0.797885, and a 16-bit product of constants rounds twice.
double ToleranceFor(DType dtype) {
  if (dtype == DType::kF16) return 0x1p-10;
  if (dtype == DType::kBF16) return 0x1p-7;
  return dtype == DType::kF64 ? 0x1p-23 : 1e-5;
}

std::optional<double> SplatOf(const Tensor& tensor) {
  for (int64_t i = 1; i < tensor.size(); ++i) {
    if (tensor.GetDouble(i) != tensor.GetDouble(0)) return {};
  }
  return tensor.size() > 0 ? std::optional(tensor.GetDouble(0)) : std::nullopt;
}

// With the defaults filled in, and with axes counted from the front.
Attrs NormalAttrs(const Graph& graph, const Operation& node) {
  if (MetaOpNamed(node.op)) return node.attrs;
  Graph scratch;
  GraphEmitter emitter(scratch);
  Call call{node.op, {}, node.attrs};
  for (const ValueId id : node.operands) {
    call.operands.push_back(StandInFor(id == kAbsent ? TensorType{DType::kNone} : graph.type(id)));
  }
  const absl::Status status = Catching([&] {
    FindExpanders(node.op, "").Complete(call, emitter, Dialects());
    if (const auto axis = call.attrs.find("axis"); axis != call.attrs.end()) {
      axis->second = NormalizeAxes(axis->second.as<ShapeVector>(), call.operands.at(0)->rank());
    }
  });
  return status.ok() ? call.attrs : node.attrs;
}

// A search with backtracking. Each step calls `next` for every way in which it succeeds, and undoes
// what it has added to the match before it returns.
class Matcher {
 public:
  using Next = llvm::function_ref<bool()>;

  Matcher(const Pattern& pattern, const Terms& graph, Likeness likeness, DType dtype, Match& match)
      : pattern_(*pattern.terms),
        graph_(graph),
        likeness_(likeness),
        tolerance_(ToleranceFor(dtype)),
        match_(match) {}

  bool Value(ValueId p, ValueId g, Next next) {
    if (p == kAbsent || g == kAbsent) return p == g && next();
    // A long chain of arithmetic can be grouped in very many ways.
    constexpr int kMostSteps = 4000;
    if (++steps_ > kMostSteps) return false;
    const Operation* wanted = pattern_.producer(p);
    if (wanted == nullptr) return Bind(p, {g}, next);
    if (wanted->op == kConstantOp) return Constant(*pattern_.ConstantOf(p), g, next);
    // Exporters merge an operand's transposition with those before it, so it is put back instead.
    if (wanted->op == MetaOpStr[MetaOp::Transpose] &&
        pattern_.producer(wanted->operands.front()) == nullptr) {
      const ShapeVector inverse = InversePermutation(AttrOf<ShapeVector>(*wanted, "perm"));
      const std::optional<Dims>& shape = graph_.graph().type(g).shape;
      return shape && shape->size() == inverse.size() &&
             Bind(wanted->operands.front(), {g, inverse}, next);
    }
    if ((pattern_.Ingredients(p) & ~graph_.Ingredients(g)) != 0) return false;
    if (const std::optional<Arithmetic> kind = pattern_.ArithmeticOf(p)) {
      return Combine(p, g, *kind, 1, next);
    }
    return Node(*wanted, p, g, next);
  }

 private:
  auto UndoLater() {
    return absl::MakeCleanup(
        [this, nodes = match_.nodes.size(), differences = match_.differences.size()] {
          match_.nodes.resize(nodes);
          match_.differences.resize(differences);
        });
  }

  bool Bind(ValueId p, Binding binding, Next next) {
    const auto [entry, added] = match_.bindings.try_emplace(p, binding);
    if (!added) return entry->second == binding && next();
    const auto undo = absl::MakeCleanup([&] { match_.bindings.erase(p); });
    return next();
  }

  // Whether the search can go on.
  bool Compare(const Attr& wanted, const Attr& found) {
    using enum Attr::Kind;
    const auto is_number = [](const Attr& x) {
      return x.kind() == kFloat || x.kind() == kBool ||
             (x.kind() == kInt && x.as<SymInt>().is_constant());
    };
    if (is_number(wanted) && is_number(found)) {
      const auto a = wanted.as<double>();
      const auto b = found.as<double>();
      const bool rounds = wanted.kind() == kFloat && std::isfinite(a);
      if (a == b || (rounds && std::abs(a - b) <= tolerance_ * std::abs(a))) return true;
    } else if (wanted == found) {
      return true;
    }
    match_.differences.emplace_back(wanted, found);
    return likeness_ == Likeness::kOutline;
  }

  bool Constant(const Tensor& wanted, ValueId g, Next next) {
    const std::optional<Tensor> found = graph_.ConstantOf(g);
    if (!found) return false;
    const auto undo = UndoLater();
    const std::optional<double> a = SplatOf(wanted);
    const std::optional<double> b = SplatOf(*found);
    if (a && b && IsFloat(wanted.dtype())) return Compare(*a, *b) && next();
    return (likeness_ == Likeness::kOutline || wanted == *found) && next();
  }

  bool Node(const Operation& wanted, ValueId p, ValueId g, Next next) {
    const Operation* found = graph_.producer(g);
    if (found == nullptr || found->op != wanted.op || !found->blocks.empty() ||
        !wanted.blocks.empty() || found->operands.size() != wanted.operands.size() ||
        std::ranges::find(found->results, g) - found->results.begin() !=
            std::ranges::find(wanted.results, p) - wanted.results.begin()) {
      return false;
    }
    if (likeness_ == Likeness::kExact &&
        pattern_.graph().type(p).dtype != graph_.graph().type(g).dtype) {
      return false;
    }
    const auto undo = UndoLater();
    match_.nodes.push_back(found);
    // Attributes come last: they cost most to compare.
    const auto attributes = [&] {
      const auto undo_attributes = UndoLater();
      return Attributes(wanted, *found) && next();
    };
    if (Operands(wanted.operands, found->operands, attributes)) return true;
    const bool commutes =
        wanted.op == MetaOpStr[MetaOp::Maximum] || wanted.op == MetaOpStr[MetaOp::Minimum];
    return commutes &&
           Operands(wanted.operands, {found->operands[1], found->operands[0]}, attributes);
  }

  bool Attributes(const Operation& wanted, const Operation& found) {
    const Attrs a = NormalAttrs(pattern_.graph(), wanted);
    const Attrs b = NormalAttrs(graph_.graph(), found);
    return std::ranges::equal(a, b, [&](const auto& x, const auto& y) {
      return x.first == y.first && Compare(x.second, y.second);
    });
  }

  bool Operands(llvm::ArrayRef<ValueId> p, llvm::ArrayRef<ValueId> g, Next next) {
    if (p.empty()) return next();
    return Value(p.front(), g.front(),
                 [&] { return Operands(p.drop_front(), g.drop_front(), next); });
  }

  // Whether p is `factor` times g, which is 1 for a sum.
  bool Combine(ValueId p, ValueId g, Arithmetic kind, double factor, Next next) {
    const Combination& wanted = pattern_.Readings(p, kind).front();
    for (const Combination& found : graph_.Readings(g, kind)) {
      if (found.parts.size() != wanted.parts.size()) continue;
      const auto undo = UndoLater();
      llvm::append_range(match_.nodes, found.nodes);
      if (Compare(wanted.number, factor * found.number) && Parts(wanted, found, kind, 0, 0, next)) {
        return true;
      }
    }
    return false;
  }

  // Pairs the pattern's parts from `i` on with those of the graph that are not `taken`.
  bool Parts(const Combination& wanted, const Combination& found, Arithmetic kind, size_t i,
             unsigned taken, Next next) {
    if (i == wanted.parts.size()) return next();
    const auto [p, p_weight] = wanted.parts[i];
    for (size_t j = 0; j < found.parts.size(); ++j) {
      if ((taken >> j & 1) != 0) continue;
      const auto [g, g_weight] = found.parts[j];
      const auto rest = [&] { return Parts(wanted, found, kind, i + 1, taken | 1U << j, next); };
      const bool is_term = kind == kSum && pattern_.producer(p) != nullptr;
      if (is_term ? Combine(p, g, kProduct, g_weight / p_weight, rest)
                  : p_weight == g_weight && Value(p, g, rest)) {
        return true;
      }
    }
    return false;
  }

  const Terms& pattern_;
  const Terms& graph_;
  Likeness likeness_;
  double tolerance_;
  Match& match_;
  int steps_ = 0;
};

}  // namespace

bool ForEachMatch(const Pattern& pattern, const Terms& graph, ValueId root, Likeness likeness,
                  Match match, llvm::function_ref<bool(const Match&)> accept) {
  return Matcher(pattern, graph, likeness, graph.graph().type(root).dtype, match)
      .Value(pattern.root(), root, [&] { return accept(match); });
}

}  // namespace expander
