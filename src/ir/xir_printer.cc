#include <algorithm>
#include <string>
#include <unordered_set>
#include <vector>

#include "expander/expander.h"
#include "ir/graph_walk.h"
#include "ir/tensor_text.h"
#include "ir/xir_lexer.h"

#include "llvm/ADT/STLExtras.h"
#include "support/strings.h"

namespace expander {
namespace {

class Printer {
 public:
  Printer(const Graph& graph, const PrintOptions& options)
      : graph_(graph), options_(options), names_(graph.values.size()) {}

  std::string Print() && {
    // Inputs and outputs get first pick of the names.
    for (const ValueId input : graph_.body.arguments) Ref(input);
    for (const auto& [output, name] : llvm::zip(graph_.body.results, graph_.output_names)) {
      if (Exists(output)) NameValue(output, name);
    }
    text_ = Text("xir ", kXirVersion, "\ngraph @", QuotedUnlessPlain(graph_.name),
                 Arguments(graph_.body));
    if (!graph_.metadata.empty()) text_ += Text(" metadata", AttrsText(graph_.metadata));
    text_ += " {\n";
    for (const Operation& node : graph_.body.nodes) PrintNode(node, "  ");
    for (const Update& update : graph_.updates) {
      text_ += Text("  update ", Ref(update.input), " = ", Ref(update.value), "\n");
    }
    std::vector<std::string> outputs;
    for (size_t i = 0; i < graph_.body.results.size(); ++i) {
      const ValueId output = graph_.body.results[i];
      outputs.push_back(Ref(output));
      if (i < graph_.output_names.size() && NameOf(output) != graph_.output_names[i])
        outputs.back() += Text(" as ", Quoted(graph_.output_names[i]));
    }
    text_ += Text("  return ", Join(outputs), "\n}\n");
    return std::move(text_);
  }

 private:
  // A graph that `Verify` refuses is printed too, since that is how its maker finds the fault.
  bool Exists(ValueId id) const { return id >= 0 && id < std::ssize(names_); }
  std::string NameOf(ValueId id) const { return Exists(id) ? names_[id] : ""; }
  TensorType TypeOf(ValueId id) const { return Exists(id) ? graph_.type(id) : TensorType(); }

  void NameValue(ValueId id, const std::string& wanted) {
    if (!names_[id].empty()) return;
    std::string name = wanted;
    while (name.empty() || !taken_.insert(name).second) {
      name = Text(wanted, wanted.empty() ? "" : ".", next_number_++);
    }
    names_[id] = std::move(name);
  }

  std::string Ref(ValueId id) {
    if (id == kAbsent) return "_";
    if (!Exists(id)) return Text("<no value ", id, ">");
    NameValue(id, graph_.value(id).name);
    const std::string& name = names_[id];
    return "%" + (std::ranges::all_of(name, IsIdentifierPart) ? name : Quoted(name));
  }

  std::string Refs(const std::vector<ValueId>& ids) {
    std::vector<std::string> refs;
    for (const ValueId id : ids) refs.push_back(Ref(id));
    return Join(refs);
  }

  std::string Arguments(const Block& block) {
    std::vector<std::string> arguments;
    for (const ValueId id : block.arguments) arguments.push_back(Text(Ref(id), ": ", TypeOf(id)));
    return Text("(", Join(arguments), ")");
  }

  std::string AttrsText(const Attrs& attrs) const {
    std::vector<std::string> entries;
    for (const auto& [name, value] : attrs) {
      const bool elide = options_.elide_weights && value.kind() == Attr::Kind::kTensor &&
                         value.as<Tensor>().size() > kMaxListedElements;
      entries.push_back(Text(QuotedUnlessPlain(name), " = ",
                             elide ? Text(value.as<Tensor>().type(), "(...)") : value.ToString()));
    }
    return entries.empty() ? "" : Text(" {", Join(entries), "}");
  }

  void PrintNode(const Operation& node, const std::string& indent) {
    text_ += indent;
    if (!node.results.empty()) text_ += Refs(node.results) + " = ";
    const bool is_keyword = node.op == "return" || node.op == "update" || node.op == "named";
    text_ += Text(is_keyword ? Quoted(node.op) : QuotedUnlessPlain(node.op), "(",
                  Refs(node.operands), ")", AttrsText(node.attrs));
    // A source node's name is worth storing, unless it is the one that parsing would give.
    if (node.provenance && !node.provenance->parent && !node.results.empty() &&
        node.provenance->step != NameOf(node.results.front())) {
      text_ += Text(" named ", Quoted(node.provenance->step));
    }
    std::vector<TensorType> types;
    for (const ValueId result : node.results) types.push_back(TypeOf(result));
    const bool typed = std::ranges::any_of(types, [](auto& type) { return type != TensorType(); });
    if (typed && node.op != kConstantOp) text_ += " : " + Join(types);
    if (options_.provenance && node.provenance)
      text_ += "  # " + Quoted(node.provenance->ToString());
    text_ += '\n';
    for (const Block& block : node.blocks) {
      text_ += Text(indent, "  ^", QuotedUnlessPlain(block.name), Arguments(block), " {\n");
      for (const Operation& inner : block.nodes) PrintNode(inner, indent + "    ");
      text_ += Text(indent, "    return ", Refs(block.results), "\n", indent, "  }\n");
    }
  }

  const Graph& graph_;
  const PrintOptions& options_;
  std::vector<std::string> names_;
  std::unordered_set<std::string> taken_;
  size_t next_number_ = 0;
  std::string text_;
};

}  // namespace

std::string PrintXir(const Graph& graph, const PrintOptions& options) {
  return Printer(graph, options).Print();
}

}  // namespace expander
