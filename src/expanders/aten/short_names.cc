// The names without an overload, which follow ExecuTorch: `aten.add` beside `aten.add.Tensor`. They
// have signatures of their own, in which a size may be an attribute or else an operand.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/aten/result_type.h"
#include "expanders/support/arguments.h"
#include "expanders/support/axes.h"
#include "expanders/support/promotion.h"

namespace expander {
namespace {

// `op`, with this op's attributes but for `changes`.
NodePtrList AsOverload(const IrBuilder* ib, std::string op, NodePtrList operands, Attrs changes) {
  changes.insert(ib->attrs().begin(), ib->attrs().end());
  changes.erase("opset");
  return ib->Emit(std::move(op), std::move(operands), std::move(changes));
}

// ---- Those that only need the overload's name ----

REG_EXPANDER_FUNC("aten.exp").Takes("x").SetBody(SameAs("aten.exp.default"));
REG_EXPANDER_FUNC("aten.log").Takes("x").SetBody(SameAs("aten.log.default"));
REG_EXPANDER_FUNC("aten.log2").Takes("x").SetBody(SameAs("aten.log2.default"));
REG_EXPANDER_FUNC("aten.log10").Takes("x").SetBody(SameAs("aten.log10.default"));
REG_EXPANDER_FUNC("aten.reciprocal").Takes("x").SetBody(SameAs("aten.reciprocal.default"));
REG_EXPANDER_FUNC("aten.sqrt").Takes("x").SetBody(SameAs("aten.sqrt.default"));
REG_EXPANDER_FUNC("aten.rsqrt").Takes("x").SetBody(SameAs("aten.rsqrt.default"));
REG_EXPANDER_FUNC("aten.erf").Takes("x").SetBody(SameAs("aten.erf.default"));
REG_EXPANDER_FUNC("aten.sigmoid").Takes("x").SetBody(SameAs("aten.sigmoid.default"));
REG_EXPANDER_FUNC("aten.sin").Takes("x").SetBody(SameAs("aten.sin.default"));
REG_EXPANDER_FUNC("aten.cos").Takes("x").SetBody(SameAs("aten.cos.default"));
REG_EXPANDER_FUNC("aten.tan").Takes("x").SetBody(SameAs("aten.tan.default"));
REG_EXPANDER_FUNC("aten.asin").Takes("x").SetBody(SameAs("aten.asin.default"));
REG_EXPANDER_FUNC("aten.acos").Takes("x").SetBody(SameAs("aten.acos.default"));
REG_EXPANDER_FUNC("aten.atan").Takes("x").SetBody(SameAs("aten.atan.default"));
REG_EXPANDER_FUNC("aten.sinh").Takes("x").SetBody(SameAs("aten.sinh.default"));
REG_EXPANDER_FUNC("aten.cosh").Takes("x").SetBody(SameAs("aten.cosh.default"));
REG_EXPANDER_FUNC("aten.tanh").Takes("x").SetBody(SameAs("aten.tanh.default"));
REG_EXPANDER_FUNC("aten.asinh").Takes("x").SetBody(SameAs("aten.asinh.default"));
REG_EXPANDER_FUNC("aten.acosh").Takes("x").SetBody(SameAs("aten.acosh.default"));
REG_EXPANDER_FUNC("aten.atanh").Takes("x").SetBody(SameAs("aten.atanh.default"));
REG_EXPANDER_FUNC("aten.floor").Takes("x").SetBody(SameAs("aten.floor.default"));
REG_EXPANDER_FUNC("aten.ceil").Takes("x").SetBody(SameAs("aten.ceil.default"));
REG_EXPANDER_FUNC("aten.round").Takes("x").SetBody(SameAs("aten.round.default"));
REG_EXPANDER_FUNC("aten.isnan").Takes("x").SetBody(SameAs("aten.isnan.default"));
REG_EXPANDER_FUNC("aten.isinf").Takes("x").SetBody(SameAs("aten.isinf.default"));
REG_EXPANDER_FUNC("aten.abs").Takes("x").SetBody(SameAs("aten.abs.default"));
REG_EXPANDER_FUNC("aten.neg").Takes("x").SetBody(SameAs("aten.neg.default"));
REG_EXPANDER_FUNC("aten.relu").Takes("x").SetBody(SameAs("aten.relu.default"));
REG_EXPANDER_FUNC("aten.bitwise_not").Takes("x").SetBody(SameAs("aten.bitwise_not.default"));
REG_EXPANDER_FUNC("aten.logical_not").Takes("x").SetBody(SameAs("aten.logical_not.default"));
REG_EXPANDER_FUNC("aten.gelu")
    .Takes(R"(x; approximate="none")")
    .SetBody(SameAs("aten.gelu.default"));
REG_EXPANDER_FUNC("aten.leaky_relu")
    .Takes("x; negative_slope=0.01")
    .SetBody(SameAs("aten.leaky_relu.default"));

REG_EXPANDER_FUNC("aten.clamp").Takes("x; min?, max?").SetBody(SameAs("aten.clamp.default"));

REG_EXPANDER_FUNC("aten.add").Takes("a, b; alpha=1").SetBody(SameAs("aten.add.Tensor"));
REG_EXPANDER_FUNC("aten.sub").Takes("a, b; alpha=1").SetBody(SameAs("aten.sub.Tensor"));
REG_EXPANDER_FUNC("aten.mul").Takes("a, b").SetBody(SameAs("aten.mul.Tensor"));
REG_EXPANDER_FUNC("aten.fmod").Takes("a, b").SetBody(SameAs("aten.fmod.Tensor"));
REG_EXPANDER_FUNC("aten.remainder").Takes("a, b").SetBody(SameAs("aten.remainder.Tensor"));
REG_EXPANDER_FUNC("aten.bitwise_and").Takes("a, b").SetBody(SameAs("aten.bitwise_and.Tensor"));
REG_EXPANDER_FUNC("aten.bitwise_or").Takes("a, b").SetBody(SameAs("aten.bitwise_or.Tensor"));
REG_EXPANDER_FUNC("aten.bitwise_xor").Takes("a, b").SetBody(SameAs("aten.bitwise_xor.Tensor"));
REG_EXPANDER_FUNC("aten.eq").Takes("a, b").SetBody(SameAs("aten.eq.Tensor"));
REG_EXPANDER_FUNC("aten.ne").Takes("a, b").SetBody(SameAs("aten.ne.Tensor"));
REG_EXPANDER_FUNC("aten.ge").Takes("a, b").SetBody(SameAs("aten.ge.Tensor"));
REG_EXPANDER_FUNC("aten.gt").Takes("a, b").SetBody(SameAs("aten.gt.Tensor"));
REG_EXPANDER_FUNC("aten.le").Takes("a, b").SetBody(SameAs("aten.le.Tensor"));
REG_EXPANDER_FUNC("aten.lt").Takes("a, b").SetBody(SameAs("aten.lt.Tensor"));
REG_EXPANDER_FUNC("aten.pow").Takes("a, b").SetBody(SameAs("aten.pow.Tensor_Tensor"));
REG_EXPANDER_FUNC("aten.minimum").Takes("a, b").SetBody(SameAs("aten.minimum.default"));
REG_EXPANDER_FUNC("aten.where").Takes("condition, a, b").SetBody(SameAs("aten.where.self"));

REG_EXPANDER_FUNC("aten.addmm")
    .Takes("bias, a, b; beta=1, alpha=1")
    .SetBody(SameAs("aten.addmm.default"));
REG_EXPANDER_FUNC("aten.mean")
    .Takes("x; dim=[], keepdim=false, dtype?")
    .SetBody(SameAs("aten.mean.dim"));
REG_EXPANDER_FUNC("aten.native_layer_norm")
    .Takes("x, weight?, bias?; normalized_shape, eps=1e-5")
    .SetBody(BODYFUNC(ib) {
      // Here the statistics have the dtype of x, whatever that of the parameters.
      return CastAll(ib, ib->Emit("aten.native_layer_norm.default", ib->inputs(), ib->attrs()),
                     ib->input(0)->dtype());
    });
REG_EXPANDER_FUNC("aten.max_pool2d_with_indices")
    .Takes("x; kernel_size, stride=[], padding=0, dilation=1, ceil_mode=false")
    .SetBody(SameAs("aten.max_pool2d_with_indices.default"));
REG_EXPANDER_FUNC("aten.avg_pool2d")
    .Takes(
        "x; kernel_size, stride=[], padding=0, ceil_mode=false, count_include_pad=true, "
        "divisor_override?")
    .SetBody(SameAs("aten.avg_pool2d.default"));

REG_EXPANDER_FUNC("aten.full_like")
    .Takes("x; fill_value, dtype?")
    .SetBody(SameAs("aten.full_like.default"));
REG_EXPANDER_FUNC("aten.permute").Takes("x; dims").SetBody(SameAs("aten.permute.default"));
REG_EXPANDER_FUNC("aten.unsqueeze").Takes("x; dim").SetBody(SameAs("aten.unsqueeze.default"));
REG_EXPANDER_FUNC("aten.cat").Takes("tensors...; dim=0").SetBody(SameAs("aten.cat.default"));
REG_EXPANDER_FUNC("aten.index_select")
    .Takes("x, index; dim")
    .SetBody(SameAs("aten.index_select.default"));
REG_EXPANDER_FUNC("aten.embedding")
    .Takes("weight, indices; padding_idx=-1, scale_grad_by_freq=false, sparse=false")
    .SetBody(SameAs("aten.embedding.default"));
REG_EXPANDER_FUNC("aten.index_put")
    .Takes("x, indices..., values; accumulate=false")
    .SetBody(SameAs("aten.index_put.default"));
REG_EXPANDER_FUNC("aten.scatter").Takes("x, index, src; dim").SetBody(SameAs("aten.scatter.src"));

// ---- Those with other attributes ----

REG_EXPANDER_FUNC("aten.div").Takes(R"(a, b; rounding_mode="none")").SetBody(BODYFUNC(ib) {
  const bool exact = ChoiceOf(ib, "rounding_mode", {"none", "trunc", "floor"}) == "none";
  return exact ? ib->Emit("aten.div.Tensor", ib->inputs())
               : AsOverload(ib, "aten.div.Tensor_mode", ib->inputs(), {});
});

// Here a bound that the dtype cannot hold is an error.
REG_EXPANDER_FUNC("aten.hardtanh").Takes("x; min_val=-1, max_val=1").SetBody(BODYFUNC(ib) {
  for (const char* name : {"min_val", "max_val"})
    NumberAs(ib, name, ib->attr(name), ib->input(0)->dtype());
  return AsOverload(ib, "aten.hardtanh.default", ib->inputs(), {});
});

NodePtrList PlainConvolution(const IrBuilder* ib, Attrs attrs) {
  attrs.insert({{"transposed", false}, {"output_padding", 0}});
  return AsOverload(ib, "aten.convolution.default", ib->inputs(), std::move(attrs));
}

REG_EXPANDER_FUNC("aten.convolution")
    .Takes("x, weight, bias?; stride=1, padding=0, dilation=1, groups=1")
    .SetBody(BODYFUNC(ib) { return PlainConvolution(ib, {}); });

REG_EXPANDER_FUNC("aten.conv_depthwise2d")
    .Takes("x, weight, bias?; stride=1, padding=0, dilation=1")
    .SetBody(BODYFUNC(ib) {
      RequireRank(ib->input(0), "an input", 4);
      return PlainConvolution(ib, {{"groups", ib->input(0)->dim(1)}});
    });

REG_EXPANDER_FUNC("aten.softmax").Takes("x; dim").SetBody(BODYFUNC(ib) {
  return AsOverload(ib, "aten._softmax.default", ib->inputs(), {{"half_to_float", false}});
});

REG_EXPANDER_FUNC("aten.log_softmax").Takes("x; dim").SetBody(BODYFUNC(ib) {
  return AsOverload(ib, "aten._log_softmax.default", ib->inputs(), {{"half_to_float", false}});
});

REG_EXPANDER_FUNC("aten.batch_norm")
    .Takes("x, weight?, bias?, running_mean, running_var; momentum=0.1, eps=1e-5")
    .SetBody(BODYFUNC(ib) {
      return {AsOverload(ib, "aten._native_batch_norm_legit_no_training.default", ib->inputs(), {})
                  .front()};
    });

// Unlike the overloads, this one has to know whether a symbolic size is 1.
REG_EXPANDER_FUNC("aten.squeeze").Takes("x; dims?").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  auto dims = ib->attr("dims") ? ib->attr<ShapeVector>("dims") : AxesBetween(0, x->rank());
  if (x->rank() > 0) std::erase_if(dims, [&](int64_t axis) { return !IsOne(ib, x->dim(axis)); });
  return ib->Emit("aten.squeeze.dims", {x}, {{"dim", dims}});
});

// ---- Those that may take sizes as operands ----

// The list `name` is an attribute, or else the operands that follow the `tensors`.
ExpandFunc WithSizeList(std::string op, std::string name, size_t tensors = 1) {
  return [op = std::move(op), name = std::move(name), tensors](const DefaultIrBuilder* ib) {
    const NodePtrList operands = tensors == 0 ? NodePtrList() : NodePtrList{ib->input(0)};
    return AsOverload(ib, op, operands, {{name, SizesArgument(ib, name, tensors)}});
  };
}

REG_EXPANDER_FUNC("aten.full")
    .Takes("size...; size?, fill_value, dtype?")
    .SetBody(WithSizeList("aten.full.default", "size", 0));
REG_EXPANDER_FUNC("aten.view")
    .Takes("x, size...; size?")
    .SetBody(WithSizeList("aten.view.default", "size"));
REG_EXPANDER_FUNC("aten.expand")
    .Takes("x, size...; size?")
    .SetBody(WithSizeList("aten.expand.default", "size"));
REG_EXPANDER_FUNC("aten.constant_pad_nd")
    .Takes("x, pad...; pad?, value=0")
    .SetBody(WithSizeList("aten.constant_pad_nd.default", "pad"));
REG_EXPANDER_FUNC("aten.split_with_sizes")
    .Takes("x, split_sizes...; split_sizes?, dim=0")
    .SetBody(WithSizeList("aten.split_with_sizes.default", "split_sizes"));

REG_EXPANDER_FUNC("aten.arange")
    .Takes("start?, end?, step?; start?, end?, step?, dtype?")
    .SetBody(BODYFUNC(ib) {
      // As in Python, a lone bound is the end.
      const bool lone = ib->has_input(0) && !ib->has_input(1) && !ib->attr("end");
      Attrs range = {{"start", NumberArgument(ib, "start", lone ? 1 : 0, 0)},
                     {"end", NumberArgument(ib, "end", lone ? 0 : 1)},
                     {"step", NumberArgument(ib, "step", 2, 1)}};
      const bool real = std::ranges::any_of(
          range, [](const auto& entry) { return entry.second.kind() == Attr::Kind::kFloat; });
      // Here an integer dtype truncates each value, and not the step.
      const bool truncates = real && ib->attr("dtype") && !IsFloat(ib->attr<DType>("dtype"));
      if (truncates) range["dtype"] = DType::kF64;
      const NodePtrList y = AsOverload(ib, "aten.arange.start_step", {}, std::move(range));
      return truncates ? CastAll(ib, y, ib->attr<DType>("dtype")) : y;
    });

REG_EXPANDER_FUNC("aten.slice")
    .Takes("x, start?, end?, step?; dim=0, start?, end?, step?")
    .SetBody(BODYFUNC(ib) {
      return AsOverload(ib, "aten.slice.Tensor", {ib->input(0)},
                        {{"start", NumberArgument(ib, "start", 1, 0)},
                         {"end", NumberArgument(ib, "end", 2, INT64_MAX)},
                         {"step", NumberArgument(ib, "step", 3, 1)}});
    });

REG_EXPANDER_FUNC("aten.select").Takes("x, index?; dim, index?").SetBody(BODYFUNC(ib) {
  return AsOverload(ib, "aten.select.int", {ib->input(0)},
                    {{"index", NumberArgument(ib, "index", 1)}});
});

// ---- Those that no core overload matches ----

REG_EXPANDER_FUNC("aten.matmul").Takes("a, b").SetBody(SameAs("MatrixProduct"));
REG_EXPANDER_FUNC("aten.index").Takes("x, indices...").SetBody(SameAs("Index"));

REG_EXPANDER_FUNC("aten.exp2").Takes("x").SetBody(BODYFUNC(ib) {
  return ib->Emit("Exp2", CastAll(ib, ib->inputs(), RealDType(ib->input(0)->dtype())));
});

REG_EXPANDER_FUNC("aten.special_ndtr").Takes("x").SetBody(BODYFUNC(ib) {
  return ib->Emit("NormCdf", CastAll(ib, ib->inputs(), RealDType(ib->input(0)->dtype())));
});

// NaN stays, as in ExecuTorch.
REG_EXPANDER_FUNC("aten.sign").Takes("x").SetBody(BODYFUNC(ib) {
  return ib->input(0)->dtype() == DType::kBool ? ib->inputs() : ib->Emit("Sign", ib->inputs());
});

// A negative float stops at 0 in u8.
REG_EXPANDER_FUNC("aten.to").Takes("x; dtype").SetBody(BODYFUNC(ib) {
  return {ib->Cast(ib->input(0), ib->attr<DType>("dtype"))};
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

}  // namespace
}  // namespace expander
