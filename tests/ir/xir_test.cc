// The text form, and the verifier behind it.
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "expander/expander.h"
#include "testing/files.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

Graph Reparsed(const Graph& graph) {
  const std::string text = PrintXir(graph);
  Graph again = Parse(text);
  EXPECT_EQ(PrintXir(again), text);
  return again;
}

Attr ReparsedAttr(const Attr& value) {
  GraphBuilder builder;
  builder.Output("y", builder.Op("Custom", {}, {{"value", value}}));
  return Reparsed(*builder.Build()).body.nodes[0].attrs.at("value");
}

std::string ParseError(const std::string& text) {
  return std::string(ParseXir(text, "m.xir").status().message());
}

// The body starts on line 3.
std::string BodyError(const std::string& body) {
  return ParseError("xir 1\ngraph @main(%x: f32[n, 4], %i: i64[2]) {\n" + body + "\n}");
}

std::string Repeated(const std::string& text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

TEST(Xir, StoredVersion1KeepsItsMeaning) {
  const Graph stored = Parse(ReadFile(ProjectPath("tests/ir/stored/version_1.xir")));
  for (const Graph& graph : {stored, Reparsed(stored)}) {
    EXPECT_EQ(graph.name, "stored model");
    EXPECT_THAT(graph.output_names, ElementsAre("y"));
    // 3 * min(x * [0.5, -2] + [1, 2], 3), then the count plus one.
    EXPECT_THAT(
        RunOn(Backend::kInterp, graph, {F32({2, 2}, {1, 2, 8, 0}), I64({}, {2}), I64({}, {7})}),
        ElementsAre(F32({4}, {4.5, -6, 9, 6}), I64({}, {8})));
  }
}

TEST(Xir, StoredTargetKeepsItsMeaning) {
  const std::string target = ReadFile(ProjectPath("tests/ir/stored/version_1.target"));
  const auto softmax = [](const std::string& type, int axis) {
    return Text("graph @main(%x: ", type, ") { %y = Softmax(%x) {axis = ", axis, "} return %y }");
  };
  EXPECT_THAT(OpsIn(Expanded(softmax("f16[2, 3]", -1), target)), ElementsAre("Softmax"));
  EXPECT_THAT(OpsIn(Expanded(softmax("f32[2, 3]", 0), target)), Contains("Exp"));
  EXPECT_THAT(OpsIn(Expanded(softmax("f32[2, 3, 4]", -1), target)), Contains("Exp"));
  EXPECT_THAT(ExpandError(softmax("f64[2, 3]", -1), target), HasSubstr("Exp"));
}

TEST(Xir, AttributesOfEveryKindSurvive) {
  const SymInt n = SymInt::Symbol("n");
  const std::vector<Attr> values = {true,
                                    INT64_MIN,
                                    INT64_MAX,
                                    1.0,
                                    -0.0,
                                    0.1,
                                    1e300,
                                    5e-324,
                                    INFINITY,
                                    -INFINITY,
                                    NAN,
                                    "",
                                    "f32",
                                    "a \"quoted\" \\ line\n\t\x01 größe",
                                    DType::kBF16,
                                    ShapeVector{},
                                    ShapeVector{-1, 2},
                                    std::vector<Attr>{ShapeVector{1}, "mixed", 2.5},
                                    -n,
                                    -FloorDiv(n, 2),
                                    Mod(n + 1, 3) * n,
                                    Bcast(n, SymInt::Symbol("a b")),
                                    SymInt::Symbol("nan"),
                                    SymInt::Symbol("f32"),
                                    SymInt::Symbol("min"),
                                    SymInt::Symbol("none")};
  for (const Attr& value : values) EXPECT_TRUE(ReparsedAttr(value) == value) << value.ToString();
}

TEST(Xir, TensorsKeepEveryBit) {
  const uint32_t nan_with_payload = 0x7FC00123;
  std::vector<Tensor> tensors = {F32({5}, {-0.0, NAN, -INFINITY, 1e-45, 0.1}),
                                 Tensor(DType::kF32, {}, &nan_with_payload, nullptr),
                                 Tensor::FromInts(DType::kU64, {2}, {-1, 0}),
                                 I64({2}, {INT64_MIN, INT64_MAX}), F32({0, 3}, {})};
  for (int id = 1; id <= static_cast<int>(kLastOnnxDType); ++id) {
    if (!IsNumeric(static_cast<DType>(id))) continue;
    for (const int64_t size : {6, 300}) {
      tensors.push_back(RandomTensor(static_cast<DType>(id), {size}, id, -9, 9));
    }
  }
  for (const Tensor& tensor : tensors) EXPECT_EQ(ReparsedAttr(tensor).as<Tensor>(), tensor);
}

TEST(Xir, AnyNameSurvives) {
  for (const std::string name : {"a b", "名前", "x\"\n}", "%", "0", "return", "update", "as",
                                 "named", "_", "f32", "#", "\xff"}) {
    GraphBuilder builder;
    const ValueId x = builder.Input(name, DType::kF32, {SymInt::Symbol(name)});
    builder.Op(name, {x}, {}, 0);
    builder.Output(name, builder.Op(name, {x}, {{name, 1}}));
    builder.Op(name, {x}, {}, 0);
    const Graph graph = Reparsed(*builder.Build());
    const ValueInfo& input = graph.value(graph.body.arguments[0]);
    EXPECT_EQ(input.name, name);
    EXPECT_EQ(input.type.shape->front().name(), name);
    EXPECT_THAT(OpsIn(graph), ElementsAre(name, name, name));
    EXPECT_THAT(graph.output_names, ElementsAre(name));
  }
}

TEST(Xir, EachQuestionMarkIsItsOwnSize) {
  const Graph graph = Parse("graph @main(%x: f32[?, ?]) { return %x }");
  const Dims& shape = *graph.type(graph.body.arguments[0]).shape;
  EXPECT_NE(shape[0], shape[1]);
}

TEST(Xir, ElidedWeightsLeaveOnlyTheirType) {
  GraphBuilder builder;
  builder.Output("w", builder.Constant(Tensor(DType::kF32, {100, 100})));
  EXPECT_THAT(PrintXir(*builder.Build(), {.elide_weights = true}), HasSubstr("f32[100, 100](...)"));
}

TEST(Xir, ErrorsGiveLineAndColumn) {
  EXPECT_EQ(BodyError("  %y = Neg(%z)\n  return %y").substr(0, 29),
            "m.xir:3:12: %z is not defined");
  EXPECT_EQ(BodyError("  %x = Neg(%x)\n  return %x"), "m.xir:3:3: %x is defined twice");
  EXPECT_THAT(BodyError("  %y = Neg(%x\n  return %y"), StartsWith("m.xir:4:3: expected"));
  EXPECT_THAT(BodyError("  %y = Op(%x) {a = \"open}"), StartsWith("m.xir:3:20: this string"));
  EXPECT_THAT(BodyError("  %y = Op(%x) {a = 1, a = 2}"), StartsWith("m.xir:3:23: the attribute a"));
  EXPECT_THAT(BodyError("  %y = Op(u8[1](256))"), StartsWith("m.xir:3:17: this number does not"));
  EXPECT_THAT(BodyError("  %y = Op(f32[3](1, 2))"), StartsWith("m.xir:3:17: f32[3] needs 3"));
  EXPECT_THAT(BodyError("  %y = Op(%x) : float[2]"), StartsWith("m.xir:3:17: expected a type"));
  EXPECT_THAT(ParseError("xir 2\n"), StartsWith("m.xir:1:5: this file has format version 2"));
}

TEST(Xir, TypeErrorsGiveLineAndColumnToo) {
  EXPECT_THAT(BodyError("  %y = Neg(%x)\n  %z = Add(%x, %i)\n  return %z"),
              AllOf(StartsWith("m.xir:4:3: "), HasSubstr("f32[n, 4] and i64[2]")));
}

TEST(Xir, EveryTruncationIsRefused) {
  const std::string text = ReadFile(ProjectPath("tests/ir/stored/version_1.xir"));
  for (size_t size = 0; size < text.rfind('}'); ++size) {
    ASSERT_THAT(ParseError(text.substr(0, size)), StartsWith("m.xir:")) << size;
  }
}

TEST(Xir, DeepNestingIsRefusedWithoutExhaustingTheStack) {
  constexpr int kDepth = 100'000;
  EXPECT_THAT(BodyError("%y = Op() {a = " + Repeated("[", kDepth)), HasSubstr("deeper than 64"));
  EXPECT_THAT(BodyError("%y = Op() {a = " + Repeated("(", kDepth)), HasSubstr("deeper than 128"));
  EXPECT_THAT(BodyError(Repeated("Op() ^b() {", kDepth)), HasSubstr("deeper than 64"));
}

TEST(Xir, WhateverSizeIsReadCanBeReadAgainOncePrinted) {
  const auto with_depth = [](int depth) {
    return Text("xir 1 graph @main(%x: f32[n", Repeated("*2 % m", depth), "]) { return %x }");
  };
  const std::string text = PrintXir(Parse(with_depth(128)));
  EXPECT_EQ(PrintXir(Parse(text)), text);
  EXPECT_THAT(ParseError(with_depth(129)), HasSubstr("deeper than 128"));
}

TEST(Xir, AKeptCallWithAnAbsentOperandSurvives) {
  const std::string text = PrintXir(Expanded(R"(graph @main(%x: f32[2]) {
    %y = F(_, %x) ^function(%a: unknown, %b: unknown) { %n = Neg(%b) return %n }
    return %y })",
                                             "primitives", {.keep = {"F"}}));
  EXPECT_EQ(PrintXir(Parse(text)), text);
}

TEST(Xir, AGraphThatIsNotValidStillPrints) {
  Graph graph = Parse("graph @main(%x: f32[2]) { %y = Neg(%x) return %y }");
  graph.body.nodes[0].results = graph.body.results = {7};
  graph.output_names.emplace_back("extra");
  EXPECT_THAT(PrintXir(graph), HasSubstr("<no value 7> = Neg(%x)"));
}

TEST(Xir, AHugeConstantTakesNoMemoryBeforeItsElementsAreSeen) {
  EXPECT_THAT(BodyError("%y = Op(f64[1000000, 1000000](1))"),
              AllOf(HasSubstr("but there are 1"), Not(HasSubstr("memory"))));
}

TEST(Verify, ChecksTheTypesOfMetaOps) {
  const auto error = [](const std::string& node) { return BodyError(node + "\nreturn %y"); };
  EXPECT_THAT(error("%y = Exp(%i)"), HasSubstr("expected a float operand, but found i64"));
  EXPECT_THAT(error("%y = Add(%x)"), HasSubstr("expected 2 operands"));
  EXPECT_THAT(error("%y = Add(%x, f32[3](1, 2, 3))"), HasSubstr("do not broadcast"));
  EXPECT_THAT(error("%y = Neg(%x) : f32[n, 5]"), HasSubstr("declared as f32[n, 5]"));
  EXPECT_THAT(error("%y = ReduceSum(%x) {axis = 2}"), HasSubstr("axis 2 is out of range"));
  EXPECT_THAT(error("%y = ReduceSum(%x) {axes = 0}"), HasSubstr("no attribute axes"));
  EXPECT_THAT(error("%y = Transpose(%x) {perm = [0, 0]}"), HasSubstr("repeat"));
  EXPECT_THAT(error("%y = Reshape(%i) {shape = [3]}"), HasSubstr("cannot reshape [2] to [3]"));
}

TEST(Verify, OnlyAnInputIsUpdatedAndOnlyOnce) {
  EXPECT_THAT(BodyError("%y = Neg(%x) update %y = %x return %y"), HasSubstr("only a graph input"));
  EXPECT_THAT(BodyError("update %x = %x update %x = %x return %x"), HasSubstr("updated twice"));
}

TEST(Verify, ChecksTheStructureOfAGraphMadeByHand) {
  const Graph valid = Parse(R"(graph @main(%x: f32[2]) {
    %y = Op(%x) ^inner() { %hidden = Neg(%x) return %hidden }
    %z = Neg(%y)
    return %z
  })");
  const auto error_after = [&](void (*damage)(Graph&)) {
    Graph graph = valid;
    damage(graph);
    return std::string(Verify(graph).message());
  };
  EXPECT_THAT(error_after([](Graph& g) { std::swap(g.body.nodes[0], g.body.nodes[1]); }),
              HasSubstr("\"y\" is used where it is not defined"));
  EXPECT_THAT(error_after([](Graph& g) { g.body.results = g.body.nodes[0].blocks[0].results; }),
              HasSubstr("\"hidden\" is used where it is not defined"));
  EXPECT_THAT(error_after([](Graph& g) { g.body.nodes[1].results = g.body.arguments; }),
              HasSubstr("defined twice"));
  EXPECT_THAT(error_after([](Graph& g) { g.body.results = {99}; }),
              HasSubstr("no value number 99"));
  EXPECT_THAT(error_after([](Graph& g) { g.output_names.clear(); }), HasSubstr("0 names"));
}

}  // namespace
}  // namespace expander
