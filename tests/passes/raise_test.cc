// Spelled-out composites become one node again, and whatever only looks like one does not.
#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "expander/ir_builder.h"
#include "support/status.h"
#include "support/strings.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;

// `$1.5` is an f32 scalar.
std::string GraphOf(std::string_view inputs, std::string body, std::string_view outputs = "%y") {
  for (size_t at = 0; (at = body.find('$')) != std::string::npos;) {
    const std::string number = body.substr(at + 1, body.find_first_of(",)", at) - at - 1);
    body.replace(at, number.size() + 1, Text("f32[](", number, ")"));
  }
  return Text("graph @main(", inputs, ") {\n", body, "\nreturn ", outputs, "\n}");
}

// The meta-ops, and the composites that can be raised.
Target Device(Formulas formulas, const std::vector<std::string>& lacking = {}) {
  const auto takes = [lacking](const Call& call) {
    return call.op.find('.') == std::string::npos && std::ranges::count(lacking, call.op) == 0;
  };
  Target target{"device", "", takes};
  target.formulas = formulas;
  return target;
}

Graph Lowered(const std::string& xir, const Target& target = Device(Formulas::kPlain)) {
  return ValueOrThrow(Expand(Parse(xir), target));
}

void ExpectSameValues(const Graph& result, const std::string& xir) {
  std::vector<Tensor> inputs;
  for (const ValueId id : result.body.arguments) {
    ShapeVector shape;
    for (const SymInt& dim : *result.type(id).shape)
      shape.push_back(dim.is_constant() ? dim.constant() : 3);
    inputs.push_back(RandomTensor(result.type(id).dtype, shape, inputs.size()));
  }
  const std::vector<Tensor> expected = RunOn(Backend::kInterp, xir, inputs);
  const std::vector<Tensor> actual = RunOn(Backend::kInterp, result, inputs);
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_TRUE(AllClose(actual[i], expected[i], 1e-5, 1e-5));
}

void ExpectRaised(const std::string& op, const std::string& xir) {
  SCOPED_TRACE(xir);
  const Graph result = Lowered(xir);
  EXPECT_THAT(OpsIn(result), ElementsAre(op));
  ExpectSameValues(result, xir);
}

void ExpectLeftAlone(const std::string& op, const std::string& xir) {
  SCOPED_TRACE(xir);
  const Graph result = Lowered(xir);
  EXPECT_THAT(OpsIn(result), Not(Contains(op)));
  ExpectSameValues(result, xir);
}

std::string With(std::string text, std::string_view old, std::string_view replacement) {
  return text.replace(text.find(old), old.size(), replacement);
}

constexpr char kX[] = "%x: f32[n, 4, 6]";
constexpr char kNormInputs[] = "%x: f32[n, 6, 6], %g: f32[6], %b: f32[6]";

constexpr char kGelu[] = R"(
    %a = onnx.Div(%x, $1.4142135) %e = onnx.Erf(%a) %p = onnx.Add(%e, $1.0)
    %m = onnx.Mul(%x, %p) %y = onnx.Mul(%m, $0.5))";

constexpr char kLayerNorm[] = R"(
    %m = onnx.ReduceMean(%x) {axes = [-1], opset = 13} %d = onnx.Sub(%x, %m)
    %s = onnx.Pow(%d, $2.0) %v = onnx.ReduceMean(%s) {axes = [2], opset = 13}
    %e = onnx.Add(%v, $0.25) %r = onnx.Sqrt(%e) %n = onnx.Div(%d, %r)
    %t = onnx.Mul(%n, %g) %y = onnx.Add(%t, %b))";

constexpr char kSoftmax[] = R"(
    %m = ReduceMax(%x) {axis = [1], keepdims = true} %d = Sub(%x, %m) %e = Exp(%d)
    %s = ReduceSum(%e) {axis = [1], keepdims = true} %y = Div(%e, %s))";

TEST(Raise, FindsActivationsInEachSpelling) {
  const std::vector<std::pair<std::string, std::string>> spellings = {
      {"Gelu", kGelu},
      {"Gelu", R"(%h = Mul($0.5, %x) %a = Mul(%x, $0.70710678) %e = Erf(%a) %p = Add($1.0, %e)
                  %y = Mul(%p, %h))"},
      {"Gelu", R"(%h = Mul($0.5, %x) %n = Neg(%x) %a = Mul(%n, $0.70710678) %e = Erf(%a)
                  %p = Sub($1.0, %e) %y = Mul(%h, %p))"},
      {"Gelu",
       R"(%h = Mul(%x, $0.5) %q = onnx.Pow(%x, $3.0) %k = Mul(%q, $0.044715) %s = Add(%x, %k)
                  %u = Mul(%s, $0.797885) %t = Tanh(%u) %p = Add(%t, $1.0) %y = Mul(%h, %p))"},
      {"Gelu", R"(%h = Mul($0.5, %x) %a = Mul(%x, $0.7978845608) %k = Mul($0.044715, %x)
                  %q = Mul(%k, %x) %s = Add($1.0, %q) %u = Mul(%a, %s) %t = Tanh(%u)
                  %p = Add($1.0, %t) %y = Mul(%h, %p))"},
      {"Silu", "%s = onnx.Sigmoid(%x) %y = onnx.Mul(%s, %x)"},
      {"Silu", "%s = aten.sigmoid(%x) %y = aten.mul(%x, %s)"},
      {"Silu", "%n = Neg(%x) %e = Exp(%n) %p = Add(%e, $1.0) %y = Div(%x, %p)"},
      {"HardSwish", "%s = onnx.HardSigmoid(%x) {alpha = 0.16666667} %y = onnx.Mul(%x, %s)"},
      {"HardSwish", R"(%a = onnx.Add(%x, $3.0) %k = onnx.Clip(%a, $0.0, $6.0)
                       %d = onnx.Mul(%k, $0.16666667) %y = onnx.Mul(%x, %d))"},
      {"Mish", "%s = onnx.Softplus(%x) %t = onnx.Tanh(%s) %y = onnx.Mul(%x, %t)"},
      {"Softmax", kSoftmax},
  };
  for (const auto& [op, body] : spellings) ExpectRaised(op, GraphOf(kX, body));
}

TEST(Raise, FindsNormsWithTheirAxisAndEpsilon) {
  ExpectRaised("LayerNorm", GraphOf(kNormInputs, kLayerNorm));
  ExpectRaised("LayerNorm", GraphOf(kNormInputs, kLayerNorm, "%n"));
  ExpectRaised("LayerNorm",
               GraphOf(kNormInputs, With(With(kLayerNorm, "[-1]", "[1, 2]"), "[2]", "[-2, -1]")));
  // TensorFlow's: the difference is taken twice, and the mean is scaled on its own.
  ExpectRaised("LayerNorm", GraphOf(kNormInputs, R"(
      %m = ReduceMean(%x) {axis = [2], keepdims = true} %d = Sub(%x, %m) %s = Mul(%d, %d)
      %v = ReduceMean(%s) {axis = [2], keepdims = true} %e = Add(%v, $0.001) %r = Sqrt(%e)
      %i = Reciprocal(%r) %k = Mul(%i, %g) %a = Mul(%x, %k) %o = Mul(%m, %k) %p = Sub(%b, %o)
      %y = Add(%a, %p))"));
  ExpectRaised("RMSNorm", GraphOf(kNormInputs, R"(
      %s = onnx.Pow(%x, $2.0) %v = ReduceMean(%s) {axis = [-1], keepdims = true} %e = Add(%v, $0.5)
      %r = Sqrt(%e) %i = Div($1.0, %r) %n = Mul(%x, %i) %y = Mul(%g, %n))"));
  ExpectRaised("GroupNorm", GraphOf("%x: f32[n, 6, h, 2], %g: f32[6, 1, 1], %b: f32[6, 1, 1]", R"(
      %groups = Constant() {value = i64[3](0, 3, -1)} %r = onnx.Reshape(%x, %groups)
      %ones = Constant() {value = f32[3](1, 1, 1)} %zeros = Constant() {value = f32[3](0, 0, 0)}
      %i = onnx.InstanceNormalization(%r, %ones, %zeros) {epsilon = 0.125}
      %shape = onnx.Shape(%x) %n = onnx.Reshape(%i, %shape) %t = Mul(%n, %g) %y = Add(%t, %b))"));
}

TEST(Raise, FindsAttentionAndCancelsTheTranspositionOfItsKeys) {
  constexpr char kInputs[] =
      "%q: f32[n, 2, 5, 4], %k: f32[n, 2, 7, 4], %v: f32[n, 2, 7, 3], %bias: f32[5, 7]";
  ExpectRaised("Attention", GraphOf(kInputs, R"(
      %t = Transpose(%k) {perm = [0, 1, 3, 2]} %p = onnx.MatMul(%q, %t) %s = Div(%p, $2.0)
      %w = onnx.Softmax(%s) %y = onnx.MatMul(%w, %v))"));
  ExpectRaised("Attention", GraphOf(kInputs, R"(
      %t = Transpose(%k) {perm = [0, 1, 3, 2]} %a = Mul(%q, $0.7) %b = Mul(%t, $0.7)
      %p = MatMul(%a, %b) %s = Add(%p, %bias) %w = Softmax(%s) %nan = IsNan(%w)
      %z = Select(%nan, $0.0, %w) %y = MatMul(%z, %v))"));
}

TEST(Raise, LeavesAnotherConstantAlone) {
  ExpectLeftAlone("Gelu", GraphOf(kX, With(kGelu, "1.4142135", "1.4145")));
  ExpectLeftAlone("Gelu", GraphOf(kX, With(kGelu, "$1.0", "$1.001")));
  ExpectLeftAlone("LayerNorm", GraphOf(kNormInputs, With(kLayerNorm, "$2.0", "$4.0")));
  ExpectLeftAlone("HardSwish", GraphOf(kX, "%s = onnx.HardSigmoid(%x) %y = Mul(%x, %s)"));
}

TEST(Raise, LeavesAnotherAxisAlone) {
  ExpectLeftAlone("LayerNorm", GraphOf(kNormInputs, With(kLayerNorm, "[-1]", "[1]")));
  ExpectLeftAlone("LayerNorm",
                  GraphOf(kNormInputs, With(With(kLayerNorm, "[-1]", "[1]"), "[2]", "[1]")));
  // Only exp / sum is a softmax here; the maximum is of another axis, and must stay.
  const std::string xir = GraphOf(kX, With(kSoftmax, "[1]", "[2]"));
  EXPECT_THAT(OpsIn(Lowered(xir)), ElementsAre("ReduceMax", "Sub", "Softmax"));
  ExpectSameValues(Lowered(xir), xir);
}

TEST(Raise, LeavesAnInnerValueThatIsUsedElsewhereAlone) {
  ExpectLeftAlone("Gelu", GraphOf(kX, kGelu, "%y, %e"));
  ExpectLeftAlone("LayerNorm", GraphOf(kNormInputs, Text(kLayerNorm, " %z = Abs(%r)"), "%y, %z"));
}

TEST(Raise, LeavesACastInBetweenAlone) {
  ExpectLeftAlone("Gelu", GraphOf(kX, With(kGelu, "%e = onnx.Erf(%a)", R"(
      %h = Cast(%a) {dst_type = f16} %f = Cast(%h) {dst_type = f32} %e = onnx.Erf(%f))")));
}

TEST(Raise, LeavesAnotherOperandAlone) {
  ExpectLeftAlone("Silu", GraphOf("%x: f32[4], %z: f32[4]", "%s = Sigmoid(%x) %y = Mul(%z, %s)"));
}

TEST(Raise, DoesNotTakeAResidualForABias) {
  const std::string xir = GraphOf(kNormInputs, With(kLayerNorm, "(%t, %b)", "(%t, %x)"));
  EXPECT_THAT(OpsIn(Lowered(xir)), ElementsAre("LayerNorm", "Add"));
}

TEST(Raise, UnderGuardedFormulasOnlyWhereTheSpellingCannotStay) {
  const std::string xir = GraphOf(kX, kGelu);
  EXPECT_THAT(OpsIn(Lowered(xir, Device(Formulas::kGuarded))), Contains("Erf"));
  EXPECT_THAT(OpsIn(Lowered(xir, Device(Formulas::kGuarded, {"Erf"}))), ElementsAre("Gelu"));
  EXPECT_THAT(OpsIn(Expanded(xir, "primitives", {.keep = {"Gelu"}})), ElementsAre("Gelu"));
}

TEST(Raise, ReachesIntoLoops) {
  const std::string loop = GraphOf("%x0: f32[4], %trips: i64[], %go: bool[]",
                                   Text(R"(
      %out = Loop(%trips, %go, %x0) ^body(%i: i64[], %more: bool[], %x: f32[4]) {)",
                                        kGelu, R"(
        return %more, %y
      })"),
                                   "%out");
  EXPECT_THAT(OpsIn(Lowered(loop)), ElementsAre("Loop", "Gelu"));
}

REG_EXPANDER_FUNC("RaisedBump").Takes("x; width=0.5").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {ib->Exp(-x * x / ib->attr<double>("width")) * ib->Cos(x)};
});

TEST(Raise, FindsAUsersOpByItsDefinitionAlone) {
  const std::string xir = GraphOf(kX, R"(%s = onnx.Pow(%x, $2.0) %a = Mul(%s, $-0.25) %e = Exp(%a)
                                         %k = onnx.Cos(%x) %y = Mul(%k, %e))");
  ExpectRaised("RaisedBump", xir);
  EXPECT_THAT(PrintXir(Lowered(xir)), testing::HasSubstr("width = 4.0"));
}

}  // namespace
}  // namespace expander
