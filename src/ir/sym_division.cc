// `SymInt` floor division and modulo.
#include <algorithm>
#include <iterator>
#include <numeric>
#include <optional>
#include <utility>

#include "expander/error.h"
#include "expander/sym_int.h"
#include "ir/polynomial.h"
#include "support/limits.h"

namespace expander {
namespace {

using Kind = SymInt::Kind;

struct Division {
  SymInt quotient;
  SymInt remainder;
};

Division DivideConstants(int64_t a, int64_t b) {
  if (b == 0) return {0, a};
  if (b == -1) return {-SymInt(a), 0};
  const bool round_down = a % b != 0 && (a < 0) != (b < 0);
  return {a / b - (round_down ? 1 : 0), a % b + (round_down ? b : 0)};
}

// Takes the evident multiples of `b` out of `a`, so that `a == quotient*b + remainder`.
Division TakeMultiples(const SymInt& a, const SymInt& b) {
  const std::vector<Term> divisor = Polynomial::TermsOf(b);
  Division division{0, a};
  for (const Term& term : Polynomial::TermsOf(a)) {
    SymInt multiple;
    if (term.factors.empty() && b.is_constant()) {
      multiple = DivideConstants(term.coefficient, b.constant()).quotient;
    } else if (const std::optional<Term> ratio = Polynomial::Divide(term, divisor.front())) {
      multiple = Polynomial::Sum({*ratio});
    }
    SymInt rest = division.remainder - multiple * b;
    const bool cancels = Polynomial::TermsOf(rest).size() + divisor.size() <=
                         Polynomial::TermsOf(division.remainder).size();
    if (divisor.size() == 1 || cancels) division = {division.quotient + multiple, std::move(rest)};
  }
  return division;
}

// The largest value that `value` takes over its loop indices, in terms of sizes.
SymInt UpperBound(const SymInt& value);

SymInt UpperBound(const AtomPtr& atom) {
  if (atom->extent) return *atom->extent - 1;
  if (atom->kind == Kind::kMod && atom->b.min() >= 0) return atom->b - 1;
  if (atom->kind == Kind::kFloorDiv && atom->b.min() >= 0) {
    const Division whole = TakeMultiples(UpperBound(atom->a) + 1, atom->b);
    if (whole.remainder == 0) return whole.quotient - 1;
  }
  return Polynomial::Of(atom);
}

SymInt UpperBound(const SymInt& value) {
  SymInt sum;
  for (const Term& term : Polynomial::TermsOf(value)) {
    const bool rising = term.coefficient > 0 && std::ranges::all_of(term.factors, [](auto& atom) {
                          return atom->bounds.low >= 0;
                        });
    SymInt product = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      product = product * (rising ? UpperBound(atom) : Polynomial::Of(atom));
    }
    sum = sum + product;
  }
  return sum;
}

// Whether 0 <= value < limit.
bool IsBelow(const SymInt& value, const SymInt& limit) {
  if (value.min() < 0) return false;
  return value.max() < limit.min() || (limit - 1 - UpperBound(value)).min() >= 0;
}

// A factor of the divisor that splits the dividend as `high*factor + low`, with 0 <= low < factor.
struct Digits {
  SymInt factor;
  SymInt cofactor;
  SymInt high;
  SymInt low;
};

std::optional<Digits> SplitAtCommonFactor(const SymInt& a, const SymInt& b) {
  const std::vector<Term> divisor = Polynomial::TermsOf(b);
  if (divisor.size() != 1 || b.min() < 0) return std::nullopt;
  for (const Term& term : Polynomial::TermsOf(a)) {
    Term common{std::gcd(term.coefficient % divisor[0].coefficient, divisor[0].coefficient)};
    std::ranges::set_intersection(
        term.factors, divisor[0].factors, std::back_inserter(common.factors),
        [](const AtomPtr& x, const AtomPtr& y) { return Polynomial::Compare(x, y) < 0; });
    const SymInt factor = Polynomial::Sum({common});
    if (factor == 1 || factor == b) continue;
    const Division split = TakeMultiples(a, factor);
    if (split.remainder == 0 || IsBelow(split.remainder, factor)) {
      return Digits{factor, TakeMultiples(b, factor).quotient, split.quotient, split.remainder};
    }
  }
  return std::nullopt;
}

// (a//b + c)//d is (a + b*c)//(b*d), so a size is no longer after many strides than after one.
std::optional<SymInt> AsOneDivision(const SymInt& value, const SymInt& divisor) {
  const Term last = Polynomial::TermsOf(value).back();
  const int64_t offset = last.factors.empty() ? last.coefficient : 0;
  const SymInt quotient = value - offset;
  const Atom* atom = Polynomial::AsAtom(quotient);
  if (atom == nullptr || atom->kind != Kind::kFloorDiv || atom->b.min() < 0 || divisor.min() < 0) {
    return {};
  }
  const bool constant = atom->b.is_constant() && divisor.is_constant();
  if (constant ? atom->b.constant() > kMaxSize / divisor.constant() : offset != 0) return {};
  return FloorDiv(atom->a + atom->b * offset, atom->b * divisor);
}

// Whether `value` is one of two numbers: the divisor, and the one below it.
bool Straddles(const SymInt& value, const SymInt& divisor) {
  return divisor.is_constant() && value.max() == divisor.constant() &&
         value.min() == value.max() - 1;
}

// `value // divisor`, where `value` holds no multiple of the divisor.
SymInt DivideRemainder(const SymInt& value, const SymInt& divisor) {
  if (value == 0 || IsBelow(value, divisor)) return 0;
  if (Straddles(value, divisor)) return value - value.min();
  if (const auto digits = SplitAtCommonFactor(value, divisor)) {
    return FloorDiv(digits->high, digits->cofactor);
  }
  if (const std::optional<SymInt> merged = AsOneDivision(value, divisor)) return *merged;
  const Atom* atom = Polynomial::AsAtom(value);
  if (atom != nullptr && atom->b.min() >= 0 && divisor.min() >= 0 && atom->kind == Kind::kMod) {
    const Division digit = TakeMultiples(atom->b, divisor);
    if (digit.remainder == 0) return Mod(FloorDiv(atom->a, divisor), digit.quotient);
  }
  Interval bounds;
  if (divisor.min() >= 0) {
    const int64_t least = std::max<int64_t>(divisor.min(), 1);
    if (value.min() >= 0) bounds.low = divisor.is_constant() ? value.min() / least : 0;
    if (value.max() < Interval::kInfinite) bounds.high = std::max<int64_t>(value.max(), 0) / least;
  }
  return Polynomial::Make({.kind = Kind::kFloorDiv, .a = value, .b = divisor, .bounds = bounds});
}

}  // namespace

SymInt FloorDiv(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant())
    return DivideConstants(a.constant(), b.constant()).quotient;
  if (b == 1 || b == 0) return a * b;
  if (b.max() < 0) return FloorDiv(-a, -b);
  const Division division = TakeMultiples(a, b);
  return division.quotient + DivideRemainder(division.remainder, b);
}

SymInt CeilDiv(const SymInt& a, const SymInt& b) {
  return b.min() >= 0 ? FloorDiv(a + b - 1, b) : -FloorDiv(-a, b);
}

SymInt Mod(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) {
    return DivideConstants(a.constant(), b.constant()).remainder;
  }
  if (b == 0) return a;
  if (b.max() < 0) return -Mod(-a, -b);
  SymInt value = TakeMultiples(a, b).remainder;
  if (value == 0 || IsBelow(value, b)) return value;
  if (Straddles(value, b)) return value - b * DivideRemainder(value, b);
  if (const auto digits = SplitAtCommonFactor(value, b)) {
    return Mod(digits->high, digits->cofactor) * digits->factor + digits->low;
  }
  const Atom* atom = Polynomial::AsAtom(value);
  if (atom != nullptr && atom->kind == Kind::kMod && TakeMultiples(atom->b, b).remainder == 0) {
    return Mod(atom->a, b);
  }
  const bool signed_result = b.min() < 0 || (b.min() == 0 && value.min() < 0);
  const Interval bounds = signed_result ? Interval{} : Interval{0, b.max() - 1};
  return Polynomial::Make({.kind = Kind::kMod, .a = value, .b = b, .bounds = bounds});
}

}  // namespace expander
