// The names of an exported model. ONNX wants each value's and each node's to be unique.
#ifndef EXPANDER_ONNX_NAMING_H_
#define EXPANDER_ONNX_NAMING_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "expander/graph.h"

namespace expander::onnx_io {

// Inputs and outputs keep their names, and then so does whatever was kept from the source. The rest
// is named after its origin, as in "/encoder/norm/LayerNormalization/Mul_1".
class Naming {
 public:
  explicit Naming(const Graph& graph);

  // Empty for an optional operand or result that is left out.
  std::string OfValue(ValueId id) const { return id == kAbsent ? "" : value_names_[id]; }
  void NameArgument(ValueId id);
  // Also names the node's results. Call it once for each node.
  std::string NameNode(const Operation& node);

 private:
  class Namespace {
   public:
    void Reserve(size_t count) { next_suffix_.reserve(count); }
    bool Take(const std::string& name) { return next_suffix_.try_emplace(name, 1).second; }
    std::string TakeLike(const std::string& wanted);

   private:
    absl::flat_hash_map<std::string, size_t> next_suffix_;
  };

  void NameSignature();

  const Graph& graph_;
  std::vector<std::string> value_names_;
  std::vector<bool> used_;
  Namespace values_;
  Namespace nodes_;
  // The first kept node of each name.
  absl::flat_hash_map<std::string_view, const Operation*> name_owners_;
};

// The outputs' names, then "<input>_updated" for each update.
std::vector<std::string> RootNames(const Graph& graph);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_NAMING_H_
