// The rules that leave no room for error: integers, conversions, ties, NaN and signed zeros.
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "testing/paths.h"

namespace expander {
namespace {

EXPANDER_PATH_SUITE(ExactRules);

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

// The same values and signs of zero. Any NaN matches any other.
testing::AssertionResult SameValues(const Tensor& actual, const Tensor& expected) {
  testing::AssertionResult close = AllClose(actual, expected, 0, 0);
  for (int64_t i = 0; close && i < actual.size(); ++i) {
    const double value = expected.GetDouble(i);
    if (value == 0 && std::signbit(value) != std::signbit(actual.GetDouble(i))) {
      return testing::AssertionFailure() << "element " << i << " is the wrong zero";
    }
  }
  return close;
}

// ---- Integers ----

// Wide enough that no rule below overflows; storing a result wraps it.
using Int128 = __int128;

Int128 FlooredQuotient(Int128 a, Int128 b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Int128 WrappedPower(Int128 a, Int128 b) {
  if (b < 0 && a != 1 && a != -1) return 0;
  uint64_t power = 1;
  auto square = static_cast<uint64_t>(a);
  for (; b != 0; b /= 2, square *= square) power *= b % 2 != 0 ? square : 1;
  return power;
}

struct IntegerRule {
  std::string op;
  std::function<Int128(Int128, Int128)> exact;
};

std::vector<IntegerRule> IntegerRules(int width) {
  const auto in_range = [width](Int128 amount) { return 0 <= amount && amount < width; };
  // clang-format off
  return {
      {"Add",        std::plus()},
      {"Sub",        std::minus()},
      {"Mul",        [](Int128 a, Int128 b) { return static_cast<uint64_t>(a) * static_cast<uint64_t>(b); }},
      {"Div",        [](Int128 a, Int128 b) { return b == 0 ? 0 : a / b; }},
      {"Rem",        [](Int128 a, Int128 b) { return b == 0 ? a : a % b; }},
      {"FloorDiv",   [](Int128 a, Int128 b) { return b == 0 ? 0 : FlooredQuotient(a, b); }},
      {"FloorMod",   [](Int128 a, Int128 b) { return b == 0 ? a : a - b * FlooredQuotient(a, b); }},
      {"Pow",        WrappedPower},
      {"Maximum",    [](Int128 a, Int128 b) { return a > b ? a : b; }},
      {"Minimum",    [](Int128 a, Int128 b) { return a < b ? a : b; }},
      {"BitAnd",     std::bit_and()},
      {"BitOr",      std::bit_or()},
      {"BitXor",     std::bit_xor()},
      {"ShiftLeft",  [=](Int128 a, Int128 b) { return in_range(b) ? a << b : 0; }},
      {"ShiftRight", [=](Int128 a, Int128 b) { return a >> (in_range(b) ? b : 100); }},
  };
  // clang-format on
}

void CheckIntegerRules(DType dtype) {
  const int width = BitWidth(dtype);
  const auto top = static_cast<int64_t>(uint64_t{1} << (width - 1));
  const std::vector<int64_t> values = {0,
                                       1,
                                       -1,
                                       2,
                                       -2,
                                       3,
                                       7,
                                       -7,
                                       width - 1,
                                       width,
                                       top,
                                       ~top,
                                       (int64_t{1} << 53) + 1,
                                       -0x123456789abcdef};
  const auto count = std::ssize(values);
  const Tensor a = Tensor::FromInts(dtype, {count, 1}, values);
  const Tensor b = Tensor::FromInts(dtype, {count}, values);
  const auto at = [&](int64_t i) {
    return IsUnsigned(dtype) ? Int128{static_cast<uint64_t>(b.GetInt(i))} : Int128{b.GetInt(i)};
  };
  const std::vector<IntegerRule> rules = IntegerRules(width);
  std::vector<std::string> calls;
  for (const IntegerRule& rule : rules) calls.push_back(rule.op + "(%a, %b)");
  const std::vector<Tensor> results = ExactRules::ApplyEach(calls, {a, b});
  for (size_t k = 0; k < rules.size(); ++k) {
    const auto& [op, exact] = rules[k];
    Tensor expected(dtype, {count, count});
    for (int64_t i = 0; i < expected.size(); ++i) {
      expected.SetInt(i, static_cast<int64_t>(exact(at(i / count), at(i % count))));
    }
    EXPECT_TRUE(SameValues(results[k], expected)) << op;
  }
}

TEST_P(ExactRules, IntegersWrapAndNeverTrap) {
  using enum DType;
  for (const DType dtype : {kI8, kU8, kI16, kI32, kU32, kI64, kU64}) CheckIntegerRules(dtype);
}

TEST_P(ExactRules, ConstantIntegerOperandsFollowTheSameRules) {
  const Tensor x = I64({4}, {-7, 7, kLowest, kHighest});
  EXPECT_EQ(Apply("BitAnd(%a, i64[](15))", {x}), I64({4}, {9, 7, 0, 15}));
  EXPECT_EQ(Apply("BitXor(%a, i64[](-1))", {x}), I64({4}, {6, -8, kHighest, kLowest}));
  EXPECT_EQ(Apply("Div(%a, i64[](0))", {x}), I64({4}, {0, 0, 0, 0}));
  EXPECT_EQ(Apply("Div(%a, i64[](-1))", {x}), I64({4}, {7, -7, kLowest, -kHighest}));
  EXPECT_EQ(Apply("ShiftRight(%a, i64[](64))", {x}), I64({4}, {-1, 0, -1, 0}));
  EXPECT_EQ(Apply("Pow(%a, i64[](19))", {I64({2}, {-7, 9})}),
            I64({2}, {-11398895185373143, 1350851717672992089}));
}

TEST_P(ExactRules, IntegerReductionsKeepTheirLowBits) {
  constexpr int64_t kBig = int64_t{1} << 60;
  const Tensor x = I64({3}, {kBig + 1, kBig + 3, kBig + 2});
  EXPECT_EQ(Apply("ReduceSum(%a)", {x}), I64({}, {3 * kBig + 6}));
  EXPECT_EQ(Apply("ReduceMax(%a)", {x}), I64({}, {kBig + 3}));
  EXPECT_EQ(Apply("ReduceMean(%a)", {x}), I64({}, {kBig + 2}));
  EXPECT_EQ(Apply("ArgMax(%a) {axis = 0}", {x}), I64({}, {1}));
}

// ---- Conversions and ties ----

Tensor CastTo(DType dtype, const Tensor& x) {
  return ExactRules::Apply(Text("Cast(%a) {dst_type = ", dtype, "}"), {x});
}

TEST_P(ExactRules, FloatToIntegerTruncatesAndSaturates) {
  const Tensor x = F32({7}, {1.9, -1.9, 3e9, -3e9, kInf, -1e30, NAN});
  const auto expect = [&](DType dtype, const std::vector<int64_t>& values) {
    EXPECT_EQ(CastTo(dtype, x), Tensor::FromInts(dtype, x.shape(), values));
  };
  expect(DType::kI8, {1, -1, 127, -128, 127, -128, 0});
  expect(DType::kU8, {1, 0, 255, 0, 255, 0, 0});
  expect(DType::kI32, {1, -1, 2147483647, -2147483648, 2147483647, -2147483648, 0});
  expect(DType::kU32, {1, 0, 3000000000, 0, 4294967295, 0, 0});
  expect(DType::kI64, {1, -1, 3000000000, -3000000000, kHighest, kLowest, 0});
}

TEST_P(ExactRules, NarrowingAFloatRoundsTiesToEven) {
  const Tensor x = F32({6}, {2049, 2051, 65519, 65520, 0x1p-25, 0x1.8p-24});
  EXPECT_EQ(CastTo(DType::kF16, x).Converted(DType::kF32),
            F32({6}, {2048, 2052, 65504, kInf, 0, 0x1p-23}));
  EXPECT_TRUE(
      SameValues(CastTo(DType::kBF16, F32({4}, {257, 259, -0.0, NAN})).Converted(DType::kF32),
                 F32({4}, {256, 260, -0.0, NAN})));
}

TEST_P(ExactRules, AComputedNanIsTrue) {
  const Tensor x = F32({3}, {kInf, 0, 2});
  const auto graph = GraphOf("%d = Sub(%a, %a) %y = Cast(%d) {dst_type = bool} return %y", {x});
  EXPECT_EQ(Evaluate(graph, {x})[0], Tensor::FromInts(DType::kBool, {3}, {1, 0, 0}));
}

TEST_P(ExactRules, AChainOfCastsKeepsEachRounding) {
  const Tensor x = F32({2}, {2.75, -2049.5});
  const auto through = [&](DType dtype) {
    const auto body =
        Text("%n = Cast(%a) {dst_type = ", dtype, "} %y = Cast(%n) {dst_type = f32} return %y");
    return Evaluate(GraphOf(body, {x}), {x})[0];
  };
  EXPECT_EQ(through(DType::kI32), F32({2}, {2, -2049}));
  EXPECT_EQ(through(DType::kF16), F32({2}, {2.75, -2050}));
}

TEST_P(ExactRules, RoundingFollowsC) {
  const std::vector<double> values = {0.5,  -0.5,      1.5,     2.5,  -2.5,  0.49999997, -0.0,
                                      -0.2, 8388607.5, 8388609, 1e30, -kInf, NAN};
  const Tensor x = F32({std::ssize(values)}, values);
  const std::pair<const char*, double (*)(double)> rules[] = {{"Round", std::nearbyint},
                                                              {"Floor", std::floor},
                                                              {"Ceil", std::ceil},
                                                              {"Trunc", std::trunc},
                                                              {"Abs", std::fabs}};
  for (const auto& [op, exact] : rules) {
    Tensor expected(x.dtype(), x.shape());
    for (int64_t i = 0; i < x.size(); ++i) expected.SetDouble(i, exact(x.GetDouble(i)));
    EXPECT_TRUE(SameValues(Apply(Text(op, "(%a)"), {x}), expected)) << op;
  }
}

TEST_P(ExactRules, FlooredDivisionOfFloatsFollowsPython) {
  const Tensor a = F32({7}, {1, -7, 7, 6, -0.0, -1, 1});
  const Tensor b = F32({7}, {0.1, 2, -2, -3, 5, kInf, 0});
  EXPECT_TRUE(
      SameValues(Apply("FloorDiv(%a, %b)", {a, b}), F32({7}, {9, -4, -4, -2, -0.0, -1, kInf})));
  EXPECT_TRUE(SameValues(Apply("FloorMod(%a, %b)", {a, b}),
                         F32({7}, {std::fmod(1.0F, 0.1F), 1, -1, -0.0, 0, kInf, NAN})));
}

TEST_P(ExactRules, QuantisationRoundsToEvenThenSaturates) {
  const Tensor x = F32({6}, {0.25, 0.75, -64.2, 64, 1e20, -kInf});
  const auto y = Evaluate(GraphOf(R"(%q = Quantize(%a, f32[](0.5)) {dtype = i8}
                                     %y = Dequantize(%q, f32[](0.5))
                                     return %q, %y)",
                                  {x}),
                          {x});
  EXPECT_EQ(y[0], Tensor::FromInts(DType::kI8, {6}, {0, 2, -128, 127, 127, -128}));
  EXPECT_EQ(y[1], F32({6}, {0, 1, -64, 63.5, 63.5, -64}));
}

// ---- NaN and infinity ----

TEST_P(ExactRules, NanPassesThroughMaximumMinimumAndRelu) {
  const Tensor a = F32({3}, {NAN, 1, -kInf});
  const Tensor b = F32({3}, {1, NAN, 2});
  EXPECT_TRUE(SameValues(Apply("Maximum(%a, %b)", {a, b}), F32({3}, {NAN, NAN, 2})));
  EXPECT_TRUE(SameValues(Apply("Minimum(%a, %b)", {a, b}), F32({3}, {NAN, NAN, -kInf})));
  EXPECT_TRUE(SameValues(Apply("Relu(%a)", {a}), F32({3}, {NAN, 1, 0})));
  EXPECT_TRUE(SameValues(Apply("aten.hardtanh(%a)", {a}), F32({3}, {NAN, 1, -1})));
  EXPECT_TRUE(SameValues(Apply("MaxPool(%a) {window = [2]}", {b.Reshaped({1, 1, 3})}),
                         F32({1, 1, 2}, {NAN, NAN})));
}

TEST_P(ExactRules, EveryComparisonWithNanIsFalse) {
  const Tensor a = F32({5}, {NAN, 1, 1, -0.0, kInf});
  const Tensor b = F32({5}, {1, NAN, 2, 0, kInf});
  const std::pair<const char*, std::vector<int64_t>> rules[] = {{"Equal", {0, 0, 0, 1, 1}},
                                                                {"Less", {0, 0, 1, 0, 0}},
                                                                {"LessEqual", {0, 0, 1, 1, 1}},
                                                                {"Greater", {0, 0, 0, 0, 0}},
                                                                {"GreaterEqual", {0, 0, 0, 1, 1}}};
  for (const auto& [op, truth] : rules) {
    EXPECT_EQ(Apply(Text(op, "(%a, %b)"), {a, b}), Tensor::FromInts(DType::kBool, {5}, truth))
        << op;
  }
}

TEST_P(ExactRules, IdentitiesOfFiniteNumbersAreNotApplied) {
  const Tensor x = F32({4}, {kInf, NAN, -2, -0.0});
  EXPECT_TRUE(SameValues(Apply("Mul(%a, f32[](0))", {x}), F32({4}, {NAN, NAN, -0.0, -0.0})));
  EXPECT_TRUE(SameValues(Apply("Add(%a, f32[](0))", {x}), F32({4}, {kInf, NAN, -2, 0})));
  EXPECT_TRUE(SameValues(Apply("Sub(%a, %a)", {x}), F32({4}, {NAN, NAN, 0, 0})));
  EXPECT_TRUE(SameValues(Apply("Div(%a, %a)", {x}), F32({4}, {NAN, NAN, 1, NAN})));
}

TEST_P(ExactRules, TheSideThatIsNotSelectedLeavesNoTrace) {
  const Tensor mask = Tensor::FromInts(DType::kBool, {2}, {1, 0});
  EXPECT_EQ(Apply("Select(%a, %b, %c)", {mask, F32({2}, {1, NAN}), F32({2}, {kInf, 2})}),
            F32({2}, {1, 2}));
}

TEST_P(ExactRules, AConstantKeepsEveryBit) {
  for (const double value : {0x1.000002p0, 0x1.fffffep127, 0x1.234568p-100}) {
    EXPECT_EQ(Apply(Text("Mul(%a, f32[](", value, "))"), {F32({1}, {1})}), F32({1}, {value}));
  }
}

}  // namespace
}  // namespace expander
