// ONNX's pooling ops.
#include <string>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/onnx/sliding_window.h"
#include "expanders/support/conventions.h"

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

// The number of each plane of x [N, C, ...], laid out to broadcast against it.
NodePtr PlaneNumbers(const IrBuilder* ib, const NodePtr& x) {
  const auto numbers = ib->Reshape(ib->Iota(x->dim(0) * x->dim(1)), DimsBefore(x, 2));
  return WithTrailingAxes(ib, numbers, x->rank() - 2);
}

// ONNX's indices count through the whole tensor.
REG_EXPANDER_FUNC("onnx.MaxPool")
    .Takes(EXPANDER_ONNX_POOL_SIGNATURE ", storage_order=0")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const auto pooled = Pool(ib, "MaxPool", {});
      const Dims plane = DimsFrom(x, 2);
      const auto within =
          ib->attr<bool>("storage_order") ? ColumnMajor(ib, pooled[1], plane) : pooled[1];
      return {pooled[0], PlaneNumbers(ib, x) * Product(plane) + within};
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

// Whether each index, read as a position in `frame`, lies in the window that its element pools.
NodePtr AllInOwnWindow(const IrBuilder* ib, NodePtr index, const Dims& frame,
                       const SlidingWindow& window) {
  auto fits = ib->Scalar(true, DType::kBool);
  for (int64_t i = window.rank() - 1; i >= 0; --i) {
    const auto start = ib->Iota(index->dim(2 + i)) * window.strides[i] - window.before[i];
    const auto tap =
        ib->Rem(index, frame[2 + i]) - WithTrailingAxes(ib, start, window.rank() - 1 - i);
    fits = fits & (tap >= 0) & (tap < window.size[i]);
    index = index / frame[2 + i];
  }
  fits = fits & ib->Equal(index, PlaneNumbers(ib, index));
  return ib->ReduceMin(ib->Cast(fits, DType::kI32), ShapeVector{}, false) > 0;
}

// Indices count through `output_shape` for ONNX Runtime and for ONNX's later reference, but through
// the shape that the attributes imply for its conformance suite up to 1.22. The second reading is
// taken only where MaxPool can have given the indices under it and not under the first.
NodePtr InOutputFrame(const IrBuilder* ib, const NodePtr& indices, const Dims& implied,
                      const Dims& shape, const SlidingWindow& window) {
  auto moved = ib->Scalar(0, DType::kI64);
  auto inside = ib->Scalar(true, DType::kBool);
  for (size_t i = 0; i < shape.size(); ++i) {
    const SymInt step = Product(Dims(implied.begin() + static_cast<int64_t>(i) + 1, implied.end()));
    moved = moved * shape[i] + ib->Rem(indices / step, implied[i]);
    inside = inside & (ib->Scalar(shape[i], DType::kI64) >= implied[i]);
  }
  const auto older = inside & AllInOwnWindow(ib, indices, implied, window) &
                     ~AllInOwnWindow(ib, indices, shape, window);
  return ib->Select(older, moved, indices);
}

REG_EXPANDER_FUNC("onnx.MaxUnpool")
    .Takes("X, I, output_shape?; kernel_shape, pads?, strides?")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const SlidingWindow window = OnnxWindow(ib, ib->attr<Dims>("kernel_shape"));
      Dims implied = DimsBefore(x, 2);
      for (int64_t i = 0; i < window.rank(); ++i)
        implied.push_back(window.Length(i, x->dim(2 + i)));
      const Dims shape =
          ib->has_input(2) ? ExtentsIn(ib, ib->input(2), "output_shape", implied.size()) : implied;
      auto indices = WithShape(ib, ib->input(1), "indices", x->shape());
      if (shape != implied) indices = InOutputFrame(ib, indices, implied, shape, window);
      const auto zeros = ib->Full({Product(shape)}, 0, x->dtype());
      return {ib->Reshape(ib->Scatter(zeros, ib->Unsqueeze(indices, -1), x, "assign"), shape)};
    });

}  // namespace
}  // namespace expander
