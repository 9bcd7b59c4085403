// PyTorch's dequantisation of weights in groups.
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

// One value per element. Bytes that are declared to be i4 hold two each.
NodePtr QuantizedValues(const IrBuilder* ib) {
  const auto& q = ib->input(0);
  const auto dtype = ib->attr<DType>("dtype");
  Require(IsInteger(dtype), "dtype must be an integer type, but is ", dtype);
  const ShapeVector range = {ib->attr<int64_t>("quant_min"), ib->attr<int64_t>("quant_max")};
  Require(range[0] <= range[1] && Tensor::FromInts(dtype, {2}, range).ToInts() == range,
          "quant_min and quant_max must span a range of ", dtype, ", but are ", range);
  if (q->dtype() == dtype) return q;
  Require(dtype == DType::kI4, "dtype is ", dtype, ", but q is ", q->type());
  return ib->Apply("UnpackSignedNibbles", {q});
}

REG_EXPANDER_FUNC("aten.dequantize_per_channel_group")
    .Takes("q, scales, zero_points?; quant_min, quant_max, dtype, group_size=128, output_dtype=f32")
    .SetBody(BODYFUNC(ib) {
      RequireRank(ib->input(0), "q", 2);
      const auto q = QuantizedValues(ib);
      const int64_t size = PositiveAttr(ib, "group_size");
      Require(!ProvablyDifferent(Mod(q->dim(1), size), 0), "group_size must divide the ", q->dim(1),
              " values of a row, but is ", size);
      const auto dtype = ib->attr<DType>("output_dtype");
      Require(IsFloat(dtype), "output_dtype must be a float type, but is ", dtype);

      const Dims groups = {q->dim(0), FloorDiv(q->dim(1), size)};
      const auto per_group = [&](size_t i, std::string_view name) {
        if (!ib->has_input(i)) return ib->None();
        const auto values = ib->Cast(ib->input(i), WorkingFloat(dtype));
        return ib->Unsqueeze(WithShape(ib, values, name, groups), -1);
      };
      const auto y = ib->Apply("Dequantize", {ib->Reshape(q, Joined({groups, {size}})),
                                              per_group(1, "scales"), per_group(2, "zero_points")});
      return {ib->Cast(ib->Reshape(y, q->shape()), dtype)};
    });

}  // namespace
}  // namespace expander
