// `SymInt` as a tree: symbols, traversal, substitution and printing.
#include "expander/sym_int.h"

#include <algorithm>
#include <utility>

#include "expander/error.h"
#include "ir/polynomial.h"
#include "support/limits.h"
#include "support/strings.h"

namespace expander {
namespace {

using Kind = SymInt::Kind;

SymInt Rebuild(Kind kind, const SymInt& a, const SymInt& b) {
  switch (kind) {
    case Kind::kFloorDiv:
      return FloorDiv(a, b);
    case Kind::kMod:
      return Mod(a, b);
    case Kind::kMin:
      return Min(a, b);
    case Kind::kMax:
      return Max(a, b);
    default:
      return Bcast(a, b);
  }
}

// Sums, products, divisions and negative numbers need parentheses as operands of `*`, `//` and `%`.
std::string OperandText(const SymInt& value) {
  const Kind kind = value.kind();
  const bool compound = kind == Kind::kSum || kind == Kind::kProduct || kind == Kind::kFloorDiv ||
                        kind == Kind::kMod || (kind == Kind::kConstant && value.constant() < 0);
  return compound ? Text("(", value, ")") : value.ToString();
}

std::string AtomText(const Atom& atom) {
  switch (atom.kind) {
    case Kind::kSymbol: {
      // In an attribute these would read as other kinds of value.
      const bool reserved = atom.name == "true" || atom.name == "false" || atom.name == "inf" ||
                            atom.name == "nan" || atom.name == "?" || DTypeNamed(atom.name);
      const std::string text = reserved ? Quoted(atom.name) : QuotedUnlessPlain(atom.name);
      return text.starts_with('"') ? Text("size(", text, ")") : text;
    }
    case Kind::kFloorDiv:
      return Text(OperandText(atom.a), "//", OperandText(atom.b));
    case Kind::kMod:
      return Text(OperandText(atom.a), " % ", OperandText(atom.b));
    case Kind::kMin:
      return Text("min(", atom.a, ", ", atom.b, ")");
    case Kind::kMax:
      return Text("max(", atom.a, ", ", atom.b, ")");
    default:
      return Text("bcast(", atom.a, ", ", atom.b, ")");
  }
}

}  // namespace

SymInt SymInt::Symbol(std::string name) {
  const Interval bounds = name.starts_with('$') ? Interval{} : Interval{0, kMaxSize};
  return Polynomial::Make({.name = std::move(name), .bounds = bounds});
}

SymInt Polynomial::Index(std::string name, const SymInt& extent) {
  const Interval bounds{0, std::clamp<int64_t>(extent.max(), 1, kMaxSize) - 1};
  return Polynomial::Make({.name = std::move(name), .bounds = bounds, .extent = extent});
}

int64_t SymInt::constant() const {
  if (terms_) Fail("expected a fixed size, but found ", *this);
  return constant_;
}

Kind SymInt::kind() const {
  if (!terms_) return Kind::kConstant;
  if (const Atom* atom = Polynomial::AsAtom(*this)) return atom->kind;
  return terms_->list.size() > 1 || constant_ != 0 ? Kind::kSum : Kind::kProduct;
}

std::vector<SymInt> SymInt::operands() const {
  std::vector<SymInt> operands;
  const Kind own = kind();
  if (own == Kind::kSum) {
    for (const Term& term : Polynomial::TermsOf(*this)) operands.push_back(Polynomial::Sum({term}));
  } else if (own == Kind::kProduct) {
    const Term& term = terms_->list.front();
    for (const AtomPtr& factor : term.factors) operands.push_back(Polynomial::Of(factor));
    if (term.coefficient != 1) operands.emplace_back(term.coefficient);
  } else if (own != Kind::kConstant && own != Kind::kSymbol) {
    const Atom* atom = Polynomial::AsAtom(*this);
    operands = {atom->a, atom->b};
  }
  return operands;
}

const std::string& SymInt::name() const {
  if (kind() != Kind::kSymbol) Fail("expected a symbol, but found ", *this);
  return Polynomial::AsAtom(*this)->name;
}

std::vector<SymInt> SymInt::symbols() const {
  if (kind() == Kind::kSymbol) return {*this};
  std::vector<SymInt> symbols;
  const auto collect = [&](const auto& self, const SymInt& size) -> void {
    if (!size.terms_) return;
    for (const Term& term : size.terms_->list) {
      for (const AtomPtr& atom : term.factors) {
        const auto is_it = [&](const SymInt& known) { return known.name() == atom->name; };
        if (atom->kind != Kind::kSymbol) {
          self(self, atom->a);
          self(self, atom->b);
        } else if (std::ranges::none_of(symbols, is_it)) {
          symbols.push_back(Polynomial::Of(atom));
        }
      }
    }
  };
  collect(collect, *this);
  return symbols;
}

bool SymInt::Uses(const SymInt& symbol) const {
  if (!terms_) return false;
  return std::ranges::any_of(terms_->list, [&](const Term& term) {
    return std::ranges::any_of(term.factors, [&](const AtomPtr& atom) {
      return atom->kind == Kind::kSymbol ? atom->name == symbol.name()
                                         : atom->a.Uses(symbol) || atom->b.Uses(symbol);
    });
  });
}

SymInt SymInt::Substitute(
    const std::function<std::optional<SymInt>(const std::string&)>& lookup) const {
  if (!terms_) return *this;
  std::vector<Term> sum = Polynomial::TermsOf(constant_);
  for (const Term& term : terms_->list) {
    SymInt product = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      const std::optional<SymInt> value =
          atom->kind == Kind::kSymbol
              ? lookup(atom->name)
              : Rebuild(atom->kind, atom->a.Substitute(lookup), atom->b.Substitute(lookup));
      product = product * (value ? *value : Polynomial::Of(atom));
    }
    for (Term& part : Polynomial::TermsOf(product)) sum.push_back(std::move(part));
  }
  return Polynomial::Sum(std::move(sum));
}

std::string SymInt::ToString() const {
  if (!terms_) return std::to_string(constant_);
  if (const Atom* atom = Polynomial::AsAtom(*this)) return AtomText(*atom);
  std::string text;
  for (const Term& term : Polynomial::TermsOf(*this)) {
    const bool negative = term.coefficient < 0;
    text += text.empty() ? (negative ? "-" : "") : (negative ? " - " : " + ");
    std::vector<std::string> parts;
    const std::string magnitude = std::to_string(term.coefficient).substr(negative ? 1 : 0);
    if (magnitude != "1" || term.factors.empty()) parts.push_back(magnitude);
    for (const AtomPtr& factor : term.factors) parts.push_back(OperandText(Polynomial::Of(factor)));
    text += Join(parts, "*");
  }
  return text;
}

SymInt Product(const Dims& dims) {
  SymInt product = 1;
  for (const SymInt& dim : dims) product = product * dim;
  return product;
}

}  // namespace expander
