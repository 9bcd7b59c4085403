// Expansion backwards: which spelled-out composites are worth having back.
#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ir/graph_walk.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/excerpt.h"
#include "passes/passes.h"
#include "passes/raise/recognizer.h"
#include "passes/raise/source_editor.h"
#include "support/strings.h"

namespace expander {
namespace {

// What an op comes to on the target.
struct Lowered {
  static constexpr int64_t kNoWay = int64_t{1} << 32;

  int64_t nodes = kNoWay;
  // The op that does all of the work, if there is one.
  std::string sole_op;
};

class Raiser {
 public:
  Raiser(const Graph& source, const Graph& canonical, const Target& target,
         const ExpandOptions& options)
      : target_(target),
        options_(options),
        opset_(OpsetOfForms(source, options)),
        terms_(canonical),
        recognizer_(terms_, target),
        editor_(source, terms_) {}

  // From the last node to the first, so that a formula is found before any part of it.
  std::optional<Graph> Run() && {
    std::vector<const Operation*> nodes;
    ForEachNode(terms_.graph().body, [&](const Operation& node) { nodes.push_back(&node); });
    std::unordered_set<const Operation*> covered;
    for (const Operation* node : llvm::reverse(nodes)) {
      if (node->results.size() != 1 || node->op == kConstantOp || covered.contains(node)) continue;
      const ValueId root = node->results.front();
      recognizer_.ForEachCall(root, [&](const SpelledCall& call) {
        if (!Pays(call) || !editor_.Replace(root, call)) return false;
        covered.insert(call.nodes.begin(), call.nodes.end());
        if (options_.explain) {
          options_.explain(Text(call.nodes.size(), " nodes raised to ", call.spelling->op, " by ",
                                call.spelling->ToString()));
        }
        return true;
      });
    }
    return std::move(editor_).Result();
  }

 private:
  // Guarded formulas let values change only where they would anyway, since the target lacks a part
  // of the spelling, or where the user has asked for the op. Plain ones also let a shorter formula
  // stand in for a spelling that cannot stay.
  bool Pays(const SpelledCall& call) {
    const Lowered raised = Lower(call.spelling->op, call.operands, call.types, call.attrs);
    const bool plain = target_.formulas == Formulas::kPlain;
    const bool taken = !raised.sole_op.empty();
    const bool asked_for = call.spelling->origin == IrBuilderRegistry::Origin::kUser ||
                           std::ranges::count(options_.keep, raised.sole_op) > 0;
    if (taken && (plain || asked_for)) return true;
    if (!taken && !plain) return false;
    int64_t spelled = 0;
    for (const Operation* node : call.nodes) spelled += Lower(*node).nodes;
    return spelled > std::ssize(call.nodes) && raised.nodes < std::min(spelled, Lowered::kNoWay);
  }

  Lowered Lower(const Operation& node) {
    std::vector<Binding> operands;
    std::vector<TensorType> types;
    for (const ValueId id : node.operands) {
      operands.push_back({id});
      types.push_back(id == kAbsent ? TensorType{DType::kNone} : terms_.graph().type(id));
    }
    return Lower(node.op, operands, types, node.attrs);
  }

  Lowered Lower(const std::string& op, const std::vector<Binding>& operands,
                const std::vector<TensorType>& types, const Attrs& attrs) {
    Graph scratch;
    Operation node{op, {}, {kAbsent}, attrs};
    std::map<ValueId, Attr> constants;
    std::string key = Text(op, Join(types));
    for (const auto& [binding, type] : llvm::zip(operands, types)) {
      const bool absent = binding.value == kAbsent;
      const ValueId id =
          node.operands.emplace_back(absent ? kAbsent : scratch.AddValue({"", type}));
      const auto tensor = absent ? std::nullopt : terms_.ConstantOf(binding.value);
      if (!tensor || !binding.perm.empty()) continue;
      constants[id] = *tensor;
      key += Text(";", id, "=", tensor->size() == 1 ? tensor->GetDouble(0) : 0);
    }
    for (const auto& [name, attr] : attrs) key += Text(";", name, "=", attr);
    const auto [entry, added] = lowered_.try_emplace(std::move(key));
    if (!added) return entry->second;
    const auto contents = [&](ValueId id) { return constants[id]; };
    const auto excerpt =
        ExpandAlone(scratch, node, target_, {.contents = contents, .opset = opset_});
    return entry->second = excerpt ? Summary(excerpt->graph) : Lowered();
  }

  // What is computed from constants alone does not count.
  static Lowered Summary(const Graph& graph) {
    std::vector<bool> varies(graph.values.size());
    for (const ValueId id : graph.body.arguments) varies[id] = true;
    Lowered lowered{.nodes = 0};
    ForEachNode(graph.body, [&](const Operation& node) {
      if (std::ranges::none_of(node.operands,
                               [&](ValueId id) { return id != kAbsent && varies[id]; })) {
        return;
      }
      for (const ValueId id : node.results) varies[id] = true;
      lowered.sole_op = lowered.nodes++ == 0 ? node.op : "";
    });
    return lowered;
  }

  const Target& target_;
  const ExpandOptions& options_;
  int64_t opset_;
  Terms terms_;
  Recognizer recognizer_;
  SourceEditor editor_;
  std::map<std::string, Lowered> lowered_;
};

}  // namespace

std::optional<Graph> Raise(const Graph& graph, const Target& target, const ExpandOptions& options) {
  const auto* pure = target.is_legal.target<PurePredicate>();
  const bool has_no_composites = pure != nullptr && pure->takes_just_meta_ops &&
                                 options.keep.empty() && target.formulas == Formulas::kGuarded;
  if (has_no_composites || CountOps(graph) < 2) return {};
  const std::optional<Graph> canonical = CanonicalForm(graph, target, options);
  if (!canonical) return {};
  // Every spelling has a meta-op in it.
  bool any_meta_op = false;
  ForEachNode(canonical->body,
              [&](const Operation& node) { any_meta_op |= MetaOpNamed(node.op).has_value(); });
  return any_meta_op ? Raiser(graph, *canonical, WithKeptOps(target, options.keep), options).Run()
                     : std::nullopt;
}

}  // namespace expander
