#include <algorithm>
#include <string>

#include "testing/graphs.h"

namespace expander {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Fused {
  ptrdiff_t groups;
  std::string explanation;
};

Fused FuseBody(const std::string& inputs, const std::string& body,
               const std::string& outputs = "%y") {
  Fused fused{};
  const Graph graph =
      Expanded(Text("graph @main(", inputs, ") { ", body, " return ", outputs, " }"), "cpu",
               {.passes = {"expand", "simplify", "fuse"},
                .explain = [&](std::string_view line) { fused.explanation += line; }});
  fused.groups = std::ranges::count(graph.body.nodes, kFusedOp, &Operation::op);
  return fused;
}

TEST(Fuse, TheCompositesAreOneKernelEach) {
  for (const std::string dtype : {"f32", "f16"}) {
    for (const std::string shape : {"[512, 768]", "[batch, seq, 768]"}) {
      const std::string inputs =
          Text("%x: ", dtype, shape, ", %z: ", dtype, shape, ", %w: ", dtype, "[768]");
      for (const char* body :
           {"%y = Softmax(%x)", "%y = Softmax(%x) {axis = 0}", "%y = LogSoftmax(%x)",
            "%y = LayerNorm(%x, %w, %w)", "%y = RMSNorm(%x, %w)", "%y = Gelu(%x)",
            "%y = SwiGlu(%x, %z)", "%sum = Add(%x, %z) %y = LayerNorm(%sum, %w, %w)"}) {
        EXPECT_EQ(FuseBody(inputs, body).groups, 1) << inputs << ": " << body;
      }
    }
  }
}

TEST(Fuse, ANormSpelledOutInMetaOpsIsOneKernelToo) {
  EXPECT_EQ(FuseBody("%x: f32[n, 5, 7]", R"(
    %total = ReduceSum(%x) {axis = [1, 2], keepdims = true}
    %centred = Sub(%x, %total)
    %size = Abs(%centred)
    %largest = ReduceMax(%size) {axis = [1, 2], keepdims = true}
    %y = Div(%centred, %largest))")
                .groups,
            1);
}

TEST(Fuse, ReshapesDoNotCutAGroup) {
  EXPECT_EQ(FuseBody("%x: f32[n, 32, h, w], %s: f32[32]",
                     "%g = GroupNorm(%x, %s, %s) {groups = 8} %y = Silu(%g)")
                .groups,
            1);
}

TEST(Fuse, AGroupMayHaveSeveralResults) {
  EXPECT_EQ(FuseBody("%x: f32[n, 8], %z: f32[n, 8]",
                     "%sum = Add(%x, %z) %y, %mean = LayerNorm(%sum)", "%y, %sum, %mean")
                .groups,
            1);
}

TEST(Fuse, ReductionsOverTheSameAxesShareASweep) {
  const auto both = [](const char* axis) {
    return Text("%y = ReduceSum(%x) {axis = [0]} %z = ReduceMax(%x) {axis = [", axis, "]}");
  };
  EXPECT_EQ(FuseBody("%x: f32[n, n]", both("0"), "%y, %z").groups, 1);
  EXPECT_EQ(FuseBody("%x: f32[n, n]", both("1"), "%y, %z").groups, 2);
}

TEST(Fuse, AProductReadsThroughViewsAndTakesAnEpilogue) {
  EXPECT_EQ(FuseBody("%a: f32[8, n], %b: f32[8, 16], %c: f32[16]", R"(
    %turned = Transpose(%a) {perm = [1, 0]}
    %product = MatMul(%turned, %b)
    %biased = Add(%product, %c)
    %y = Gelu(%biased))")
                .groups,
            1);
}

TEST(Fuse, SaysWhyNeighboursStayApart) {
  const Fused product =
      FuseBody("%x: f32[n, 8], %w: f32[8, 8]", "%e = Exp(%x) %y = MatMul(%e, %w)");
  EXPECT_EQ(product.groups, 2);
  EXPECT_THAT(product.explanation, HasSubstr("a product reads each element many times"));
  const Fused crossed =
      FuseBody("%x: f32[6, 8]", "%rows = ReduceSum(%x) {axis = [1]} %y = ReduceMax(%rows)");
  EXPECT_EQ(crossed.groups, 2);
  EXPECT_THAT(crossed.explanation, HasSubstr("it reduces other axes"));
}

TEST(Fuse, ALongChainOfRowOpsIsCutIntoKernelsOfAFewSweeps) {
  std::string body;
  for (int i = 0; i < 40; ++i) body += Text("%x", i + 1, " = Softmax(%x", i, ") ");
  EXPECT_THAT(FuseBody("%x0: f32[n, 64]", body, "%x40").groups,
              testing::AllOf(testing::Ge(4), testing::Le(10)));
}

TEST(Simplify, MergesEqualNodesAndDropsThoseThatUndoEachOther) {
  EXPECT_THAT(OpsIn(Expanded(R"(graph @main(%x: f16[2, 3]) {
    %wide = Cast(%x) {dst_type = f32}
    %same = Cast(%wide) {dst_type = f16}
    %turned = Transpose(%same) {perm = [1, 0]}
    %back = Transpose(%turned) {perm = [1, 0]}
    %a = Exp(%back)
    %b = Exp(%x)
    %y = Add(%a, %b)
    return %y })")),
              ElementsAre("Exp", "Add"));
}

TEST(Simplify, KeepsWhatCouldChangeABit) {
  EXPECT_THAT(OpsIn(Expanded(R"(graph @main(%x: f32[2]) {
    %narrow = Cast(%x) {dst_type = f16}
    %wide = Cast(%narrow) {dst_type = f32}
    %plus = Add(%wide, f32[](0.0))
    %y = Mul(%plus, f32[](0.0))
    return %y })")),
              ElementsAre("Cast", "Cast", "Add", "Mul"));
}

}  // namespace
}  // namespace expander
