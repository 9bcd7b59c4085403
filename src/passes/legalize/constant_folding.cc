#include "passes/legalize/constant_folding.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "emitter/targets/graph_calls.h"
#include "interpreter/interpreter.h"
#include "ir/shapes.h"
#include "passes/legalize/facts.h"
#include "passes/legalize/isolated_node.h"
#include "passes/passes.h"

namespace expander {
namespace {

// How large a constant may grow from smaller ones: a mask of 512 by 512, or anything else.
constexpr int64_t kMostMaskElements = int64_t{1} << 18;
constexpr int64_t kMostGrownElements = int64_t{1} << 12;

class ConstantFolding {
 public:
  ConstantFolding(Graph& graph, const Target& target, int64_t onnx_opset)
      : graph_(graph),
        target_(WithinFacts(target, EdgeCasts::kRefused)),
        calls_(graph, target),
        onnx_opset_(onnx_opset),
        values_(graph.values.size()) {}

  void Fold(Block& block) {
    std::vector<Operation> nodes;
    for (Operation& node : block.nodes) {
      for (Block& nested : node.blocks) Fold(nested);
      if (node.op == kConstantOp) values_[node.results.front()] = node.attrs.at("value");
      const std::vector<Tensor> results = IsWorthFolding(node) ? Run(node) : std::vector<Tensor>();
      for (size_t i = 0; i < results.size(); ++i) {
        const Attr& value = values_[node.results[i]] = results[i];
        nodes.push_back({std::string(kConstantOp), {}, {node.results[i]}, {{"value", value}}});
      }
      if (results.empty()) nodes.push_back(std::move(node));
    }
    block.nodes = std::move(nodes);
  }

 private:
  struct Amount {
    int64_t elements = 0;
    int64_t bits = 0;
    bool lacking = false;
  };

  // Nothing unless every size is a number.
  std::optional<Amount> AmountOf(const std::vector<ValueId>& ids) const {
    Amount amount;
    for (const ValueId id : ids) {
      if (id == kAbsent) continue;
      const TensorType& type = graph_.type(id);
      if (!IsNumeric(type.dtype) || !type.shape || !IsStatic(*type.shape)) return {};
      const int64_t count = Product(*type.shape).constant();
      amount.elements += count;
      amount.bits += count * BitWidth(type.dtype);
      amount.lacking |= Lacks(target_, type.dtype);
    }
    return amount;
  }

  bool IsTaken(const Operation& node) const {
    Call call = calls_.Of(node);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const ValueId id = node.operands[i];
      if (id != kAbsent) call.operands[i] = StandInFor(graph_.type(id), values_[id]);
    }
    return target_.is_legal(call);
  }

  bool IsWorthFolding(const Operation& node) const {
    const auto is_known = [&](ValueId id) { return id == kAbsent || values_[id]; };
    if (node.operands.empty() || !node.blocks.empty() || node.assigns ||
        !std::ranges::all_of(node.operands, is_known)) {
      return false;
    }
    const std::optional<Amount> in = AmountOf(node.operands);
    const std::optional<Amount> out = AmountOf(node.results);
    if (!in || !out) return false;
    if (out->bits <= in->bits) return true;
    const int64_t most = in->lacking || out->lacking ? kMostMaskElements : kMostGrownElements;
    return out->elements <= std::max(in->elements, most) && !IsTaken(node);
  }

  // Nothing if the op has no definition, or fails: it may lie in a branch that is never taken.
  std::vector<Tensor> Run(const Operation& node) const {
    std::vector<IsolatedOperand> operands;
    for (const ValueId id : node.operands) {
      operands.push_back(id == kAbsent ? IsolatedOperand{{DType::kNone}}
                                       : IsolatedOperand{graph_.type(id), values_[id]});
    }
    const std::optional<Graph> expanded = ExpandIsolated(node, operands, primitives_, onnx_opset_);
    if (!expanded) return {};
    return Catching([&] { return Interpret(*expanded, {}); }).value_or(std::vector<Tensor>());
  }

  Graph& graph_;
  Target target_;
  Target primitives_ = ValueOrThrow(BuiltInTarget("primitives"));
  GraphCalls calls_;
  int64_t onnx_opset_;
  // By value; null where it is not constant.
  std::vector<Attr> values_;
};

}  // namespace

Graph FoldConstantNodes(Graph graph, const Target& target, int64_t onnx_opset) {
  ConstantFolding(graph, target, onnx_opset).Fold(graph.body);
  return RemoveDeadCode(std::move(graph));
}

}  // namespace expander
