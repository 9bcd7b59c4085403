#include "expander/sym_int.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <random>
#include <string>

#include "ir/polynomial.h"
#include "ir/xir_literals.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const SymInt kBatch = SymInt::Symbol("batch");
const SymInt kSeq = SymInt::Symbol("seq");

TEST(SymInt, EqualPolynomialsHaveOneForm) {
  EXPECT_EQ((kBatch + 1) * (kBatch - 1), kBatch * kBatch - 1);
  EXPECT_EQ(kBatch * kSeq - kSeq * kBatch, 0);
  EXPECT_EQ((kBatch + kSeq).Hash(), (kSeq + kBatch).Hash());
  EXPECT_EQ(Min(kBatch, kSeq), Min(kSeq, kBatch));
  EXPECT_NE(kBatch, kSeq);
}

TEST(SymInt, DivisionCancelsFactors) {
  EXPECT_EQ(FloorDiv(kBatch * kSeq, kBatch), kSeq);
  EXPECT_EQ(FloorDiv(kBatch * kSeq * 64, kSeq * 16), kBatch * 4);
  EXPECT_EQ(FloorDiv(kBatch * (kSeq + 1), kSeq + 1), kBatch);
  EXPECT_EQ(FloorDiv(FloorDiv(kSeq, 2), 4), FloorDiv(kSeq, 8));
  EXPECT_EQ(Mod(kSeq * 6, 3), 0);
}

TEST(SymInt, IndicesSplitIntoTheirDigits) {
  const SymInt i = Polynomial::Index("i", kBatch);
  const SymInt j = Polynomial::Index("j", 8);
  const SymInt k = Polynomial::Index("k", kSeq);
  EXPECT_EQ(Mod(i * 8 + j, 8), j);
  EXPECT_EQ(FloorDiv(i * 8 + j, 8), i);
  EXPECT_EQ(Mod(i * kSeq + k, kSeq), k);
  EXPECT_EQ(FloorDiv(i * kSeq + k, kSeq), i);
  const SymInt bit = Polynomial::Index("bit", 2);
  EXPECT_EQ(Mod(i * 2 + bit + 1, 2), 1 - bit);
  EXPECT_EQ(FloorDiv(i * 2 + bit + 1, 2), i + bit);
}

TEST(SymInt, DividesAsPythonDoes) {
  EXPECT_EQ(FloorDiv(-7, 2), -4);
  EXPECT_EQ(Mod(-7, 2), 1);
  EXPECT_EQ(FloorDiv(7, -2), -4);
  EXPECT_EQ(Mod(7, -2), -1);
  EXPECT_EQ(CeilDiv(7, 2), 4);
  EXPECT_EQ(CeilDiv(-7, 2), -3);
}

TEST(SymInt, DivisionByZeroIsDefined) {
  EXPECT_EQ(FloorDiv(kSeq, 0), 0);
  EXPECT_EQ(Mod(kSeq, 0), kSeq);
}

TEST(SymInt, BoundsSettleComparisons) {
  EXPECT_EQ(Max(kSeq, 0), kSeq);
  EXPECT_EQ(Min(kSeq + 3, 2), 2);
  EXPECT_TRUE(ProvablyLessEqual(Min(kSeq, 512), kSeq));
  EXPECT_FALSE(ProvablyLessEqual(kSeq, 512));
  EXPECT_TRUE(ProvablyDifferent(kSeq + 1, kSeq));
  EXPECT_FALSE(ProvablyDifferent(kSeq, kBatch));
  EXPECT_NE(Max(SymInt::Symbol("$read"), 0), SymInt::Symbol("$read"));
}

TEST(SymInt, AQuotientIsBoundedByItsDividend) {
  EXPECT_EQ(Max(2 * CeilDiv(kSeq, 2) - kSeq, 0), 2 * CeilDiv(kSeq, 2) - kSeq);
  EXPECT_EQ(Min(FloorDiv(kSeq, 8), kSeq), FloorDiv(kSeq, 8));
  EXPECT_FALSE(ProvablyLessEqual(kSeq, 3 * FloorDiv(kSeq, 3) + 1));
}

TEST(SymInt, RepeatedHalvingIsOneDivision) {
  EXPECT_EQ(CeilDiv(CeilDiv(CeilDiv(kSeq, 2), 3), 2), CeilDiv(kSeq, 12));
  SymInt size = kSeq;
  for (int i = 0; i < 1000; ++i) size = CeilDiv(size, 2);
  EXPECT_EQ(size, CeilDiv(kSeq, int64_t{1} << 48));
}

TEST(SymInt, BroadcastingOneAgainstZeroGivesZero) {
  const SymInt size = Bcast(kBatch, kSeq).Substitute([](const std::string& name) {
    return std::optional<SymInt>(name == "batch" ? 1 : 0);
  });
  EXPECT_EQ(size, 0);
  EXPECT_EQ(Bcast(kSeq, 1), kSeq);
  EXPECT_EQ(Bcast(kSeq, 8), 8);
}

TEST(SymInt, SubstitutesAllSymbolsAtOnce) {
  const SymInt swapped = (kBatch - 2 * kSeq).Substitute([](const std::string& name) {
    return std::optional(name == "seq" ? kBatch : kSeq);
  });
  EXPECT_EQ(swapped, kSeq - 2 * kBatch);
}

TEST(SymInt, RefusesOverflowAndRunawayGrowth) {
  EXPECT_THAT([] { return SymInt(std::numeric_limits<int64_t>::max()) + 1; },
              ThrowsMessage<Error>(HasSubstr("overflows")));
  const auto grow = [] {
    SymInt product = 1;
    for (int i = 0; i < 40; ++i) product = product * (SymInt::Symbol(Text("n", i)) + 1);
  };
  EXPECT_THAT(grow, ThrowsMessage<Error>(HasSubstr("size expression")));
  EXPECT_THAT([] { return kSeq.constant(); }, ThrowsMessage<Error>(HasSubstr("seq")));
}

// Builds an expression and, beside it, its value in plain arithmetic.
class RandomExpressions {
 public:
  struct Sample {
    SymInt form;
    int64_t value;
  };

  explicit RandomExpressions(uint32_t seed) : bits_(seed) {
    values_ = {{"a", Draw(0, 9)}, {"b", Draw(1, 9)}, {"$c", Draw(-9, 9)}, {"i", Draw(0, 3)}};
    values_["j"] = Draw(0, values_["b"] - 1);
  }

  Sample Next(int depth) {
    if (depth == 0 || Draw(0, 5) == 0) return Leaf();
    const auto [x, a] = Next(depth - 1);
    const auto [y, b] = Next(depth - 1);
    const auto quotient = static_cast<int64_t>(
        b == 0 ? 0 : std::floor(static_cast<double>(a) / static_cast<double>(b)));
    // A divisor that is 0 only at run time is taken to be the size of an empty tensor.
    switch (Draw(0, b == 0 ? 6 : 10)) {
        // clang-format off
      case 0:  return {x + y, a + b};
      case 1:  return {x - y, a - b};
      case 2:  return {x * y, a * b};
      case 3:  return {Min(x, y), std::min(a, b)};
      case 4:  return {Max(x, y), std::max(a, b)};
      case 5:  return {IsLess(x, y), a < b};
      case 6:  return {IsEqual(x, y), a == b};
      case 7:  return {CeilDiv(x, y), quotient + (quotient * b != a)};
      case 8:  return {FloorDiv(x, y), quotient};
      default: return {Mod(x, y), a - quotient * b};
        // clang-format on
    }
  }

  SymInt Evaluate(const SymInt& form) const {
    return form.Substitute([&](const std::string& name) { return SymInt(values_.at(name)); });
  }

 private:
  int64_t Draw(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(bits_() % static_cast<uint64_t>(high - low + 1));
  }

  Sample Leaf() {
    const std::array symbols = {SymInt::Symbol("a"), SymInt::Symbol("b"), SymInt::Symbol("$c"),
                                Polynomial::Index("i", 4),
                                Polynomial::Index("j", SymInt::Symbol("b"))};
    const int64_t constant = Draw(-3, 8);
    if (Draw(0, 2) == 0) return {constant, constant};
    const SymInt& symbol = symbols[Draw(0, std::ssize(symbols) - 1)];
    return {symbol, values_.at(symbol.name())};
  }

  std::mt19937 bits_;
  std::map<std::string, int64_t> values_;
};

TEST(SymInt, RandomExpressionsKeepTheirValuesBoundsAndText) {
  for (uint32_t seed = 0; seed < 10'000; ++seed) {
    RandomExpressions expressions(seed);
    const auto [form, value] = expressions.Next(3);
    SCOPED_TRACE(Text("seed ", seed, ": ", form));
    ASSERT_EQ(expressions.Evaluate(form), value);
    ASSERT_LE(form.min(), value);
    ASSERT_GE(form.max(), value);
    ASSERT_EQ(expressions.Evaluate(ParseAttrText(form.ToString()).as<SymInt>()), value);
  }
}

}  // namespace
}  // namespace expander
