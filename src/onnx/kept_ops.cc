#include "onnx/kept_ops.h"

#include <unordered_set>
#include <utility>

#include "ir/graph_walk.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander::onnx_io {

// An op may well be taken apart and put together again, in the form of another opset.
void RequireKept(const std::map<std::string, std::string>& reasons, const Graph& expanded) {
  if (reasons.empty()) return;
  std::map<std::pair<std::string, std::string>, bool> survives;
  ForEachNode(expanded.body, [&](const Operation& node) {
    if (node.op == kConstantOp) return;
    for (const Provenance* op = node.provenance.get(); op != nullptr && op->parent;
         op = op->parent.get()) {
      if (reasons.contains(op->step)) survives[{op->source(), op->step}] |= node.op == op->step;
    }
  });
  for (const auto& [place, is_whole] : survives) {
    const auto& [source, op] = place;
    if (is_whole) continue;
    throw Unsupported(Text("node ", Quoted(source), ": cannot keep ", op, ", since ",
                           reasons.at(op), "\n  take it out of --keep to let it expand"));
  }
}

// The node that a form makes comes straight from the op. Those of its definition lie further down.
void RequireWrittenWhole(const std::set<std::string>& kept, const Graph& written) {
  std::unordered_set<const Provenance*> makers;
  ForEachNode(written.body, [&](const Operation& node) { makers.insert(node.provenance.get()); });
  ForEachNode(written.body, [&](const Operation& node) {
    for (const Provenance* op = node.provenance.get(); op != nullptr && op->parent;
         op = op->parent.get()) {
      if (!kept.contains(op->step) || makers.contains(op)) continue;
      throw Unsupported(Text(
          "node ", Quoted(op->source()), ": cannot keep ", op->step,
          " in an ONNX file, since no ONNX op stands for it here\n  write .xir, let it expand, or "
          "register it under a domain, as in com.example.MyOp"));
    }
  });
}

}  // namespace expander::onnx_io
