// The IR: an SSA graph in topological order. It is plain data; walk it as such.
#ifndef EXPANDER_GRAPH_H_
#define EXPANDER_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "expander/attr.h"
#include "expander/error.h"
#include "expander/provenance.h"

namespace expander {

// An index into `Graph::values`.
using ValueId = int32_t;
// An optional operand that is left out.
inline constexpr ValueId kAbsent = -1;

// Ops of the graph itself, legal on every target. A constant has the attribute "value".
inline constexpr std::string_view kConstantOp = "Constant";
inline constexpr std::string_view kFusedOp = "Fused";
// A node with a block of this name calls it: the block is the op's definition.
inline constexpr std::string_view kFunctionBlock = "function";

struct ValueInfo {
  // Any text, not necessarily unique; may be empty except for graph inputs.
  std::string name;
  // Before expansion, what the source declares: binding for graph inputs, else a hint.
  TensorType type;
};

struct Operation;

// A list of nodes. A nested one may use the values defined before its owner.
struct Block {
  std::string name;
  std::vector<ValueId> arguments;
  std::vector<Operation> nodes;
  std::vector<ValueId> results;
};

struct Operation {
  std::string op;
  std::vector<ValueId> operands;
  std::vector<ValueId> results;
  Attrs attrs;
  std::vector<Block> blocks;
  // A source node, or one kept from the source, has only the root link: its name. May be null.
  std::shared_ptr<const Provenance> provenance;
  // A kept op updates an operand, and so stays though no result is used. `Expand` works this out
  // afresh, and `.xir` does not store it.
  bool assigns = false;
};

// When a run ends, `input` is to be replaced by `value`. Runs return these after the outputs.
struct Update {
  ValueId input;
  ValueId value;
};

struct Graph {
  std::string name = "main";
  std::vector<ValueInfo> values;
  // Its arguments are the graph's inputs, and its results the outputs.
  Block body;
  std::vector<std::string> output_names;
  std::vector<Update> updates;
  // What a file format wants back on saving. "opset" is the version of ONNX's default domain.
  Attrs metadata;

  const ValueInfo& value(ValueId id) const { return values[static_cast<size_t>(id)]; }
  const TensorType& type(ValueId id) const { return value(id).type; }
  ValueId AddValue(ValueInfo info) {
    values.push_back(std::move(info));
    return static_cast<ValueId>(values.size() - 1);
  }
};

}  // namespace expander

#endif  // EXPANDER_GRAPH_H_
