#include "builder.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "conversions.h"
#include "errors.h"
#include "expander/ir_builder.h"

namespace expander::python {
namespace {

using nb::literals::operator""_a;

// One run of a body. Python can hold on to the builder and its nodes for longer than they work.
struct Builder {
  std::shared_ptr<const IrBuilder* const> borrowed;

  void RequireRunning() const;
  const IrBuilder& get() const {
    RequireRunning();
    return **borrowed;
  }
};

thread_local Builder running;

void Builder::RequireRunning() const {
  Require(borrowed == running.borrowed,
          "a builder and its nodes work only inside the call of the body that they were given to");
}

struct Value {
  NodePtr node;
  Builder builder = running;

  const NodePtr& get() const {
    builder.RequireRunning();
    return node;
  }
};

// ---- Arguments and results ----

bool IsList(nb::handle x) { return nb::isinstance<nb::list>(x) || nb::isinstance<nb::tuple>(x); }

template <typename T>
T Argument(nb::handle x) {
  return AttrOf(x).as<T>();
}

template <>
NodePtr Argument(nb::handle x) {
  if (x.is_none()) return running.get().None();
  if (!nb::isinstance<Value>(x)) Fail("expected a node, but found ", TypeNameOf(x));
  return nb::cast<const Value&>(x).get();
}

template <>
NodePtrList Argument(nb::handle x) {
  if (!IsList(x)) return {Argument<NodePtr>(x)};
  NodePtrList nodes;
  for (const nb::handle item : x) nodes.push_back(Argument<NodePtr>(item));
  return nodes;
}

template <>
Operand Argument(nb::handle x) {
  if (nb::isinstance<Value>(x)) return Argument<NodePtr>(x);
  const Attr number = AttrOf(x);
  if (number.kind() == Attr::Kind::kFloat) return number.as<double>();
  if (number.kind() == Attr::Kind::kInt) return number.as<SymInt>();
  if (number.kind() == Attr::Kind::kTensor) return running.get().Value(number);
  Fail("expected a node, an array, a number or a size, but found ", TypeNameOf(x));
}

template <>
Param Argument(nb::handle x) {
  return nb::isinstance<Value>(x) ? Param(Argument<NodePtr>(x)) : Param(AttrOf(x));
}

nb::object Result(const Attr& value) { return ObjectOf(value); }

nb::object Result(const NodePtr& node) {
  return node->dtype() == DType::kNone ? nb::none() : nb::cast(Value{node});
}

nb::object Result(const NodePtrList& nodes) {
  nb::list list;
  for (const NodePtr& node : nodes) list.append(Result(node));
  return list;
}

// ---- The builder ----

template <typename>
using Handle = nb::handle;

template <typename R, typename... Parameters>
auto Method(R (IrBuilder::*method)(Parameters...) const) {
  return [method](const Builder& builder, Handle<Parameters>... arguments) {
    return Result((builder.get().*method)(Argument<std::decay_t<Parameters>>(arguments)...));
  };
}

NodePtrList Emit(const Builder& builder, const std::string& op, const nb::args& operands,
                 const nb::kwargs& keywords) {
  return builder.get().Emit(op, Argument<NodePtrList>(operands), AttrsOf(keywords));
}

// A branch or a loop's body, which the library may call from under another Python body.
NodePtrList CallRegion(const Builder& builder, nb::handle region, const NodePtrList& arguments) {
  const absl::Cleanup restore = [outer = std::exchange(running, builder)] { running = outer; };
  NodePtrList results;
  CallPython([&] { results = Argument<NodePtrList>(region(*Result(arguments))); });
  return results;
}

#define EXPANDER_NAMED(name) {#name, &IrBuilder::name}

void BindElementwise(nb::class_<Builder>& builder) {
  // clang-format off
  const std::pair<const char*, NodePtr (IrBuilder::*)(const NodePtr&) const> unary[] = {
      EXPANDER_NAMED(Abs), EXPANDER_NAMED(Neg), EXPANDER_NAMED(Floor), EXPANDER_NAMED(Round),
      EXPANDER_NAMED(Reciprocal), EXPANDER_NAMED(Sqrt), EXPANDER_NAMED(Rsqrt), EXPANDER_NAMED(Exp),
      EXPANDER_NAMED(Log), EXPANDER_NAMED(Erf), EXPANDER_NAMED(Sin), EXPANDER_NAMED(Cos),
      EXPANDER_NAMED(Tanh), EXPANDER_NAMED(Sinh), EXPANDER_NAMED(Cosh), EXPANDER_NAMED(IsInf),
      EXPANDER_NAMED(IsNan), EXPANDER_NAMED(LogicalNot), EXPANDER_NAMED(Shape),
      EXPANDER_NAMED(Log1p), EXPANDER_NAMED(Expm1), EXPANDER_NAMED(Sigmoid)};
  const std::pair<const char*, NodePtr (IrBuilder::*)(const Operand&, const Operand&) const> binary[] = {
      EXPANDER_NAMED(Add), EXPANDER_NAMED(Sub), EXPANDER_NAMED(Mul), EXPANDER_NAMED(Div),
      EXPANDER_NAMED(Rem), EXPANDER_NAMED(Maximum), EXPANDER_NAMED(Minimum), EXPANDER_NAMED(Equal),
      EXPANDER_NAMED(NotEqual), EXPANDER_NAMED(Greater), EXPANDER_NAMED(GreaterEqual),
      EXPANDER_NAMED(Less), EXPANDER_NAMED(LessEqual), EXPANDER_NAMED(LogicalAnd),
      EXPANDER_NAMED(LogicalOr), EXPANDER_NAMED(BitAnd), EXPANDER_NAMED(BitOr),
      EXPANDER_NAMED(BitXor), EXPANDER_NAMED(ShiftLeft), EXPANDER_NAMED(ShiftRight)};
  // clang-format on
  for (const auto& [name, method] : unary) builder.def(name, Method(method), "x"_a);
  for (const auto& [name, method] : binary) builder.def(name, Method(method), "a"_a, "b"_a);
  builder.def("Fma", Method(&IrBuilder::Fma), "a"_a, "b"_a, "c"_a)
      .def("Select", Method(&IrBuilder::Select), "cond"_a, "a"_a, "b"_a)
      .def("Clamp", Method(&IrBuilder::Clamp), "x"_a, "low"_a, "high"_a)
      .def("Cast", Method(&IrBuilder::Cast), "x"_a, "dtype"_a)
      .def("Bitcast", Method(&IrBuilder::Bitcast), "x"_a, "dtype"_a);
}

void BindMovement(nb::class_<Builder>& builder) {
  builder.def("BroadcastTo", Method(&IrBuilder::BroadcastTo), "x"_a, "shape"_a)
      .def("Reshape", Method(&IrBuilder::Reshape), "x"_a, "shape"_a)
      .def("Transpose", Method(&IrBuilder::Transpose), "x"_a, "perm"_a)
      .def("StridedSlice", Method(&IrBuilder::StridedSlice), "x"_a, "begin"_a, "end"_a, "strides"_a)
      .def("Slice", Method(&IrBuilder::Slice), "x"_a, "axis"_a, "begin"_a, "end"_a, "stride"_a = 1)
      .def("Concat", Method(&IrBuilder::Concat), "inputs"_a, "axis"_a)
      .def("Gather", Method(&IrBuilder::Gather), "x"_a, "indices"_a, "axis"_a)
      .def("Pad", Method(&IrBuilder::Pad), "x"_a, "before"_a, "after"_a, "value"_a = 0)
      .def("Unfold", Method(&IrBuilder::Unfold), "x"_a, "axis"_a, "size"_a, "stride"_a = 1,
           "dilation"_a = 1)
      .def("Unsqueeze", Method(&IrBuilder::Unsqueeze), "x"_a, "axis"_a)
      .def("Squeeze", Method(&IrBuilder::Squeeze), "x"_a, "axis"_a)
      .def("MoveAxis", Method(&IrBuilder::MoveAxis), "x"_a, "source"_a, "destination"_a)
      .def("Iota", Method(&IrBuilder::Iota), "size"_a)
      .def("Sizes", Method(&IrBuilder::Sizes), "sizes"_a);
}

void BindCombining(nb::class_<Builder>& builder) {
  using Reduction = NodePtr (IrBuilder::*)(const NodePtr&, const Param&, const Param&) const;
  const std::pair<const char*, Reduction> reductions[] = {
      EXPANDER_NAMED(ReduceSum), EXPANDER_NAMED(ReduceProd), EXPANDER_NAMED(ReduceMax),
      EXPANDER_NAMED(ReduceMin)};
  for (const auto& [name, method] : reductions) {
    builder.def(name, Method(method), "x"_a, "axis"_a = nb::tuple(), "keepdims"_a = false);
  }
  builder
      .def("MatMul", Method(&IrBuilder::MatMul), "a"_a, "b"_a, "transpose_a"_a = false,
           "transpose_b"_a = false)
      .def("Conv", Method(&IrBuilder::Conv), "x"_a, "w"_a, "strides"_a, "dilations"_a,
           "pads_before"_a, "pads_after"_a, "groups"_a = 1)
      .def("Cumulate", Method(&IrBuilder::Cumulate), "x"_a, "axis"_a, "combine"_a)
      .def("ArgSort", Method(&IrBuilder::ArgSort), "x"_a, "axis"_a, "descending"_a = false)
      .def("Scatter", Method(&IrBuilder::Scatter), "x"_a, "indices"_a, "updates"_a, "combine"_a)
      .def("TensorScatterAdd", Method(&IrBuilder::TensorScatterAdd), "x"_a, "indices"_a,
           "updates"_a);
}

#undef EXPANDER_NAMED

void BindValuesAndCalls(nb::class_<Builder>& builder) {
  builder.def("Scalar", Method(&IrBuilder::Scalar), "value"_a, "dtype"_a)
      .def("Full", Method(&IrBuilder::Full), "shape"_a, "value"_a, "dtype"_a)
      .def(
          "Tensor",
          [](const Builder& self, nb::handle array) {
            return Result(self.get().Value(CopyOf(TensorOf(array))));
          },
          "array"_a)
      .def("SizesIn", Method(&IrBuilder::SizesIn), "x"_a)
      .def("ConstantIn", Method(&IrBuilder::ConstantIn), "x"_a)
      .def("IntsIn", Method(&IrBuilder::IntsIn), "x"_a)
      .def("Decline", Method(&IrBuilder::Decline), "reason"_a)
      .def("Assign", Method(&IrBuilder::Assign), "dst"_a, "src"_a)
      .def("Emit", [](const Builder& self, const std::string& op, const nb::args& operands,
                      const nb::kwargs& attrs) { return Result(Emit(self, op, operands, attrs)); })
      .def("Apply",
           [](const Builder& self, const std::string& op, const nb::args& operands,
              const nb::kwargs& attrs) { return Result(Emit(self, op, operands, attrs).at(0)); })
      .def(
          "If",
          [](const Builder& self, nb::handle cond, nb::handle then_branch, nb::handle else_branch) {
            return Result(self.get().If(
                Argument<NodePtr>(cond), [&] { return CallRegion(self, then_branch, {}); },
                [&] { return CallRegion(self, else_branch, {}); }));
          },
          "cond"_a, "then_branch"_a, "else_branch"_a)
      .def(
          "Loop",
          [](const Builder& self, nb::handle max_trips, nb::handle cond, nb::handle carried,
             nb::handle body) {
            return Result(self.get().Loop(
                Argument<NodePtr>(max_trips), Argument<NodePtr>(cond),
                Argument<NodePtrList>(carried),
                [&](const NodePtrList& state) { return CallRegion(self, body, state); }));
          },
          "max_trips"_a, "cond"_a, "carried"_a, "body"_a);
}

// ---- Nodes ----

using Operator = NodePtr (*)(const NodePtr&, const Operand&);
using Reflected = NodePtr (*)(const Operand&, const NodePtr&);

void BindOperator(nb::class_<Value>& node, const std::string& name, Operator op,
                  Reflected reflected = nullptr) {
  node.def(Text("__", name, "__").c_str(), [op](const Value& self, nb::handle other) {
    return Result(op(self.get(), Argument<Operand>(other)));
  });
  if (reflected == nullptr) return;
  node.def(Text("__r", name, "__").c_str(), [reflected](const Value& self, nb::handle other) {
    return Result(reflected(Argument<Operand>(other), self.get()));
  });
}

void BindNodes(nb::module_& module) {
  nb::class_<Value> node(module, "Node", "A tensor inside the body of an expander.");
  node.def_prop_ro("dtype", [](const Value& self) { return Result(self.get()->dtype()); })
      .def_prop_ro("shape", [](const Value& x) { return nb::tuple(Result(x.get()->shape())); })
      .def_prop_ro("rank", [](const Value& self) { return self.get()->rank(); })
      .def("__repr__", [](const Value& x) { return StringOf(Text("Node(", x.node->type(), ")")); })
      .def("__neg__", [](const Value& self) { return Result(-self.get()); })
      .def("__invert__", [](const Value& self) { return Result(~self.get()); })
      .def("__bool__", [](const Value& /*self*/) -> bool {
        Fail("a node has no truth value before the graph runs; use Select or If");
      });
  // Else `numpy.float32(2) * x` would be NumPy's business.
  node.attr("__array_ufunc__") = nb::none();
  BindOperator(node, "add", operator+, operator+);
  BindOperator(node, "sub", operator-, operator-);
  BindOperator(node, "mul", operator*, operator*);
  BindOperator(node, "truediv", operator/, operator/);
  BindOperator(node, "and", operator&, operator&);
  BindOperator(node, "or", operator|, operator|);
  BindOperator(node, "lt", operator<);
  BindOperator(node, "le", operator<=);
  BindOperator(node, "gt", operator>);
  BindOperator(node, "ge", operator>=);
  BindOperator(node, "eq", [](auto& a, auto& b) { return running.get().Equal(a, b); });
  BindOperator(node, "ne", [](auto& a, auto& b) { return running.get().NotEqual(a, b); });
}

// ---- Registration ----

NodePtrList RunBody(nb::handle body, const IrBuilder* ib) {
  const Builder builder{std::make_shared<const IrBuilder* const>(ib)};
  const absl::Cleanup restore = [outer = std::exchange(running, builder)] { running = outer; };
  NodePtrList results;
  CallPython([&] {
    const nb::object self = nb::cast(builder, nb::rv_policy::copy);
    results = Argument<NodePtrList>(body(self, Result(ib->inputs()), DictOf(ib->attrs())));
  });
  return results;
}

void Register(const std::string& op, nb::handle body, const std::optional<std::string>& signature,
              bool compute_in_f32, const std::optional<std::string>& processor,
              const std::optional<std::string>& alternative) {
  IrBuilderRegistry::RegHelper registration(op);
  if (signature) registration.Takes(*signature);
  if (compute_in_f32) registration.ComputeInF32();
  if (processor) registration.ForProcessor(*processor);
  if (alternative) registration.AsAlternative(*alternative);
  // The registry outlives the interpreter, and its threads need not hold the GIL.
  body.inc_ref();
  registration.SetBody([body](const IrBuilder* ib) { return RunBody(body, ib); });
}

}  // namespace

void BindBuilder(nb::module_& module) {
  nb::class_<Builder> builder(module, "Builder", "Emits ops; its methods are those of IrBuilder.");
  BindElementwise(builder);
  BindMovement(builder);
  BindCombining(builder);
  BindValuesAndCalls(builder);
  BindNodes(module);
  module.def("register", Register);
  module.def("literal", [](nb::handle value) { return AttrOf(value).ToString(); });
}

}  // namespace expander::python
