#include <string>
#include <vector>

#include "support/status.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::AllOf;
using testing::HasSubstr;

EXPANDER_BACKEND_SUITE(Executables);

TEST_P(Executables, NewSizesCompileNoNewKernel) {
  const Graph graph =
      Parse(R"(graph @main(%x: f32[batch, seq, 8], %w: f32[8, width], %shape: i64[2]) {
    %product = MatMul(%x, %w)
    %soft = Softmax(%product)
    %y = Reshape(%soft, %shape)
    return %y })");
  size_t compiled = 0;
  const Executable executable =
      ValueOrThrow(Compile(graph, backend(), {.progress = [&](size_t, size_t) { ++compiled; }}));
  const size_t at_first = compiled;
  EXPECT_EQ(at_first, executable.stats().kernels_loaded);
  for (const auto& [batch, seq, width] :
       {std::array<int64_t, 3>{2, 3, 5}, {1, 1, 1}, {3, 0, 4}, {1, 37, 130}, {2, 3, 5}}) {
    const std::vector inputs = {RandomTensor(DType::kF32, {batch, seq, 8}, 1),
                                RandomTensor(DType::kF32, {8, width}, 2),
                                I64({2}, {batch * seq, width})};
    EXPECT_TRUE(AllClose(ValueOrThrow(executable.Run(inputs))[0],
                         RunOn(Backend::kInterp, graph, inputs)[0], 1e-4));
  }
  EXPECT_EQ(compiled, at_first);
  EXPECT_EQ(executable.stats().kernels_loaded, at_first);
}

TEST_P(Executables, AnInputThatABodyNeedsGetsAProgramForEachValue) {
  const Executable executable =
      ValueOrThrow(Compile(Parse("graph @main(%x: f32[2, 2], %axes: i64[1]) { %y = "
                                 "onnx.ReduceSum(%x, %axes) {keepdims = 0} return %y }"),
                           backend()));
  const Tensor x = F32({2, 2}, {1, 2, 3, 4});
  // The caller may well reuse its tensor.
  Tensor axes = I64({1}, {0});
  for (int round = 0; round < 2; ++round) {
    axes.SetInt(0, 0);
    EXPECT_EQ(ValueOrThrow(executable.Run({x, axes}))[0], F32({2}, {4, 6}));
    axes.SetInt(0, 1);
    EXPECT_EQ(ValueOrThrow(executable.Run({x, axes}))[0], F32({2}, {3, 7}));
  }
}

TEST_P(Executables, AnIndexOutOfRangeIsAnErrorAndTheNextRunWorks) {
  const Executable executable =
      ValueOrThrow(Compile(Parse(R"(graph @main(%table: f32[rows, 2], %ids: i64[2]) {
    %picked = Gather(%table, %ids) {axis = 0}
    return %picked })"),
                           backend()));
  const Tensor table = F32({2, 2}, {1, 2, 3, 4});
  for (const int64_t bad : {int64_t{2}, int64_t{-3}, int64_t{1} << 40}) {
    EXPECT_THAT(std::string(executable.Run({table, I64({2}, {0, bad})}).status().message()),
                AllOf(HasSubstr("node \"picked\""),
                      HasSubstr(Text("the index ", bad, " is out of range for size 2"))));
  }
  EXPECT_FALSE(executable.Run({Tensor(DType::kF32, {0, 2}), I64({2}, {0, 0})}).ok());
  EXPECT_EQ(ValueOrThrow(executable.Run({table, I64({2}, {-1, 0})}))[0], F32({2, 2}, {3, 4, 1, 2}));
}

TEST_P(Executables, AnIndexThatPicksNothingIsNotChecked) {
  for (const char* rows : {"0", "rows"}) {
    const std::string xir = Text("graph @main(%table: f32[", rows, R"(, 2], %id: i64[]) {
      %picked = Gather(%table, %id) {axis = 1}
      %sum = ReduceSum(%picked) {keepdims = false}
      return %sum })");
    EXPECT_EQ(RunOn(backend(), xir, {Tensor(DType::kF32, {0, 2}), I64({}, {5})})[0], F32({}, {0}));
  }
}

TEST_P(Executables, SizesThatMustAgreeAreCheckedWhenTheyAreKnown) {
  const Tensor two(DType::kF32, {2});
  const Tensor three(DType::kF32, {3});
  EXPECT_THAT(
      RunError(backend(), "graph @main(%a: f32[m], %b: f32[n]) { %sum = Add(%a, %b) return %sum }",
               {two, three}),
      AllOf(HasSubstr("node \"sum\""), HasSubstr("do not broadcast")));
  EXPECT_THAT(
      RunError(backend(), "graph @main(%a: f32[n], %b: f32[n]) { %sum = Add(%a, %b) return %sum }",
               {two, three}),
      HasSubstr("input \"b\": expected f32[n] where n is 2"));
}

TEST_P(Executables, EarlierOutputsSurviveLaterRunsAndTheExecutable) {
  std::vector<Tensor> kept;
  {
    const Executable executable = ValueOrThrow(
        Compile(Parse("graph @main(%x: f32[2]) { %y = Neg(%x) return %y }"), backend()));
    for (const double value : {1, 2, 3, 4})
      kept.push_back(ValueOrThrow(executable.Run({F32({2}, {value, value})}))[0]);
  }
  for (int i = 0; i < 4; ++i) EXPECT_EQ(kept[i], F32({2}, {-1.0 - i, -1.0 - i}));
}

TEST_P(Executables, ALoopStacksMoreTripsThanItFirstHadRoomFor) {
  const std::string xir = R"(graph @main(%trips: i64[], %x: i64[2]) {
    %last, %all = Loop(%trips, bool[](true), %x)
      ^body(%i: i64[], %go: bool[], %sum: i64[2]) {
        %next = Add(%sum, %i)
        return %go, %next, %sum
      }
    return %last, %all })";
  const std::vector<Tensor> six = RunOn(backend(), xir, {I64({}, {6}), I64({2}, {0, 100})});
  EXPECT_EQ(six[0], I64({2}, {15, 115}));
  EXPECT_EQ(six[1], I64({6, 2}, {0, 100, 0, 100, 1, 101, 3, 103, 6, 106, 10, 110}));
  EXPECT_EQ(RunOn(backend(), xir, {I64({}, {0}), I64({2}, {0, 100})})[1].shape(),
            (ShapeVector{0, 2}));
}

TEST_P(Executables, HalfPrecisionStorageSparesTheWorkingValuesOfAnOp) {
  // The transposition puts the variance, which is far past f16's range, into a kernel of its own.
  const Graph graph = Parse(R"(graph @main(%x: f32[4, 64, 40]) {
    %normal = GroupNorm(%x) {groups = 32}
    %turned = Transpose(%normal) {perm = [2, 1, 0]}
    %y = Softmax(%turned)
    return %y })");
  const Tensor x = RandomTensor(DType::kF32, {4, 64, 40}, 1, -2e5, 2e5);
  const Executable executable = ValueOrThrow(Compile(graph, backend(), {.store_f16 = true}));
  EXPECT_TRUE(
      AllClose(ValueOrThrow(executable.Run({x}))[0], RunOn(Backend::kInterp, graph, {x})[0], 1e-2));
}

TEST_P(Executables, WhatCannotRunIsRefusedByItsOp) {
  EXPECT_THAT(
      RunError(backend(), "graph @main(%x: string[2]) { %y = onnx.StringConcat(%x, %x) return %y }",
               {}),
      AllOf(HasSubstr("onnx.StringConcat"), HasSubstr("input \"x\" is string[2]")));
  EXPECT_THAT(
      RunError(backend(), "graph @main(%x: f32[2]) { %y = com.example.Op(%x) return %y }", {}),
      AllOf(HasSubstr("com.example.Op"), testing::Not(HasSubstr("--keep"))));
}

TEST_P(Executables, ARangeWithAStepOfZeroIsAnError) {
  const std::string xir =
      "graph @main(%step: i64[]) { %y = onnx.Range(i64[](0), i64[](5), %step) return %y }";
  EXPECT_EQ(RunOn(backend(), xir, {I64({}, {2})})[0], I64({3}, {0, 2, 4}));
  EXPECT_THAT(RunError(backend(), xir, {I64({}, {0})}), HasSubstr("RequireNonZeroDivisor"));
}

TEST(CpuExecutable, ReusesTheMemoryOfAnOutputThatWasDropped) {
  const Executable executable = ValueOrThrow(
      Compile(Parse("graph @main(%x: f32[n]) { %y = Neg(%x) return %y }"), Backend::kCpu));
  const Tensor x(DType::kF32, {1000});
  const std::byte* first = ValueOrThrow(executable.Run({x}))[0].data();
  EXPECT_EQ(ValueOrThrow(executable.Run({x}))[0].data(), first);
}

}  // namespace
}  // namespace expander
