#include "torch/graph_writer.h"

#include "llvm/Support/SaveAndRestore.h"

namespace expander::torch_io {

ValueIds GraphWriter::Emit(Operation node, const std::vector<ValueInfo>& results) {
  Require(graph_.values.size() < max_values_, "the program stands for more than ", max_values_,
          " values");
  node.results.clear();
  for (const ValueInfo& result : results) node.results.push_back(graph_.AddValue(result));
  node.provenance = place;
  return open_.back().nodes.emplace_back(std::move(node)).results;
}

ValueId GraphWriter::Apply(std::string op, ValueIds operands, Attrs attrs) {
  Operation node{.op = std::move(op), .operands = std::move(operands), .attrs = std::move(attrs)};
  return Emit(std::move(node), {ValueInfo()}).front();
}

ValueId GraphWriter::Scalar(const Attr& number, DType dtype) {
  const auto constant = [&](const Tensor& value) {
    return Apply(std::string(kConstantOp), {}, {{"value", value}});
  };
  if (number.kind() != Attr::Kind::kInt)
    return constant(Tensor::FromDoubles(dtype, {}, {number.as<double>()}));
  const auto size = number.as<SymInt>();
  if (size.is_constant()) return constant(Tensor::FromInts(dtype, {}, {size.constant()}));
  const ValueId integer = Apply("Sizes", {}, {{"values", Dims{size}}, {"shape", ShapeVector()}});
  return dtype == DType::kI64 ? integer : Apply("Cast", {integer}, {{"dst_type", dtype}});
}

void GraphWriter::Assert(ValueId condition, const std::string& message) {
  open_.back().assertions.emplace_back(condition, Text(place->step, ": ", message));
}

Block GraphWriter::CloseBlock(std::string name, ValueIds arguments, ValueIds results) {
  for (const auto& [condition, text] : open_.back().assertions) {
    if (results.empty()) break;
    const llvm::SaveAndRestore<decltype(place)> assertion(place,
                                                          std::make_shared<Provenance>(text));
    results.front() = Apply("RequireTrue", {results.front(), condition});
  }
  Block block{std::move(name), std::move(arguments), std::move(open_.back().nodes),
              std::move(results)};
  open_.pop_back();
  return block;
}

}  // namespace expander::torch_io
