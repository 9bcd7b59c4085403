#include "passes/raise/terms.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>

#include "expander/meta_op.h"
#include "ir/graph_walk.h"
#include "llvm/ADT/STLExtras.h"

namespace expander {
namespace {

using enum Arithmetic;

// These bound the work at each node. No formula that is worth raising comes near them.
constexpr int kDeepest = 6;
constexpr size_t kMostParts = 6;
constexpr size_t kMostReadings = 48;

Combination Nothing(Arithmetic kind) { return {kind == kSum ? 0.0 : 1.0}; }

Combination Joined(Combination a, const Combination& b, Arithmetic kind) {
  a.number = kind == kSum ? a.number + b.number : a.number * b.number;
  for (const auto& [id, weight] : b.parts) {
    const auto same = std::ranges::find(a.parts, id, &std::pair<ValueId, double>::first);
    if (same != a.parts.end()) {
      same->second += weight;
    } else {
      a.parts.emplace_back(id, weight);
    }
  }
  llvm::append_range(a.nodes, b.nodes);
  return a;
}

double Weighted(double number, double weight, Arithmetic kind) {
  return kind == kSum ? number * weight : std::pow(number, weight);
}

}  // namespace

Terms::Terms(const Graph& graph)
    : graph_(graph), counts_(graph), ingredients_(graph.values.size()) {
  ForEachNode(graph.body, [&](const Operation& node) {
    // A pattern's transposition may match no node.
    if (node.results.empty() || node.op == kConstantOp || node.op == "Transpose") return;
    uint64_t& bits = ingredients_[node.results.front()];
    if (!ArithmeticOf(node.results.front())) {
      bits = uint64_t{1} << std::hash<std::string>()(node.op) % 64;
      return;
    }
    for (const ValueId id : node.operands) bits |= ingredients_[id];
  });
}

std::optional<Tensor> Terms::ConstantOf(ValueId id) const {
  const Operation* node = producer(id);
  if (node == nullptr || node->op != kConstantOp) return {};
  return AttrOf<Tensor>(*node, "value");
}

std::optional<double> Terms::NumberOf(ValueId id) const {
  const std::optional<Tensor> tensor = ConstantOf(id);
  return tensor && tensor->size() == 1 ? std::optional(tensor->GetDouble(0)) : std::nullopt;
}

std::optional<Arithmetic> Terms::ArithmeticOf(ValueId id) const {
  using enum MetaOp;
  const Operation* node = producer(id);
  if (node == nullptr || !IsFloat(graph_.type(id).dtype) || !graph_.type(id).is_known()) return {};
  if (node->op == "Pow" && NumberOf(node->operands.back())) return kProduct;
  const std::optional<MetaOp> op = MetaOpNamed(node->op);
  if (op == Add || op == Sub) return kSum;
  const bool multiplies =
      op == Mul || op == Div || op == Neg || op == Reciprocal || op == Sqrt || op == Rsqrt;
  return multiplies ? std::optional(kProduct) : std::nullopt;
}

Combination Terms::Opened(const Operation& node, Arithmetic kind) const {
  using enum MetaOp;
  const std::optional<MetaOp> op = MetaOpNamed(node.op);
  const ValueId first = node.operands.front();
  const ValueId last = node.operands.back();
  Combination opened = Nothing(kind);
  if (op == Neg) opened.number = -1;
  if (!op) {
    opened.parts = {{first, *NumberOf(last)}};
  } else if (node.operands.size() == 2) {
    opened.parts = {{first, 1}, {last, op == Sub || op == Div ? -1 : 1}};
  } else {
    opened.parts = {{first, op == Sqrt ? 0.5 : op == Rsqrt ? -0.5 : op == Reciprocal ? -1 : 1}};
  }
  return opened;
}

std::vector<Combination> Terms::Read(ValueId id, double weight, Arithmetic kind, int depth) const {
  if (const std::optional<double> number = NumberOf(id)) {
    return {{Weighted(*number, weight, kind)}, {Nothing(kind).number, {{id, weight}}}};
  }
  std::vector<Combination> readings;
  // The root of a product is not the product of the roots: its factors may be negative.
  if (depth < kDeepest && weight == std::floor(weight) && ArithmeticOf(id) == kind) {
    const Combination opened = Opened(*producer(id), kind);
    readings = {{Weighted(opened.number, weight, kind), {}, {producer(id)}}};
    for (const auto& [part, own_weight] : opened.parts) {
      const std::vector<Combination> choices = Read(part, weight * own_weight, kind, depth + 1);
      std::vector<Combination> longer;
      for (const Combination& reading : readings) {
        for (const Combination& choice : choices) {
          if (longer.size() == kMostReadings) break;
          if (longer.emplace_back(Joined(reading, choice, kind)).parts.size() > kMostParts) {
            longer.pop_back();
          }
        }
      }
      readings = std::move(longer);
    }
  }
  readings.push_back({Nothing(kind).number, {{id, weight}}});
  return readings;
}

const std::vector<Combination>& Terms::Readings(ValueId id, Arithmetic kind) const {
  const auto [entry, added] = readings_.try_emplace(int64_t{id} * 2 + static_cast<int>(kind));
  if (added) entry->second = Read(id, 1, kind, 0);
  return entry->second;
}

void Terms::ReadAll() const {
  for (ValueId id = 0; id < std::ssize(graph_.values); ++id) {
    for (const Arithmetic kind : {Arithmetic::kSum, Arithmetic::kProduct}) Readings(id, kind);
  }
}

}  // namespace expander
