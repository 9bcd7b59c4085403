#include "cli/dot.h"

#include <string_view>
#include <vector>

#include "expander/error.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

// In a label Graphviz gives a meaning to backslashes and to HTML entities.
std::string Label(const std::vector<std::string>& lines) {
  constexpr size_t kLongestLine = 200;
  std::string label;
  for (const std::string& line : lines) {
    if (!label.empty()) label += "\\n";
    for (size_t i = 0; i < line.size(); ++i) {
      const char c = line[i];
      const bool starts_character = (c & 0xC0) != 0x80;
      if (i >= kLongestLine && starts_character) {
        label += "...";
        break;
      }
      if (c == '"' || c == '\\') label += '\\';
      label += static_cast<unsigned char>(c) < ' ' ? " " : c == '&' ? "&amp;" : std::string(1, c);
    }
  }
  return Text("label=\"", label, "\"");
}

class DotPrinter {
 public:
  explicit DotPrinter(const Graph& graph) : graph_(graph), makers_(graph.values.size()) {}

  std::string Print() && {
    text_ = "digraph {\nnode [shape=box, fontname=monospace];\n";
    PrintArguments(graph_.body);
    PrintNodes(graph_.body);
    for (size_t i = 0; i < graph_.output_names.size(); ++i) {
      Connect(graph_.body.results[i], AddBox({graph_.output_names[i]}, "shape=ellipse"));
    }
    for (const Update& update : graph_.updates) {
      Connect(update.value, AddBox({"update " + graph_.value(update.input).name}, "shape=ellipse"));
    }
    // An edge inside a cluster would pull both of its ends in, so all of them come last.
    return text_ + edges_ + "}\n";
  }

 private:
  void PrintArguments(const Block& block) {
    for (const ValueId id : block.arguments) {
      makers_[id] = AddBox({graph_.value(id).name, graph_.type(id).ToString()}, "shape=ellipse");
    }
  }

  void PrintNodes(const Block& block) {
    for (const Operation& node : block.nodes) {
      if (node.op == kFusedOp && IsPlainGroup(node)) {
        PrintFusedGroup(node);
      } else {
        PrintNode(node);
      }
    }
  }

  static bool IsPlainGroup(const Operation& node) {
    return node.blocks.size() == 1 && node.blocks[0].results.size() == node.results.size() &&
           node.blocks[0].arguments.size() <= node.operands.size();
  }

  // Edges lead straight to the members, since the group has no box of its own.
  void PrintFusedGroup(const Operation& node) {
    const Block& body = node.blocks.front();
    for (size_t i = 0; i < body.arguments.size(); ++i) {
      if (node.operands[i] != kAbsent) makers_[body.arguments[i]] = makers_[node.operands[i]];
    }
    OpenCluster("fused", "style=filled; fillcolor=lightyellow");
    PrintNodes(body);
    text_ += "}\n";
    for (size_t i = 0; i < node.results.size(); ++i) {
      if (body.results[i] != kAbsent) makers_[node.results[i]] = makers_[body.results[i]];
    }
  }

  void PrintNode(const Operation& node) {
    const size_t box =
        AddBox(LinesFor(node), node.op == kConstantOp ? "color=gray" : "color=black");
    for (const ValueId operand : node.operands) Connect(operand, box);
    for (const Block& block : node.blocks) {
      OpenCluster(Text(node.op, " ", block.name), "style=dashed");
      PrintArguments(block);
      PrintNodes(block);
      text_ += "}\n";
      for (const ValueId result : block.results) Connect(result, box);
    }
    for (const ValueId result : node.results) makers_[result] = box;
  }

  std::vector<std::string> LinesFor(const Operation& node) const {
    std::vector<std::string> lines = {node.op};
    for (const auto& [name, value] : node.attrs) {
      const bool is_large = value.kind() == Attr::Kind::kTensor && value.as<Tensor>().size() > 8;
      if (!is_large) lines.push_back(Text(name, " = ", value));
    }
    for (const ValueId result : node.results) lines.push_back(graph_.type(result).ToString());
    if (node.provenance && node.op != kConstantOp) lines.push_back(node.provenance->source());
    return lines;
  }

  void OpenCluster(const std::string& title, std::string_view style) {
    text_ += Text("subgraph cluster_", clusters_++, " {\n", Label({title}), "; ", style, ";\n");
  }

  size_t AddBox(const std::vector<std::string>& lines, std::string_view style) {
    text_ += Text("n", boxes_, " [", Label(lines), ", ", style, "];\n");
    return boxes_++;
  }

  void Connect(ValueId value, size_t box) {
    if (value != kAbsent) edges_ += Text("n", makers_[value], " -> n", box, ";\n");
  }

  const Graph& graph_;
  // The box that each value comes from.
  std::vector<size_t> makers_;
  size_t boxes_ = 0;
  size_t clusters_ = 0;
  std::string text_;
  std::string edges_;
};

}  // namespace

std::string PrintDot(const Graph& graph) { return DotPrinter(graph).Print(); }

}  // namespace expander::cli
