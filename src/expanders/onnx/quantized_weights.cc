// The `com.microsoft` ops whose weights alone are quantised, in blocks that share a scale.
#include <cstdint>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/onnx/blocks.h"
#include "expanders/support/axes.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

int64_t FieldBits(const IrBuilder* ib) {
  const auto bits = ib->attr<int64_t>("bits");
  Require(bits == 2 || bits == 4 || bits == 8, "bits must be 2, 4 or 8, but is ", bits);
  return bits;
}

// The first `count` fields of each of `rows` rows of bytes, low bits first.
NodePtr Unpacked(const IrBuilder* ib, const NodePtr& bytes, int64_t bits, const SymInt& rows,
                 const SymInt& count) {
  Require(bytes->dtype() == DType::kU8, "expected packed bytes, but found ", bytes->type());
  const SymInt width = CeilDiv(count * bits, 8);
  Require(!ProvablyDifferent(Product(bytes->shape()), rows * width), "expected ", rows, " rows of ",
          width, " bytes, but found ", bytes->type());
  const auto shifts = ib->Cast(ib->Iota(8 / bits) * bits, DType::kU8);
  const auto fields =
      ib->ShiftRight(ib->Reshape(bytes, {rows, width, 1}), shifts) & ((1 << bits) - 1);
  return ib->Slice(ib->Reshape(fields, {rows, width * (8 / bits)}), 1, 0, count);
}

// B holds N rows of K weights in blocks that share a scale. `accuracy_level` only permits less
// accuracy than is used here.
REG_EXPANDER_FUNC("com.microsoft.MatMulNBits")
    .Takes(
        "A, B, scales, zero_points?, g_idx?, bias?; K, N, block_size, bits=4, accuracy_level=0, "
        "weight_prepacked=0")
    .SetBody(BODYFUNC(ib) {
      if (ib->attr<bool>("weight_prepacked"))
        return ib->Decline("prepacked weights are not supported");
      const int64_t bits = FieldBits(ib);
      const SymInt k = PositiveAttr(ib, "K");
      const SymInt n = PositiveAttr(ib, "N");
      const SymInt block = PositiveAttr(ib, "block_size");
      const SymInt blocks = CeilDiv(k, block);
      const DType dtype = ib->input(0)->dtype();
      const auto per_weight = [&](const NodePtr& per_block) {
        const auto values = ib->Reshape(ib->Cast(per_block, dtype), {n, blocks});
        if (ib->has_input(4)) return ib->Gather(values, ib->Slice(ib->input(4), 0, 0, k), 1);
        return RepeatedInBlocks(ib, values, 1, block.constant(), k);
      };
      auto zeros = ib->Scalar(1 << (bits - 1), dtype);
      if (ib->has_input(3)) {
        const auto& given = ib->input(3);
        zeros = per_weight(IsFloat(given->dtype()) ? given : Unpacked(ib, given, bits, n, blocks));
      }
      const auto levels = ib->Slice(Unpacked(ib, ib->input(1), bits, n, blocks * block), 1, 0, k);
      const auto weights = (ib->Cast(levels, dtype) - zeros) * per_weight(ib->input(2));
      const auto y = ib->Apply("MatrixProduct", {ib->input(0), ib->MoveAxis(weights, 0, 1)});
      return {ib->has_input(5) ? y + WithShape(ib, ib->input(5), "a bias", {n}) : y};
    });

// The sixteen levels of bitsandbytes' FP4, or of its NF4.
Tensor Bnb4Levels(bool normal_float) {
  std::vector<double> levels = {0, 1.0 / 192, 2.0 / 3, 1, 1.0 / 3, 0.5, 1.0 / 6, 0.25};
  for (int i = 0; i < 8; ++i) levels.push_back(-levels[i]);
  if (normal_float) {
    levels = {-1,
              -0.6961928009986877,
              -0.5250730514526367,
              -0.39491748809814453,
              -0.28444138169288635,
              -0.18477343022823334,
              -0.09105003625154495,
              0,
              0.07958029955625534,
              0.16093020141124725,
              0.24611230194568634,
              0.33791524171829224,
              0.44070982933044434,
              0.5626170039176941,
              0.7229568362236023,
              1};
  }
  return Tensor::FromDoubles(DType::kF32, {16}, levels);
}

// B holds [N, K] weights with the high nibble first. A block may run on from one row to the next.
REG_EXPANDER_FUNC("com.microsoft.MatMulBnb4")
    .Takes("A, B, absmax; K, N, block_size, quant_type, transB=1, training_mode=0")
    .SetBody(BODYFUNC(ib) {
      const auto kind = ib->attr<int64_t>("quant_type");
      Require(kind == 0 || kind == 1, "quant_type must be 0 or 1, but is ", kind);
      const Dims shape = {PositiveAttr(ib, "N"), PositiveAttr(ib, "K")};
      const SymInt count = Product(shape);
      const int64_t block = PositiveAttr(ib, "block_size");
      const auto pairs = Reversed(ib, Unpacked(ib, ib->input(1), 4, CeilDiv(count, 2), 2), 1);
      const auto codes = ib->Cast(ib->Slice(Flattened(ib, pairs), 0, 0, count), DType::kI32);
      const auto absmax = WithShape(ib, ib->input(2), "absmax", {CeilDiv(count, block)});
      const auto levels = ib->Cast(ib->Value(Bnb4Levels(kind == 1)), absmax->dtype());
      const auto weights = ib->Reshape(
          ib->Gather(levels, codes, 0) * ib->Gather(absmax, ib->Iota(count) / block, 0), shape);
      return ib->Emit(
          "MatrixProduct",
          {ib->input(0), ib->attr<bool>("transB") ? ib->MoveAxis(weights, 0, 1) : weights});
    });

// Gathers first, so that only what is asked for is dequantised. An index out of range gives zeros.
REG_EXPANDER_FUNC("com.microsoft.GatherBlockQuantized")
    .Takes(
        "data, indices, scales, zero_points?; gather_axis=0, quantize_axis=1, block_size=128, "
        "bits=4")
    .SetBody(BODYFUNC(ib) {
      const auto& data = ib->input(0);
      const int64_t axis = NormalizeAxis(ib->attr<int64_t>("gather_axis"), data->rank());
      const int64_t blocked = NormalizeAxis(ib->attr<int64_t>("quantize_axis"), data->rank());
      const bool bytes = data->dtype() == DType::kU8;
      const int64_t bits = bytes ? FieldBits(ib) : 8;
      Require(bits == 8 || (axis != blocked && axis != data->rank() - 1),
              "cannot gather along an axis that is packed");
      const Dims shape = ShapeWith(data, -1, data->dim(-1) * (8 / bits));
      const SymInt block =
          ib->attr<int64_t>("block_size") == 0 ? shape[blocked] : PositiveAttr(ib, "block_size");
      Dims blocks = shape;
      blocks[blocked] = CeilDiv(shape[blocked], block);

      const auto given = ib->Cast(ib->input(1), DType::kI64);
      const auto position = ib->Select(given < 0, given + shape[axis], given);
      const auto index = ib->Clamp(position, 0, shape[axis] - 1);
      const auto unpacked = [&](const NodePtr& x, const SymInt& count) {
        if (bits == 8) return x;
        const Dims rows = DimsBefore(x, -1);
        return ib->Reshape(Unpacked(ib, x, bits, Product(rows), count), Joined({rows, {count}}));
      };
      const auto gathered = [&](const NodePtr& per_block) {
        return ib->Gather(per_block, axis == blocked ? index / block : index, axis);
      };
      const auto spread = [&](const NodePtr& per_block) {
        if (axis == blocked) return per_block;
        return ib->Gather(per_block, ib->Iota(shape[blocked]) / block,
                          blocked < axis ? blocked : blocked - data->rank());
      };
      auto zeros = bytes ? ib->Scalar(1 << (bits - 1), DType::kU8) : ib->None();
      if (ib->has_input(3)) zeros = spread(unpacked(gathered(ib->input(3)), blocks.back()));
      const auto y =
          ib->Apply("Dequantize", {unpacked(ib->Gather(data, index, axis), shape.back()),
                                   spread(gathered(ib->BroadcastTo(ib->input(2), blocks))), zeros});
      const auto inside = WithTrailingAxes(ib, ib->Equal(index, position), data->rank() - 1 - axis);
      return {ib->Select(inside, y, 0)};
    });

}  // namespace
}  // namespace expander
