// One pass over the nodes of an FX graph, with the values that its names have.
#ifndef EXPANDER_TORCH_SCOPE_H_
#define EXPANDER_TORCH_SCOPE_H_

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "torch/alias.h"
#include "torch/graph_writer.h"
#include "torch/program.h"
#include "torch/symbols.h"

namespace expander::torch_io {

// A tensor, a Python number, or None.
struct Value {
  Alias* tensor = nullptr;
  // A number that follows from the inputs' sizes, as an attribute. A truth may be a size of 0 or 1.
  Attr known;
  // Any other number, as a tensor of rank 0.
  ValueId computed = kAbsent;
  DType dtype = DType::kNone;
};
using Values = std::vector<Value>;

// What all the scopes of one program share.
struct Translation {
  GraphWriter writer;
  Symbols symbols;
  std::deque<Alias> aliases;
  // Inside an enabled `torch.autocast`.
  bool autocasts = false;

  // A tensor with memory of its own.
  Value NewTensor(ValueId value, const TensorMeta& meta) {
    return {.tensor = &aliases.emplace_back(value, meta), .dtype = meta.dtype};
  }
  // As it is now. None is `kAbsent`.
  ValueId Read(const Value& value);
};

class Scope {
 public:
  Scope(Translation& translation, const FxGraph& graph)
      : translation_(translation), graph_(graph) {}

  // Appends the graph's nodes for one value of each input, and returns its outputs.
  Values Run(const Values& inputs);

  Translation& translation() const { return translation_; }
  GraphWriter& writer() const { return translation_.writer; }
  const FxGraph& graph() const { return graph_; }

  Value ValueOf(const Argument& argument) const;
  // The items of a list, or else the one value.
  Values ValuesOf(const Argument& argument) const;
  // Throws `Error` unless it is a tensor.
  Alias& TensorOf(const Argument& argument) const;
  // A named number, if it follows from the inputs' sizes. It then needs no node.
  std::optional<Value> KnownNumber(const std::string& name) const;

  // The name and type that a node's output is to have in the graph.
  ValueInfo InfoOf(const Argument& output) const;
  void Define(const Argument& output, const Value& value);
  // As a new tensor or a number.
  void Define(const Argument& output, ValueId value);

 private:
  void Translate(const FxNode& node);

  Translation& translation_;
  const FxGraph& graph_;
  std::unordered_map<std::string, Value> values_;
};

// Each appends what one kind of node stands for, and defines its outputs.
void TranslateOperator(Scope& scope, const FxNode& node);
void TranslateArithmetic(Scope& scope, const FxNode& node);
void TranslateHigherOrder(Scope& scope, const FxNode& node);

// Whether the node is Python's own arithmetic on numbers.
bool IsArithmetic(const FxNode& node);

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_SCOPE_H_
