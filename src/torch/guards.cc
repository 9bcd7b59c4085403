#include "torch/guards.h"

#include <array>
#include <cctype>

#include "support/limits.h"
#include "torch/scanner.h"
#include "torch/sympy.h"

namespace expander::torch_io {
namespace {

struct Infix {
  std::string_view token;
  int precedence;
  // SymPy's name for it.
  std::string_view function;
};

// A token comes before those that it starts with.
constexpr std::array<Infix, 14> kInfixes = {{{"or", 1, "Or"},
                                             {"and", 2, "And"},
                                             {"==", 4, "Equality"},
                                             {"!=", 4, "Unequality"},
                                             {"<=", 4, "LessThan"},
                                             {">=", 4, "GreaterThan"},
                                             {"<", 4, "StrictLessThan"},
                                             {">", 4, "StrictGreaterThan"},
                                             {"+", 5, "Add"},
                                             {"-", 5, "Add"},
                                             {"**", 8, "Pow"},
                                             {"*", 6, "Mul"},
                                             {"//", 6, "FloorDiv"},
                                             {"%", 6, "Mod"}}};
constexpr int kPrecedenceOfNot = 3;
constexpr int kPrecedenceOfComparisons = 4;
constexpr int kPrecedenceOfMinus = 7;

class GuardParser {
 public:
  GuardParser(std::string_view text, const std::map<std::string, Dims>& shapes)
      : scanner_(text), shapes_(shapes) {}

  SymInt ParseAll() {
    SymInt value = Expression(0, 0);
    scanner_.ExpectEnd();
    return value;
  }

 private:
  // Takes the operators that bind tighter than `floor`.
  SymInt Expression(int floor, int depth) {
    Require(depth < kMaxExpressionDepth, "the expression is too deep");
    SymInt value = Operand(depth + 1);
    // In Python, a < b < c means a < b and b < c.
    std::optional<SymInt> compared;
    while (const Infix* infix = AcceptInfix(floor)) {
      const SymInt right = Expression(infix->precedence, depth + 1);
      const bool compares = infix->precedence == kPrecedenceOfComparisons;
      value = compares && compared
                  ? Min(value, ApplySympy(infix->function, *compared, right))
                  : ApplySympy(infix->function, value, infix->token == "-" ? -right : right);
      if (compares) compared = right;
    }
    return value;
  }

  const Infix* AcceptInfix(int floor) {
    for (const Infix& infix : kInfixes) {
      Scanner ahead = scanner_;
      if (!ahead.Accept(infix.token)) continue;
      if (infix.precedence <= floor) break;
      scanner_ = ahead;
      return &infix;
    }
    return nullptr;
  }

  SymInt Operand(int depth) {
    if (scanner_.Accept("-")) return -Expression(kPrecedenceOfMinus, depth);
    if (scanner_.Accept("(")) return Arguments("Identity", depth);
    const std::string_view word = scanner_.Word();
    if (word == "not") return 1 - Expression(kPrecedenceOfNot, depth);
    if (word == "L") return SizeOfInput();
    if (word != "min" && word != "max") return Scanner::Integer(word);
    scanner_.Expect("(");
    return Arguments(word == "min" ? "Min" : "Max", depth);
  }

  SymInt Arguments(std::string_view function, int depth) {
    SymInt value = Expression(0, depth);
    while (scanner_.Accept(",")) value = ApplySympy(function, value, Expression(0, depth));
    scanner_.Expect(")");
    return value;
  }

  // The input L['pair'][0].mask has the name pair_0_mask.
  SymInt SizeOfInput() {
    std::string name;
    while (!scanner_.Accept(".size()[")) {
      if (!name.empty()) name += '_';
      if (scanner_.Accept("['")) {
        name += scanner_.UpTo('\'');
        scanner_.Expect("]");
      } else if (scanner_.Accept("[")) {
        name += scanner_.UpTo(']');
      } else {
        scanner_.Expect(".");
        name += scanner_.Word();
      }
    }
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    const auto shape = shapes_.find(name);
    Require(shape != shapes_.end(), "there is no such input");
    return shape
        ->second[NormalizeAxis(Scanner::Integer(scanner_.UpTo(']')), std::ssize(shape->second))];
  }

  Scanner scanner_;
  const std::map<std::string, Dims>& shapes_;
};

}  // namespace

std::optional<SizeRule> ParseGuard(std::string_view text,
                                   const std::map<std::string, Dims>& shapes) {
  try {
    return SizeRule{GuardParser(text, shapes).ParseAll(), std::string(text)};
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace expander::torch_io
