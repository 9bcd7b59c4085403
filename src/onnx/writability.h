// Which nodes can stand as they are in a model of one opset.
#ifndef EXPANDER_ONNX_WRITABILITY_H_
#define EXPANDER_ONNX_WRITABILITY_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "expander/graph.h"
#include "expander/target.h"

namespace expander::onnx_io {

class Writability {
 public:
  Writability(const Graph& source, int64_t opset);

  bool IsOnnxOp(const std::string& op) const;
  // Whether every node is an ONNX op that needs no change for this opset.
  bool IsWritable(const Block& block) const;

  // These refer to this object. The first is `target` and the `kept` ops, less what the opset
  // lacks; the second has the facts of `target`, but takes whatever can be written.
  Target Within(const Target& target, const std::vector<std::string>& kept) const;
  Target AnyOnnxOp(const Target& target) const;

 private:
  // What the opset lacks; empty if nothing.
  std::string Lacking(const Call& call) const;
  bool MustExpand(const Call& call) const;

  int64_t opset_;
  std::vector<std::string> domains_;
  std::set<std::string> expandable_;
  // Ops under a schema of PyTorch's, whose second dot names no domain.
  std::set<std::string> overloads_;
  std::set<std::string> outdated_functions_;
};

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_WRITABILITY_H_
