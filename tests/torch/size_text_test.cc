#include "testing/graphs.h"
#include "torch/guards.h"
#include "torch/sympy.h"

namespace expander::torch_io {
namespace {

TEST(Sympy, ReadsIntegerExpressions) {
  const std::string s = "Symbol('s7', positive=True, integer=True)";
  const SymInt size = SymInt::Symbol("s7");
  EXPECT_EQ(ParseSympy("Add(Mul(Integer(-2), Pow(" + s + ", Integer(2))), " + s + ", Integer(1))"),
            1 + size - 2 * size * size);
  EXPECT_EQ(ParseSympy("FloorDiv(Mul(Integer(6), " + s + "), Integer(3))"), 2 * size);
  EXPECT_EQ(ParseSympy("And(GreaterThan(" + s + ", Integer(0)), true)"), 1);
  EXPECT_EQ(ParseSympy("Symbol('u0', integer=True)"), SymInt::Symbol("$u0"));
}

TEST(Sympy, GivesNothingForAnyOtherText) {
  for (const char* text :
       {"", "Float('0.5', precision=53)", "Symbol('zuf0', real=True)", "Add(Integer(1)",
        "Integer(99999999999999999999)", "Pow(Integer(2), Integer(-1))", "__import__('os')"}) {
    EXPECT_EQ(ParseSympy(text), std::nullopt) << text;
  }
}

TEST(Guards, FollowPythonsPrecedence) {
  const auto value = [](std::string_view text) {
    const std::optional<SizeRule> rule = ParseGuard(text, {{"x", {7, 10}}, {"pair_0_mask", {3}}});
    return rule ? std::optional(rule->holds) : std::nullopt;
  };
  EXPECT_EQ(value("L['x'].size()[1] - 2 - 3*L['x'].size()[0] // 4 % 3"), 6);
  EXPECT_EQ(value("(-1)*max(2, L['pair'][0].Mask.size()[0], 1)**2"), -9);
  EXPECT_EQ(value("-7 // 2"), -4);
  EXPECT_EQ(value("3 > 2 > 1"), 1);
  EXPECT_EQ(value("not 1 == 2 and 0 != 0 or 4 <= 3"), 0);
  EXPECT_EQ(value("L['x'].stride()[0] == 10"), std::nullopt);
  EXPECT_EQ(value("L['y'].size()[0] == 1"), std::nullopt);
  EXPECT_EQ(value("L['x'].size()[0] / 2 == 3.5"), std::nullopt);
}

}  // namespace
}  // namespace expander::torch_io
