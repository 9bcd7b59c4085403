#include "torch/sympy.h"

#include <cstdint>
#include <map>

#include "support/limits.h"
#include "torch/scanner.h"

namespace expander::torch_io {
namespace {

SymInt Power(const SymInt& base, const SymInt& exponent) {
  Require(exponent.min() >= 0 && exponent.max() < 64, "the exponent is too large");
  return Product(Dims(exponent.constant(), base));
}

using Binary = SymInt (*)(const SymInt&, const SymInt&);

const std::map<std::string_view, Binary>& BinaryFunctions() {
  using In = const SymInt&;
  static const std::map<std::string_view, Binary> kFunctions = {
      {"Add", [](In a, In b) { return a + b; }},
      {"Mul", [](In a, In b) { return a * b; }},
      {"Pow", Power},
      {"PowByNatural", Power},
      {"FloorDiv", FloorDiv},
      {"CleanDiv", FloorDiv},
      {"CeilDiv", CeilDiv},
      {"Mod", Mod},
      {"PythonMod", Mod},
      {"Min", Min},
      {"Max", Max},
      {"And", Min},
      {"Or", Max},
      {"Equality", IsEqual},
      {"Unequality", [](In a, In b) { return 1 - IsEqual(a, b); }},
      {"StrictLessThan", IsLess},
      {"StrictGreaterThan", [](In a, In b) { return IsLess(b, a); }},
      {"LessThan", [](In a, In b) { return 1 - IsLess(b, a); }},
      {"GreaterThan", [](In a, In b) { return 1 - IsLess(a, b); }}};
  return kFunctions;
}

SymInt ParseSymbol(Scanner& scanner) {
  scanner.Expect("'");
  const std::string_view name = scanner.Word();
  const std::string_view assumptions = scanner.UpTo(')');
  const auto assumes = [&](std::string_view fact) {
    return assumptions.find(Text(" ", fact, "=True")) != std::string_view::npos;
  };
  Require(!name.empty() && assumes("integer"), "the symbol is no integer");
  return SymInt::Symbol(Text(assumes("positive") || assumes("nonnegative") ? "" : "$", name));
}

SymInt ParseCall(Scanner& scanner, int depth) {
  Require(depth < kMaxExpressionDepth, "the expression is too deep");
  const std::string_view name = scanner.Word();
  if (name == "true" || name == "false") return static_cast<int64_t>(name == "true");
  scanner.Expect("(");
  if (name == "Integer") return Scanner::Integer(scanner.UpTo(')'));
  if (name == "Symbol") return ParseSymbol(scanner);
  Dims operands = {ParseCall(scanner, depth + 1)};
  while (scanner.Accept(",")) operands.push_back(ParseCall(scanner, depth + 1));
  scanner.Expect(")");
  if (name == "Identity") return operands[0];
  if (name == "Not") return 1 - operands[0];
  if (name == "Where" && operands.size() == 3) return Choose(operands[0], operands[1], operands[2]);
  Require(operands.size() > 1, "the function has no integer form");
  SymInt value = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) value = ApplySympy(name, value, operands[i]);
  return value;
}

}  // namespace

SymInt ApplySympy(std::string_view function, const SymInt& a, const SymInt& b) {
  const auto found = BinaryFunctions().find(function);
  Require(found != BinaryFunctions().end(), "the function has no integer form");
  return found->second(a, b);
}

std::optional<SymInt> ParseSympy(std::string_view text) {
  try {
    Scanner scanner(text);
    SymInt value = ParseCall(scanner, 0);
    scanner.ExpectEnd();
    return value;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace expander::torch_io
