#include "passes/raise/recognizer.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>

#include "ir/graph_walk.h"
#include "llvm/ADT/STLExtras.h"
#include "support/strings.h"

namespace expander {
namespace {

using Kind = Attr::Kind;

// What an attribute may be, given that the graph has `found` where the sample has `wanted`. A body
// may use a float as it is, as a factor, as a divisor or under a root.
std::vector<Attr> GuessesFrom(const Attr& sample, const Attr& wanted, const Attr& found) {
  std::vector<Attr> guesses;
  if (sample.kind() == Kind::kFloat && wanted.kind() == Kind::kFloat &&
      found.kind() == Kind::kFloat) {
    const double ratio = found.as<double>() / wanted.as<double>();
    const bool as_it_is = static_cast<float>(sample.as<double>()) == wanted.as<float>();
    if (as_it_is) return {found};
    for (const double power : {1, -1, 2}) {
      const auto guess = static_cast<float>(sample.as<double>() * std::pow(ratio, power));
      if (std::isfinite(guess)) guesses.emplace_back(guess);
    }
  } else if (sample.kind() == found.kind() && sample.kind() != Kind::kInt) {
    guesses.push_back(found);
  } else if (sample.kind() == Kind::kInt &&
             (found.kind() == Kind::kInt || found.kind() == Kind::kList)) {
    for (const Attr& item : found.as<std::vector<Attr>>()) {
      if (item.kind() == Kind::kInt && item.as<SymInt>().is_constant()) guesses.push_back(item);
    }
  }
  return guesses;
}

std::vector<Attrs> GuessAttrs(const Attrs& sample, const Match& outline) {
  constexpr size_t kMostGuesses = 128;
  std::vector<Attrs> guesses = {sample};
  for (const auto& [name, own] : sample) {
    std::vector<Attr> values = {own};
    for (const auto& [wanted, found] : outline.differences) {
      for (const Attr& value : GuessesFrom(own, wanted, found)) {
        if (std::ranges::count(values, value) == 0) values.push_back(value);
      }
    }
    const size_t count = guesses.size();
    for (const Attr& value : llvm::drop_begin(values)) {
      for (size_t i = 0; i < count && guesses.size() < kMostGuesses; ++i) {
        guesses.emplace_back(Attrs(guesses[i]))[name] = value;
      }
    }
  }
  return guesses;
}

// The match's nodes, each once; none if a value among them other than `root` is used elsewhere.
std::vector<const Operation*> SelfContainedNodes(const Terms& graph, const Match& match,
                                                 ValueId root) {
  std::vector<const Operation*> nodes;
  std::multiset<ValueId> uses;
  for (const Operation* node : match.nodes) {
    if (std::ranges::count(nodes, node) > 0) continue;
    nodes.push_back(node);
    uses.insert(node->operands.begin(), node->operands.end());
  }
  for (const auto& [input, binding] : match.bindings) uses.erase(binding.value);
  for (const Operation* node : nodes) {
    for (const ValueId id : node->results) {
      if (id != root && graph.counts().uses(id) != static_cast<int64_t>(uses.count(id))) return {};
    }
  }
  return nodes;
}

TensorType TypeOf(const Graph& graph, const Binding& binding) {
  if (binding.value == kAbsent) return {DType::kNone};
  const TensorType& type = graph.type(binding.value);
  TensorType moved = type;
  for (size_t i = 0; i < binding.perm.size(); ++i)
    (*moved.shape)[i] = (*type.shape)[binding.perm[i]];
  return moved;
}

}  // namespace

Recognizer::Recognizer(const Terms& graph, const Target& target)
    : graph_(graph), processor_(target.processor), samples_(SamplePatterns(target)) {}

bool Recognizer::ForEachCall(ValueId root, llvm::function_ref<bool(const SpelledCall&)> accept) {
  const std::string& op = graph_.producer(root)->op;
  const bool is_arithmetic = graph_.ArithmeticOf(root).has_value();
  return std::ranges::any_of(samples_, [&](const PatternPtr& sample) {
    const Terms& pattern = *sample->terms;
    return (pattern.Ingredients(sample->root()) & ~graph_.Ingredients(root)) == 0 &&
           (is_arithmetic || pattern.producer(sample->root())->op == op) &&
           ForEachMatch(*sample, graph_, root, Likeness::kOutline, {}, [&](const Match& outline) {
             return Confirm(*sample, outline, root, accept);
           });
  });
}

bool Recognizer::Confirm(const Pattern& sample, const Match& outline, ValueId root,
                         llvm::function_ref<bool(const SpelledCall&)> accept) {
  if (SelfContainedNodes(graph_, outline, root).size() < 2) return false;
  SpelledCall call{sample.spelling.get()};
  for (const ValueId input : sample.operands) {
    call.operands.push_back(input == kAbsent ? Binding() : outline.bindings.at(input));
    call.types.push_back(TypeOf(graph_.graph(), call.operands.back()));
  }
  for (Attrs& attrs : GuessAttrs(sample.attrs, outline)) {
    call.attrs = std::move(attrs);
    const Pattern* exact = Traced(sample, call);
    if (exact == nullptr || exact->graph.type(exact->root()) != graph_.graph().type(root)) continue;
    Match start;
    for (const auto& [input, binding] : llvm::zip(exact->operands, call.operands)) {
      if (input != kAbsent) start.bindings[input] = binding;
    }
    const bool holds =
        ForEachMatch(*exact, graph_, root, Likeness::kExact, start, [&](const Match& match) {
          call.nodes = SelfContainedNodes(graph_, match, root);
          return !call.nodes.empty();
        });
    if (holds) return accept(call);
  }
  return false;
}

const Pattern* Recognizer::Traced(const Pattern& sample, const SpelledCall& call) {
  std::string key = Join(call.types);
  for (const auto& [name, attr] : call.attrs) key += Text(";", attr);
  const auto [entry, added] = traced_.try_emplace({&sample, std::move(key)});
  if (added) entry->second = TracePattern(sample.spelling, call.types, call.attrs, processor_);
  return entry->second.get();
}

}  // namespace expander
