#include "interpreter/interpreter.h"

#include <algorithm>
#include <utility>

#include "interpreter/evaluate.h"
#include "ir/graph_walk.h"
#include "ir/size_bindings.h"
#include "support/status.h"

namespace expander {
namespace {

using Tensors = std::vector<Tensor>;

class Interpreter {
 public:
  Interpreter(const Graph& graph, const NodeObserver& observer)
      : graph_(graph),
        observer_(observer),
        values_(graph.values.size()),
        last_use_(graph.values.size()) {
    // A value that a block captures is kept until the block's owner is done.
    FindLastUses(graph.body);
    for (const ValueId root : Roots(graph)) last_use_[root] = nullptr;
  }

  Tensors Run(const Tensors& inputs) {
    sizes_.BindInputs(graph_, inputs);
    RunBlock(graph_.body, inputs);
    return Get(Roots(graph_));
  }

 private:
  void FindLastUses(const Block& block) {
    for (const Operation& node : block.nodes) {
      ForEachUse(node, [&](ValueId id) { last_use_[id] = &node; });
    }
  }

  Tensors Get(const std::vector<ValueId>& ids) const {
    Tensors tensors;
    for (const ValueId id : ids) tensors.push_back(values_[id]);
    return tensors;
  }

  void Define(const std::vector<ValueId>& ids, const Tensors& tensors) {
    for (size_t i = 0; i < ids.size(); ++i) {
      values_[ids[i]] = tensors.at(i);
      if (const auto& dims = graph_.type(ids[i]).shape) sizes_.BindShape(*dims, tensors[i].shape());
    }
  }

  Tensors RunBlock(const Block& block, const Tensors& arguments) {
    Define(block.arguments, arguments);
    for (const Operation& node : block.nodes) {
      const Tensors operands = Get(node.operands);
      const Tensors results =
          node.blocks.empty() ? RunLeaf(node, operands) : RunOwner(node, operands);
      Define(node.results, results);
      if (observer_) observer_(node, operands, results);
      for (const ValueId operand : node.operands) {
        if (last_use_[operand] == &node) values_[operand] = {};
      }
    }
    return Get(block.results);
  }

  Tensors RunLeaf(const Operation& node, const Tensors& operands) {
    try {
      if (node.op == kConstantOp) return {AttrOf<Tensor>(node, "value")};
      const std::optional<MetaOp> op = MetaOpNamed(node.op);
      Require(op.has_value(), "only meta-ops can be interpreted");
      if (op == MetaOp::ReadSizes)
        sizes_.BindContents(AttrOf<Dims>(node, "symbols"), operands.front());
      Tensor result = Evaluate(*op, operands, Substitute(node.attrs, sizes_.lookup()));
      const ShapeVector expected = sizes_.Evaluate(*graph_.type(node.results.front()).shape);
      Require(result.shape() == expected, "expected a result of shape ", expected,
              ", but these sizes give ", result.shape());
      return {std::move(result)};
    } catch (const Error&) {
      RethrowWithin(Describe(node));
    }
  }

  Tensors RunOwner(const Operation& node, const Tensors& operands) {
    if (node.op == kFusedOp) return RunBlock(node.blocks.front(), operands);
    if (MetaOpNamed(node.op) == MetaOp::Loop) return RunLoop(node, operands);
    Require(MetaOpNamed(node.op) == MetaOp::If, Describe(node),
            ": only meta-ops can be interpreted");
    return RunBlock(BlockNamed(node, operands[0].GetInt(0) != 0 ? "then_branch" : "else_branch"),
                    {});
  }

  Tensors RunLoop(const Operation& node, const Tensors& operands) {
    // The trip number, the condition and the carried values.
    Tensors state = operands;
    const size_t num_carried = operands.size() - 2;
    std::vector<Tensors> scanned(node.results.size() - num_carried);
    for (int64_t trip = 0; trip < operands[0].GetInt(0) && state[1].GetInt(0) != 0; ++trip) {
      state[0] = Tensor::FromInts(DType::kI64, {}, {trip});
      const Tensors results = RunBlock(BlockNamed(node, "body"), state);
      std::copy_n(results.begin(), 1 + num_carried, state.begin() + 1);
      for (size_t i = 0; i < scanned.size(); ++i) {
        ShapeVector shape = results[1 + num_carried + i].shape();
        shape.insert(shape.begin(), 1);
        scanned[i].push_back(results[1 + num_carried + i].Reshaped(shape));
      }
    }
    Tensors results(state.begin() + 2, state.end());
    for (const Tensors& slices : scanned) {
      const TensorType& type = graph_.type(node.results[results.size()]);
      results.push_back(slices.empty() ? Tensor(type.dtype, sizes_.EmptyStackShape(*type.shape))
                                       : Evaluate(MetaOp::Concat, slices, {{"axis", 0}}));
    }
    return results;
  }

  const Graph& graph_;
  const NodeObserver& observer_;
  Tensors values_;
  // Only for values that a top-level node uses last.
  std::vector<const Operation*> last_use_;
  SizeBindings sizes_;
};

}  // namespace

std::vector<Tensor> Interpret(const Graph& graph, const std::vector<Tensor>& inputs,
                              const NodeObserver& observer) {
  return Interpreter(graph, observer).Run(inputs);
}

}  // namespace expander
