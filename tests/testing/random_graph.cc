#include "testing/random_graph.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <utility>

#include "ir/meta_op_table.h"
#include "ir/size_bindings.h"
#include "support/status.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using enum DType;

constexpr int64_t kMostElements = 3000;

// Proposes nodes at random, and keeps those that are valid and have a useful bound. Each draw is a
// statement of its own or part of a braced list, whose order of evaluation is fixed.
class Generator {
 public:
  Generator(uint64_t seed, bool with_f64) : bits_(seed), with_f64_(with_f64) {
    for (const char* name : {"m", "n", "k"})
      sizes_.Bind(name, Pick({0, 1, 1, 2, 3, 3, 5, 7, 8, 17, 33}));
  }

  RandomGraph Make() && {
    while (pool_.empty()) {
      Dims shape(Pick({1, 2, 2, 2, 3, 3, 4}));
      for (SymInt& dim : shape) dim = AnySize();
      if (Count(shape) <= kMostElements)
        pool_.push_back(Input(Chance(70) ? kF32 : AnyDType(), shape));
    }
    const auto wanted = static_cast<size_t>(Between(3, 16));
    for (int attempt = 0; attempt < 200 && pool_.size() < wanted; ++attempt) Propose();
    std::vector<ValueId> outputs = {pool_.back()};
    for (const ValueId id : pool_) {
      if (id != pool_.back() && Chance(used_[id] ? 12 : 70)) outputs.push_back(id);
    }
    for (const ValueId id : outputs) {
      made_.graph.output_names.push_back(Text("out", made_.graph.output_names.size()));
      made_.graph.body.results.push_back(id);
    }
    return std::move(made_);
  }

 private:
  // ---- Choices ----

  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(bits_() % static_cast<uint64_t>(high - low + 1));
  }
  bool Chance(int percent) { return Between(0, 99) < percent; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }
  SymInt AnySize() {
    return Chance(45) ? SymInt::Symbol(Pick({"m", "n", "k"}))
                      : Pick({1, 2, 3, 4, 5, 8, 16, 19, 70});
  }
  DType AnyDType() {
    return Pick(
        {kF32, kF32, kF16, kF16, kBF16, with_f64_ ? kF64 : kF32, kI32, kI64, kI8, kU8, kBool});
  }
  ValueId Recent() { return Chance(60) ? pool_.back() : pool_[Between(0, std::ssize(pool_) - 1)]; }
  int64_t AxisOf(ValueId x) {
    Require(!ShapeOf(x).empty(), "a scalar has no axis");
    return Between(0, std::ssize(ShapeOf(x)) - 1);
  }
  ShapeVector AxesOf(ValueId x) {
    ShapeVector axes;
    for (int64_t axis = 0; axis < std::ssize(ShapeOf(x)); ++axis) {
      if (Chance(40)) axes.push_back(axis);
    }
    return axes.empty() && Chance(85) ? ShapeVector{-1} : axes;
  }

  // ---- Values ----

  Dims ShapeOf(ValueId x) const { return *types_[x].shape; }
  DType DTypeOf(ValueId x) const { return types_[x].dtype; }
  int64_t Count(const Dims& shape) const { return sizes_.Evaluate(Product(shape)); }

  ValueId Define(const TensorType& type, BoundedValue value, bool declared) {
    types_.push_back(type);
    used_.push_back(false);
    made_.values.push_back(std::move(value));
    return made_.graph.AddValue({Text("v", types_.size() - 1), declared ? type : TensorType()});
  }

  ValueId Input(DType dtype, const Dims& shape, double low = -4, double high = 4) {
    Require(Count(shape) <= kMostElements, "too large");
    const Tensor value = RandomTensor(dtype, sizes_.Evaluate(shape), bits_(), low, high);
    const ValueId id = Define({dtype, shape}, {value, Tensor(kF64, value.shape())}, true);
    made_.graph.body.arguments.push_back(id);
    made_.inputs.push_back(value);
    return id;
  }

  // A new input, or a constant where the shape allows.
  ValueId Leaf(DType dtype, const Dims& shape, double low = -4, double high = 4) {
    const auto plain = [](const SymInt& dim) {
      return dim.is_constant() || dim.kind() == SymInt::Kind::kSymbol;
    };
    Require(std::ranges::all_of(shape, plain), "an input's sizes are numbers or symbols");
    if (!IsStatic(shape) || Count(shape) > 64 || Chance(55)) return Input(dtype, shape, low, high);
    Tensor value = RandomTensor(dtype, StaticShape(shape), bits_(), low, high);
    // The numbers that a simplifier looks for.
    if (shape.empty() && low < 0 && Chance(50))
      value.SetDouble(0, Pick({0.0, -0.0, 1.0, -1.0, 2.0}));
    const ValueId id = Define(value.type(), {value, Tensor(kF64, value.shape())}, true);
    made_.graph.body.nodes.push_back({std::string(kConstantOp), {}, {id}, {{"value", value}}});
    return id;
  }

  // A value of this dtype that broadcasts with `x`.
  ValueId Partner(ValueId x, DType dtype) {
    for (int attempt = Chance(65) ? 0 : 6; attempt < 6; ++attempt) {
      const ValueId other = pool_[Between(0, std::ssize(pool_) - 1)];
      const auto fits = [&](const SymInt& a, const SymInt& b) {
        return a == b || a == 1 || b == 1;
      };
      const Dims a = ShapeOf(x);
      const Dims b = ShapeOf(other);
      const auto common = static_cast<int64_t>(std::min(a.size(), b.size()));
      if (DTypeOf(other) == dtype &&
          std::equal(a.end() - common, a.end(), b.end() - common, fits)) {
        return other;
      }
    }
    Dims shape = ShapeOf(x);
    if (Chance(40)) shape.erase(shape.begin(), shape.begin() + Between(0, std::ssize(shape)));
    for (SymInt& dim : shape) {
      // Another symbol is kept if it turns out to be equal, or 1, when the graph runs.
      if (Chance(25)) dim = dim == 1 || Chance(30) ? AnySize() : 1;
    }
    return Leaf(dtype, shape);
  }

  ValueId Indices(const Dims& shape, const SymInt& size) {
    const auto count = static_cast<double>(sizes_.Evaluate(size));
    const DType dtype = Pick({kI32, kI64});
    return Leaf(dtype, shape, Chance(50) && !shape.empty() ? -count : 0, count);
  }

  // A composite has the type of the meta-op `typed_like`, or else of its operand.
  ValueId Node(const std::string& op, const std::vector<ValueId>& operands, const Attrs& attrs = {},
               std::optional<MetaOp> typed_like = {}) {
    Attrs canonical = attrs;
    Typing typing{{}, canonical};
    std::vector<BoundedValue> values;
    for (const ValueId id : operands) {
      typing.operands.push_back(&types_[id]);
      values.push_back(made_.values[id]);
    }
    const std::optional<MetaOp> rule = typed_like ? typed_like : MetaOpNamed(op);
    TensorType type = rule ? InferType(*rule, typing) : types_[operands[0]];
    Require(Count(*type.shape) <= kMostElements && type.shape->size() <= 5, "too large");
    const auto result = EvaluateWithBound(op, values, Substitute(canonical, sizes_.lookup()));
    Require(result && result->value.shape() == sizes_.Evaluate(*type.shape), "of no use");
    type.dtype = result->value.dtype();
    const ValueId id = Define(type, *result, false);
    made_.graph.body.nodes.push_back({op, operands, {id}, attrs});
    for (const ValueId operand : operands) used_[operand] = true;
    pool_.push_back(id);
    return id;
  }

  // ---- Proposals ----

  void Propose() {
    using G = Generator;
    const auto proposal =
        Pick({&G::Unary,  &G::Unary,   &G::Binary,     &G::Binary,    &G::Binary, &G::Ternary,
              &G::Cast,   &G::Reshape, &G::Transpose,  &G::Broadcast, &G::Slice,  &G::Pad,
              &G::Concat, &G::Gather,  &G::Unfold,     &G::Reduce,    &G::Reduce, &G::RowWise,
              &G::MatMul, &G::Conv,    &G::Sequential, &G::Position});
    const ValueId x = Recent();
    Generator trial = *this;
    if (Catching([&] { (trial.*proposal)(x); }).ok()) {
      *this = std::move(trial);
    } else {
      bits_ = trial.bits_;
    }
  }

  void Unary(ValueId x) {
    Node(DTypeOf(x) == kBool ? "LogicalNot"
                             : Pick({"Abs", "Neg", "Floor", "Round", "Reciprocal", "Sqrt", "Rsqrt",
                                     "Exp", "Log", "Erf", "Sin", "Cos", "Tanh", "Sinh", "Cosh",
                                     "Relu", "Sigmoid", "Gelu", "Softplus"}),
         {x});
  }

  void Binary(ValueId x) {
    std::string op =
        Pick({"Add", "Add", "Sub", "Sub", "Mul", "Mul", "Div", "Rem", "Maximum", "Minimum"});
    if (Chance(15)) op = Pick({"Equal", "Less", "LessEqual", "Greater", "GreaterEqual"});
    if (IsInteger(DTypeOf(x)) && Chance(30))
      op = Pick({"BitAnd", "BitOr", "BitXor", "ShiftLeft", "ShiftRight"});
    if (DTypeOf(x) == kBool) op = Pick({"LogicalAnd", "LogicalOr", "Equal"});
    const ValueId y = Partner(x, DTypeOf(x));
    Node(op, Chance(50) ? std::vector{x, y} : std::vector{y, x});
  }

  void Ternary(ValueId x) {
    const ValueId y = Partner(x, DTypeOf(x));
    if (Chance(30)) {
      Node("Fma", {x, y, Partner(x, DTypeOf(x))});
    } else {
      Node("Select", {Partner(x, kBool), x, y});
    }
  }

  void Cast(ValueId x) { Node("Cast", {x}, {{"dst_type", AnyDType()}}); }

  // Merges, splits, swaps or adds sizes.
  void Reshape(ValueId x) {
    Dims shape = ShapeOf(x);
    for (int64_t edit = Between(1, 2); edit > 0; --edit) {
      const int64_t at = Between(0, std::ssize(shape));
      const bool has_next = at + 1 < std::ssize(shape);
      if (has_next && Chance(55)) {
        shape[at] = shape[at] * shape[at + 1];
        shape.erase(shape.begin() + at + 1);
      } else if (has_next && Chance(40)) {
        std::swap(shape[at], shape[at + 1]);
      } else {
        const bool halves = at < std::ssize(shape) && Mod(shape[at], 2) == 0;
        if (halves) shape[at] = FloorDiv(shape[at], 2);
        shape.insert(shape.begin() + at + (halves && Chance(50) ? 1 : 0), halves ? 2 : 1);
      }
    }
    Node("Reshape", {x}, {{"shape", shape}});
  }

  void Transpose(ValueId x) {
    ShapeVector perm(ShapeOf(x).size());
    std::iota(perm.begin(), perm.end(), 0);
    for (int64_t i = 1; i < std::ssize(perm); ++i) std::swap(perm[i], perm[Between(0, i)]);
    Node("Transpose", {x}, {{"perm", perm}});
  }

  // To a size that an input has, since nothing else would define its symbol.
  void Broadcast(ValueId x) {
    Dims shape = ShapeOf(x);
    if (Chance(50)) shape.insert(shape.begin(), 1);
    for (SymInt& dim : shape) {
      if (dim == 1) dim = ShapeOf(pool_[0])[AxisOf(pool_[0])];
    }
    Node("BroadcastTo", {x}, {{"shape", shape}});
  }

  void Slice(ValueId x) {
    ShapeVector begin;
    ShapeVector end;
    ShapeVector strides;
    for (int64_t axis = AxisOf(x); axis >= 0; --axis) {
      const int64_t stride = strides.emplace_back(Pick({1, 1, 1, 2, 3, -1, -2}));
      begin.push_back(stride > 0 ? Pick({0, 0, 1, 2, -3}) : Pick({-1, -2, 4}));
      end.push_back(stride > 0 ? Pick({999, 999, -1, 4}) : Pick({-999, -999, 0}));
    }
    Node("StridedSlice", {x}, {{"begin", begin}, {"end", end}, {"strides", strides}});
  }

  ShapeVector Amounts(size_t count, std::initializer_list<int> choices) {
    ShapeVector amounts(count);
    for (int64_t& amount : amounts) amount = Pick(choices);
    return amounts;
  }

  void Pad(ValueId x) {
    const size_t rank = ShapeOf(x).size();
    const Attrs attrs = {{"before", Amounts(rank, {0, 0, 0, 1, 2, -1})},
                         {"after", Amounts(rank, {0, 0, 0, 1, 3, -1})}};
    Node("Pad", {x, Leaf(DTypeOf(x), {})}, attrs);
  }

  void Concat(ValueId x) {
    const int64_t axis = AxisOf(x);
    std::vector<ValueId> parts = {x};
    for (int64_t more = Between(1, 2); more > 0; --more) {
      Dims shape = ShapeOf(x);
      shape[axis] = AnySize();
      const ValueId part = Chance(50) ? Leaf(DTypeOf(x), shape) : Recent();
      parts.insert(parts.begin() + Between(0, std::ssize(parts)), part);
    }
    Node("Concat", parts, {{"axis", axis}});
  }

  void Gather(ValueId x) {
    const int64_t axis = AxisOf(x);
    Dims shape(Between(0, 2));
    for (SymInt& dim : shape) dim = AnySize();
    Node("Gather", {x, Indices(shape, ShapeOf(x)[axis])}, {{"axis", axis}});
  }

  void Unfold(ValueId x) {
    Node("Unfold", {x},
         {{"axis", AxisOf(x)},
          {"size", Between(1, 3)},
          {"stride", Between(1, 3)},
          {"dilation", Between(1, 2)}});
  }

  // Often with the result used beside the operand, as a softmax does.
  void Reduce(ValueId x) {
    const std::string op = Pick({"ReduceSum", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd"});
    const bool keepdims = Chance(60);
    const ValueId reduced = Node(op, {x}, {{"axis", AxesOf(x)}, {"keepdims", keepdims}});
    if (keepdims && Chance(60)) Node(Pick({"Sub", "Mul", "Maximum"}), {x, reduced});
  }

  void RowWise(ValueId x) {
    const int64_t axis = Chance(60) ? -1 : AxisOf(x);
    if (Chance(35)) {
      Node(Pick({"Softmax", "LogSoftmax"}), {x}, {{"axis", axis}});
    } else if (Chance(50)) {
      Node(Pick({"LayerNorm", "RMSNorm"}), {x}, {{"axis", axis}, {"epsilon", 0.25}});
    } else {
      const std::string op = Pick({"ReduceMean", "ReduceL2", "ReduceLogSumExp", "ArgMax"});
      Require(op != "ArgMax" || sizes_.Evaluate(Product(ShapeOf(x))) > 0, "nothing to choose from");
      Node(op, {x}, {{"axis", axis}, {"keepdims", Chance(50)}}, MetaOp::ReduceSum);
    }
  }

  void MatMul(ValueId x) {
    Dims shape = ShapeOf(x);
    Require(shape.size() >= 2, "not a matrix");
    const auto [flip_x, flip_other, x_is_left] = std::array{Chance(30), Chance(30), Chance(65)};
    const SymInt depth = shape.end()[flip_x == x_is_left ? -2 : -1];
    shape.resize(Chance(50) ? 2 : shape.size());
    shape.end()[-1] = shape.end()[-2] = AnySize();
    shape.end()[flip_other == x_is_left ? -1 : -2] = depth;
    const ValueId other = Chance(75) ? Leaf(DTypeOf(x), shape) : Recent();
    Node("MatMul", x_is_left ? std::vector{x, other} : std::vector{other, x},
         {{"transpose_a", x_is_left ? flip_x : flip_other},
          {"transpose_b", x_is_left ? flip_other : flip_x}});
  }

  void Conv(ValueId x) {
    const Dims shape = ShapeOf(x);
    Require(shape.size() >= 3, "no spatial axis");
    const size_t rank = shape.size() - 2;
    const int64_t groups = Chance(60) ? 1 : Chance(50) ? 2 : shape[1].constant();
    Dims filter = {groups * Pick({1, 1, 2, 3, 9}), FloorDiv(shape[1], groups)};
    for (const int64_t size : Amounts(rank, {1, 2, 3, 3})) filter.emplace_back(size);
    const Attrs attrs = {{"strides", Amounts(rank, {1, 1, 2})},
                         {"dilations", Amounts(rank, {1, 1, 2})},
                         {"pads_before", Amounts(rank, {0, 1, 2})},
                         {"pads_after", Amounts(rank, {0, 1})},
                         {"groups", groups}};
    Node("Conv", {x, Leaf(DTypeOf(x), filter)}, attrs);
  }

  void Sequential(ValueId x) {
    const int64_t axis = AxisOf(x);
    if (Chance(40)) {
      Node("Cumulate", {x}, {{"axis", axis}, {"combine", "add"}});
    } else if (Chance(30)) {
      Node("ArgSort", {x}, {{"axis", axis}, {"descending", Chance(50)}});
    } else {
      Dims shape = ShapeOf(x);
      const SymInt rows = std::exchange(shape[0], AnySize());
      Node("TensorScatterAdd", {x, Indices({shape[0], 1}, rows), Leaf(DTypeOf(x), shape)});
    }
  }

  // Mixes each element's position along the last axis into it.
  void Position(ValueId x) {
    Require(!ShapeOf(x).empty(), "a scalar has no axis");
    const ValueId iota = Node("Iota", {}, {{"size", ShapeOf(x).back()}});
    Node("Add", {x, Node("Cast", {iota}, {{"dst_type", DTypeOf(x)}})});
  }

  std::mt19937_64 bits_;
  bool with_f64_;
  SizeBindings sizes_;
  RandomGraph made_;
  // By value id.
  std::vector<TensorType> types_;
  std::vector<bool> used_;
  // The first input, and every node's result.
  std::vector<ValueId> pool_;
};

}  // namespace

RandomGraph MakeRandomGraph(uint64_t seed, bool with_f64) {
  return Generator(seed, with_f64).Make();
}

}  // namespace expander
