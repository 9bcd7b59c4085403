// Python's arithmetic on numbers that only a run knows, as ops on tensors of rank 0.
#include <algorithm>
#include <map>
#include <string_view>

#include "support/status.h"
#include "torch/scope.h"

namespace expander::torch_io {
namespace {

struct NumberOp {
  // Empty if the conversion of the operand is all that it does.
  std::string_view op;
  // For integers, if there is one that keeps them sizes.
  std::string_view on_sizes;
};

// By the last part of the function's name.
const std::map<std::string_view, NumberOp>& NumberOps() {
  static const std::map<std::string_view, NumberOp> kOps = {
      {"add", {"Add", "sym.add"}},
      {"sub", {"Sub", "sym.sub"}},
      {"mul", {"Mul", "sym.mul"}},
      {"floordiv", {"FloorDiv", "sym.floordiv"}},
      {"truediv", {"Div"}},
      {"mod", {"FloorMod"}},
      {"pow", {"Pow"}},
      {"neg", {"Neg"}},
      {"abs", {"Abs"}},
      {"sym_max", {"Maximum"}},
      {"sym_min", {"Minimum"}},
      {"sym_sqrt", {"Sqrt"}},
      {"_sym_sqrt", {"Sqrt"}},
      {"floor", {"aten.floor.default"}},
      {"ceil", {"aten.ceil.default"}},
      {"round", {"aten.round.default"}},
      {"eq", {"Equal"}},
      {"ne", {"aten.ne.Tensor"}},
      {"lt", {"Less"}},
      {"le", {"LessEqual"}},
      {"gt", {"Greater"}},
      {"ge", {"GreaterEqual"}},
      {"and_", {"BitAnd"}},
      {"or_", {"BitOr"}},
      {"lshift", {"ShiftLeft"}},
      {"rshift", {"ShiftRight"}},
      {"sym_not", {"aten.logical_not.default"}},
      {"sym_ite", {"aten.where.self"}},
      {"pos", {}},
      {"trunc", {}},
      {"sym_int", {}},
      {"sym_float", {}}};
  return kOps;
}

// Bools have a logic of their own, which the driver can follow through sizes.
std::string_view LogicalOp(std::string_view op) {
  if (op == "BitAnd") return "LogicalAnd";
  return op == "BitOr" ? "LogicalOr" : "";
}

}  // namespace

bool IsArithmetic(const FxNode& node) {
  return node.target.starts_with("_operator.") || node.target.starts_with("math.") ||
         node.target.starts_with("builtins.") || node.target.starts_with("torch.");
}

void TranslateArithmetic(Scope& scope, const FxNode& node) {
  const auto found = NumberOps().find(node.target.substr(node.target.rfind('.') + 1));
  if (found == NumberOps().end() || node.outputs.size() != 1 ||
      node.outputs.front().kind != Argument::Kind::kNumber) {
    throw Unsupported("this Python function is not supported");
  }
  const DType result = scope.graph().number(node.outputs.front().name).dtype;
  Values arguments;
  for (const NamedArgument& input : node.inputs) arguments.push_back(scope.ValueOf(input.argument));
  Require(!arguments.empty(), "expected an operand");

  const bool is_real =
      result == DType::kF64 || std::ranges::count(arguments, DType::kF64, &Value::dtype) > 0;
  DType dtype = is_real ? DType::kF64 : DType::kI64;
  std::string_view op = found->second.op;
  if (!is_real && !found->second.on_sizes.empty()) op = found->second.on_sizes;
  if (result == DType::kBool && !LogicalOp(op).empty()) {
    op = LogicalOp(op);
    dtype = DType::kBool;
  }
  GraphWriter& writer = scope.writer();
  ValueIds operands;
  for (const Value& argument : arguments) {
    const bool is_condition = op == "aten.where.self" && operands.empty();
    const DType wanted = is_condition ? DType::kBool : dtype;
    const ValueId x = scope.translation().Read(argument);
    operands.push_back(
        argument.dtype == wanted ? x : writer.Apply("Cast", {x}, {{"dst_type", wanted}}));
  }
  const ValueId y = op.empty() ? operands.front() : writer.Apply(std::string(op), operands);
  scope.Define(node.outputs.front(), writer.Apply("Cast", {y}, {{"dst_type", result}}));
}

}  // namespace expander::torch_io
