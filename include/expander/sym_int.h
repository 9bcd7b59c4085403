// Symbolic integers: the one type behind tensor sizes and kernel indices.
#ifndef EXPANDER_SYM_INT_H_
#define EXPANDER_SYM_INT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace expander {

// An integer expression over named symbols, kept in a canonical form: `(batch*seq)//batch` is
// `seq`. Immutable and cheap to copy. Arithmetic that leaves 64 bits throws `Error`.
class SymInt {
 public:
  enum class Kind { kConstant, kSymbol, kSum, kProduct, kFloorDiv, kMod, kMin, kMax, kBcast };

  SymInt(int64_t value = 0) : constant_(value) {}
  // A size, so never negative. A name that starts with '$' is any integer read from data.
  static SymInt Symbol(std::string name);

  bool is_constant() const { return terms_ == nullptr; }
  // Throws `Error` unless the value is a constant.
  int64_t constant() const;
  // Bounds that hold for every value of the symbols.
  int64_t min() const;
  int64_t max() const;

  // The expression as a tree. Sums and products have two or more operands.
  Kind kind() const;
  std::vector<SymInt> operands() const;
  // The name of a `kSymbol`.
  const std::string& name() const;

  // The distinct symbols, in order of appearance.
  std::vector<SymInt> symbols() const;
  bool Uses(const SymInt& symbol) const;
  // Replaces, all at once, each symbol for which `lookup` has a value.
  SymInt Substitute(const std::function<std::optional<SymInt>(const std::string&)>& lookup) const;

  std::string ToString() const;
  size_t Hash() const;
  // Equal forms. Expressions that differ may still have equal values.
  friend bool operator==(const SymInt& a, const SymInt& b);

 private:
  friend struct Polynomial;
  struct Terms;

  int64_t constant_;
  std::shared_ptr<const Terms> terms_;
};

SymInt operator+(const SymInt& a, const SymInt& b);
SymInt operator-(const SymInt& a, const SymInt& b);
SymInt operator-(const SymInt& a);
SymInt operator*(const SymInt& a, const SymInt& b);
// Division rounds down and the remainder has the divisor's sign. `a // 0` is 0 and `a % 0` is `a`.
SymInt FloorDiv(const SymInt& a, const SymInt& b);
SymInt CeilDiv(const SymInt& a, const SymInt& b);
SymInt Mod(const SymInt& a, const SymInt& b);
SymInt Min(const SymInt& a, const SymInt& b);
SymInt Max(const SymInt& a, const SymInt& b);
// The size that broadcasting gives: `b` if `a` is 1, else `a`.
SymInt Bcast(const SymInt& a, const SymInt& b);
// Comparisons as 0 or 1, and a choice by such a value.
SymInt IsLess(const SymInt& a, const SymInt& b);
SymInt IsEqual(const SymInt& a, const SymInt& b);
SymInt Choose(const SymInt& condition, const SymInt& if_true, const SymInt& if_false);

// False where the symbols leave it open.
bool ProvablyLessEqual(const SymInt& a, const SymInt& b);
bool ProvablyDifferent(const SymInt& a, const SymInt& b);

using Dims = std::vector<SymInt>;
SymInt Product(const Dims& dims);

}  // namespace expander

#endif  // EXPANDER_SYM_INT_H_
