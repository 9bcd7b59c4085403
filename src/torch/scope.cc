#include "torch/scope.h"

#include <memory>

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/SaveAndRestore.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander::torch_io {
namespace {

using ArgumentKind = Argument::Kind;

DType DTypeOfNumber(const Attr& number) {
  if (number.kind() == Attr::Kind::kBool) return DType::kBool;
  if (number.kind() == Attr::Kind::kInt) return DType::kI64;
  return number.kind() == Attr::Kind::kFloat ? DType::kF64 : DType::kOpaque;
}

}  // namespace

ValueId Translation::Read(const Value& value) {
  if (value.tensor != nullptr) return value.tensor->Read(writer);
  return value.known ? writer.Scalar(value.known, value.dtype) : value.computed;
}

Values Scope::Run(const Values& inputs) {
  Require(inputs.size() == graph_.inputs.size(), "a sub-graph takes ", graph_.inputs.size(),
          " arguments, but is given ", inputs.size());
  for (const auto& [input, value] : llvm::zip(graph_.inputs, inputs)) Define(input, value);
  const llvm::SaveAndRestore place(writer().place);
  for (const FxNode& node : graph_.nodes) {
    writer().place = std::make_shared<Provenance>(node.name);
    try {
      Translate(node);
    } catch (const Error&) {
      RethrowWithin(Text("node ", Quoted(node.name), " (", QuotedUnlessPlain(node.target), ")"));
    }
  }
  Values outputs;
  for (const Argument& output : graph_.outputs) outputs.push_back(ValueOf(output));
  return outputs;
}

void Scope::Translate(const FxNode& node) {
  if (node.target.starts_with("higher_order.")) return TranslateHigherOrder(*this, node);
  const bool gives_number =
      node.outputs.size() == 1 && node.outputs.front().kind == ArgumentKind::kNumber;
  if (gives_number && KnownNumber(node.outputs.front().name)) return;
  return IsArithmetic(node) ? TranslateArithmetic(*this, node) : TranslateOperator(*this, node);
}

std::optional<Value> Scope::KnownNumber(const std::string& name) const {
  const NumberMeta& meta = graph_.number(name);
  const std::optional<SymInt> size =
      meta.size ? translation_.symbols.Resolve(*meta.size) : meta.size;
  if (!size) return std::nullopt;
  const bool is_flag = meta.dtype == DType::kBool && size->is_constant();
  return Value{.known = is_flag ? Attr(*size != 0) : Attr(*size), .dtype = meta.dtype};
}

Value Scope::ValueOf(const Argument& argument) const {
  switch (argument.kind) {
    case ArgumentKind::kNone:
    case ArgumentKind::kPlacement:
      return {};
    case ArgumentKind::kConstant:
      return {.known = argument.constant, .dtype = DTypeOfNumber(argument.constant)};
    case ArgumentKind::kForeign:
      throw Unsupported(Text(argument.name, " is not supported"));
    case ArgumentKind::kList:
    case ArgumentKind::kGraph:
      Fail("expected a tensor or a number, but found a list or a sub-graph");
    case ArgumentKind::kNumber:
      if (std::optional<Value> number = KnownNumber(argument.name)) return *std::move(number);
      break;
    case ArgumentKind::kTensor:
      break;
  }
  const auto found = values_.find(argument.name);
  if (found == values_.end()) Fail("nothing defines the value ", Quoted(argument.name));
  return found->second;
}

Values Scope::ValuesOf(const Argument& argument) const {
  if (argument.kind != ArgumentKind::kList) return {ValueOf(argument)};
  Values values;
  for (const Argument& item : argument.items) values.push_back(ValueOf(item));
  return values;
}

Alias& Scope::TensorOf(const Argument& argument) const {
  Alias* tensor = ValueOf(argument).tensor;
  Require(tensor != nullptr, "expected a tensor, but found a number or None");
  return *tensor;
}

ValueInfo Scope::InfoOf(const Argument& output) const {
  if (output.kind == ArgumentKind::kTensor)
    return {output.name, translation_.symbols.HintFor(graph_.tensor(output.name))};
  if (output.kind != ArgumentKind::kNumber) return {};
  return {output.name, {graph_.number(output.name).dtype, Dims()}};
}

void Scope::Define(const Argument& output, const Value& value) {
  if (output.kind != ArgumentKind::kTensor && output.kind != ArgumentKind::kNumber) return;
  if (!values_.emplace(output.name, value).second)
    Fail("the value ", Quoted(output.name), " is defined twice");
}

void Scope::Define(const Argument& output, ValueId value) {
  if (output.kind == ArgumentKind::kTensor)
    Define(output, translation_.NewTensor(value, graph_.tensor(output.name)));
  if (output.kind == ArgumentKind::kNumber)
    Define(output, Value{.computed = value, .dtype = graph_.number(output.name).dtype});
}

}  // namespace expander::torch_io
