#include "ir/size_bindings.h"

#include "support/strings.h"

namespace expander {

void SizeBindings::BindInputs(const Graph& graph, const std::vector<Tensor>& inputs) {
  std::vector<ValueInfo> declared;
  for (const ValueId id : graph.body.arguments) declared.push_back(graph.value(id));
  BindInputs(declared, inputs);
}

void SizeBindings::BindInputs(const std::vector<ValueInfo>& declared,
                              const std::vector<Tensor>& inputs) {
  if (inputs.size() != declared.size()) {
    std::vector<std::string> names;
    for (const ValueInfo& input : declared) names.push_back(input.name);
    Fail("expected ", declared.size(), " inputs ", names, ", but found ", inputs.size());
  }
  const auto mismatch = [&](size_t i, const std::string& detail) {
    const ValueInfo& input = declared[i];
    Fail("input ", Quoted(input.name), ": expected ", input.type, detail, ", but found ",
         inputs[i].type());
  };
  values_.clear();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorType& type = declared[i].type;
    const ShapeVector& shape = inputs[i].shape();
    if (type.dtype != inputs[i].dtype()) mismatch(i, "");
    if (!type.shape) continue;
    if (type.shape->size() != shape.size()) mismatch(i, "");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const SymInt& dim = (*type.shape)[axis];
      if (dim.kind() == SymInt::Kind::kSymbol) values_.try_emplace(dim.name(), shape[axis]);
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Dims>& dims = declared[i].type.shape;
    for (size_t axis = 0; dims && axis < dims->size(); ++axis) {
      const SymInt& dim = (*dims)[axis];
      if (Evaluate(dim) == inputs[i].shape()[axis]) continue;
      mismatch(i, dim.is_constant() ? "" : Text(" where ", dim, " is ", Evaluate(dim)));
    }
  }
}

void SizeBindings::BindShape(const Dims& dims, const ShapeVector& shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const SymInt& dim = dims.at(axis);
    if (dim.kind() == SymInt::Kind::kSymbol) Bind(dim.name(), shape[axis]);
  }
}

ShapeVector SizeBindings::EmptyStackShape(const Dims& dims) const {
  ShapeVector shape = StaticShape(Substitute(dims, [this](const std::string& name) {
    const auto found = values_.find(name);
    return std::optional<SymInt>(found != values_.end() ? found->second : 0);
  }));
  shape.front() = 0;
  return shape;
}

SymbolLookup SizeBindings::lookup() const {
  return [this](const std::string& name) {
    const auto found = values_.find(name);
    Require(found != values_.end(), "nothing defines the size ", name);
    return std::optional<SymInt>(found->second);
  };
}

int64_t SizeBindings::Evaluate(const SymInt& size) const {
  return size.Substitute(lookup()).constant();
}

ShapeVector SizeBindings::Evaluate(const Dims& dims) const {
  return StaticShape(Substitute(dims, lookup()));
}

}  // namespace expander
