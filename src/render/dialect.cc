#include "render/dialect.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "fmt/format.h"
#include "kernel/kernel.h"
#include "support/strings.h"

namespace expander {
namespace {

using enum MetaOp;

DType UnsignedLike(DType dtype) { return BitWidth(dtype) == 64 ? DType::kU64 : DType::kU32; }

}  // namespace

const char* Dialect::SymbolOf(MetaOp op) {
  // clang-format off
  static constexpr auto kSymbols = std::to_array<std::pair<MetaOp, const char*>>({
      {Add, "+"}, {Sub, "-"}, {Mul, "*"}, {Div, "/"}, {Rem, "%"},
      {Equal, "=="}, {Greater, ">"}, {GreaterEqual, ">="}, {Less, "<"}, {LessEqual, "<="},
      {LogicalAnd, "&&"}, {LogicalOr, "||"},
      {BitAnd, "&"}, {BitOr, "|"}, {BitXor, "^"}, {ShiftLeft, "<<"}, {ShiftRight, ">>"}});
  // clang-format on
  const auto* found = std::ranges::find(kSymbols, op, &std::pair<MetaOp, const char*>::first);
  return found != kSymbols.end() ? found->second : nullptr;
}

std::string Dialect::Type(const ExprType& type) {
  if (type.is_index()) return Text(index_dtype());
  return type.lanes == 1 ? Text(type.dtype) : Text(type.dtype, "x", type.lanes);
}

std::string Dialect::Number(DType dtype, uint64_t bits) {
  if (dtype == DType::kBool) return NumberText(dtype, bits);
  const bool wide = BitWidth(dtype) == 64;
  const auto narrow = static_cast<uint32_t>(bits);
  std::string pattern = fmt::format("{:#x}{}", bits, wide ? "ul" : "u");
  if (IsUnsigned(dtype)) return pattern;
  if (IsFloat(dtype)) {
    // Compilers differ on subnormal literals and on -0, and have none for the rest.
    const bool plain = bits == 0 || (wide ? std::isnormal(std::bit_cast<double>(bits))
                                          : std::isnormal(std::bit_cast<float>(narrow)));
    if (!plain) return Call({Bitcast, dtype, UnsignedLike(dtype), {pattern}});
    return Text("(", NumberText(dtype, bits), wide ? ")" : "f)");
  }
  const bool plain = !wide && static_cast<int32_t>(narrow) != INT32_MIN;
  return plain ? Text("(", NumberText(dtype, bits), ")") : Convert(dtype, pattern);
}

std::string Dialect::Zero(const ExprType& type) {
  return Convert(type, IsFloat(type.dtype) ? "0.0" : "0u");
}

std::string Dialect::Convert(const ExprType& to, const std::string& value) {
  return Text(Type(to), "(", value, ")");
}

std::string Dialect::Apply(const Operation& operation) {
  const auto& [op, result, dtype, x, lanes, last_is_number] = operation;
  if (op == LogicalNot) return Text("!", x[0]);
  if (op == Cast) return Convert({result, lanes}, x[0]);
  // Signed overflow is undefined in C and MSL.
  const bool may_overflow = op == Add || op == Sub || op == Mul || op == Neg || op == ShiftLeft;
  if (may_overflow && IsInteger(dtype) && !IsUnsigned(dtype)) {
    Operation wrapping{op, UnsignedLike(dtype), UnsignedLike(dtype), x, lanes};
    for (std::string& operand : wrapping.operands)
      operand = Convert({wrapping.dtype, lanes}, operand);
    return Convert({dtype, lanes}, Apply(wrapping));
  }
  if (op == Neg) return Text("(-", x[0], ")");
  const char* symbol = op == Rem && IsFloat(dtype) ? nullptr : SymbolOf(op);
  return symbol != nullptr ? Text("(", x[0], " ", symbol, " ", x[1], ")") : Call(operation);
}

std::string Dialect::ApplyToIndices(MetaOp op, const std::string& a, const std::string& b) {
  if (const char* symbol = SymbolOf(op)) return Text("(", a, " ", symbol, " ", b, ")");
  return Text(op == Minimum ? "index_min(" : "index_max(", a, ", ", b, ")");
}

std::string Dialect::Choose(const ExprType& /*type*/, const Texts& x) {
  return Text("(", x[0], " ? ", x[1], " : ", x[2], ")");
}

std::string Dialect::Invoke(const Expr& call, const Texts& operands) {
  if (operands.empty() && call->type.is_index()) return Text(NameOf(call->intrinsic));
  return Text(NameOf(call->intrinsic), "(", Join(operands), ")");
}

std::string Dialect::Load(const Variable& buffer, const std::string& index) {
  return Text(buffer.name, "[", index, "]");
}

std::string Dialect::Store(const Variable& buffer, const std::string& index,
                           const std::string& value) {
  return Text(Load(buffer, index), " = ", value, ";");
}

std::string Dialect::Declare(const Variable& variable, const std::string& value) {
  std::string text = Text(Type(variable.type), " ", variable.name);
  for (const SymInt& size : variable.shape) text += Text("[", size, "]");
  return value.empty() ? text : Text(text, " = ", value);
}

}  // namespace expander
