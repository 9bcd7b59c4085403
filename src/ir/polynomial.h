// The canonical form behind `SymInt`: a constant plus a sorted sum of products of atoms.
#ifndef EXPANDER_IR_POLYNOMIAL_H_
#define EXPANDER_IR_POLYNOMIAL_H_

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "expander/sym_int.h"

namespace expander {

// Bounds that saturate: `kInfinite` and its negation stand for "none".
struct Interval {
  static constexpr int64_t kInfinite = std::numeric_limits<int64_t>::max();
  int64_t low = -kInfinite;
  int64_t high = kInfinite;
};

// A symbol, or an operation on `a` and `b` that does not distribute over sums.
struct Atom {
  SymInt::Kind kind = SymInt::Kind::kSymbol;
  std::string name;
  SymInt a;
  SymInt b;
  Interval bounds;
  // Of a loop index.
  std::optional<SymInt> extent;
  size_t hash = 0;
  size_t size = 1;
  int depth = 0;
};
using AtomPtr = std::shared_ptr<const Atom>;

struct Term {
  int64_t coefficient = 1;
  std::vector<AtomPtr> factors;
};

struct SymInt::Terms {
  std::vector<Term> list;
  Interval bounds;
  size_t hash = 0;
  size_t size = 0;
  int depth = 0;
};

struct Polynomial {
  // Every term of `value`. A constant other than 0 comes last, as a term without factors.
  static std::vector<Term> TermsOf(const SymInt& value);
  // Sorts and merges; the factors of each term must be sorted.
  static SymInt Sum(std::vector<Term> terms);
  static SymInt Of(const AtomPtr& atom) { return Sum({Term{1, {atom}}}); }
  static SymInt Make(Atom atom);
  // A loop index in [0, extent).
  static SymInt Index(std::string name, const SymInt& extent);
  // The atom, if `value` is nothing else.
  static const Atom* AsAtom(const SymInt& value);
  // How many symbols and operators it has, other than `+` and `*`.
  static size_t PartsOf(const SymInt& value) { return value.terms_ ? value.terms_->size : 0; }
  // A total order on forms: negative, zero or positive.
  static int Compare(const SymInt& a, const SymInt& b);
  static int Compare(const AtomPtr& a, const AtomPtr& b);
  static int Compare(const std::vector<AtomPtr>& a, const std::vector<AtomPtr>& b);
  // `a / b`, if `b` divides `a`.
  static std::optional<Term> Divide(const Term& a, const Term& b);
};

}  // namespace expander

#endif  // EXPANDER_IR_POLYNOMIAL_H_
