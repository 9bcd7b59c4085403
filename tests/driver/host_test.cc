// `Driver`, as a host compiler with scopes of its own uses it.
#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "emitter/graph_emitter.h"
#include "expander/ir_builder.h"
#include "expander/onnx.h"
#include "nlohmann/json.hpp"
#include "support/status.h"
#include "testing/graphs.h"
#include "testing/shared_models.h"

namespace expander {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Builds a graph that can be run, and refuses an operand whose scope has been left.
class ScopedHost : public Emitter {
 public:
  NodePtr Input(const std::string& name, const TensorType& type) {
    return Wrap(inner_.AddInput({name, type}));
  }

  void InScope(const std::function<void()>& work) {
    open_scopes_.push_back(++scopes_made_);
    work();
    open_scopes_.pop_back();
  }

  Graph GraphOf(const NodePtrList& outputs) const {
    Graph graph = graph_;
    for (const NodePtr& output : Unwrap(outputs)) {
      graph.body.results.push_back(GraphEmitter::IdOf(output));
      graph.output_names.push_back(Text("output", graph.output_names.size()));
    }
    return graph;
  }

  NodePtr EmitValue(const ValuePtr& value) override {
    return std::make_shared<Value>(this, inner_.EmitValue(value), value, open_scopes_.back());
  }

  NodePtrList EmitCall(const Call& call) override {
    if (intercept) {
      if (NodePtrList results = intercept(call); !results.empty()) return results;
    }
    Call own = call;
    own.operands = Unwrap(call.operands);
    for (auto& [name, attr] : own.attrs) {
      if (attr.kind() != Attr::Kind::kRegion) continue;
      auto region = attr.as<Region>();
      region.body = [this, body = region.body](const NodePtrList& arguments) {
        NodePtrList results;
        InScope([&] { results = Unwrap(body(Wrap(arguments))); });
        return results;
      };
      attr = region;
    }
    return Wrap(inner_.EmitCall(own));
  }

  std::function<NodePtrList(const Call&)> intercept;

 private:
  struct Value : Node {
    Value(Emitter* host, NodePtr inner, Attr constant, int scope)
        : Node(host), inner(std::move(inner)), constant(std::move(constant)), scope(scope) {}
    const TensorType& type() const override { return inner->type(); }
    ValuePtr GetValue() const override { return constant; }

    NodePtr inner;
    Attr constant;
    int scope;
  };

  NodePtr EmitOp(MetaOp /*op*/, const NodePtrList& /*args*/,
                 const NodePtrDict& /*kargs*/) override {
    return EmitCall(current_call()).front();
  }

  NodePtr Wrap(NodePtr inner) {
    return std::make_shared<Value>(this, std::move(inner), Attr(), open_scopes_.back());
  }
  NodePtrList Wrap(NodePtrList nodes) {
    for (NodePtr& node : nodes) node = Wrap(node);
    return nodes;
  }
  NodePtrList Unwrap(NodePtrList nodes) const {
    for (NodePtr& node : nodes) {
      const auto& value = dynamic_cast<const Value&>(*node.get());
      Require(std::ranges::count(open_scopes_, value.scope) == 1, "a value is out of scope");
      node = NodePtr(value.inner);
    }
    return nodes;
  }

  Graph graph_;
  GraphEmitter inner_{graph_};
  std::vector<int> open_scopes_ = {0};
  int scopes_made_ = 0;
};

// Every meta-op but `Sizes`, so that sizes have to be read from tensors.
Target WithoutSizes() {
  return {"no sizes", "", PurePredicate{[](const Call& call) {
            return MetaOpNamed(call.op) && call.op != "Sizes";
          }}};
}

class Host : public testing::Test {
 protected:
  NodePtr Input(const Dims& shape, DType dtype = DType::kF32) {
    return host_.Input(Text("x", inputs_++), {dtype, shape});
  }
  NodePtr Apply(const std::string& op, const NodePtrList& operands, const Attrs& attrs = {},
                const Driver::CallOptions& options = {}) {
    return ValueOrThrow(driver_.Expand(op, operands, attrs, options)).at(0);
  }
  std::vector<Tensor> Run(const NodePtrList& outputs, const std::vector<Tensor>& inputs) const {
    return RunOn(Backend::kInterp, host_.GraphOf(outputs), inputs);
  }

  const SymInt n_ = SymInt::Symbol("n");
  const SymInt m_ = SymInt::Symbol("m");
  ScopedHost host_;
  Driver driver_{host_, WithoutSizes()};
  int inputs_ = 0;
};

TEST_F(Host, ReadsACompoundSizeFromTheAxisThatHasIt) {
  const NodePtr x = Input({n_, m_});
  const NodePtr padded = Apply("Concat", {x, Input({1, m_})}, {{"axis", 0}});
  const NodePtr flat = Apply("Reshape", {x}, {{"shape", Dims{n_ * m_}}});
  const NodePtr doubled = Apply("Concat", {x, x}, {{"axis", 0}});
  // Another driver has seen none of this.
  Driver fresh(host_, WithoutSizes());
  const auto sizes = [&](const Dims& values, const NodePtr& source) {
    return ValueOrThrow(fresh.Expand("Sizes", {},
                                     {{"values", values}, {"shape", std::ssize(values)}},
                                     {.size_sources = {source}}))[0];
  };
  const auto results =
      Run({ValueOrThrow(fresh.Expand("ReduceMean", {padded}, {{"axis", 0}}))[0],
           ValueOrThrow(fresh.Expand("ReduceMean", {flat}, {{"axis", 0}}))[0],
           sizes({n_, n_ * m_}, padded), sizes({3 * n_ * m_ + 1}, flat), sizes({n_}, doubled)},
          {F32({2, 1}, {1, 2}), F32({1, 1}, {6})});
  EXPECT_THAT(results[0].ToDoubles(), ElementsAre(3));
  EXPECT_THAT(results[1].ToDoubles(), ElementsAre(1.5));
  EXPECT_THAT(results[2].ToInts(), ElementsAre(2, 2));
  EXPECT_THAT(results[3].ToInts(), ElementsAre(7));
  EXPECT_THAT(results[4].ToInts(), ElementsAre(2));
}

TEST_F(Host, TakesASymbolThatOnlyAnAttributeHas) {
  const NodePtr x = Input({n_});
  const NodePtr one = host_.EmitValue(F32({}, {1}));
  EXPECT_EQ(Apply("BroadcastTo", {one}, {{"shape", Dims{n_}}})->type().ToString(), "f32[n]");

  const Attrs attrs = {{"values", Dims{n_ + 1}}, {"shape", 1}};
  EXPECT_THAT(std::string(driver_.Expand("Sizes", {}, attrs).status().message()),
              HasSubstr("the size n as a tensor, but no operand gives it"));
  const NodePtr sizes = Apply("Sizes", {}, attrs, {.size_sources = {x}});
  EXPECT_EQ(Run({sizes}, {F32({2}, {0, 0})})[0], I64({1}, {3}));
}

TEST_F(Host, NeverReadsASizeFromAValueOfAnEarlierCall) {
  const NodePtr x = Input({n_});
  const NodePtr shape = Apply("onnx.Shape", {x});
  host_.InScope([&] {
    const NodePtr y = Apply("Neg", {x});
    Apply("ReduceMean", {y}, {{"axis", 0}});
    EXPECT_FALSE(driver_.Expand("NoSuchOp", {y}).ok());
  });
  const NodePtr twice = Apply("onnx.Add", {shape, shape});
  const NodePtr mean = Apply("ReduceMean", {Apply("Abs", {x})}, {{"axis", 0}});
  const auto results = Run({twice, mean}, {F32({2}, {-1, 3})});
  EXPECT_EQ(results[0], I64({1}, {4}));
  EXPECT_THAT(results[1].ToDoubles(), ElementsAre(2));
}

TEST_F(Host, SaysHowManyResultsItWants) {
  const NodePtr x = Input({1, 1, 4});
  EXPECT_EQ(ValueOrThrow(driver_.Expand("onnx.Split", {x}, {{"axis", 2}, {"opset", 13}},
                                        {.num_results = 2}))[1]
                ->type()
                .ToString(),
            "f32[1, 1, 2]");
  Apply("onnx.MaxPool", {x}, {{"kernel_shape", ShapeVector{2}}}, {.num_results = 1});
  EXPECT_THAT(OpsIn(host_.GraphOf({})),
              ElementsAre("StridedSlice", "StridedSlice", "Unfold", "ReduceMax"));
}

TEST_F(Host, GetsDifferentFreshSymbolsFromTwoDrivers) {
  const auto length = [&] {
    return ValueOrThrow(Driver(host_, WithoutSizes()).Expand("onnx.NonZero", {Input({4})}))[0]->dim(
        1);
  };
  EXPECT_NE(length(), length());
}

TEST_F(Host, MayExpandWhileItIsGivenAnOp) {
  bool inside = false;
  host_.intercept = [&](const Call& call) {
    if (call.op != "Maximum" || std::exchange(inside, true)) return NodePtrList();
    // The very op whose template is being filled in.
    const NodePtr relu = Apply("Relu", {Apply("Neg", {call.operands[0]})});
    inside = false;
    return NodePtrList{relu};
  };
  const NodePtr x = Input({2});
  const NodePtrList outputs = {Apply("Relu", {x}), Apply("Relu", {x})};
  EXPECT_THAT(Run(outputs, {F32({2}, {-1, 2})}), ElementsAre(F32({2}, {1, 0}), F32({2}, {1, 0})));
}

TEST_F(Host, RegionsUseAndReturnItsOwnNodes) {
  const NodePtr flag = Input({}, DType::kBool);
  const NodePtr x = Input({n_});
  const Region same{[&](const NodePtrList&) { return NodePtrList{x}; }};
  const Region relu{[&](const NodePtrList&) { return NodePtrList{Apply("Relu", {x})}; }};
  const NodePtr y = Apply("If", {flag}, {{"then_branch", relu}, {"else_branch", same}});
  for (const int taken : {0, 1}) {
    EXPECT_EQ(Run({y}, {Tensor::FromInts(DType::kBool, {}, {taken}), F32({1}, {-1})})[0],
              F32({1}, {taken - 1.0}));
  }
}

TEST_F(Host, AFailureInARegionIsTheCallsAndEmitsNothing) {
  const NodePtr x = Input({2});
  for (const auto& [op, cause] : {std::pair("acme.Blur", "no expander"), {"Add", "operand"}}) {
    const Region bad{[&, op = op](const NodePtrList&) {
      return driver_.Expand(op, {x}, {}, {.num_results = 1}).value_or(NodePtrList());
    }};
    const auto failed = driver_.Expand("If", {Input({}, DType::kBool)},
                                       {{"then_branch", bad}, {"else_branch", bad}});
    EXPECT_THAT(std::string(failed.status().message()), HasSubstr(cause));
  }
  EXPECT_THAT(OpsIn(host_.GraphOf({})), ElementsAre());
}

TEST_F(Host, SeesARegistrationMadeBetweenTwoCalls) {
  Target target = WithoutSizes();
  target.processor = "late";
  Driver driver(host_, target);
  const NodePtr x = Input({2});
  ValueOrThrow(driver.Expand("Softsign", {x}));
  EXPECT_THAT(OpsIn(host_.GraphOf({})), Not(Contains("Floor")));
  IrBuilderRegistry::RegHelper("Softsign").ForProcessor("late").SetBody(BODYFUNC(ib) {
    return {ib->Floor(ib->input(0))};
  });
  ValueOrThrow(driver.Expand("Softsign", {x}));
  EXPECT_THAT(OpsIn(host_.GraphOf({})), Contains("Floor"));
}

// Feeds a model to a driver node by node, as a host's importer would.
class Importer {
 public:
  explicit Importer(const Graph& model) : model_(model), values_(model.values.size()) {}

  Graph Run() {
    for (const ValueId id : model_.body.arguments) {
      inputs_.push_back(host_.Input(model_.value(id).name, model_.type(id)));
    }
    return host_.GraphOf(Walk(model_.body, inputs_));
  }

 private:
  NodePtrList Walk(const Block& block, const NodePtrList& arguments) {
    Define(block.arguments, arguments);
    for (const Operation& node : block.nodes) Define(node.results, ResultsOf(node));
    return ValuesOf(block.results);
  }

  NodePtrList ResultsOf(const Operation& node) {
    if (node.op == kConstantOp) return {host_.EmitValue(node.attrs.at("value"))};
    Attrs attrs = node.attrs;
    for (const Block& block : node.blocks) {
      attrs[block.name] =
          Region{[this, &block](const NodePtrList& given) { return Walk(block, given); },
                 std::vector<TensorType>(block.arguments.size()), block.results.size()};
    }
    return ValueOrThrow(
        driver_.Expand(node.op, ValuesOf(node.operands), attrs, {node.results.size(), inputs_}));
  }

  void Define(const std::vector<ValueId>& ids, const NodePtrList& nodes) {
    for (size_t i = 0; i < ids.size(); ++i) values_[ids[i]] = nodes.at(i);
  }

  NodePtrList ValuesOf(const std::vector<ValueId>& ids) const {
    NodePtrList nodes;
    nodes.reserve(ids.size());
    for (const ValueId id : ids) nodes.push_back(id == kAbsent ? nullptr : values_[id]);
    return nodes;
  }

  const Graph& model_;
  ScopedHost host_;
  Driver driver_{host_, WithoutSizes()};
  NodePtrList inputs_;
  NodePtrList values_;
};

std::vector<Tensor> TensorsNamed(const std::string& prefix) {
  std::vector<Tensor> tensors;
  for (std::string path; std::filesystem::exists(path = Text(prefix, tensors.size(), ".pb"));) {
    tensors.push_back(ValueOrThrow(LoadOnnxTensor(path)));
  }
  return tensors;
}

TEST_F(Host, TakesTheSharedModelsNodeByNode) {
  if (SharedModels().empty()) GTEST_SKIP() << "../shared is not there";
  for (const std::string& folder : SharedModels()) {
    SCOPED_TRACE(folder);
    const absl::Status status = Catching([&] {
      const Graph graph = Importer(ValueOrThrow(LoadOnnx(folder + "/model.onnx"))).Run();
      const auto actual =
          RunOn(Backend::kInterp, graph, TensorsNamed(folder + "/test_data_set_1/input_"));
      const auto expected = TensorsNamed(folder + "/test_data_set_1/output_");
      const auto tolerance = nlohmann::json::parse(ReadFile(folder + "/data.json"));
      ASSERT_EQ(actual.size(), expected.size());
      for (size_t i = 0; i < actual.size(); ++i) {
        EXPECT_TRUE(AllClose(actual[i], expected[i], tolerance["rtol"], tolerance["atol"]));
      }
    });
    EXPECT_TRUE(status.ok()) << status;
  }
}

}  // namespace
}  // namespace expander
