#include "ir/type_rules.h"

#include <algorithm>
#include <string>
#include <utility>

#include "expander/error.h"
#include "ir/combiners.h"
#include "ir/shapes.h"
#include "support/limits.h"

namespace expander::rules {
namespace {

const Dims& ShapeOf(const Typing& t, size_t operand) { return *t.operands[operand]->shape; }
DType DTypeOf(const Typing& t, size_t operand) { return t.operands[operand]->dtype; }
int64_t RankOf(const Typing& t, size_t operand) { return std::ssize(ShapeOf(t, operand)); }

template <typename T>
T Get(const Typing& t, std::string_view name) {
  return t.attrs.find(name)->second.as<T>();
}

int64_t Axis(Typing& t) {
  const int64_t axis = NormalizeAxis(Get<int64_t>(t, "axis"), RankOf(t, 0));
  t.attrs["axis"] = axis;
  return axis;
}

DType SharedDType(const Typing& t, size_t first = 0) {
  for (size_t i = first + 1; i < t.operands.size(); ++i) {
    Require(DTypeOf(t, i) == DTypeOf(t, first), "the operands must share a dtype, but are ",
            *t.operands[first], " and ", *t.operands[i]);
  }
  return DTypeOf(t, first);
}

// Returns the plainer of two sizes that have to be equal.
template <typename... Message>
SymInt Unify(Typing& t, const SymInt& a, const SymInt& b, const Message&... message) {
  if (a == b) return a;
  Require(!ProvablyDifferent(a, b), message...);
  t.assumes = true;
  const auto weight = [](const SymInt& size) {
    return size.is_constant() ? 0 : size.ToString().size();
  };
  return weight(b) < weight(a) ? b : a;
}

template <typename... Message>
Dims Unify(Typing& t, Dims a, const Dims& b, const Message&... message) {
  Require(a.size() == b.size(), message...);
  for (size_t i = 0; i < a.size(); ++i) a[i] = Unify(t, a[i], b[i], message...);
  return a;
}

// Checks that `shape` stretches to `target`.
void Stretch(Typing& t, const Dims& shape, const Dims& target) {
  Require(shape.size() <= target.size(), "cannot broadcast ", shape, " to ", target);
  for (size_t i = 0; i < shape.size(); ++i) {
    const SymInt& wanted = target[target.size() - shape.size() + i];
    if (shape[i] == 1 || shape[i] == wanted) continue;
    Require(!ProvablyDifferent(shape[i], 1) || !ProvablyDifferent(shape[i], wanted),
            "cannot broadcast ", shape, " to ", target);
    t.assumes = true;
  }
}

Dims Broadcast(Typing& t, const Dims& a, const Dims& b) {
  if (b.empty() || a == b) return a;
  Dims shape = BroadcastShapes(a, b);
  Stretch(t, a, shape);
  Stretch(t, b, shape);
  return shape;
}

Dims BroadcastOperands(Typing& t) {
  Dims shape = ShapeOf(t, 0);
  for (size_t i = 1; i < t.operands.size(); ++i) shape = Broadcast(t, shape, ShapeOf(t, i));
  return shape;
}

void RequireIndices(const Typing& t, size_t operand) {
  Require(IsInteger(DTypeOf(t, operand)) && !IsStorageOnly(DTypeOf(t, operand)),
          "indices must be integers, but are ", *t.operands[operand]);
}

template <typename List>
List PerAxis(const Typing& t, std::string_view name, size_t count) {
  auto list = Get<List>(t, name);
  Require(list.size() == count, name, " needs ", count, " entries, but is ", list);
  return list;
}

// Whether a size, once read from data, may turn out to be -1.
bool MayBeMinusOne(const SymInt& size) {
  return size.min() < 0 &&
         std::ranges::any_of(size.symbols(), [](const SymInt& symbol) { return symbol.min() < 0; });
}

}  // namespace

TensorType Arithmetic(Typing& t) { return {SharedDType(t), BroadcastOperands(t)}; }

TensorType Predicate(Typing& t) { return {DType::kBool, Arithmetic(t).shape}; }

TensorType Select(Typing& t) {
  Require(DTypeOf(t, 0) == DType::kBool, "the condition must be bool, but is ", *t.operands[0]);
  return {SharedDType(t, 1), BroadcastOperands(t)};
}

TensorType Cast(Typing& t) {
  const auto dtype = Get<DType>(t, "dst_type");
  Require(IsNumeric(dtype), "cannot convert to ", dtype);
  return {dtype, ShapeOf(t, 0)};
}

TensorType Bitcast(Typing& t) {
  TensorType type = Cast(t);
  Require(ByteSize(type.dtype) == ByteSize(DTypeOf(t, 0)) && type.dtype != DType::kBool,
          "cannot read the bits of ", DTypeOf(t, 0), " as ", type.dtype);
  return type;
}

TensorType BroadcastTo(Typing& t) {
  auto shape = Get<Dims>(t, "shape");
  Stretch(t, ShapeOf(t, 0), shape);
  return {DTypeOf(t, 0), std::move(shape)};
}

TensorType Reshape(Typing& t) {
  const auto given = Get<Dims>(t, "shape");
  const SymInt count = Product(ShapeOf(t, 0));
  Require(std::ranges::count(given, SymInt(-1)) <= 1, "the shape ", given, " has more than one -1");
  Dims shape = given;
  for (SymInt& dim : shape) {
    if (dim == -1) {
      Require(Product(given) != 0, "cannot infer the -1 in ", given, " beside a 0");
      dim = FloorDiv(count, -Product(given));
    } else if (MayBeMinusOne(dim)) {
      dim = Max(Choose(IsLess(dim, 0), FloorDiv(count, Max(-Product(given), 1)), dim), 0);
    }
  }
  Unify(t, count, Product(shape), "cannot reshape ", ShapeOf(t, 0), " to ", given);
  t.attrs["shape"] = shape;
  return {DTypeOf(t, 0), std::move(shape)};
}

TensorType Transpose(Typing& t) {
  auto perm = PerAxis<ShapeVector>(t, "perm", ShapeOf(t, 0).size());
  NormalizeAxes(perm, RankOf(t, 0));
  Dims shape;
  for (int64_t& axis : perm) {
    axis = NormalizeAxis(axis, RankOf(t, 0));
    shape.push_back(ShapeOf(t, 0)[axis]);
  }
  t.attrs["perm"] = perm;
  return {DTypeOf(t, 0), std::move(shape)};
}

TensorType StridedSlice(Typing& t) {
  Dims shape = ShapeOf(t, 0);
  const auto begin = Get<Dims>(t, "begin");
  const auto end = PerAxis<Dims>(t, "end", begin.size());
  const auto strides = PerAxis<ShapeVector>(t, "strides", begin.size());
  Require(begin.size() <= shape.size(), "cannot slice ", begin.size(), " axes of ", shape);
  for (size_t i = 0; i < begin.size(); ++i) {
    shape[i] = ResolveSlice(shape[i], begin[i], end[i], strides[i]).length;
  }
  return {DTypeOf(t, 0), std::move(shape)};
}

TensorType Unfold(Typing& t) {
  Dims shape = ShapeOf(t, 0);
  const int64_t axis = Axis(t);
  const auto size = Get<SymInt>(t, "size");
  Require(size.max() > 0, "a window needs a positive size, but has ", size);
  t.assumes |= size.min() <= 0;
  shape[axis] =
      WindowCount(shape[axis], size, Get<int64_t>(t, "stride"), Get<int64_t>(t, "dilation"));
  shape.insert(shape.begin() + axis + 1, size);
  return {DTypeOf(t, 0), std::move(shape)};
}

TensorType Pad(Typing& t) {
  Dims shape = ShapeOf(t, 0);
  Require(RankOf(t, 1) == 0, "the padding value must be a scalar, but is ", *t.operands[1]);
  const auto before = PerAxis<Dims>(t, "before", shape.size());
  const auto after = PerAxis<Dims>(t, "after", shape.size());
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = before[i] + shape[i] + after[i];
  return {SharedDType(t), std::move(shape)};
}

TensorType Concat(Typing& t) {
  const int64_t axis = Axis(t);
  Dims shape = ShapeOf(t, 0);
  for (size_t i = 1; i < t.operands.size(); ++i) {
    Dims other = ShapeOf(t, i);
    if (other.size() == shape.size()) other[axis] = shape[axis] = shape[axis] + other[axis];
    shape = Unify(t, shape, other, "cannot join ", ShapeOf(t, 0), " and ", ShapeOf(t, i),
                  " along axis ", axis);
  }
  return {SharedDType(t), std::move(shape)};
}

TensorType Gather(Typing& t) {
  RequireIndices(t, 1);
  const int64_t axis = Axis(t);
  Dims shape = ShapeOf(t, 0);
  shape.insert(shape.erase(shape.begin() + axis), ShapeOf(t, 1).begin(), ShapeOf(t, 1).end());
  return {DTypeOf(t, 0), std::move(shape)};
}

TensorType Iota(Typing& t) { return {DType::kI64, Dims{Get<SymInt>(t, "size")}}; }

TensorType Shape(Typing& t) { return {DType::kI64, Dims{RankOf(t, 0)}}; }

TensorType Sizes(Typing& t) {
  auto shape = Get<Dims>(t, "shape");
  PerAxis<Dims>(t, "values", Product(shape).constant());
  const auto dtype = Get<DType>(t, "dtype");
  Require(IsInteger(dtype) || dtype == DType::kBool, "sizes cannot be held as ", dtype);
  return {dtype, std::move(shape)};
}

TensorType Reduce(Typing& t) {
  const ShapeVector axes = NormalizeAxes(Get<ShapeVector>(t, "axis"), RankOf(t, 0));
  t.attrs["axis"] = axes;
  const bool keepdims = Get<bool>(t, "keepdims");
  Dims shape;
  for (int64_t axis = 0; axis < RankOf(t, 0); ++axis) {
    const bool reduced = std::ranges::binary_search(axes, axis);
    if (!reduced || keepdims) shape.push_back(reduced ? 1 : ShapeOf(t, 0)[axis]);
  }
  return {DTypeOf(t, 0), std::move(shape)};
}

TensorType MatMul(Typing& t) {
  Dims a = ShapeOf(t, 0);
  Dims b = ShapeOf(t, 1);
  Require(a.size() >= 2 && b.size() >= 2, "expected ranks of 2 or more, but found ", a, " and ", b);
  if (Get<bool>(t, "transpose_a")) std::swap(a.end()[-1], a.end()[-2]);
  if (Get<bool>(t, "transpose_b")) std::swap(b.end()[-1], b.end()[-2]);
  Unify(t, a.end()[-1], b.end()[-2], "the inner sizes of ", a, " and ", b, " differ");
  Dims shape = Broadcast(t, Dims(a.begin(), a.end() - 2), Dims(b.begin(), b.end() - 2));
  shape.insert(shape.end(), {a.end()[-2], b.end()[-1]});
  return {SharedDType(t), std::move(shape)};
}

TensorType Conv(Typing& t) {
  const Dims& x = ShapeOf(t, 0);
  const Dims& w = ShapeOf(t, 1);
  Require(x.size() >= 3 && x.size() == w.size(),
          "the input and the weights need one rank of 3 or more, but are ", x, " and ", w);
  const auto groups = Get<int64_t>(t, "groups");
  Require(groups > 0, "groups must be positive, but is ", groups);
  Unify(t, x[1], w[1] * groups, "the input ", x, " does not have the channels of the weights ", w,
        " in ", groups, " groups");
  Unify(t, Mod(w[0], groups), 0, "the ", w[0], " filters do not divide into ", groups, " groups");
  const size_t count = x.size() - 2;
  const auto strides = PerAxis<ShapeVector>(t, "strides", count);
  const auto dilations = PerAxis<ShapeVector>(t, "dilations", count);
  const auto before = PerAxis<Dims>(t, "pads_before", count);
  const auto after = PerAxis<Dims>(t, "pads_after", count);
  Dims shape = {x[0], w[0]};
  for (size_t i = 0; i < count; ++i) {
    shape.push_back(
        WindowCount(before[i] + x[i + 2] + after[i], w[i + 2], strides[i], dilations[i]));
  }
  return {SharedDType(t), std::move(shape)};
}

TensorType Cumulate(Typing& t) {
  Axis(t);
  const auto combine = Get<std::string>(t, "combine");
  Require(combine == "add" || combine == "mul", "combine must be add or mul, but is ", combine);
  return *t.operands[0];
}

TensorType ArgSort(Typing& t) {
  Axis(t);
  return {DType::kI64, ShapeOf(t, 0)};
}

TensorType Scatter(Typing& t) {
  if (t.attrs.contains("combine")) {
    const auto combine = Get<std::string>(t, "combine");
    const bool arithmetic = CombinerNamed(combine) != MetaOp::Assign;
    Require(!arithmetic || (DTypeOf(t, 0) != DType::kBool && !IsStorageOnly(DTypeOf(t, 0))),
            "cannot ", combine, " elements of ", DTypeOf(t, 0));
  }
  RequireIndices(t, 1);
  Require(DTypeOf(t, 2) == DTypeOf(t, 0), "the updates ", *t.operands[2],
          " differ in dtype from the input ", *t.operands[0]);
  Dims expected = ShapeOf(t, 1);
  Require(!expected.empty() && expected.back().is_constant() &&
              expected.back().constant() <= RankOf(t, 0),
          "the last size of the indices ", expected, " must be fixed and at most ", RankOf(t, 0));
  const int64_t depth = expected.back().constant();
  expected.pop_back();
  expected.insert(expected.end(), ShapeOf(t, 0).begin() + depth, ShapeOf(t, 0).end());
  Unify(t, expected, ShapeOf(t, 2), "expected updates of shape ", expected, ", but found ",
        ShapeOf(t, 2));
  return *t.operands[0];
}

TensorType Assign(Typing& t) {
  return {SharedDType(t), Unify(t, ShapeOf(t, 0), ShapeOf(t, 1), "cannot assign ", ShapeOf(t, 1),
                                " to a variable of shape ", ShapeOf(t, 0))};
}

TensorType ReadSizes(Typing& t) {
  const SymInt count = Product(ShapeOf(t, 0));
  Require(count.is_constant() && count.constant() <= kMaxKnownContents,
          "sizes must come in a tensor of at most ", kMaxKnownContents,
          " elements and fixed shape, but found ", *t.operands[0]);
  return *t.operands[0];
}

}  // namespace expander::rules
