#include "ir/polynomial.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "expander/error.h"
#include "support/hash.h"
#include "support/limits.h"

namespace expander {
namespace {

constexpr int64_t kInfinite = Interval::kInfinite;

int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  Require(!__builtin_add_overflow(a, b, &sum), "a size overflows 64 bits");
  return sum;
}

int64_t CheckedMul(int64_t a, int64_t b) {
  int64_t product = 0;
  Require(!__builtin_mul_overflow(a, b, &product), "a size overflows 64 bits");
  return product;
}

int64_t Saturate(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, -kInfinite, kInfinite));
}

Interval operator+(Interval a, Interval b) {
  const bool no_low = a.low == -kInfinite || b.low == -kInfinite;
  const bool no_high = a.high == kInfinite || b.high == kInfinite;
  return {no_low ? -kInfinite : Saturate(__int128{a.low} + b.low),
          no_high ? kInfinite : Saturate(__int128{a.high} + b.high)};
}

Interval operator*(Interval a, Interval b) {
  const auto [low, high] = std::minmax({__int128{a.low} * b.low, __int128{a.low} * b.high,
                                        __int128{a.high} * b.low, __int128{a.high} * b.high});
  return {Saturate(low), Saturate(high)};
}

template <typename T>
int Order(const T& a, const T& b) {
  return a < b ? -1 : static_cast<int>(b < a);
}

bool AtomLess(const AtomPtr& a, const AtomPtr& b) { return Polynomial::Compare(a, b) < 0; }

}  // namespace

std::vector<Term> Polynomial::TermsOf(const SymInt& value) {
  std::vector<Term> terms = value.terms_ ? value.terms_->list : std::vector<Term>();
  if (value.constant_ != 0) terms.push_back({value.constant_, {}});
  return terms;
}

SymInt Polynomial::Sum(std::vector<Term> terms) {
  std::ranges::sort(terms,
                    [](const Term& a, const Term& b) { return Compare(a.factors, b.factors) < 0; });
  SymInt sum;
  SymInt::Terms merged{.bounds = {0, 0}};
  for (Term& term : terms) {
    if (term.factors.empty()) {
      sum.constant_ = CheckedAdd(sum.constant_, term.coefficient);
    } else if (!merged.list.empty() && Compare(merged.list.back().factors, term.factors) == 0) {
      merged.list.back().coefficient = CheckedAdd(merged.list.back().coefficient, term.coefficient);
    } else {
      merged.list.push_back(std::move(term));
    }
  }
  std::erase_if(merged.list, [](const Term& term) { return term.coefficient == 0; });
  if (merged.list.empty()) return sum;

  for (const Term& term : merged.list) {
    Interval bounds{term.coefficient, term.coefficient};
    merged.hash = MixHash(merged.hash, static_cast<size_t>(term.coefficient));
    for (const AtomPtr& factor : term.factors) {
      bounds = bounds * factor->bounds;
      merged.hash = MixHash(merged.hash, factor->hash);
      merged.size += factor->size;
      merged.depth = std::max(merged.depth, factor->depth);
    }
    merged.bounds = merged.bounds + bounds;
  }
  Require(merged.size <= kMaxExpressionSize, "a size expression has more than ", kMaxExpressionSize,
          " parts");
  sum.terms_ = std::make_shared<SymInt::Terms>(std::move(merged));
  return sum;
}

SymInt Polynomial::Make(Atom atom) {
  atom.hash = MixHash(static_cast<size_t>(atom.kind), std::hash<std::string>()(atom.name));
  for (const SymInt* operand : {&atom.a, &atom.b}) {
    atom.hash = MixHash(atom.hash, operand->Hash());
    if (!operand->terms_) continue;
    atom.size += operand->terms_->size;
    atom.depth = std::max(atom.depth, operand->terms_->depth + 1);
  }
  Require(atom.depth <= kMaxExpressionDepth, "a size expression nests deeper than ",
          kMaxExpressionDepth);
  return Of(std::make_shared<Atom>(std::move(atom)));
}

const Atom* Polynomial::AsAtom(const SymInt& value) {
  if (!value.terms_ || value.constant_ != 0 || value.terms_->list.size() != 1) return nullptr;
  const Term& term = value.terms_->list.front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

int Polynomial::Compare(const SymInt& a, const SymInt& b) {
  if (a.terms_ != b.terms_) {
    if (!a.terms_ || !b.terms_) return a.terms_ ? -1 : 1;
    const std::vector<Term>& x = a.terms_->list;
    const std::vector<Term>& y = b.terms_->list;
    if (x.size() != y.size()) return Order(x.size(), y.size());
    for (size_t i = 0; i < x.size(); ++i) {
      if (const int order = Compare(x[i].factors, y[i].factors)) return order;
      if (const int order = Order(x[i].coefficient, y[i].coefficient)) return order;
    }
  }
  return Order(a.constant_, b.constant_);
}

int Polynomial::Compare(const AtomPtr& a, const AtomPtr& b) {
  if (a == b) return 0;
  if (a->kind != b->kind) return Order(a->kind, b->kind);
  if (a->kind == SymInt::Kind::kSymbol) return a->name.compare(b->name);
  const int order = Compare(a->a, b->a);
  return order != 0 ? order : Compare(a->b, b->b);
}

int Polynomial::Compare(const std::vector<AtomPtr>& a, const std::vector<AtomPtr>& b) {
  if (a.size() != b.size()) return Order(b.size(), a.size());
  for (size_t i = 0; i < a.size(); ++i) {
    if (const int order = Compare(a[i], b[i])) return order;
  }
  return 0;
}

std::optional<Term> Polynomial::Divide(const Term& a, const Term& b) {
  if (b.coefficient != -1 && a.coefficient % b.coefficient != 0) return std::nullopt;
  if (!std::ranges::includes(a.factors, b.factors, AtomLess)) return std::nullopt;
  Term quotient{b.coefficient == -1 ? CheckedMul(a.coefficient, -1)
                                    : a.coefficient / b.coefficient};
  std::ranges::set_difference(a.factors, b.factors, std::back_inserter(quotient.factors), AtomLess);
  return quotient;
}

int64_t SymInt::min() const {
  return terms_ ? (terms_->bounds + Interval{constant_, constant_}).low : constant_;
}

int64_t SymInt::max() const {
  return terms_ ? (terms_->bounds + Interval{constant_, constant_}).high : constant_;
}

size_t SymInt::Hash() const {
  return MixHash(terms_ ? terms_->hash : 0, static_cast<size_t>(constant_));
}

bool operator==(const SymInt& a, const SymInt& b) {
  if (a.terms_ == b.terms_) return a.constant_ == b.constant_;
  return a.Hash() == b.Hash() && Polynomial::Compare(a, b) == 0;
}

SymInt operator+(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return CheckedAdd(a.constant(), b.constant());
  if (a == 0) return b;
  if (b == 0) return a;
  std::vector<Term> terms = Polynomial::TermsOf(a);
  std::ranges::move(Polynomial::TermsOf(b), std::back_inserter(terms));
  return Polynomial::Sum(std::move(terms));
}

SymInt operator*(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return CheckedMul(a.constant(), b.constant());
  if (a == 1) return b;
  if (b == 1) return a;
  const std::vector<Term> left = Polynomial::TermsOf(a);
  const std::vector<Term> right = Polynomial::TermsOf(b);
  Require(left.size() * right.size() <= 4 * kMaxExpressionSize, "a size expression has more than ",
          kMaxExpressionSize, " parts");
  std::vector<Term> terms;
  for (const Term& x : left) {
    for (const Term& y : right) {
      Term& term = terms.emplace_back(Term{CheckedMul(x.coefficient, y.coefficient)});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), AtomLess);
    }
  }
  return Polynomial::Sum(std::move(terms));
}

SymInt operator-(const SymInt& a) { return a * -1; }
SymInt operator-(const SymInt& a, const SymInt& b) { return a + -b; }

}  // namespace expander
