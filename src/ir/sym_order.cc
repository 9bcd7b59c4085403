// `SymInt` comparisons, and the operations that rest on them: min, max and broadcasting.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "expander/sym_int.h"
#include "ir/polynomial.h"

namespace expander {
namespace {

using Kind = SymInt::Kind;

// Whether products of two such sums stay far from overflow.
bool HasSmallCoefficients(const std::vector<Term>& terms) {
  constexpr int64_t kLarge = 1 << 24;
  return std::ranges::all_of(terms, [](const Term& term) {
    return -kLarge < term.coefficient && term.coefficient < kLarge;
  });
}

// An expression with one quotient less that is negative wherever `value` is. For a constant d,
// d*(a//d) lies in [a - d + 1, a], and an integer that is more than -1 is not negative.
std::optional<SymInt> WithoutAQuotient(const SymInt& value) {
  const std::vector<Term> terms = Polynomial::TermsOf(value);
  const auto quotient = std::ranges::find_if(terms, [](const Term& term) {
    return term.factors.size() == 1 && term.factors[0]->kind == Kind::kFloorDiv &&
           term.factors[0]->b.is_constant();
  });
  // A lone quotient has nothing to cancel against.
  if (quotient == terms.end() || terms.size() < 2 || terms[1].factors.empty()) return {};
  const SymInt& a = quotient->factors[0]->a;
  const SymInt& d = quotient->factors[0]->b;
  if (!HasSmallCoefficients(terms) || !HasSmallCoefficients(Polynomial::TermsOf(a)) ||
      !HasSmallCoefficients(Polynomial::TermsOf(d))) {
    return {};
  }
  const SymInt least = (quotient->coefficient > 0 ? a - d + 1 : a) * quotient->coefficient;
  return (value - Polynomial::Sum({*quotient})) * d + least + d - 1;
}

bool ProvablyNonNegative(const SymInt& value, int splits_left = 3) {
  if (value.min() >= 0) return true;
  if (value.max() < 0 || splits_left == 0) return false;
  // A min or max equals one of its operands, and is bounded on one side by each of them.
  for (const Term& term : Polynomial::TermsOf(value)) {
    if (term.factors.size() != 1) continue;
    const Atom& atom = *term.factors.front();
    if (atom.kind != Kind::kMin && atom.kind != Kind::kMax) continue;
    const SymInt rest = value - Polynomial::Sum({term});
    const auto holds = [&](const SymInt& operand) {
      return ProvablyNonNegative(rest + operand * term.coefficient, splits_left - 1);
    };
    const bool either_suffices = (atom.kind == Kind::kMax) == (term.coefficient > 0);
    return either_suffices ? holds(atom.a) || holds(atom.b) : holds(atom.a) && holds(atom.b);
  }
  const std::optional<SymInt> bound = WithoutAQuotient(value);
  return bound && ProvablyNonNegative(*bound, splits_left - 1);
}

SymInt Commutative(Kind kind, SymInt a, SymInt b, Interval bounds) {
  if (Polynomial::Compare(a, b) > 0) std::swap(a, b);
  return Polynomial::Make({.kind = kind, .a = std::move(a), .b = std::move(b), .bounds = bounds});
}

// Whether broadcasting `size` against `other` gives `size` whenever it is valid at all.
bool Absorbs(const SymInt& size, const SymInt& other) {
  if (size == other || other == 1 || size.min() > 1 || size == 0) return true;
  const Atom* atom = Polynomial::AsAtom(other);
  if (atom != nullptr && atom->kind == Kind::kMin && atom->a == size && atom->b.min() >= 1) {
    return true;
  }
  atom = Polynomial::AsAtom(size);
  return atom != nullptr && atom->kind == Kind::kBcast &&
         (Absorbs(atom->a, other) || Absorbs(atom->b, other));
}

}  // namespace

bool ProvablyLessEqual(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return a.constant() <= b.constant();
  if (a.max() <= b.min()) return true;
  return a.min() <= b.max() && ProvablyNonNegative(b - a);
}

bool ProvablyDifferent(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return a != b;
  if (a.max() < b.min() || b.max() < a.min()) return true;
  const SymInt difference = a - b;
  return difference.min() > 0 || difference.max() < 0;
}

SymInt Min(const SymInt& a, const SymInt& b) {
  if (ProvablyLessEqual(a, b)) return a;
  if (ProvablyLessEqual(b, a)) return b;
  return Commutative(Kind::kMin, a, b, {std::min(a.min(), b.min()), std::min(a.max(), b.max())});
}

SymInt Max(const SymInt& a, const SymInt& b) {
  if (ProvablyLessEqual(a, b)) return b;
  if (ProvablyLessEqual(b, a)) return a;
  return Commutative(Kind::kMax, a, b, {std::max(a.min(), b.min()), std::max(a.max(), b.max())});
}

SymInt Bcast(const SymInt& a, const SymInt& b) {
  if (Absorbs(a, b)) return a;
  if (Absorbs(b, a)) return b;
  const Interval bounds{std::max<int64_t>(0, std::min(a.min(), b.min())),
                        std::max(a.max(), b.max())};
  return Commutative(Kind::kBcast, a, b, bounds);
}

SymInt IsLess(const SymInt& a, const SymInt& b) {
  if (ProvablyLessEqual(b, a)) return 0;
  if (a.max() < b.min()) return 1;
  return Min(Max(b - a, 0), 1);
}

SymInt IsEqual(const SymInt& a, const SymInt& b) {
  if (ProvablyDifferent(a, b)) return 0;
  return 1 - Min(Max(Max(a - b, b - a), 0), 1);
}

SymInt Choose(const SymInt& condition, const SymInt& if_true, const SymInt& if_false) {
  if (condition.is_constant()) return condition != 0 ? if_true : if_false;
  return if_false + condition * (if_true - if_false);
}

}  // namespace expander
