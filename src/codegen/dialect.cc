#include "codegen/dialect.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "fmt/format.h"
#include "ir/tensor_text.h"

namespace expander {
namespace {

using enum MetaOp;

DType UnsignedLike(DType dtype) { return BitWidth(dtype) == 64 ? DType::kU64 : DType::kU32; }

}  // namespace

const char* Dialect::SymbolOf(MetaOp op) {
  static constexpr auto kSymbols =
      std::to_array<std::pair<MetaOp, const char*>>({{Add, "+"},
                                                     {Sub, "-"},
                                                     {Mul, "*"},
                                                     {Div, "/"},
                                                     {Rem, "%"},
                                                     {Equal, "=="},
                                                     {Greater, ">"},
                                                     {GreaterEqual, ">="},
                                                     {Less, "<"},
                                                     {LessEqual, "<="},
                                                     {LogicalAnd, "&&"},
                                                     {LogicalOr, "||"},
                                                     {BitAnd, "&"},
                                                     {BitOr, "|"},
                                                     {BitXor, "^"},
                                                     {ShiftLeft, "<<"},
                                                     {ShiftRight, ">>"}});
  const auto* found = std::ranges::find(kSymbols, op, &std::pair<MetaOp, const char*>::first);
  return found != kSymbols.end() ? found->second : nullptr;
}

std::string Dialect::Type(DType dtype, int lanes) {
  return lanes == 1 ? Text(dtype) : Text(dtype, "x", lanes);
}

std::string Dialect::Literal(DType dtype, uint64_t bits) {
  if (dtype == DType::kBool) return bits != 0 ? "true" : "false";
  const bool wide = BitWidth(dtype) == 64;
  const auto narrow = static_cast<uint32_t>(bits);
  const std::string pattern = fmt::format("{:#x}{}", bits, wide ? "ul" : "u");
  if (IsFloat(dtype)) {
    const double value = wide ? std::bit_cast<double>(bits) : std::bit_cast<float>(narrow);
    // Compilers differ on subnormal literals and on -0, and have none for the rest.
    const bool plain =
        bits == 0 || (wide ? std::isnormal(value) : std::isnormal(std::bit_cast<float>(narrow)));
    if (!plain) return Call({Bitcast, dtype, UnsignedLike(dtype), {pattern}});
    return Text("(", FloatText(value, dtype), wide ? ")" : "f)");
  }
  const int64_t value = wide ? static_cast<int64_t>(bits) : static_cast<int32_t>(narrow);
  if (IsUnsigned(dtype)) return pattern;
  return value >= -INT32_MAX && value <= INT32_MAX && !wide ? Text("(", value, ")")
                                                            : Convert(dtype, 1, pattern);
}

std::string Dialect::Splat(DType dtype, int lanes, const std::string& scalar) {
  return Convert(dtype, lanes, scalar);
}

std::string Dialect::Convert(DType to, int lanes, const std::string& value) {
  return Text(Type(to, lanes), "(", value, ")");
}

std::string Dialect::Apply(const Operation& operation) {
  const auto& [op, result, dtype, x, lanes, to_half, last_is_number] = operation;
  if (op == Select) return Text("(", x[0], " ? ", x[1], " : ", x[2], ")");
  if (op == LogicalNot) return Text("!", x[0]);
  if (op == Cast && !to_half) return Convert(result, lanes, x[0]);
  // Signed overflow is undefined in C and MSL.
  const bool may_overflow = op == Add || op == Sub || op == Mul || op == Neg || op == ShiftLeft;
  if (may_overflow && IsInteger(dtype) && !IsUnsigned(dtype)) {
    Operation wrapping{op, UnsignedLike(dtype), UnsignedLike(dtype), x, lanes};
    for (std::string& operand : wrapping.operands)
      operand = Convert(wrapping.dtype, lanes, operand);
    return Convert(dtype, lanes, Apply(wrapping));
  }
  if (op == Neg) return Text("(-", x[0], ")");
  const char* symbol = op == Rem && IsFloat(dtype) ? nullptr : SymbolOf(op);
  return symbol != nullptr ? Text("(", x[0], " ", symbol, " ", x[1], ")") : Call(operation);
}

}  // namespace expander
