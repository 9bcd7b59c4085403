#include "ir/verifier.h"

#include <algorithm>
#include <set>
#include <vector>

#include "expander/expander.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"
#include "support/limits.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

void CheckDeclared(const Graph& graph, const Operation& node, const TensorType& inferred) {
  const TensorType& declared = graph.type(node.results.front());
  Require(MayBeSame(declared, inferred), "the result is ", inferred, ", but is declared as ",
          declared);
}

void CheckConstant(const Graph& graph, const Operation& node) {
  Require(node.operands.empty() && node.results.size() == 1,
          "a constant has no operands and one result");
  CheckDeclared(graph, node, AttrOf<Tensor>(node, "value").type());
}

void CheckMetaOp(const Graph& graph, MetaOp op, const Operation& node) {
  const MetaOpInfo& info = InfoOf(op);
  if (info.op_class == OpClass::kControlFlow) return;
  Require(node.results.size() == 1, "expected 1 result, but found ", node.results.size());
  // Parameters given as operands are resolved by expansion.
  if (!info.params.empty() && info.arity >= 0 && std::ssize(node.operands) > info.arity) return;
  Attrs attrs = node.attrs;
  Typing typing{.attrs = attrs};
  for (const ValueId operand : node.operands) {
    Require(operand != kAbsent, "no operand may be left out");
    if (!graph.type(operand).is_known()) return;
    typing.operands.push_back(&graph.type(operand));
  }
  CheckDeclared(graph, node, InferType(op, typing));
}

class StructureVerifier {
 public:
  explicit StructureVerifier(const Graph& graph) : graph_(graph), states_(graph.values.size()) {}

  void Run() {
    CheckBlock(graph_.body, 0);
    Require(graph_.output_names.size() == graph_.body.results.size(), "the graph has ",
            graph_.body.results.size(), " outputs but ", graph_.output_names.size(), " names");
    std::set<std::string> names;
    for (const ValueId input : graph_.body.arguments) {
      const std::string& name = graph_.value(input).name;
      Require(names.insert(name).second, "two inputs are named ", Quoted(name));
    }
    std::set<ValueId> updated;
    for (const Update& update : graph_.updates) {
      Use(update.value);
      Require(std::ranges::count(graph_.body.arguments, update.input) == 1,
              "only a graph input can be updated");
      Require(updated.insert(update.input).second, "the input ",
              Quoted(graph_.value(update.input).name), " is updated twice");
    }
  }

 private:
  enum class State : uint8_t { kUndefined, kVisible, kOutOfScope };

  State& StateOf(ValueId id) {
    Require(id >= 0 && id < std::ssize(states_), "there is no value number ", id);
    return states_[id];
  }

  void Define(ValueId id) {
    if (StateOf(id) != State::kUndefined) {
      Fail("the value ", Quoted(graph_.value(id).name), " is defined twice");
    }
    StateOf(id) = State::kVisible;
    const std::optional<Dims>& shape = graph_.type(id).shape;
    if (!shape) return;
    Require(shape->size() <= kMaxRank, "rank ", shape->size(), " is past the limit of ", kMaxRank);
    for (const SymInt& dim : *shape) {
      Require(dim.max() >= 0 && dim.min() <= kMaxSize, "the shape ", *shape, " of ",
              graph_.value(id).name, " has a size that is negative or too large");
    }
  }

  void Use(ValueId id) {
    if (StateOf(id) != State::kVisible) {
      Fail("the value ", Quoted(graph_.value(id).name), " is used where it is not defined");
    }
  }

  void CheckBlock(const Block& block, int depth) {
    Require(depth <= kMaxNesting, "sub-graphs nest deeper than ", kMaxNesting);
    for (const ValueId argument : block.arguments) Define(argument);
    for (const Operation& node : block.nodes) {
      try {
        CheckNode(node, depth);
      } catch (const Error&) {
        RethrowWithin(Describe(node));
      }
    }
    for (const ValueId result : block.results) Use(result);
    if (depth == 0) return;
    for (const ValueId argument : block.arguments) StateOf(argument) = State::kOutOfScope;
    for (const Operation& node : block.nodes) {
      for (const ValueId result : node.results) StateOf(result) = State::kOutOfScope;
    }
  }

  void CheckNode(const Operation& node, int depth) {
    for (const ValueId operand : node.operands) {
      if (operand != kAbsent) Use(operand);
    }
    for (const Block& block : node.blocks) CheckBlock(block, depth + 1);
    for (const ValueId result : node.results) Define(result);
  }

  const Graph& graph_;
  std::vector<State> states_;
};

}  // namespace

void VerifyTypes(const Graph& graph, const Operation& node) {
  try {
    if (node.op == kConstantOp) return CheckConstant(graph, node);
    if (const std::optional<MetaOp> op = MetaOpNamed(node.op)) CheckMetaOp(graph, *op, node);
  } catch (const Error&) {
    RethrowWithin(Describe(node));
  }
}

void VerifyStructure(const Graph& graph) { StructureVerifier(graph).Run(); }

absl::Status Verify(const Graph& graph) {
  return Catching([&] {
    VerifyStructure(graph);
    ForEachNode(graph.body, [&](const Operation& node) { VerifyTypes(graph, node); });
  });
}

}  // namespace expander
