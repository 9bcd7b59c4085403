// Bodies written to MindSpore's expander interface, with none of this library's additions, compile
// unchanged and do what that interface says.
#include <any>
#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "expander/ir_builder.h"
#include "testing/graphs.h"

// Outside `expander`, as a host compiler's own bodies are.
namespace graphkernel {
namespace {

using namespace expander;  // NOLINT(google-build-using-namespace): such bodies name types bare.

REG_EXPANDER_FUNC("upstream.Elementwise").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  auto two = ib->Tensor(2, x->GetDtype());
  auto small = ib->LogicalAnd(ib->Less(x, two), ib->LogicalNot(ib->IsNan(x)));
  auto large = ib->LogicalOr(ib->GreaterEqual(x, two), ib->IsInf(x));
  auto order = ib->Equal(ib->Greater(x, two), ib->LessEqual(x, two));
  return {ib->Select(small, ib->Neg(x), ib->Abs(ib->Sub(two, x))),
          ib->Div(ib->Mul(ib->Sqrt(x), ib->Rsqrt(x)), ib->Reciprocal(ib->Log(ib->Exp(x)))),
          ib->Add(ib->Tanh(x), ib->Div(ib->Sinh(x), ib->Cosh(x))),
          ib->Cast(large, kFloat32),
          ib->Cast(order, kNumberTypeInt64),
          ib->Cast(x, ib->Value(static_cast<int64_t>(kNumberTypeInt64)))};
});

// An integer list may come from `Value` or from `Tensor`.
REG_EXPANDER_FUNC("upstream.Movement").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  auto zero = ib->Value<int64_t>(0);
  auto row = ib->StridedSlice(x, ib->Value(ShapeVector{1}), ib->Tensor(ShapeVector{2}),
                              ib->Value(std::vector<int64_t>{1}));
  auto indices = ib->Reshape(ib->Tensor({1, 1}), ib->Value(ShapeVector{2, 1}));
  return {ib->Reshape(ib->Transpose(x, ib->Value(ShapeVector{1, 0})), ShapeVector{-1}),
          ib->BroadcastTo(row, ib->Shape(x)),
          ib->Concat({row, ib->Gather(x, ib->Tensor(ShapeVector{0}), zero)}, zero),
          ib->TensorScatterAdd(x, indices, x), ib->MatMul(x, x, ib->Value(true), ib->Value(false))};
});

REG_EXPANDER_FUNC("upstream.Reductions").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  auto axis = ib->Value(GetValue<std::vector<int64_t>>(ib->attr("axis")));
  auto keep_dims = ib->attr<bool>("keep_dims");
  return {ib->ReduceMax(x, axis, ib->Value(keep_dims)), ib->ReduceMin(x, axis, ib->Value(false)),
          ib->ReduceSum(x, ib->Tensor(ShapeVector{}), ib->Value(false)),
          ib->ReduceSum(x, ShapeVector{0}, false)};
});

REG_EXPANDER_FUNC("upstream.Constants").SetBody(BODYFUNC(ib) {
  std::vector<double> buffer = {1.5, -2.5};
  auto converted = ib->Tensor(kNumberTypeInt64, {2}, buffer.data(), kNumberTypeFloat64);
  auto copied = ib->Tensor(kNumberTypeFloat64, {2}, buffer.data(), kNumberTypeFloat64);
  buffer.assign(2, 0);
  return {converted, ib->Cast(copied, kFloat32), ib->Tensor(2.75, kInt64),
          ib->Cast(ib->Tensor(true, kBool), kFloat32),
          ib->Cast(ib->Tensor(0.1F, kFloat16), kFloat32)};
});

REG_EXPANDER_FUNC("upstream.Swap").SetRealOutputIndices({0}).SetBody(BODYFUNC(ib) {
  const auto& a = ib->input(0);
  const auto& b = ib->input(1);
  auto stored = ib->Assign(a, b);
  return {ib->Sub(stored, a), ib->Assign(b, a)};
});

REG_EXPANDER_FUNC("upstream.Scale").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  auto result = ib->Exp(x);
  if (!CheckAllFormatsSame(ib) || !CheckAllDataTypeSame(ib) || !CheckAttrs(ib, {"factor"}))
    return {};
  if (x->GetDtype()->type_id() == kNumberTypeFloat16 || x->GetShapePtr()->IsDynamic()) return {};
  return {ib->Mul(result, ib->Tensor(ib->attr<float>("factor"), x->GetDtype()))};
});

REG_EXPANDER_FUNC("upstream.Hyperbolic").SetBody(BODYFUNC(ib) {
  return {ib->Tanh(ib->input(0)), ib->Sinh(ib->input(0)), ib->Cosh(ib->input(0))};
});

class OptionalBias : public IrBuilder {
 public:
  NodePtrList Expand() override {
    if (input(1)->GetDtype()->type_id() == kMetaTypeNone) return {e->Emit(MetaOp::Neg, {input(0)})};
    return {e->Emit(processor() == "aicore" ? MetaOp::Sub : MetaOp::Add, inputs())};
  }
};
REG_EXPANDER_CLASS("upstream.OptionalBias", OptionalBias);

REG_EXPANDER_FUNC("upstream.Twice").SetBody(BODYFUNC(ib) { return {ib->Neg(ib->input(0))}; });
REG_EXPANDER_FUNC("upstream.Twice").SetBody(BODYFUNC(ib) {
  return {ib->emitter()->Emit(MetaOp::Abs, {ib->input(0)}, {{"from", ib->Value(ib->name())}})};
});

// A host whose IR is text, and whose values are all f32[n, 4].
class TextNode : public Node {
 public:
  TextNode(Emitter* emitter, std::string text, ValuePtr value = nullptr)
      : Node(emitter), text_(std::move(text)), value_(std::move(value)) {}

  const TensorType& type() const override { return type_; }
  ValuePtr GetValue() const override { return value_; }
  std::any obj() const override { return text_; }

 private:
  std::string text_;
  ValuePtr value_;
  TensorType type_{DType::kF32, Dims{SymInt::Symbol("n"), 4}};
};

class TextEmitter : public Emitter {
 public:
  NodePtr EmitValue(const ValuePtr& value) override {
    return std::make_shared<TextNode>(this, value->ToString(), value);
  }
  const std::vector<std::string>& ops() const { return ops_; }

 protected:
  NodePtr EmitOp(MetaOp op, const NodePtrList& args, const NodePtrDict& kargs) override {
    std::string text = ops_.emplace_back(MetaOpStr[op]) + "(";
    for (const NodePtr& arg : args) text += arg->as<std::string>() + ";";
    for (const auto& [name, arg] : kargs) text += name + "=" + arg->as<std::string>() + ";";
    text.back() = ')';
    return std::make_shared<TextNode>(this, text);
  }

 private:
  std::vector<std::string> ops_;
};

class BareEmitter : public testing::Test {
 protected:
  std::vector<std::string> Expand(IrBuilder& builder, const std::string& processor = "cpu") {
    builder.Init(emitter_, &inputs_, &attrs_, processor);
    std::vector<std::string> texts;
    for (const NodePtr& node : builder.Expand()) texts.push_back(node->as<std::string>());
    return texts;
  }
  std::vector<std::string> Expand(const ExpandFunc& body) {
    DefaultIrBuilder builder(body, "Body");
    return Expand(builder);
  }
  const std::vector<std::string>& emitted() const { return emitter_->ops(); }

 private:
  std::shared_ptr<TextEmitter> emitter_ = std::make_shared<TextEmitter>();
  NodePtrList inputs_ = {std::make_shared<TextNode>(emitter_.get(), "x")};
  HashMap<std::string, ValuePtr> attrs_ = {{"alpha", MakeValue(0.5F)},
                                           {"mode", MakeValue(std::string("fast"))}};
};

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

TEST_F(BareEmitter, GetsStaticParametersAsTrailingValueNodes) {
  const auto texts = Expand(BODYFUNC(ib) {
    const auto& x = ib->input(0);
    return {ib->ReduceSum(x, ShapeVector{1}, true), ib->Reshape(x, ShapeVector{-1}),
            ib->Concat({x, x}, ib->Value<int64_t>(1)), ib->Cast(x, kFloat16)};
  });
  EXPECT_THAT(texts, ElementsAre("ReduceSum(x;i64[1](1);true;false)", "Reshape(x;i64[1](-1))",
                                 "Concat(x;x;1)", "Cast(x;10)"));
}

TEST_F(BareEmitter, GivesTheBodyItsInputsAndAttributes) {
  const auto texts = Expand(BODYFUNC(ib) {
    EXPECT_EQ(ib->processor(), "cpu");
    EXPECT_EQ(ib->attrs().size(), 2U);
    EXPECT_EQ(ib->attr<float>("alpha"), 0.5F);
    EXPECT_EQ(GetValue<std::string>(ib->attr("mode")), "fast");
    EXPECT_TRUE(ib->attr("beta") == nullptr);
    EXPECT_THAT([&] { ib->attr<float>("beta"); }, ThrowsMessage<Error>(HasSubstr("beta")));
    EXPECT_THAT([&] { ib->input(3); },
                ThrowsMessage<Error>(testing::AllOf(HasSubstr("input 3"), HasSubstr("has 1"))));
    EXPECT_EQ(ib->input(0)->GetShape(), (ShapeVector{-1, 4}));
    EXPECT_EQ(ib->input(0)->GetFormat(), "DefaultFormat");
    EXPECT_TRUE(ib->input(0)->GetDtype() == kFloat32);
    EXPECT_TRUE(ib->input(0)->GetValue() == nullptr);
    EXPECT_EQ(GetValue<int64_t>(ib->Value(7)->GetValue()), 7);
    return ib->inputs();
  });
  EXPECT_THAT(texts, ElementsAre("x"));
}

TEST_F(BareEmitter, RegistryMakesANewBuilderFromTheLastRegistration) {
  const IrBuilderRegistry& registry = IrBuilderRegistry::Instance();
  EXPECT_TRUE(registry.HasOp("upstream.Twice"));
  EXPECT_FALSE(registry.HasOp("upstream.Missing"));
  EXPECT_EQ(registry.GetOp("upstream.Missing"), nullptr);
  const auto builder = registry.GetOp("upstream.Twice");
  EXPECT_NE(builder, registry.GetOp("upstream.Twice"));
  EXPECT_THAT(Expand(*builder), ElementsAre(R"(Abs(x;from="upstream.Twice"))"));

  const IrBuilderRegistry::RegHelper at_once("upstream.Late",
                                             [] { return std::make_unique<OptionalBias>(); });
  EXPECT_TRUE(registry.HasOp("upstream.Late"));
  IrBuilderRegistry::RegHelper waiting("upstream.WithoutBody");
  EXPECT_FALSE(registry.HasOp("upstream.WithoutBody"));
}

TEST_F(BareEmitter, OnlyAicoreLacksTheHyperbolicPrimitives) {
  const auto builder = IrBuilderRegistry::Instance().GetOp("upstream.Hyperbolic");
  EXPECT_EQ(Expand(*builder, "aicore").size(), 3U);
  EXPECT_THAT(emitted(), Not(Contains(testing::AnyOf("Tanh", "Sinh", "Cosh"))));
  EXPECT_THAT(Expand(*builder, "gpu"), ElementsAre("Tanh(x)", "Sinh(x)", "Cosh(x)"));
}

// Runs one node on the interpreter.
std::vector<Tensor> Apply(const std::string& op, const std::vector<Tensor>& inputs, size_t results,
                          const Attrs& attrs = {}, std::string_view target = "primitives") {
  GraphBuilder graph;
  std::vector<ValueId> operands;
  for (const Tensor& x : inputs) {
    operands.push_back(graph.Input(Text("x", operands.size()), x.dtype(), *x.type().shape));
  }
  for (const ValueId y : graph.Op(op, operands, attrs, results)) graph.Output(Text("y", y), y);
  return RunOn(Backend::kInterp, Expanded(PrintXir(graph.Build().value()), target), inputs);
}

TEST(UpstreamBody, UsesTheElementwiseMetaOps) {
  const auto y = Apply("upstream.Elementwise", {F32({2}, {0.5, 4.5})}, 6);
  EXPECT_EQ(y[0], F32({2}, {-0.5, 2.5}));
  EXPECT_TRUE(AllClose(y[1], F32({2}, {0.5, 4.5})));
  EXPECT_TRUE(AllClose(y[2], F32({2}, {2 * std::tanh(0.5), 2 * std::tanh(4.5)})));
  EXPECT_THAT(std::vector(y.begin() + 3, y.end()),
              ElementsAre(F32({2}, {0, 1}), I64({2}, {0, 0}), I64({2}, {0, 4})));
}

TEST(UpstreamBody, PassesParametersAsValueNodes) {
  const Tensor x = F32({2, 2}, {1, 2, 3, 4});
  EXPECT_THAT(
      Apply("upstream.Movement", {x}, 5),
      ElementsAre(F32({4}, {1, 3, 2, 4}), F32({2, 2}, {3, 4, 3, 4}), F32({2, 2}, {3, 4, 1, 2}),
                  F32({2, 2}, {1, 2, 7, 10}), F32({2, 2}, {10, 14, 14, 20})));
  EXPECT_THAT(
      Apply("upstream.Reductions", {x}, 4, {{"axis", ShapeVector{-1}}, {"keep_dims", true}}),
      ElementsAre(F32({2, 1}, {2, 4}), F32({2}, {1, 3}), F32({}, {10}), F32({2}, {4, 6})));
}

TEST(UpstreamBody, ConstantsAreConvertedAndCopied) {
  EXPECT_THAT(Apply("upstream.Constants", {}, 5),
              ElementsAre(I64({2}, {1, -2}), F32({2}, {1.5, -2.5}), I64({}, {2}), F32({}, {1}),
                          F32({}, {1638.0 / 16384})));
}

TEST(UpstreamBody, OtherUsesOfAnAssignedVariableSeeTheOldValue) {
  EXPECT_THAT(Apply("upstream.Swap", {F32({}, {1}), F32({}, {5})}, 1),
              ElementsAre(F32({}, {4}), F32({}, {5}), F32({}, {1})));
}

TEST(UpstreamBody, AClassSeesAbsentOperandsAndTheProcessor) {
  const auto call = [](const std::string& bias) {
    return "graph @g(%x: f32[2]) { %y = upstream.OptionalBias(%x, " + bias + ") return %y }";
  };
  EXPECT_THAT(OpsIn(Expanded(call("_"))), ElementsAre("Neg"));
  EXPECT_THAT(OpsIn(Expanded(call("%x"))), ElementsAre("Add"));
  EXPECT_THAT(OpsIn(Expanded(call("%x"), "aicore")), ElementsAre("Sub"));
}

TEST(UpstreamBody, DecliningDropsWhatWasEmittedAndKeepsTheOp) {
  const auto ops = [](const std::string& type, const std::string& attrs) {
    const std::string graph =
        "graph @g(%x: " + type + ") { %y = upstream.Scale(%x) {" + attrs + "} return %y }";
    return OpsIn(Expanded(graph, "primitives", {.partial = true}));
  };
  EXPECT_THAT(ops("f32[2]", "factor = 2.0"), ElementsAre("Exp", "Mul"));
  EXPECT_THAT(ops("f32[2]", ""), ElementsAre("upstream.Scale"));
  EXPECT_THAT(ops("f16[2]", "factor = 2.0"), ElementsAre("upstream.Scale"));
  EXPECT_THAT(ops("f32[n]", "factor = 2.0"), ElementsAre("upstream.Scale"));
}

// The textbook forms give 0 for the first two at 1e-8, and infinity for the last two at 89.
TEST(UpstreamBody, HyperbolicFunctionsStayAccurateOnAicore) {
  const auto y = Apply("upstream.Hyperbolic", {F32({2}, {1e-8, 89})}, 3, {}, "aicore");
  EXPECT_TRUE(AllClose(y[0], F32({2}, {1e-8, 1}), 1e-6, 0));
  EXPECT_TRUE(AllClose(y[1], F32({2}, {1e-8, std::sinh(89.0)}), 1e-6, 0));
  EXPECT_TRUE(AllClose(y[2], F32({2}, {1, std::cosh(89.0)}), 1e-6, 0));
}

}  // namespace
}  // namespace graphkernel

// The macros need no name of the library to be in scope.
namespace unrelated {
REG_EXPANDER_FUNC("upstream.Qualified").SetBody(BODYFUNC(ib) { return {ib->Abs(ib->input(0))}; });

TEST(UpstreamBody, RegistersFromAnyNamespace) {
  EXPECT_TRUE(expander::IrBuilderRegistry::Instance().HasOp("upstream.Qualified"));
}
}  // namespace unrelated
