// The values that symbols have during one run.
#ifndef EXPANDER_IR_SIZE_BINDINGS_H_
#define EXPANDER_IR_SIZE_BINDINGS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "expander/graph.h"
#include "ir/shapes.h"

namespace expander {

class SizeBindings {
 public:
  // Binds the symbols of the graph's inputs. Throws `Error`, naming the input, if one does not fit.
  void BindInputs(const Graph& graph, const std::vector<Tensor>& inputs);
  void BindInputs(const std::vector<ValueInfo>& declared, const std::vector<Tensor>& inputs);
  // Binds each of `dims` that is a lone symbol.
  void BindShape(const Dims& dims, const ShapeVector& shape);
  // What `ReadSizes` does.
  void BindContents(const Dims& symbols, const Tensor& tensor) {
    BindShape(symbols, tensor.ToInts());
  }
  void Bind(const std::string& symbol, int64_t value) { values_[symbol] = value; }

  // Throw `Error` for a symbol without a value.
  int64_t Evaluate(const SymInt& size) const;
  ShapeVector Evaluate(const Dims& dims) const;
  // The shape of what a loop stacks in no trips. A size that only a trip would give is 0.
  ShapeVector EmptyStackShape(const Dims& dims) const;
  SymbolLookup lookup() const;
  const std::map<std::string, int64_t>& values() const { return values_; }

 private:
  std::map<std::string, int64_t> values_;
};

}  // namespace expander

#endif  // EXPANDER_IR_SIZE_BINDINGS_H_
