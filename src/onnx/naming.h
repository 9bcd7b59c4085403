// The names of an exported model. ONNX wants each value's and each node's to be unique.
#ifndef EXPANDER_ONNX_NAMING_H_
#define EXPANDER_ONNX_NAMING_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "expander/graph.h"

namespace expander::onnx_io {

// Inputs and outputs keep their names, and then so does whatever was kept from the source. The rest
// is named after its origin, as in "/encoder/norm/LayerNormalization/Mul_1".
class Naming {
 public:
  explicit Naming(const Graph& graph);

  // Empty for an optional operand or result that is left out. It holds until more is named.
  std::string_view OfValue(ValueId id) const {
    return id == kAbsent ? "" : std::string_view(text_).substr(spans_[id].start, spans_[id].length);
  }
  void NameArgument(ValueId id);
  // Also names the node's results. Call it once for each node.
  const std::string& NameNode(const Operation& node);

 private:
  struct Span {
    uint32_t start = 0;
    uint32_t length = 0;
  };

  void NameSignature();
  void Give(ValueId id, std::string_view name);
  void GiveOwnName(ValueId id);
  // Adds the suffix that sets it apart from every other name.
  void MakeUnique(std::string& name);

  const Graph& graph_;
  // The names of all values, end to end.
  std::string text_;
  std::vector<Span> spans_;
  std::vector<bool> used_;
  std::vector<std::string> root_names_;
  // The names that are given rather than made up. A node's maps to the first that has it.
  absl::flat_hash_set<std::string_view> given_values_;
  absl::flat_hash_map<std::string_view, const Operation*> given_nodes_;
  // By the hash of a name: two that share a counter only skip some suffixes.
  absl::flat_hash_map<uint32_t, uint32_t> next_suffix_;
  std::string node_name_;
};

// The outputs' names, then "<input>_updated" for each update.
std::vector<std::string> RootNames(const Graph& graph);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_NAMING_H_
