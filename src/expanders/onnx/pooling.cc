// ONNX's pooling ops.
#include <algorithm>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/conventions.h"
#include "expanders/onnx/sliding_window.h"

#define EXPANDER_ONNX_POOL_SIGNATURE "X; kernel_shape, " EXPANDER_ONNX_WINDOW_ATTRS ", ceil_mode=0"

namespace expander {
namespace {

// With `auto_pad`, the specification's sizes are the same in either rounding mode.
NodePtrList Pool(const IrBuilder* ib, std::string op, Attrs attrs) {
  const SlidingWindow window = OnnxWindow(ib, ib->attr<Dims>("kernel_shape"));
  attrs["window"] = window.size;
  attrs["ceil_mode"] = ib->attr<bool>("ceil_mode") && AutoPad(ib) == "NOTSET";
  return ib->Emit(std::move(op), ib->inputs(), window.ToAttrs(std::move(attrs)));
}

NodePtr ColumnMajor(const IrBuilder* ib, NodePtr index, const Dims& plane) {
  auto result = ib->Scalar(0, DType::kI64);
  for (auto size = plane.rbegin(); size != plane.rend(); ++size) {
    result = result * *size + ib->Rem(index, *size);
    index = index / *size;
  }
  return result;
}

// ONNX's indices count through the whole tensor.
REG_EXPANDER_FUNC("onnx.MaxPool")
    .Takes(EXPANDER_ONNX_POOL_SIGNATURE ", storage_order=0")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const auto pooled = Pool(ib, "MaxPool", {});
      const Dims plane = DimsFrom(x, 2);
      const auto planes = ib->Reshape(ib->Iota(x->dim(0) * x->dim(1)),
                                      Joined({DimsBefore(x, 2), Dims(plane.size(), 1)}));
      const auto within =
          ib->attr<bool>("storage_order") ? ColumnMajor(ib, pooled[1], plane) : pooled[1];
      return {pooled[0], planes * Product(plane) + within};
    });

REG_EXPANDER_FUNC("onnx.AveragePool")
    .Takes(EXPANDER_ONNX_POOL_SIGNATURE ", count_include_pad=0")
    .SetBody(BODYFUNC(ib) {
      return Pool(ib, "AveragePool", {{"count_include_pad", ib->attr<bool>("count_include_pad")}});
    });

REG_EXPANDER_FUNC("onnx.LpPool").Takes(EXPANDER_ONNX_POOL_SIGNATURE ", p=2").SetBody(BODYFUNC(ib) {
  return Pool(ib, "LpPool", PassOn(ib, {"p"}));
});

NodePtrList GlobalPool(const IrBuilder* ib, std::string reduction, Attrs attrs = {}) {
  const auto& x = ib->input(0);
  RequireRankAtLeast(x, "an input", 3);
  attrs.insert({{"axis", AxesBetween(2, x->rank())}, {"keepdims", true}});
  return ib->Emit(std::move(reduction), {x}, std::move(attrs));
}

REG_EXPANDER_FUNC("onnx.GlobalAveragePool").Takes("X").SetBody(BODYFUNC(ib) {
  return GlobalPool(ib, "ReduceMean");
});

REG_EXPANDER_FUNC("onnx.GlobalMaxPool").Takes("X").SetBody(BODYFUNC(ib) {
  return GlobalPool(ib, "ReduceMax");
});

REG_EXPANDER_FUNC("onnx.GlobalLpPool").Takes("X; p=2").SetBody(BODYFUNC(ib) {
  return GlobalPool(ib, "LpNorm", PassOn(ib, {"p"}));
});

REG_EXPANDER_FUNC("onnx.MaxUnpool")
    .Takes("X, I, output_shape?; kernel_shape, pads?, strides?")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const SlidingWindow window = OnnxWindow(ib, ib->attr<Dims>("kernel_shape"));
      Dims shape = DimsBefore(x, 2);
      for (int64_t i = 0; i < window.rank(); ++i) shape.push_back(window.Length(i, x->dim(2 + i)));
      if (ib->has_input(2)) shape = ExtentsIn(ib, ib->input(2), "output_shape", shape.size());
      const auto indices = ib->Unsqueeze(WithShape(ib, ib->input(1), "indices", x->shape()), -1);
      const auto zeros = ib->Full({Product(shape)}, 0, x->dtype());
      return {ib->Reshape(ib->Scatter(zeros, indices, x, "assign"), shape)};
    });

}  // namespace
}  // namespace expander
