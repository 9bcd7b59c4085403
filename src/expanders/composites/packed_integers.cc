// Integers packed into wider words, the first in the lowest bits.
//
// An int8 tensor [N, C, H, W] is packed into i32 words of four values. Everything here reads and
// writes whole words, so a GPU needs no 8-bit storage to compute on packed tensors.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "expander/ir_builder.h"
#include "expanders/support/arguments.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

constexpr int64_t kLanes = 4;
enum ImageAxis : uint8_t { kN, kC, kH, kW };

struct PackedLayout {
  std::string_view name;
  // The axis that runs within a word.
  ImageAxis packed;
  // The order of the axes in memory, outermost first.
  std::array<ImageAxis, 4> order;
  // An axis in blocks of four words, which form a fifth, innermost axis.
  std::optional<ImageAxis> blocked;

  int64_t PositionOf(ImageAxis axis) const {
    return std::ranges::find(order, axis) - order.begin();
  }
};

constexpr std::array<PackedLayout, 5> kLayouts = {{
    {"4W4C", kC, {kN, kH, kW, kC}, kW},
    {"4H4W", kW, {kN, kC, kH, kW}, kH},
    {"4W", kW, {kN, kC, kH, kW}},
    {"4C", kC, {kN, kH, kW, kC}},
    {"4C1W", kC, {kN, kH, kC, kW}},
}};

const PackedLayout& LayoutIn(const IrBuilder* ib, std::string_view attribute) {
  const auto name = ib->attr<std::string>(attribute);
  const auto* layout = std::ranges::find(kLayouts, name, &PackedLayout::name);
  Require(layout != kLayouts.end(), "a layout is 4W4C, 4H4W, 4W, 4C or 4C1W, but found ", name);
  return *layout;
}

// ---- Values within words ----

// The signed field of `bits` bits that has `lane` fields below it.
NodePtr Field(const IrBuilder* ib, const NodePtr& words, const NodePtr& lane, int bits) {
  const int rest = BitWidth(words->dtype()) - bits;
  return ib->ShiftRight(ib->ShiftLeft(words, rest - bits * ib->Cast(lane, words->dtype())), rest);
}

// Spreads the fields of each word along `axis`.
NodePtr Fields(const IrBuilder* ib, const NodePtr& words, int64_t axis, int bits) {
  const int64_t lanes = BitWidth(words->dtype()) / bits;
  const auto lane = AlignedAt(ib, ib->Iota(lanes), axis, words->rank());
  return MergeWithNext(ib, Field(ib, ib->Unsqueeze(words, axis + 1), lane, bits), axis);
}

// `value` gives the i32 whose low byte goes into a lane.
NodePtr JoinLanes(const IrBuilder* ib, const std::function<NodePtr(int64_t lane)>& value) {
  NodePtr words = value(0) & 0xFF;
  for (int64_t lane = 1; lane < kLanes; ++lane) {
    words = words | ib->ShiftLeft(value(lane) & 0xFF, 8 * lane);
  }
  return words;
}

// ---- Words within layouts. A grid holds the words in N, C, H, W order, without blocks. ----

// Splits `axis` into groups of four, after padding it with zeros.
NodePtr InFours(const IrBuilder* ib, const NodePtr& x, int64_t axis) {
  Dims shape = ShapeWith(x, axis, CeilDiv(x->dim(axis), kLanes));
  const auto padded = PadAlong(ib, x, axis, 0, shape[axis] * kLanes - x->dim(axis), 0);
  shape.insert(shape.begin() + axis + 1, kLanes);
  return ib->Reshape(padded, shape);
}

NodePtr FromGrid(const IrBuilder* ib, const NodePtr& grid, const PackedLayout& layout) {
  const auto words = ib->Transpose(grid, ShapeVector(layout.order.begin(), layout.order.end()));
  if (!layout.blocked) return words;
  const int64_t axis = layout.PositionOf(*layout.blocked);
  return ib->MoveAxis(InFours(ib, words, axis), axis + 1, 4);
}

// A blocked axis keeps its padding.
NodePtr ToGrid(const IrBuilder* ib, NodePtr words, const PackedLayout& layout) {
  const int64_t rank = layout.blocked ? 5 : 4;
  Require(words->dtype() == DType::kI32 && words->rank() == rank, "the layout ", layout.name,
          " holds i32 words of rank ", rank, ", but found ", words->type());
  if (layout.blocked) {
    const int64_t axis = layout.PositionOf(*layout.blocked);
    words = MergeWithNext(ib, ib->MoveAxis(WithSize(ib, words, 4, kLanes), 4, axis + 1), axis);
  }
  ShapeVector positions;
  for (const ImageAxis axis : {kN, kC, kH, kW}) positions.push_back(layout.PositionOf(axis));
  return ib->Transpose(words, positions);
}

// Missing leading axes have size 1, and further ones merge into N.
Dims AsNchw(Dims shape) {
  if (shape.size() < 4) shape.insert(shape.begin(), 4 - shape.size(), 1);
  return {Product(Dims(shape.begin(), shape.end() - 3)), shape.end()[-3], shape.end()[-2],
          shape.end()[-1]};
}

// The grid of a tensor of `shape`, with no padding words.
NodePtr ToGrid(const IrBuilder* ib, const NodePtr& words, const PackedLayout& layout,
               const Dims& shape) {
  Dims wanted = AsNchw(shape);
  wanted[layout.packed] = CeilDiv(wanted[layout.packed], kLanes);
  Dims padded = wanted;
  if (layout.blocked) padded[*layout.blocked] = CeilDiv(wanted[*layout.blocked], kLanes) * kLanes;
  const auto grid = ToGrid(ib, words, layout);
  Require(std::ranges::equal(grid->shape(), padded, std::not_fn(ProvablyDifferent)), words->type(),
          " does not hold a tensor of shape ", shape, " in the layout ", layout.name);
  return ib->StridedSlice(ib->Reshape(grid, padded), Dims(4), wanted, ShapeVector(4, 1));
}

// ---- Ops ----

REG_EXPANDER_FUNC("PackInt8").Takes("x; layout").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  Require(x->dtype() == DType::kI8, "expected an i8 operand, but found ", x->type());
  const PackedLayout& layout = LayoutIn(ib, "layout");
  const auto fours = InFours(ib, ib->Reshape(x, AsNchw(x->shape())), layout.packed);
  const int64_t lane_axis = layout.packed + 1;
  const auto grid = JoinLanes(ib, [&](int64_t lane) {
    return ib->Cast(ib->Squeeze(ib->Slice(fours, lane_axis, lane, lane + 1), lane_axis),
                    DType::kI32);
  });
  return {FromGrid(ib, grid, layout)};
});

REG_EXPANDER_FUNC("UnpackInt8").Takes("words, shape...; layout, shape?").SetBody(BODYFUNC(ib) {
  const PackedLayout& layout = LayoutIn(ib, "layout");
  const Dims shape = SizesArgument(ib, "shape", 1);
  const auto values = Fields(ib, ToGrid(ib, ib->input(0), layout, shape), layout.packed, 8);
  const auto unpadded = ib->Slice(values, layout.packed, 0, AsNchw(shape)[layout.packed]);
  return {ib->Reshape(ib->Cast(unpadded, DType::kI8), shape)};
});

// Between layouts that pack the same axis. Only `shape` can tell where the padding of blocks
// starts.
REG_EXPANDER_FUNC("RepackInt8").Takes("words; from, to, shape?").SetBody(BODYFUNC(ib) {
  const auto& words = ib->input(0);
  const PackedLayout& from = LayoutIn(ib, "from");
  const PackedLayout& to = LayoutIn(ib, "to");
  Require(from.packed == to.packed, "the layouts ", from.name, " and ", to.name,
          " pack different axes, and do not mix");
  Require(ib->attr("shape") || !from.blocked || to.blocked, "going from ", from.name, " to ",
          to.name, " needs the attribute shape");
  const auto grid = ib->attr("shape") ? ToGrid(ib, words, from, ib->attr<Dims>("shape"))
                                      : ToGrid(ib, words, from);
  return {from.name == to.name ? words : FromGrid(ib, grid, to)};
});

// The shape of the tensor in the words, counting any padding.
REG_EXPANDER_FUNC("PackedInt8Shape").Takes("words; layout").SetBody(BODYFUNC(ib) {
  const PackedLayout& layout = LayoutIn(ib, "layout");
  Dims shape = ToGrid(ib, ib->input(0), layout)->shape();
  shape[layout.packed] = shape[layout.packed] * kLanes;
  return {ib->Sizes(shape)};
});

// Bytes that hold two signed values each, as i8 with a last axis of twice the size.
REG_EXPANDER_FUNC("UnpackSignedNibbles").Takes("bytes").SetBody(BODYFUNC(ib) {
  const auto& bytes = ib->input(0);
  Require(IsInteger(bytes->dtype()) && BitWidth(bytes->dtype()) == 8 && bytes->rank() > 0,
          "expected i8 or u8 of rank 1 or more, but found ", bytes->type());
  return {Fields(ib, ib->Cast(bytes, DType::kI8), bytes->rank() - 1, 4)};
});

// Requantises a + alpha * b, in f32. The operands are i8, or words in one layout.
REG_EXPANDER_FUNC("QuantizedAdd")
    .Takes("a, b; a_scale, a_zero_point, b_scale, b_zero_point, scale, zero_point, alpha=1")
    .SetBody(BODYFUNC(ib) {
      const auto& a = ib->input(0);
      const auto b = WithShape(ib, ib->input(1), "b", a->shape());
      Require(a->dtype() == b->dtype() && (a->dtype() == DType::kI8 || a->dtype() == DType::kI32),
              "expected two tensors of i8 or of i32 words, but found ", a->type(), " and ",
              b->type());
      const auto number = [&](std::string_view name) { return ib->attr<float>(name); };
      const auto integer = [&](std::string_view name) { return ib->attr<int64_t>(name); };
      const float inverse = 1 / number("scale");
      Require(std::isfinite(inverse), "cannot quantise with the scale ", ib->attr("scale"));

      const auto add = [&](const NodePtr& x, const NodePtr& y) {
        const auto sum = (ib->Cast(x, DType::kF32) - integer("a_zero_point")) * number("a_scale") +
                         number("alpha") * (ib->Cast(y, DType::kF32) - integer("b_zero_point")) *
                             number("b_scale");
        const auto level = ib->Round(sum * inverse) + integer("zero_point");
        return ib->Cast(ib->Clamp(level, -128, 127), a->dtype());
      };
      if (a->dtype() == DType::kI8) return {add(a, b)};
      return {JoinLanes(ib, [&](int64_t i) {
        const auto lane = ib->Scalar(i, DType::kI32);
        return add(Field(ib, a, lane, 8), Field(ib, b, lane, 8));
      })};
    });

}  // namespace
}  // namespace expander
