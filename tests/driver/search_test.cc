#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "emitter/registration.h"
#include "expander/ir_builder.h"
#include "support/status.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

REG_EXPANDER_FUNC("search.Triple").Takes("x").SetBody(BODYFUNC(ib) {
  return {ib->input(0) + ib->input(0) + ib->input(0)};
});
REG_EXPANDER_FUNC("search.Triple").AsAlternative("quotient").SetOrder(2).SetBody(BODYFUNC(ib) {
  return {ib->input(0) / (1.0 / 3)};
});
REG_EXPANDER_FUNC("search.Triple").AsAlternative("product").SetOrder(1).SetBody(BODYFUNC(ib) {
  return {ib->input(0) * 3};
});
REG_EXPANDER_FUNC("search.Triple").AsPlain().SetBody(BODYFUNC(ib) {
  return {ib->input(0) - (-ib->input(0) - ib->input(0))};
});

// One step more, but none over a large tensor.
REG_EXPANDER_FUNC("search.Total").Takes("x").SetBody(BODYFUNC(ib) {
  return {ib->ReduceSum(-ib->input(0), {0}, false)};
});
REG_EXPANDER_FUNC("search.Total").AsAlternative("sum first").SetBody(BODYFUNC(ib) {
  const NodePtr sum = ib->ReduceSum(ib->input(0), {0}, false);
  return {sum - (sum + sum)};
});

REG_EXPANDER_FUNC("search.Endless").Takes("x").SetBody(BODYFUNC(ib) { return {- -ib->input(0)}; });
REG_EXPANDER_FUNC("search.Endless").AsAlternative("for ever").SetBody(BODYFUNC(ib) {
  for (NodePtr x = ib->input(0);;) x = -x;
});

constexpr char kTriple[] = "graph @main(%x: f32[n]) { %y = search.Triple(%x) return %y }";

TEST(Search, TakesTheCheapestWayAndOfEqualOnesTheLowestOrder) {
  EXPECT_THAT(OpsIn(Expanded(kTriple, "Add\nMul\nDiv\n")), ElementsAre("Mul"));
  EXPECT_THAT(OpsIn(Expanded(kTriple, "Add\nMul cost=3\nDiv\n")), ElementsAre("Div"));
  EXPECT_THAT(OpsIn(Expanded(kTriple, "Add\nMul cost=3\n")), ElementsAre("Add", "Add"));
}

TEST(Search, TakesTheFirstWayOnATargetThatWeighsNothing) {
  EXPECT_THAT(OpsIn(Expanded(kTriple)), ElementsAre("Add", "Add"));
}

TEST(Search, CountsTheElementsThatAWayTouches) {
  const auto total_of = [](const char* size) {
    return OpsIn(
        Expanded(Text("graph @main(%x: f32[", size, "]) { %y = search.Total(%x) return %y }"),
                 "Neg\nAdd\nSub\nReduceSum\n"));
  };
  EXPECT_THAT(total_of("8"), ElementsAre("Neg", "ReduceSum"));
  EXPECT_THAT(total_of("1000000"), ElementsAre("ReduceSum", "Add", "Sub"));
}

TEST(Search, GivesUpARivalThatGrowsFarPastTheBestWay) {
  EXPECT_THAT(OpsIn(Expanded("graph @main(%x: f32[2]) { %y = search.Endless(%x) return %y }",
                             "Neg\n", {.passes = {"expand"}})),
              ElementsAre("Neg", "Neg"));
}

TEST(Search, APlainFormulaIsTheLastResortAndIsNoted) {
  std::vector<std::string> notes;
  const ExpandOptions options{.passes = {"expand"},
                              .note = [&](std::string_view line) { notes.emplace_back(line); }};
  Expanded(kTriple, "Add cost=9\nSub\nNeg\nMul cost=9\n", options);
  EXPECT_THAT(notes, ElementsAre());

  IrBuilderRegistry::RegHelper("search.Soft").SetBody(BODYFUNC(ib) {
    return {ib->Sin(ib->input(0))};
  });
  IrBuilderRegistry::RegHelper("search.Soft").AsPlain().SetBody(BODYFUNC(ib) {
    return {-ib->input(0)};
  });
  const char* twice =
      "graph @main(%x: f32[2]) { %a = search.Soft(%x) %y = search.Soft(%a) return %y }";
  EXPECT_THAT(OpsIn(Expanded(twice, "Neg\n", options)), ElementsAre("Neg", "Neg"));
  EXPECT_THAT(notes, ElementsAre(HasSubstr("search.Soft takes its plain formula")));
}

// The registry keeps ties in the order of their registration, which is the linker's to choose.
TEST(Search, NoTwoBuiltInWaysTie) {
  for (const OpInfo& op : ListOps()) {
    for (const std::string_view processor : {std::string_view(), kAicore}) {
      std::set<std::tuple<Registration::Role, std::string, int>> ranks;
      for (const auto& way : FindExpanders(op.name, processor).ways) {
        if (way->origin == IrBuilderRegistry::Origin::kUser) continue;
        EXPECT_TRUE(ranks.emplace(way->role, way->processor, way->order).second)
            << op.name << ": " << way->ToString() << " needs a SetOrder";
      }
    }
  }
}

}  // namespace
}  // namespace expander
