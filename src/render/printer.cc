// The one printer behind C, GLSL and MSL: statements, expressions and index arithmetic.
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "fusion/access.h"
#include "render/dialect.h"
#include "support/strings.h"

namespace expander {
namespace {

bool IsNumber(const Expr& value) {
  if (value->kind == Expr::Kind::kIntrinsic && value->intrinsic == Intrinsic::kSplat)
    return IsNumber(value->operands.front());
  if (value->kind != Expr::Kind::kConstant) return false;
  if (value->type.dtype == DType::kF64) return !std::isnan(std::bit_cast<double>(value->bits));
  return !std::isnan(std::bit_cast<float>(static_cast<uint32_t>(value->bits)));
}

bool IsBufferElement(const Expr& value) {
  return value->kind == Expr::Kind::kElement && value->variable->slot >= 0 &&
         value->operands.size() == 1 && value->type == value->variable->type;
}

// Without the parentheses that enclose all of it.
std::string Bare(const std::string& text) {
  int depth = 0;
  for (size_t i = 0; i + 1 < text.size(); ++i) {
    depth += text[i] == '(' ? 1 : (text[i] == ')' ? -1 : 0);
    if (depth == 0) return text;
  }
  return depth == 0 ? text : text.substr(1, text.size() - 2);
}

class Printer {
 public:
  explicit Printer(Dialect& dialect) : dialect_(dialect) {}

  Launch Print(const LoopKernel& kernel) && {
    PrintAll(kernel.body);
    Launch launch = kernel.launch;
    for (const auto& size : sizes_) launch.sizes.push_back(size.first);
    launch.source = dialect_.Source(kernel, launch, text_);
    return launch;
  }

 private:
  template <typename... Parts>
  void Line(const Parts&... parts) {
    text_ += Text(std::string(2 * depth_, ' '), parts..., "\n");
  }

  void PrintAll(const std::vector<Stmt>& statements) {
    const size_t outer = in_scope_.size();
    ++depth_;
    for (const Stmt& statement : statements) Print(statement);
    --depth_;
    in_scope_.resize(outer);
  }

  std::string Declaration(const Stmt& statement) {
    const Variable& variable = *statement.target->variable;
    const std::string value = statement.value.defined() ? Bare(Of(statement.value)) : "";
    if (variable.symbol != 0) in_scope_.push_back(&variable);
    return dialect_.Declare(variable, value);
  }

  void Print(const Stmt& statement) {
    const size_t outer = in_scope_.size();
    switch (statement.kind) {
      case Stmt::Kind::kLet:
        return Line(Declaration(statement), ";");
      case Stmt::Kind::kAssign: {
        const Expr& target = statement.target;
        const bool stores = IsBufferElement(target);
        const std::string place = Bare(Of(stores ? target->operands.front() : target));
        const std::string value = Bare(Of(statement.value));
        return Line(stores ? dialect_.Store(*target->variable, place, value)
                           : Text(place, " = ", value, ";"));
      }
      case Stmt::Kind::kCall:
        return Line(Of(statement.value), ";");
      case Stmt::Kind::kReturn:
        return Line("return;");
      case Stmt::Kind::kFor: {
        const std::string i = Of(statement.target);
        const std::string end = Of(statement.end);
        const std::string step = Bare(Of(statement.step));
        if (statement.unroll > 0) Line(dialect_.Unroll(statement.unroll));
        Line("for (", statement.value.defined() ? Declaration(statement) : "", "; ", i,
             statement.whole_steps ? Text(" + ", step, " <= ") : " < ", end, "; ", i, " += ", step,
             ") {");
        break;
      }
      case Stmt::Kind::kIf:
        Line("if (", Bare(Of(statement.value)), ") {");
        break;
      case Stmt::Kind::kBlock:
        Line("{");
    }
    PrintAll(statement.body);
    if (!statement.otherwise.empty()) Line("} else {");
    PrintAll(statement.otherwise);
    Line("}");
    in_scope_.resize(outer);
  }

  std::string Of(const Expr& value) {
    Dialect::Texts operands;
    for (const Expr& operand : value->operands) operands.push_back(Of(operand));
    switch (value->kind) {
      case Expr::Kind::kConstant:
        return value->type.lanes > 1 ? dialect_.Zero(value->type)
                                     : dialect_.Number(value->type.dtype, value->bits);
      case Expr::Kind::kIndex:
        return Index(value->index);
      case Expr::Kind::kArgument:
        return Size(value->index, value.operator->());
      case Expr::Kind::kElement: {
        const Variable& variable = *value->variable;
        if (operands.size() == variable.shape.size() && value->type != variable.type)
          return dialect_.Reinterpret(variable, value->type, operands.front());
        if (IsBufferElement(value)) return dialect_.Load(variable, Bare(operands.front()));
        std::string text = variable.name;
        for (const std::string& index : operands) text += Text("[", Bare(index), "]");
        return text;
      }
      case Expr::Kind::kApply:
        return Application(value, std::move(operands));
      default:
        return dialect_.Invoke(value, operands);
    }
  }

  std::string Application(const Expr& value, Dialect::Texts operands) {
    const Expr& last = value->operands.back();
    if (value->op == MetaOp::Select && value->operands.front()->type.lanes == 1)
      return dialect_.Choose(value->type, operands);
    if (last->type.is_index() && operands.size() == 2)
      return dialect_.ApplyToIndices(value->op, operands[0], operands[1]);
    const auto dtype_of = [&](const Expr& x) {
      return x->type.is_index() ? dialect_.index_dtype() : x->type.dtype;
    };
    return dialect_.Apply({value->op, dtype_of(value), dtype_of(last), std::move(operands),
                           last->type.lanes, IsNumber(last)});
  }

  // A `kArgument` shares its slot with no other, so the text does not depend on its value.
  std::string Size(const SymInt& value, const Expr::Node* argument = nullptr) {
    auto found = std::ranges::find(sizes_, std::pair(value, argument));
    if (found == sizes_.end()) found = sizes_.emplace(found, value, argument);
    return Text("s", found - sizes_.begin());
  }

  // Whatever does not depend on a loop index becomes a size argument, so no name from the model is
  // printed, and the host does that arithmetic.
  std::string Index(const SymInt& value) {
    if (value.is_constant() && value.min() >= -INT32_MAX && value.max() <= INT32_MAX)
      return value.min() < 0 ? Text("(", value, ")") : Text(value);
    if (!UsesIndex(value)) return Size(value);
    if (value.kind() == SymInt::Kind::kSymbol) return Factor(value);
    // Each product of indices with its coefficient, by its text, so that outer axes come first.
    std::map<std::string, SymInt> terms;
    for (const SymInt& term : PartsOf(value, SymInt::Kind::kSum)) {
      SymInt coefficient = 1;
      std::vector<std::string> factors;
      for (const SymInt& factor : PartsOf(term, SymInt::Kind::kProduct)) {
        if (UsesIndex(factor)) {
          factors.push_back(Factor(factor));
        } else {
          coefficient = coefficient * factor;
        }
      }
      SymInt& sum = terms[Join(factors, " * ")];
      sum = sum + coefficient;
    }
    std::vector<std::string> parts;
    for (const auto& [product, coefficient] : terms) {
      if (product.empty()) {
        parts.push_back(Index(coefficient));
      } else {
        parts.push_back(coefficient == 1 ? product : Text(product, " * ", Index(coefficient)));
      }
    }
    return Text("(", Join(parts, " + "), ")");
  }

  std::string Factor(const SymInt& value) {
    using Kind = SymInt::Kind;
    const Kind kind = value.kind();
    if (kind == Kind::kSymbol) {
      const auto found =
          std::ranges::find(in_scope_.rbegin(), in_scope_.rend(), value, &Variable::symbol);
      Require(found != in_scope_.rend(), "a schedule uses a loop index outside its loop");
      return (*found)->name;
    }
    const Dims operands = value.operands();
    const std::string a = Index(operands[0]);
    if (kind == Kind::kMin || kind == Kind::kMax) {
      return dialect_.ApplyToIndices(kind == Kind::kMin ? MetaOp::Minimum : MetaOp::Maximum, a,
                                     Index(operands[1]));
    }
    // A divisor is a size. Where it is 0 the tensor is empty, and any quotient will do.
    const std::string b = Index(Max(operands[1], 1));
    if (operands[0].min() >= 0) return Text("(", a, kind == Kind::kMod ? " % " : " / ", b, ")");
    return Text(kind == Kind::kMod ? "floor_mod(" : "floor_div(", a, ", ", b, ")");
  }

  Dialect& dialect_;
  // The variables that symbols stand for, the innermost last.
  std::vector<const Variable*> in_scope_;
  std::vector<std::pair<SymInt, const Expr::Node*>> sizes_;
  std::string text_;
  size_t depth_ = 0;
};

}  // namespace

Launch Render(const LoopKernel& kernel, Dialect& dialect) { return Printer(dialect).Print(kernel); }

}  // namespace expander
