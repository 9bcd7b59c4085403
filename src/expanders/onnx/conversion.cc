// ONNX's casts and linear quantisation.
#include <string_view>

#include "expander/ir_builder.h"
#include "expanders/onnx/blocks.h"
#include "expanders/onnx/operands.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

NodePtrList Converted(const IrBuilder* ib, DType dtype) {
  const auto& x = ib->input(0);
  if (x->dtype() == dtype) return {x};
  if (dtype == DType::kF8E8M0) {
    return ib->Emit("CastToExponent", {x}, PassOn(ib, {"round_mode", "saturate"}));
  }
  if (IsFloat(dtype) && BitWidth(dtype) == 8 && ib->attr<bool>("saturate")) {
    return ib->Emit("SaturatingCast", {x}, {{"dtype", dtype}});
  }
  // ONNX wraps a float into the 2- and 4-bit integers, where the meta-op would saturate.
  const bool wraps = IsFloat(x->dtype()) && IsInteger(dtype) && IsStorageOnly(dtype);
  return {ib->Cast(wraps ? ib->Cast(x, DType::kI32) : x, dtype)};
}

REG_EXPANDER_FUNC("onnx.Cast").Takes(R"(x; to, saturate=1, round_mode="up")").SetBody(BODYFUNC(ib) {
  return Converted(ib, ib->attr<DType>("to"));
});

REG_EXPANDER_FUNC("onnx.CastLike")
    .Takes(R"(x, like; saturate=1, round_mode="up")")
    .SetBody(BODYFUNC(ib) { return Converted(ib, ib->input(1)->dtype()); });

REG_EXPANDER_FUNC("onnx.BitCast").Takes("x; to").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto dtype = ib->attr<DType>("to");
  Require(BitWidth(dtype) == BitWidth(x->dtype()), "cannot read the bits of ", x->dtype(), " as ",
          dtype, ", which has another width");
  if (dtype == DType::kBool) return {ib->Cast(ib->Bitcast(x, DType::kU8), dtype)};
  return {ib->Bitcast(x, dtype)};
});

// A dtype attribute for which 0 means "not given".
DType DTypeOr(const IrBuilder* ib, std::string_view name, DType fallback) {
  return ib->attr<int64_t>(name) == 0 ? fallback : ib->attr<DType>(name);
}

// A scale may be an integer or a bare exponent, in which nothing can be computed.
DType ArithmeticDType(const NodePtr& scale) {
  return IsFloat(scale->dtype()) && !IsStorageOnly(scale->dtype()) ? scale->dtype() : DType::kF32;
}

// Operand `i`, which holds a value per tensor, per index along the axis or per block of indices,
// in a shape that broadcasts to the first operand's.
NodePtr Spread(const IrBuilder* ib, size_t i) {
  const auto& x = ib->input(0);
  const auto& values = ib->input(i);
  const auto axis = ib->attr<int64_t>("axis");
  const auto block = ib->attr<int64_t>("block_size");
  Require(block >= 0, "block_size must not be negative, but is ", block);
  if (!ib->has_input(i)) return values;
  if (values->rank() <= 1 && Product(values->shape()) == 1) return ib->Reshape(values, Dims{});
  if (block == 0) {
    Require(values->rank() == 1 && !ProvablyDifferent(values->dim(0), x->dim(axis)),
            "expected one scale and zero point, or one per index along axis ", axis, " of ",
            x->type(), ", but found ", values->type());
    return AlignedAt(ib, ib->BroadcastTo(values, {x->dim(axis)}), axis, x->rank());
  }

  const NodePtr blocks = WithShape(ib, values, "a blocked scale and zero point",
                                   ShapeWith(x, axis, CeilDiv(x->dim(axis), block)));
  return RepeatedInBlocks(ib, blocks, axis, block, x->dim(axis));
}

void RequireZeroPointOf(const IrBuilder* ib, DType dtype) {
  Require(!ib->has_input(2) || ib->input(2)->dtype() == dtype, "expected a zero point of ", dtype,
          ", but found ", ib->input(2)->type());
}

REG_EXPANDER_FUNC("onnx.QuantizeLinear")
    .Takes("x, scale, zero_point?; axis=1, block_size=0, output_dtype=0, precision=0, saturate=1")
    .SetBody(BODYFUNC(ib) {
      const DType dtype =
          DTypeOr(ib, "output_dtype", ib->has_input(2) ? ib->input(2)->dtype() : DType::kU8);
      RequireZeroPointOf(ib, dtype);
      const DType precision = DTypeOr(ib, "precision", ArithmeticDType(ib->input(1)));
      return ib->Emit(
          "Quantize",
          {ib->Cast(ib->input(0), precision), ib->Cast(Spread(ib, 1), precision), Spread(ib, 2)},
          PassOn(ib, {"saturate"}, {{"dtype", dtype}}));
    });

REG_EXPANDER_FUNC("onnx.DequantizeLinear")
    .Takes("x, scale, zero_point?; axis=1, block_size=0, output_dtype=0")
    .SetBody(BODYFUNC(ib) {
      RequireZeroPointOf(ib, ib->input(0)->dtype());
      const NodePtr scale = ib->Cast(Spread(ib, 1), DType::kF32);
      return {ib->Cast(ib->Apply("Dequantize", {ib->input(0), scale, Spread(ib, 2)}),
                       DTypeOr(ib, "output_dtype", ArithmeticDType(ib->input(1))))};
    });

REG_EXPANDER_FUNC("onnx.DynamicQuantizeLinear").Takes("x").SetBody(SameAs("QuantizeToOwnRange"));

}  // namespace
}  // namespace expander
