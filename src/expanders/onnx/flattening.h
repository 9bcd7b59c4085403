// Only tensors can leave a branch or go round a loop, so sequences and optionals are flattened to
// some. How depends on all the values that meet there, which are known only once the sub-graphs
// have been traced: the `If` or `Loop` is emitted anew until one flattening has served them all.
#ifndef EXPANDER_EXPANDERS_ONNX_FLATTENING_H_
#define EXPANDER_EXPANDERS_ONNX_FLATTENING_H_

#include <optional>
#include <span>
#include <vector>

#include "expander/ir_builder.h"

namespace expander {

class Flattening {
 public:
  explicit Flattening(const IrBuilder* ib) : ib_(ib) {}

  // The first call of an attempt settles the layout. Values that need a wider one give stand-ins.
  NodePtrList Flatten(const NodePtrList& values);
  // Tensors past those that the layout takes are passed on as they are.
  NodePtrList Rebuild(std::span<const NodePtr> tensors) const;
  // Ends an attempt, and tells whether it has to be made again.
  bool Retry();
  // No tensors can stand for both of two values, such as sequences of different ranks.
  bool failed() const { return failed_; }

 private:
  struct Layout {
    // A tuple is a sequence that always has the same number of tensors.
    enum class Kind { kAbsent, kTensor, kTuple, kRagged };

    Kind kind = Kind::kAbsent;
    bool optional = false;
    // Of the tensor, or of each in the tuple, as first seen.
    std::vector<TensorType> types;
    // What the tensors of all sequences have in common.
    std::optional<TensorType> common;
    bool has_common = true;

    // False if there is no such layout.
    bool WidenFor(const NodePtr& value);
    bool Covers(const Layout& other) const;
  };

  void Append(const Layout& layout, const NodePtr& value, NodePtrList& tensors) const;
  bool IsStale() const;

  const IrBuilder* ib_;
  std::vector<Layout> wanted_;
  // Those of this attempt.
  std::optional<std::vector<Layout>> layouts_;
  bool failed_ = false;
};

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_ONNX_FLATTENING_H_
