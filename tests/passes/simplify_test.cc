// What simplification takes out of a graph for a device, and what it must leave in.
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph_walk.h"
#include "support/status.h"
#include "support/strings.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;
using Ops = std::vector<std::string>;

// Inputs whose names begin with "w" become random constants, positive ones if with "wp".
Graph Model(std::string_view inputs, std::string_view body) {
  Graph graph = Parse(Text("graph @main(", inputs, ") {\n", body, "\n}"));
  std::erase_if(graph.body.arguments, [&](ValueId id) {
    const auto& [name, type] = graph.value(id);
    if (!name.starts_with('w')) return false;
    const Tensor value =
        RandomTensor(type.dtype, Attr(*type.shape).as<ShapeVector>(),
                     name.starts_with("wsame") ? 0 : id, name.starts_with("wp") ? 0.5 : -2);
    graph.body.nodes.insert(graph.body.nodes.begin(),
                            {std::string(kConstantOp), {}, {id}, {{"value", value}}});
    return true;
  });
  return graph;
}

// Under guarded formulas it must give the same bits, and under plain ones nearly the same values.
Graph Simplified(const Graph& source, Formulas formulas = Formulas::kGuarded,
                 std::string_view target_name = "onnx") {
  Target target = TargetFrom(target_name);
  target.formulas = formulas;
  Graph result = ValueOrThrow(Expand(source, target));
  ThrowUnlessOk(Verify(result));
  std::vector<Tensor> inputs;
  for (const ValueId id : source.body.arguments) {
    ShapeVector shape;
    for (const SymInt& dim : *source.type(id).shape)
      shape.push_back(dim.is_constant() ? dim.constant() : 3);
    inputs.push_back(RandomTensor(source.type(id).dtype, shape, 100 + id));
  }
  const std::vector<Tensor> expected = RunOn(Backend::kInterp, source, inputs);
  const std::vector<Tensor> actual = RunOn(Backend::kInterp, result, inputs);
  const double tolerance = formulas == Formulas::kPlain ? 2e-5 : 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(AllClose(actual[i], expected[i], tolerance, tolerance));
  }
  return result;
}

Ops Left(std::string_view inputs, std::string_view body, Formulas formulas = Formulas::kGuarded) {
  return OpsIn(Simplified(Model(inputs, body), formulas));
}

TEST(Simplify, FoldsConstantsOfAnySize) {
  EXPECT_THAT(Left("%x: f32[2, 130], %w: f32[140, 130]", R"(
      %t = onnx.Transpose(%w) %n = onnx.Neg(%t) %y = onnx.MatMul(%x, %n) return %y)"),
              ElementsAre("onnx.MatMul"));
}

TEST(Simplify, NeitherWidensNorBlowsUpNorCopiesAWeight) {
  EXPECT_THAT(Left("%w: f16[130, 130]", "%y = onnx.Cast(%w) {to = 1} return %y"),
              ElementsAre("onnx.Cast"));
  EXPECT_THAT(Left("%w: f32[130, 1], %w2: f32[130]", "%y = onnx.Add(%w, %w2) return %y"),
              ElementsAre("onnx.Add"));
  EXPECT_THAT(Left("%x: f32[130], %w: f32[130, 130]",
                   "%t = onnx.Transpose(%w) %y = onnx.Add(%x, %w) return %y, %t"),
              ElementsAre("onnx.Transpose", "onnx.Add"));
}

TEST(Simplify, SharesEqualWeightsAndEqualNodesOfTheSource) {
  EXPECT_THAT(Left("%x: f32[300], %wsame: f32[300], %wsame2: f32[300], %w: f32[300]", R"(
      %a = onnx.Mul(%x, %wsame) %b = onnx.Mul(%x, %wsame2) %c = onnx.Mul(%x, %w)
      %y = onnx.Sum(%a, %b, %c) return %y)"),
              ElementsAre("onnx.Mul", "onnx.Mul", "onnx.Sum"));
}

TEST(Simplify, TellsApartWeightsThatDifferOnlyInTheMiddle) {
  Graph graph = Model("%x: f32[999], %wsame: f32[999], %wsame2: f32[999]",
                      "%a = onnx.Mul(%x, %wsame) %b = onnx.Mul(%x, %wsame2) return %a, %b");
  AttrOf<Tensor>(graph.body.nodes.front(), "value").SetDouble(500, 7);
  EXPECT_THAT(OpsIn(Simplified(graph)), ElementsAre("onnx.Mul", "onnx.Mul"));
}

TEST(Simplify, NeverMergesRandomOps) {
  const Graph graph = Expanded(R"(graph @main(%x: f32[4]) {
      %a = onnx.RandomNormalLike(%x) %b = onnx.RandomNormalLike(%x) return %a, %b })",
                               "onnx");
  EXPECT_THAT(OpsIn(graph), ElementsAre("onnx.RandomNormalLike", "onnx.RandomNormalLike"));
}

TEST(Simplify, MergesMovementsInARow) {
  const auto left = [](std::string_view body) {
    return Left("%x: f32[4, 6, 10], %w: f32[]", Text(body, " return %y"));
  };
  EXPECT_EQ(left("%a = Reshape(%x) {shape = [24, 10]} %y = onnx.Flatten(%a) {axis = 0}"),
            Ops{"onnx.Reshape"});
  EXPECT_EQ(left("%a = onnx.Transpose(%x) %y = onnx.Transpose(%a) {perm = [1, 0, 2]}"),
            Ops{"onnx.Transpose"});
  EXPECT_EQ(left(R"(%a = StridedSlice(%x) {begin = [1, 0, 1], end = [4, 6, -1], strides = [1, 1, 2]}
                    %y = StridedSlice(%a) {begin = [0, 5, 1], end = [9, 0, 9], strides = [2, -1, 2]})"),
            Ops{"onnx.Slice"});
  EXPECT_EQ(left(R"(%a = Pad(%x, %w) {before = [1, 0, 0], after = [0, 2, 0]}
                    %y = Pad(%a, %w) {before = [1, 1, 0], after = [0, 0, 3]})"),
            Ops{"onnx.Pad"});
  EXPECT_EQ(left("%a = onnx.Concat(%x, %x) {axis = 2} %y = onnx.Concat(%x, %a) {axis = -1}"),
            Ops{"onnx.Concat"});
  EXPECT_EQ(left("%a = onnx.Cast(%x) {to = 11} %y = onnx.Cast(%a) {to = 10}"), Ops{"onnx.Cast"});
  EXPECT_EQ(left(R"(%a = Reshape(%x) {shape = [24, 10]} %r = onnx.Relu(%a) %m = Mul(%r, %w)
                    %y = Reshape(%m) {shape = [4, 6, 10]})"),
            (Ops{"onnx.Relu", "onnx.Mul"}));
}

TEST(Simplify, DropsEmptyOperandsOfAConcatenation) {
  const Graph result = Simplified(Model("%x: f32[2, 3], %past: f32[2, 0]",
                                        "%y = onnx.Concat(%x, %past, %x) {axis = 1} return %y"));
  EXPECT_EQ(result.body.nodes.back().operands.size(), 2U);
}

TEST(Simplify, KeepsAPadAfterACropAndACastThatNarrows) {
  EXPECT_EQ(Left("%x: f32[6], %w: f32[]", R"(%a = Pad(%x, %w) {before = [-2], after = [0]}
                %y = Pad(%a, %w) {before = [2], after = [0]} return %y)")
                .size(),
            2U);
  EXPECT_EQ(Left("%x: f32[6]", "%a = onnx.Cast(%x) {to = 10} %y = onnx.Cast(%a) {to = 1} return %y")
                .size(),
            2U);
}

TEST(Simplify, SinksTransposesUntilTheyCancel) {
  // A residual block as converters from channels-last frameworks write it.
  EXPECT_THAT(Left("%x: f32[n, 3, 4, 5], %w: f32[3, 3, 1, 1], %w2: f32[3]", R"(
      %a = onnx.Transpose(%x) {perm = [0, 2, 3, 1]} %b = onnx.Add(%a, %w2) %s = onnx.Sigmoid(%b)
      %c = onnx.Transpose(%s) {perm = [0, 3, 1, 2]} %d = onnx.Conv(%c, %w)
      %e = onnx.Transpose(%d) {perm = [0, 2, 3, 1]} %f = onnx.Add(%e, %s)
      %g = onnx.Concat(%f, %b) {axis = -1} %h = ReduceMax(%g) {axis = [1], keepdims = true}
      %y = onnx.Transpose(%h) {perm = [0, 3, 1, 2]} return %y)"),
              ElementsAre("onnx.Add", "onnx.Sigmoid", "onnx.Conv", "onnx.Add", "onnx.Concat",
                          "onnx.ReduceMax"));
}

TEST(Simplify, LeavesTransposesThatWouldNotCancel) {
  EXPECT_THAT(Left("%x: f32[3, 3]", R"(%a = onnx.Transpose(%x) %r = onnx.Relu(%a)
      %s = onnx.Softmax(%r) %y = onnx.Transpose(%s) return %y)"),
              ElementsAre("onnx.Transpose", "onnx.Relu", "onnx.Softmax", "onnx.Transpose"));
}

TEST(Simplify, DropsShapeArithmeticThatAReshapeCanDoWithout) {
  EXPECT_THAT(Left("%x: f32[n, 6]", R"(
      %zero = Constant() {value = i64[1](0)} %rest = Constant() {value = i64[2](2, 3)}
      %s = onnx.Shape(%x) %n = onnx.Gather(%s, %zero) %shape = onnx.Concat(%n, %rest) {axis = 0}
      %y = onnx.Reshape(%x, %shape) return %y)"),
              ElementsAre("onnx.Reshape"));
}

constexpr char kLayerInputs[] =
    "%x: f32[n, 4, 5, 5], %w: f32[4, 2, 3, 3], %wb: f32[4], %wg: f32[4], %wm: f32[4], %wp: f32[4]";

TEST(Simplify, FoldsBatchNormIntoAConvolutionOnlyUnderPlainFormulas) {
  for (const std::string op : {"onnx.Conv", "onnx.ConvTranspose"}) {
    const std::string body = Text("%c = ", op, R"((%x, %w) {group = 2}
        %y = onnx.BatchNormalization(%c, %wg, %wb, %wm, %wp) return %y)");
    EXPECT_THAT(Left(kLayerInputs, body, Formulas::kPlain), ElementsAre(op));
    EXPECT_THAT(Left(kLayerInputs, body), ElementsAre(op, "onnx.BatchNormalization"));
  }
}

TEST(Simplify, DoesNotFoldIntoALayerWhoseResultIsUsedElsewhereOrAlongAnotherAxis) {
  EXPECT_EQ(Left(kLayerInputs, R"(%c = onnx.Conv(%x, %w) {group = 2}
      %y = onnx.BatchNormalization(%c, %wg, %wb, %wm, %wp) return %y, %c)",
                 Formulas::kPlain)
                .size(),
            2U);
  EXPECT_EQ(Left("%x: f32[1, 2, 4, 4], %w: f32[4, 2, 1, 1], %wg: f32[4]",
                 "%c = onnx.Conv(%x, %w) %y = onnx.Mul(%c, %wg) return %y", Formulas::kPlain)
                .size(),
            2U);
}

TEST(Simplify, FoldsScalesAndBiasesIntoProducts) {
  constexpr char kTail[] =
      "%a = onnx.Add(%wb, %p) %m = onnx.Div(%a, %wp) %y = onnx.Sub(%m, %wb) return %y";
  const auto left = [&](std::string_view types, std::string_view product) {
    return Left(Text(types, ", %wb: f32[4], %wp: f32[4]"), Text(product, kTail), Formulas::kPlain);
  };
  EXPECT_EQ(left("%x: f32[n, 3], %w: f32[3, 4]", "%p = onnx.MatMul(%x, %w)"), Ops{"onnx.Gemm"});
  EXPECT_EQ(
      left("%x: f32[n, 3], %w: f32[4, 3]", "%p = onnx.Gemm(%x, %w) {transB = 1, alpha = 2.0}"),
      Ops{"onnx.Gemm"});
  EXPECT_EQ(left("%x: f32[n, 2, 3], %w: f32[3, 4]", "%p = onnx.MatMul(%x, %w)"),
            (Ops{"onnx.MatMul", "onnx.Add"}));
}

TEST(Simplify, FoldsZeroPaddingIntoAConvolution) {
  EXPECT_THAT(Left(kLayerInputs, R"(%pads = Constant() {value = i64[8](0, 0, 1, 0, 0, 0, 2, 1)}
      %p = onnx.Pad(%x, %pads) %y = onnx.Conv(%p, %w, %wb) {group = 2, pads = [1, 1, 0, 0]} return %y)",
                   Formulas::kPlain),
              ElementsAre("onnx.Conv"));
}

TEST(Simplify, KeepsAMergeThatTheTargetWouldRefuseApart) {
  const Graph source = Model("%x: f32[2, 3, 4]", R"(%a = Transpose(%x) {perm = [1, 0, 2]}
      %y = Transpose(%a) {perm = [0, 2, 1]} return %y)");
  Target target = TargetFrom("primitives");
  target.is_legal = [](const Call& call) {
    return call.op == "Transpose" &&
           call.attrs.at("perm").as<ShapeVector>() != ShapeVector{1, 2, 0};
  };
  EXPECT_THAT(OpsIn(ValueOrThrow(Expand(source, target))), ElementsAre("Transpose", "Transpose"));
}

TEST(Simplify, TransposesAQuantisedWeightBeforeItIsDequantised) {
  const Graph result = Simplified(Model("%x: f32[2, 3], %w: i8[4, 3], %wp: f32[4], %wz: i8[4]", R"(
      %d = onnx.DequantizeLinear(%w, %wp, %wz) {axis = 0} %t = onnx.Transpose(%d)
      %y = onnx.MatMul(%x, %t) return %y)"));
  EXPECT_THAT(OpsIn(result), ElementsAre("onnx.DequantizeLinear", "onnx.MatMul"));
}

TEST(Simplify, LeavesEachQuantisedOpItsOwnConversions) {
  EXPECT_THAT(Left("%q: i8[4], %wp: f32[], %w: i32[4]", R"(
      %a = onnx.DequantizeLinear(%q, %wp) %b = onnx.DequantizeLinear(%q, %wp)
      %bias = onnx.DequantizeLinear(%w, %wp) %y = onnx.Add(%a, %bias) %z = onnx.Relu(%b) return %y, %z)"),
              UnorderedElementsAre("onnx.DequantizeLinear", "onnx.DequantizeLinear",
                                   "onnx.DequantizeLinear", "onnx.Add", "onnx.Relu"));
}

}  // namespace
}  // namespace expander
