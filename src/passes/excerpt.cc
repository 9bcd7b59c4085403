#include "passes/excerpt.h"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/graph_walk.h"
#include "ir/shapes.h"
#include "passes/passes.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

class ExcerptBuilder {
 public:
  ExcerptBuilder(const Graph& whole, const Surroundings& surroundings)
      : whole_(whole), surroundings_(surroundings) {}

  Excerpt Build(Operation node) && {
    // The first input to have a symbol defines it, so the definers come before the operands.
    ForEachSymbolicSize(node.attrs, [&](const SymInt& size) { Define(size); });
    std::vector<Attr> contents;
    for (const ValueId id : node.operands) {
      const Attr& known = contents.emplace_back(id == kAbsent ? Attr() : ContentsOf(id));
      if (id == kAbsent || known.kind() == Attr::Kind::kTensor) continue;
      const Dims sizes = known ? known.as<Dims>() : whole_.type(id).shape.value_or(Dims());
      for (const SymInt& size : sizes) Define(size);
    }
    for (size_t i = 0; i < contents.size(); ++i) {
      ValueId& id = node.operands[i];
      if (id != kAbsent) id = contents[i] ? Known(whole_.type(id), contents[i]) : Input(id);
    }
    Graph& graph = excerpt_.graph;
    for (ValueId& id : node.results) {
      id = graph.body.results.emplace_back(graph.AddValue({}));
      graph.output_names.push_back(Text(id));
    }
    graph.body.nodes.push_back(std::move(node));
    return std::move(excerpt_);
  }

 private:
  Attr ContentsOf(ValueId id) const {
    return surroundings_.contents ? surroundings_.contents(id) : Attr();
  }

  // A symbol that stays undefined fails the expansion only if it is read.
  void Define(const SymInt& size) {
    if (size.is_constant()) return;
    for (const SymInt& symbol : size.symbols()) {
      if (!symbols_.insert(symbol.name()).second) continue;
      if (!surroundings_.definer) {
        AddInput(kAbsent, {DType::kF32, Dims{symbol}});
      } else if (const ValueId id = surroundings_.definer(symbol.name()); id != kAbsent) {
        Input(id);
      }
    }
  }

  ValueId Input(ValueId id) {
    const auto found = std::ranges::find(excerpt_.inputs, id);
    if (found == excerpt_.inputs.end()) return AddInput(id, whole_.type(id));
    return excerpt_.graph.body.arguments[found - excerpt_.inputs.begin()];
  }

  ValueId AddInput(ValueId id, const TensorType& type) {
    Graph& graph = excerpt_.graph;
    excerpt_.inputs.push_back(id);
    return graph.body.arguments.emplace_back(graph.AddValue({Text(graph.values.size()), type}));
  }

  ValueId Known(const TensorType& type, const Attr& contents) {
    Operation node{std::string(kConstantOp), {}, {excerpt_.graph.AddValue({"", type})}};
    if (contents.kind() == Attr::Kind::kTensor) {
      node.attrs = {{"value", contents}};
    } else {
      node.op = MetaOpStr[MetaOp::Sizes];
      node.attrs = {{"values", contents}, {"shape", *type.shape}, {"dtype", type.dtype}};
    }
    return excerpt_.graph.body.nodes.emplace_back(std::move(node)).results.front();
  }

  const Graph& whole_;
  const Surroundings& surroundings_;
  Excerpt excerpt_;
  std::set<std::string> symbols_;
};

}  // namespace

std::optional<Excerpt> ExpandAlone(const Graph& graph, const Operation& node, const Target& target,
                                   const Surroundings& surroundings) {
  // A sub-graph may use any value of the whole graph.
  if (!node.blocks.empty()) return {};
  Excerpt excerpt = ExcerptBuilder(graph, surroundings).Build(node);
  ExpandOptions options;
  options.onnx_opset = surroundings.opset;
  auto expanded = Catching([&] { return ExpandOps(excerpt.graph, target, options); });
  if (!expanded.ok() || !expanded->updates.empty()) return {};
  excerpt.graph = *std::move(expanded);
  return excerpt;
}

int64_t OpsetOfForms(const Graph& graph, const ExpandOptions& options) {
  const auto own = graph.metadata.find("opset");
  const bool chosen = options.onnx_opset != 0 || own == graph.metadata.end();
  return chosen ? options.onnx_opset : own->second.as<int64_t>();
}

int64_t CountOps(const Graph& graph) {
  int64_t count = 0;
  ForEachNode(graph.body,
              [&](const Operation& node) { count += static_cast<int>(node.op != kConstantOp); });
  return count;
}

}  // namespace expander
