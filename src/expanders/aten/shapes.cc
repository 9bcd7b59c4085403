// PyTorch's ops that make, rearrange or index tensors. A size is an attribute or else an operand.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "expander/ir_builder.h"
#include "expanders/aten/result_type.h"
#include "expanders/support/arguments.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

DType DTypeOr(const IrBuilder* ib, DType fallback) {
  return ib->attr("dtype") ? ib->attr<DType>("dtype") : fallback;
}

// ---- Creation ----

NodePtr Filled(const IrBuilder* ib, const Dims& shape, DType default_dtype) {
  const auto value = NumberAs(ib, "fill_value", ib->attr("fill_value"), DTypeOr(ib, default_dtype));
  return ib->BroadcastTo(value, shape);
}

REG_EXPANDER_FUNC("aten.full").Takes("size...; size?, fill_value, dtype?").SetBody(BODYFUNC(ib) {
  return {Filled(ib, SizesArgument(ib, "size", 0), DefaultDType(ib->attr("fill_value")))};
});

REG_EXPANDER_FUNC("aten.full_like").Takes("x; fill_value, dtype?").SetBody(BODYFUNC(ib) {
  return {Filled(ib, ib->input(0)->shape(), ib->input(0)->dtype())};
});

constexpr char kStepRule[] =
    "step must lead from start to end in a finite number of steps, but is ";

NodePtr IntegerRange(const IrBuilder* ib, const SymInt& start, const SymInt& end, int64_t step) {
  const SymInt distance = step > 0 ? end - start : start - end;
  Require(step != 0 && distance.max() >= 0, kStepRule, step);
  return ib->Iota(CeilDiv(Max(distance, 0), step > 0 ? SymInt(step) : -SymInt(step))) * step +
         start;
}

// PyTorch computes in f64, which some devices lack, so the parts that f32 drops are added back.
NodePtr RealRange(const IrBuilder* ib, double start, double end, double step, DType dtype) {
  const double steps = (end - start) / step;
  Require(steps >= 0 && steps < 0x1p62 && std::isfinite(step), kStepRule, step);
  const auto i = ib->Cast(ib->Iota(static_cast<int64_t>(std::ceil(steps))), dtype);
  if (dtype == DType::kF64) return i * step + start;
  const auto dropped = [](double value) { return value - static_cast<float>(value); };
  return ib->Fma(i, step, start) + ib->Fma(i, dropped(step), dropped(start));
}

REG_EXPANDER_FUNC("aten.arange")
    .Takes("start?, end?, step?; start?, end?, step?, dtype?")
    .SetBody(BODYFUNC(ib) {
      // As in Python, a lone bound is the end.
      const bool lone = ib->has_input(0) && !ib->has_input(1) && !ib->attr("end");
      const Attr start = NumberArgument(ib, "start", lone ? 1 : 0, 0);
      const Attr end = NumberArgument(ib, "end", lone ? 0 : 1);
      const Attr step = NumberArgument(ib, "step", 2, 1);
      const auto is_integer = [](const Attr& number) { return number.kind() == Attr::Kind::kInt; };
      const auto real = [&](const Attr& number) {
        return is_integer(number) ? static_cast<double>(ib->StaticSize(number.as<SymInt>()))
                                  : number.as<double>();
      };
      const bool integers = is_integer(start) && is_integer(end) && is_integer(step);
      const DType dtype = DTypeOr(ib, integers ? DType::kI64 : DType::kF32);
      const auto range = integers ? IntegerRange(ib, start.as<SymInt>(), end.as<SymInt>(),
                                                 ib->StaticSize(step.as<SymInt>()))
                                  : RealRange(ib, real(start), real(end), real(step),
                                              IsFloat(dtype) ? WorkingFloat(dtype) : DType::kF64);
      return {ib->Cast(range, dtype)};
    });

// ---- Rearranging ----

REG_EXPANDER_FUNC("aten.permute").Takes("x; dims").SetBody(BODYFUNC(ib) {
  return {ib->Transpose(ib->input(0), ib->attr<ShapeVector>("dims"))};
});

REG_EXPANDER_FUNC("aten.view").Takes("x, size...; size?").SetBody(BODYFUNC(ib) {
  return {ib->Reshape(ib->input(0), SizesArgument(ib, "size", 1))};
});

REG_EXPANDER_FUNC("aten.expand").Takes("x, size...; size?").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  Dims shape = SizesArgument(ib, "size", 1);
  for (int64_t axis = -std::min(x->rank(), std::ssize(shape)); axis < 0; ++axis) {
    SymInt& size = shape.end()[axis];
    if (size.min() < 0) size = Choose(IsEqual(size, -1), x->dim(axis), size);
  }
  return {ib->BroadcastTo(x, shape)};
});

REG_EXPANDER_FUNC("aten.unsqueeze").Takes("x; dim").SetBody(BODYFUNC(ib) {
  return {ib->Unsqueeze(ib->input(0), ib->attr<int64_t>("dim"))};
});

REG_EXPANDER_FUNC("aten.squeeze").Takes("x; dims?").SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  const auto dims = ib->attr("dims") ? ib->attr<ShapeVector>("dims") : AxesBetween(0, x->rank());
  if (dims.empty()) return {x};
  const ShapeVector axes = NormalizeAxes(dims, std::max<int64_t>(x->rank(), 1));
  for (int64_t axis = x->rank() - 1; axis >= 0; --axis) {
    if (std::ranges::count(axes, axis) > 0 && IsOne(ib, x->dim(axis))) x = ib->Squeeze(x, axis);
  }
  return {x};
});

// An operand of shape [0] joins a tensor of any rank.
REG_EXPANDER_FUNC("aten.cat").Takes("tensors...; dim=0").SetBody(BODYFUNC(ib) {
  Require(!ib->inputs().empty(), "expected at least one operand");
  NodePtrList tensors = ib->inputs();
  if (!CheckAllDataTypeSame(ib)) tensors = Promote(ib, tensors);
  if (std::ranges::all_of(tensors, [](const NodePtr& x) { return x->shape() == Dims{0}; })) {
    return {tensors.front()};
  }
  const auto dim = ib->attr<int64_t>("dim");
  const NodePtr fullest = std::ranges::max(tensors, {}, [](const NodePtr& x) { return x->rank(); });
  for (NodePtr& x : tensors) {
    if (fullest->rank() > 1 && x->rank() == 1 && !ProvablyDifferent(x->dim(0), 0)) {
      x = ib->Reshape(x, ShapeWith(fullest, dim, 0));
    }
  }
  return {ib->Concat(tensors, dim)};
});

REG_EXPANDER_FUNC("aten.split_with_sizes")
    .Takes("x, split_sizes...; split_sizes?, dim=0")
    .SetBody(BODYFUNC(ib) {
      return ib->Emit("Split", {ib->input(0)},
                      {{"axis", ib->attr("dim")}, {"sizes", SizesArgument(ib, "split_sizes", 1)}});
    });

REG_EXPANDER_FUNC("aten.slice")
    .Takes("x, start?, end?, step?; dim=0, start?, end?, step?")
    .SetBody(BODYFUNC(ib) {
      const int64_t step = ib->StaticSize(NumberArgument(ib, "step", 3, 1).as<SymInt>());
      Require(step > 0, "step must be positive, but is ", step);
      return {ib->Slice(ib->input(0), ib->attr<int64_t>("dim"),
                        NumberArgument(ib, "start", 1, 0).as<SymInt>(),
                        NumberArgument(ib, "end", 2, INT64_MAX).as<SymInt>(), step)};
    });

REG_EXPANDER_FUNC("aten.pixel_shuffle").Takes("x; upscale_factor").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  RequireRankAtLeast(x, "an input", 3);
  const Dims batch = DimsBefore(x, -3);
  const auto y =
      ib->Apply("DepthToSpace", {ib->Reshape(x, Joined({{Product(batch)}, DimsFrom(x, -3)}))},
                {{"block", PositiveAttr(ib, "upscale_factor")}, {"mode", "CRD"}});
  return {ib->Reshape(y, Joined({batch, DimsFrom(y, 1)}))};
});

REG_EXPANDER_FUNC("aten.constant_pad_nd").Takes("x, pad...; pad?, value=0").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const Dims pad = SizesArgument(ib, "pad", 1);
  Require(pad.size() % 2 == 0 && std::ssize(pad) <= 2 * x->rank(),
          "pad must hold a pair for each of the last axes of ", x->type(), ", but is ", pad);
  Dims before(x->rank());
  Dims after(x->rank());
  for (int64_t i = 0; i < std::ssize(pad) / 2; ++i) {
    before.rbegin()[i] = pad[2 * i];
    after.rbegin()[i] = pad[2 * i + 1];
  }
  return {ib->Pad(x, before, after, NumberAs(ib, "value", ib->attr("value"), x->dtype()))};
});

// ---- Indexing ----

NodePtr NonNegative(const IrBuilder* ib, const NodePtr& index) {
  return ib->Apply("RequireNonNegativeIndex", {index});
}

REG_EXPANDER_FUNC("aten.select").Takes("x, index?; dim, index?").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto dim = ib->attr<int64_t>("dim");
  const auto index = NumberArgument(ib, "index", 1).as<SymInt>();
  Require(!ProvablyLessEqual(x->dim(dim), index) && !ProvablyLessEqual(index + 1, -x->dim(dim)),
          "the index ", index, " is out of range for size ", x->dim(dim));
  return {ib->Gather(x, ib->Scalar(index, DType::kI64), dim)};
});

REG_EXPANDER_FUNC("aten.index_select").Takes("x, index; dim").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  Require(ib->input(1)->rank() <= 1, "expected an index of rank 0 or 1, but found ",
          ib->input(1)->type());
  const auto index = NonNegative(ib, Flattened(ib, ib->input(1)));
  const auto y = ib->Gather(x->rank() == 0 ? Flattened(ib, x) : x, index, ib->attr<int64_t>("dim"));
  return {x->rank() == 0 ? AsScalar(ib, y, "a selection from a scalar") : y};
});

// The attributes affect only the gradient.
REG_EXPANDER_FUNC("aten.embedding")
    .Takes("weight, indices; padding_idx=-1, scale_grad_by_freq=false, sparse=false")
    .SetBody(BODYFUNC(ib) {
      RequireRank(ib->input(0), "a weight", 2);
      return {ib->Gather(ib->input(0), NonNegative(ib, ib->input(1)), 0)};
    });

REG_EXPANDER_FUNC("aten.index").Takes("x, indices...").SetBody(SameAs("Index"));

REG_EXPANDER_FUNC("aten.index_put")
    .Takes("x, indices..., values; accumulate=false")
    .SetBody(BODYFUNC(ib) {
      NodePtrList operands = ib->inputs();
      std::rotate(operands.begin() + 1, operands.end() - 1, operands.end());
      if (!ib->attr<bool>("accumulate")) return ib->Emit("IndexPut", operands);
      const DType dtype = operands[0]->dtype();
      for (NodePtr* x : {&operands[0], &operands[1]}) {
        if ((*x)->dtype() == DType::kBool && dtype == DType::kBool) *x = ib->Cast(*x, DType::kI32);
      }
      return {ib->Cast(ib->Apply("IndexPut", operands, {{"combine", "add"}}), dtype)};
    });

REG_EXPANDER_FUNC("aten.scatter").Takes("x, index, src; dim").SetBody(BODYFUNC(ib) {
  const auto& index = ib->input(1);
  RequireRank(ib->input(2), "src", index->rank());
  const auto src = ib->StridedSlice(ib->input(2), Dims(index->rank()), index->shape(),
                                    ShapeVector(index->rank(), 1));
  return ib->Emit("ScatterElements", {ib->input(0), NonNegative(ib, index), src},
                  {{"axis", ib->attr("dim")}});
});

}  // namespace
}  // namespace expander
