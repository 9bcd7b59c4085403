#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "expander/ir_builder.h"
#include "support/status.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

REG_EXPANDER_FUNC("driver.Double").Takes("x").SetBody(BODYFUNC(ib) { return {ib->input(0) * 2}; });
REG_EXPANDER_FUNC("driver.Double").AsAlternative("sum").SetBody(BODYFUNC(ib) {
  return {ib->input(0) + ib->input(0)};
});
REG_EXPANDER_FUNC("driver.Double").ForProcessor("aicore").SetBody(BODYFUNC(ib) {
  return {ib->input(0) / 0.5};
});
REG_EXPANDER_FUNC("driver.Pair").Takes("x").SetBody(BODYFUNC(ib) {
  return {-ib->input(0), ib->Cos(ib->input(0))};
});
REG_EXPANDER_FUNC("driver.FirstOfPair").SetBody(BODYFUNC(ib) {
  return {ib->Apply("driver.Pair", ib->inputs())};
});
REG_EXPANDER_FUNC("driver.Inner").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->Sqrt(ib->input(0))};
});
REG_EXPANDER_FUNC("driver.Outer").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->Exp(ib->Apply("driver.Inner", ib->inputs()))};
});
// A built-in op that no other test expands for this processor.
REG_EXPANDER_FUNC("Softsign").ForProcessor("aicore").SetBody(BODYFUNC(ib) {
  if (ib->input(0)->rank() != 3) return ib->Decline("only rank 3");
  return {ib->Floor(ib->input(0))};
});

// The definition calls its sub-graph in f64, and the alternative in the operand's own dtype.
REG_EXPANDER_FUNC("driver.Map").Takes("x; body").SetBody(BODYFUNC(ib) {
  const auto wide = ib->attr<Region>("body").body({ib->Cast(ib->input(0), DType::kF64)});
  return {ib->Cast(wide[0], ib->input(0)->dtype())};
});
REG_EXPANDER_FUNC("driver.Map").AsAlternative("narrow").SetBody(BODYFUNC(ib) {
  return ib->attr<Region>("body").body(ib->inputs());
});

REG_EXPANDER_FUNC("driver.Comma").Takes("x, beta=1.0").SetBody(BODYFUNC(ib) {
  return {ib->input(0) * ib->attr<double>("beta")};
});
REG_EXPANDER_FUNC("driver.Typo").Takes("x; beta=1.0").SetBody(BODYFUNC(ib) {
  return {ib->input(0) * ib->attr<double>("bta")};
});

std::string OneOp(const std::string& op, const std::string& type = "f32[n]") {
  return Text("graph @main(%x: ", type, ") { %y = ", op, "(%x) return %y }");
}

TensorType ResultType(const Graph& graph) { return graph.type(graph.body.results.front()); }

TEST(Driver, TakesTheFirstWayThatReachesTheTarget) {
  EXPECT_THAT(OpsIn(Expanded(OneOp("driver.Double"))), ElementsAre("Mul"));
  EXPECT_THAT(OpsIn(Expanded(OneOp("driver.Double"), "Add\n")), ElementsAre("Add"));
  EXPECT_THAT(OpsIn(Expanded(OneOp("driver.Double"), "aicore")), ElementsAre("Div"));
  EXPECT_THAT(OpsIn(Expanded(OneOp("driver.Double"), "Mul\ndriver.Double\n")),
              ElementsAre("driver.Double"));
}

TEST(Driver, PointsOutASlipInARegistration) {
  EXPECT_THAT(ExpandError(OneOp("driver.Comma")), HasSubstr("attributes come after a semicolon"));
  EXPECT_THAT(ExpandError(OneOp("driver.Typo")), HasSubstr("bta is required; did you mean beta?"));
}

TEST(Driver, AnIllegalOpThatNoResultNeedsDoesNotMatter) {
  EXPECT_THAT(OpsIn(Expanded(OneOp("driver.FirstOfPair"), "Neg\n")), ElementsAre("Neg"));
}

TEST(Driver, WidensOnceAtTheOutermostOpAndOnlyWhereTheTargetCan) {
  EXPECT_THAT(OpsIn(Expanded(OneOp("driver.Outer", "f16[n]"))),
              ElementsAre("Cast", "Sqrt", "Exp", "Cast"));
  EXPECT_THAT(OpsIn(Expanded(OneOp("driver.Outer", "f16[n]"), "Sqrt f16\nExp f16\n")),
              ElementsAre("Sqrt", "Exp"));
}

TEST(Driver, AUsersExpanderComesFirstAndTheBuiltInOneServesWhereItDeclines) {
  std::string log;
  const ExpandOptions options{.explain = [&](std::string_view line) { log += line; }};
  EXPECT_THAT(OpsIn(Expanded(OneOp("Softsign", "f32[1, 2, 3]"), "aicore", options)),
              ElementsAre("Floor"));
  EXPECT_THAT(log, HasSubstr("expanded by the user's definition for \"aicore\""));
  EXPECT_THAT(OpsIn(Expanded(OneOp("Softsign"), "aicore", options)), Contains("Abs"));
  EXPECT_THAT(log, HasSubstr("declined: Softsign: only rank 3"));
}

TEST(Driver, MutualRulesEndInAnError) {
  EXPECT_THAT(ExpandError(OneOp("Sqrt"), "Mul\nReciprocal\n"),
              HasSubstr("cannot make Sqrt(f32[n]) legal"));
}

TEST(Driver, ReportsEveryStuckOpWithItsChainAndARemedy) {
  const std::string xir = R"(graph @main(%x: f64[n]) {
    %a = onnx.Sin(%x)
    %b = onnx.Exp(%a)
    %unused = onnx.Cos(%x)
    return %b })";
  EXPECT_THAT(ExpandError(xir, "onnx.Exp f16 f32\n"),
              AllOf(HasSubstr("node \"a\": cannot make onnx.Sin(f64[n]) legal"),
                    HasSubstr("onnx.Exp -> Exp(f64): the target takes onnx.Exp for f16, f32 only"),
                    HasSubstr("add \"onnx.Exp f64\" to the target, or pass --keep onnx.Exp"),
                    Not(HasSubstr("unused"))));
  EXPECT_THAT(OpsIn(Expanded(xir, "onnx.Exp f32\n", {.partial = true})),
              ElementsAre("onnx.Sin", "onnx.Exp"));
}

TEST(Driver, AStuckOpInASubGraphLetsTheOwnersAlternativesBeTried) {
  const std::string xir = R"(graph @main(%x: f32[n]) {
    %y = driver.Map(%x) ^body(%element: f32[n]) { %sine = Sin(%element) return %sine }
    return %y })";
  EXPECT_THAT(OpsIn(Expanded(xir, "Cast\nSin f32\n")), Contains("Sin"));
  EXPECT_THAT(ExpandError(xir, "Cast\n"),
              AllOf(HasSubstr("cannot make Sin"), Not(HasSubstr("cannot make driver.Map"))));
}

TEST(Driver, ALoopIsNotBlamedForAnOpInItsBody) {
  EXPECT_THAT(ExpandError(R"(graph @main(%x: f32[2], %trips: i64[]) {
    %y = Loop(%trips, bool[](true), %x)
      ^body(%i: i64[], %go: bool[], %last: f32[2]) { %next = acme.Blur(%last) return %go, %next }
    return %y })"),
              AllOf(HasSubstr("--keep acme.Blur"), Not(HasSubstr("--keep Loop"))));
}

TEST(Driver, TransposesMergeOnlyIntoAnOrderThatTheTargetTakes) {
  const std::string xir = R"(graph @main(%x: f32[2, 3, 4]) {
    %a = Transpose(%x) {perm = [0, 2, 1]}
    %y = Transpose(%a) {perm = [1, 0, 2]}
    return %y })";
  EXPECT_THAT(OpsIn(Expanded(xir)), ElementsAre("Transpose"));
  EXPECT_THAT(OpsIn(Expanded(xir, "Transpose perm=[0,2,1]\nTranspose perm=[1,0,2]\n")),
              ElementsAre("Transpose", "Transpose"));
}

TEST(Driver, ALongListOfSizesIsCompiledIn) {
  const std::string xir = "graph @main(%x: f32[n], %sizes: i64[70]) { %y" + [] {
    std::string more;
    for (int i = 1; i < 70; ++i) more += Text(", %y", i);
    return more;
  }() + " = onnx.Split(%x, %sizes) return %y69 }";
  const std::vector inputs = {Tensor(DType::kF32, {140}), I64({70}, ShapeVector(70, 2))};
  EXPECT_EQ(RunOn(Backend::kInterp, xir, inputs)[0].shape(), ShapeVector{2});
}

TEST(Driver, LegalityGoesByRankAndAttribute) {
  const std::string target =
      "onnx.Softmax rank<=2 axis=-1\nReduceMax\nReduceSum\nSub\nExp\nMul\nReciprocal\n";
  EXPECT_THAT(OpsIn(Expanded(OneOp("onnx.Softmax", "f32[2, 3]"), target, {.onnx_opset = 17})),
              ElementsAre("onnx.Softmax"));
  EXPECT_THAT(OpsIn(Expanded(OneOp("onnx.Softmax", "f32[2, 3, 4]"), target)), Contains("Exp"));
  EXPECT_THAT(
      OpsIn(Expanded("graph @main(%x: f32[2, 3]) { %y = onnx.Softmax(%x) {axis = 0} return %y }",
                     target)),
      Contains("Exp"));
}

TEST(Driver, AnOpWithoutAnExpanderPassesWithItsDeclaredType) {
  const std::string xir =
      "graph @main(%x: f32[n]) { %a = acme.Blur(%x) : f32[n, 2]  %y = Relu(%a) return %y }";
  EXPECT_THAT(ExpandError(xir), HasSubstr("acme.Blur: there is no expander"));
  const Graph kept = Expanded(xir, "primitives", {.keep = {"acme.Blur"}});
  EXPECT_THAT(OpsIn(kept), ElementsAre("acme.Blur", "Maximum"));
  EXPECT_EQ(ResultType(kept).ToString(), "f32[n, 2]");
}

TEST(Driver, ShapePlumbingFoldsAway) {
  const Graph graph = Expanded(R"(graph @main(%x: f32[batch, seq, 6]) {
    %shape = onnx.Shape(%x)
    %leading = onnx.Gather(%shape, i64[2](0, 1))
    %count = onnx.ReduceProd(%leading)
    %target = onnx.Concat(%count, i64[2](-1, 2)) {axis = 0}
    %y = onnx.Reshape(%x, %target)
    return %y })");
  EXPECT_THAT(OpsIn(graph), ElementsAre("Reshape"));
  EXPECT_EQ(ResultType(graph).ToString(), "f32[batch*seq, 3, 2]");
}

TEST(Driver, SizesAreFollowedThroughFloatsOnlyWhileThatIsExact) {
  const auto scaled_by = [](const std::string& factor) {
    return Text(
        "graph @main(%x: f32[n]) { %n = Shape(%x) %f = Cast(%n) {dst_type = f32} %g = Mul(%f, "
        "f32[](",
        factor,
        ")) %h = Ceil(%g) %m = Cast(%h) {dst_type = i64} %y = BroadcastTo(f32[](1.0), %m) return "
        "%y }");
  };
  EXPECT_THAT(OpsIn(Expanded(scaled_by("0.5"))), ElementsAre("BroadcastTo"));
  // In f32, 10 * 0.3 rounds to 3, though the exact product of the two floats is above 3.
  EXPECT_EQ(RunOn(Backend::kInterp, scaled_by("0.3"), {Tensor(DType::kF32, {10})})[0].shape(),
            ShapeVector{3});
}

TEST(Driver, ArithmeticOnSizesStillRoundsAndWraps) {
  const std::string xir = R"(graph @main(%x: f32[n], %z: f32[m]) {
    %n = Shape(%x)
    %m = Shape(%z)
    %real_n = Cast(%n) {dst_type = f32}
    %real_m = Cast(%m) {dst_type = f32}
    %a = Div(%real_n, f32[](3.0))
    %b = Div(%real_m, f32[](3.0))
    %gap = Sub(%a, %b)
    %whole = Cast(%gap) {dst_type = i64}
    %narrow = Cast(%n) {dst_type = i32}
    %hash = Mul(%narrow, i32[](1103515245))
    %digits = Rem(%hash, i32[](1000))
    return %whole, %digits })";
  const std::vector<Tensor> results =
      RunOn(Backend::kInterp, xir, {Tensor(DType::kF32, {7}), Tensor(DType::kF32, {4})});
  EXPECT_EQ(results[0].GetInt(0), static_cast<int64_t>(7.0F / 3 - 4.0F / 3));
  EXPECT_EQ(results[1].GetInt(0), static_cast<int32_t>(7U * 1103515245U) % 1000);
}

TEST(Driver, TheSizeOfASliceOfASliceStaysSmall) {
  constexpr int64_t kEnd = INT64_MAX;
  for (const auto& [begin, end, left] :
       {std::array<int64_t, 3>{1, -1, 20}, {2, kEnd, 20}, {3, kEnd, 0}, {-7, kEnd, 7}}) {
    std::string xir = "graph @main(%x0: f32[n]) { ";
    for (int i = 0; i < 40; ++i) {
      xir += Text("%x", i + 1, " = StridedSlice(%x", i, ") {begin = [", begin, "], end = [", end,
                  "], strides = [1]} ");
    }
    EXPECT_EQ(
        RunOn(Backend::kInterp, xir + "return %x40 }", {Tensor(DType::kF32, {100})})[0].size(),
        left);
  }
}

TEST(Driver, NarrowWeightsAreNeitherWidenedNorBroadcast) {
  const Graph graph = Expanded(R"(graph @main() {
    %wide = Cast(f16[2](1.0, 2.0)) {dst_type = f32}
    %many = BroadcastTo(f32[](1.0)) {shape = [100, 100]}
    %folded = Add(f32[2](1.0, 2.0), f32[](1.0))
    return %wide, %many, %folded })");
  EXPECT_THAT(OpsIn(graph), ElementsAre("Cast", "BroadcastTo"));
}

TEST(Driver, AKnownConditionIsInlinedBeforeTheOtherBranchIsTyped) {
  EXPECT_THAT(OpsIn(Expanded(R"(graph @main(%x: f32[2]) {
    %y = If(bool[](true))
      ^then_branch() { %a = Neg(%x) return %a }
      ^else_branch() { %b = Squeeze(%x) return %b }
    return %y })")),
              ElementsAre("Neg"));
}

TEST(Driver, ACarriedSizeThatChangesBecomesASymbol) {
  const std::string xir = R"(graph @main(%trips: i64[], %x: f32[1, 3]) {
    %y = Loop(%trips, bool[](true), %x)
      ^body(%i: i64[], %go: bool[], %rows: f32[?, 3]) {
        %more = Concat(%rows, %x) {axis = 0}
        return %go, %more
      }
    return %y })";
  const Dims shape = *ResultType(Expanded(xir)).shape;
  EXPECT_EQ(shape[0].kind(), SymInt::Kind::kSymbol);
  EXPECT_EQ(shape[1], 3);
  EXPECT_EQ(RunOn(Backend::kInterp, xir, {I64({}, {4}), Tensor(DType::kF32, {1, 3})})[0].shape(),
            (ShapeVector{5, 3}));
}

TEST(Driver, OnlyAnInputCanBeAssignedAndOnlyOnce) {
  EXPECT_THAT(ExpandError("graph @main(%x: f32[2]) { %a = Neg(%x) %y = Assign(%a, %x) return %y }"),
              HasSubstr("only a graph input"));
  EXPECT_THAT(ExpandError("graph @main(%x: f32[2]) { %a = Neg(%x) %b = Assign(%x, %a) %y = "
                          "Assign(%x, %a) return %y }"),
              HasSubstr("assigned twice"));
}

TEST(Driver, AnUpdateIsNeverDeadCode) {
  const std::string xir =
      "graph @main(%w: f32[2], %x: f32[2]) { %unused = ms.AssignAdd(%w, %x) return %x }";
  for (const ExpandOptions& options :
       {ExpandOptions{.keep = {"ms.AssignAdd"}}, ExpandOptions{.passes = {"simplify"}}}) {
    const Graph kept = Expanded(xir, "primitives", options);
    EXPECT_THAT(OpsIn(kept), ElementsAre("ms.AssignAdd"));
    EXPECT_EQ(RunOn(Backend::kInterp, PrintXir(kept), {F32({2}, {1, 2}), F32({2}, {10, 20})}).at(1),
              F32({2}, {11, 22}));
  }
  EXPECT_THAT(ExpandError(xir, "Exp\n"), HasSubstr("cannot make ms.AssignAdd"));
}

TEST(Driver, AnAssignInABranchIsRefusedEvenIfNothingUsesTheBranch) {
  EXPECT_THAT(ExpandError(R"(graph @main(%c: bool[], %x: f32[2], %y: f32[2]) {
    If(%c) ^then_branch() { %a = Assign(%x, %y) return } ^else_branch() { return }
    return %y })"),
              HasSubstr("inside a sub-graph"));
}

TEST(Driver, AnInputThatIsCompiledInCanStillBeUpdated) {
  for (const char* update : {"%new = Assign(%axis, %next)", "update %axis = %next"}) {
    const Executable executable = ValueOrThrow(
        Compile(Parse(Text("graph @main(%axis: i64[1], %x: f32[1, 2]) { %y = ReduceSum(%x, %axis)",
                           " %next = Sub(%axis, i64[1](1)) ", update, " return %y }")),
                Backend::kInterp));
    const auto results = ValueOrThrow(executable.Run({I64({1}, {1}), F32({1, 2}, {3, 4})}));
    EXPECT_THAT(results[0].ToDoubles(), ElementsAre(7));
    EXPECT_EQ(results.at(1), I64({1}, {0}));
    EXPECT_THAT(executable.stats().updated_inputs, ElementsAre("axis"));
  }
}

TEST(Driver, NoNodeCanRebindTheSizeOfAnInput) {
  EXPECT_THAT(ExpandError(R"(graph @main(%x: f32[n], %k: i64[1]) {
    %shape = Shape(%x)
    %read = ReadSizes(%k, %shape)
    return %x, %read })"),
              HasSubstr("expected 1 operand"));
}

TEST(Driver, ABlockCannotReturnAnAbsentValue) {
  EXPECT_THAT(ExpandError(R"(graph @main(%x: f32[2]) {
    %nothing = Fused(_) ^body(%a: unknown) { return %a }
    %y = acme.Op(%x) : f32[2] ^inner() { return %nothing }
    return %y })"),
              HasSubstr("has no value"));
}

TEST(Driver, LaterPassesCopeWithOpsThatAreStuck) {
  const std::string sum =
      "graph @main(%x: f32[2, 3]) { %y = ReduceSum(%x) {axis = -1, keepdims = false} return %y }";
  EXPECT_THAT(OpsIn(Expanded(sum, "Add\n", {.partial = true, .passes = {"expand", "fuse"}})),
              Contains("ReduceSum"));
  const std::string turns = R"(graph @main(%x: f32[2, 3], %order: i64[2]) {
    %a = Transpose(%x, %order) : f32[3, 2]
    %y = Transpose(%a) {perm = [1, 0]} : f32[2, 3]
    return %y })";
  EXPECT_THAT(OpsIn(Expanded(turns, "primitives", {.passes = {"simplify"}})),
              ElementsAre("Transpose", "Transpose"));
}

TEST(Driver, NestedLoopsCountTowardsOneLimit) {
  std::string loops = "%y0 = Neg(%x)";
  for (int i = 1; i <= 30; ++i) {
    loops = Text("%y", i, " = Loop(i64[](2), _, %x) ^body(%i", i, ": i64[], %c", i, ": bool[], %v",
                 i, ": unknown) { ", loops, " %w", i, " = Concat(%v", i, ", %y", i - 1,
                 ") {axis = 0} return %c", i, ", %w", i, " }");
  }
  const std::string xir = "graph @main(%x: f32[2]) { " + loops + " return %y30 }";
  EXPECT_EQ(ExpandError(xir), "");
  // Unrolled, they have 2^30 trips.
  EXPECT_THAT(ExpandError(xir, "Neg\nConcat\n"), HasSubstr("makes more than"));
}

TEST(Driver, FoldingTakesNoTimeOverEmptyRows) {
  EXPECT_THAT(OpsIn(Expanded(R"(graph @main() {
    %y = Cumulate(f32[281474976710656, 0]()) {axis = 1, combine = "add"} return %y })")),
              ElementsAre());
}

TEST(Driver, ASettingAfterTheBodyStillCounts) {
  IrBuilderRegistry::RegHelper("driver.Late")
      .SetBody(BODYFUNC(ib) { return {-ib->input(0)}; })
      .ComputeInF32();
  EXPECT_THAT(OpsIn(Expanded(OneOp("driver.Late", "f16[n]"))), ElementsAre("Cast", "Neg", "Cast"));
}

}  // namespace
}  // namespace expander
