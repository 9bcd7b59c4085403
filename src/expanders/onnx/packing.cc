// ONNX's Pack and Unpack. Both only regroup the digits of a row, the least significant first.
#include <bit>
#include <cstdint>
#include <limits>
#include <numeric>

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// A number, as `count` digits in `radix`.
struct Numeral {
  int64_t radix;
  int64_t count;

  NodePtr Weights(const IrBuilder* ib) const {
    ShapeVector weights = {1};
    while (std::ssize(weights) < count) weights.push_back(weights.back() * radix);
    return ib->Tensor(weights);
  }
  // Along the last axis, each number becomes its digits.
  NodePtr Digits(const IrBuilder* ib, const NodePtr& numbers) const {
    if (count == 1) return numbers;
    return MergeWithNext(ib, ib->Rem(ib->Unsqueeze(numbers, -1) / Weights(ib), radix), -2);
  }
  // The reverse. Zeros fill up the last number.
  NodePtr Numbers(const IrBuilder* ib, const NodePtr& digits) const {
    if (count == 1) return digits;
    const SymInt numbers = CeilDiv(digits->dim(-1), count);
    const NodePtr whole = PadAlong(ib, digits, -1, 0, numbers * count - digits->dim(-1), 0);
    const NodePtr rows = ib->Reshape(whole, Joined({DimsBefore(digits, -1), {numbers, count}}));
    return ib->ReduceSum(rows * Weights(ib), -1, false);
  }
};

// A group is a number whose digits are codes. Groups and words are cut into pieces of as many bits
// as divide them both.
struct Layout {
  Numeral codes;
  Numeral group;
  Numeral word;
};

Numeral CodesOfGroup(const IrBuilder* ib) {
  Require(static_cast<bool>(ib->attr("bits")) != (ib->attr("radix") || ib->attr("group_size")),
          "expected either bits, or radix and group_size");
  if (ib->attr("bits")) {
    const int64_t bits = PositiveAttr(ib, "bits");
    Require(bits <= 8, "bits must be 1 to 8, but is ", bits);
    return {int64_t{1} << bits, 1};
  }
  const auto radix = ib->attr<int64_t>("radix");
  Require(2 <= radix && radix <= 256, "radix must be 2 to 256, but is ", radix);
  return {radix, PositiveAttr(ib, "group_size")};
}

Layout LayoutFor(const IrBuilder* ib, DType storage) {
  Require(storage == DType::kU8 || storage == DType::kU32, "words are u8 or u32, but found ",
          storage);
  const Numeral codes = CodesOfGroup(ib);
  int64_t values = 1;
  for (int64_t i = 0; i < codes.count; ++i) {
    Require(values <= std::numeric_limits<int64_t>::max() / codes.radix,
            "radix to the power of group_size must fit 63 bits");
    values *= codes.radix;
  }
  const int group_bits = 64 - std::countl_zero(static_cast<uint64_t>(values - 1));
  const int piece_bits = std::gcd(group_bits, BitWidth(storage));
  const int64_t radix = int64_t{1} << piece_bits;
  return {codes, {radix, group_bits / piece_bits}, {radix, BitWidth(storage) / piece_bits}};
}

NodePtr Rows(const IrBuilder* ib) {
  return ib->Cast(ib->MoveAxis(ib->input(0), ib->attr<int64_t>("axis"), -1), DType::kI64);
}

NodePtrList FromRows(const IrBuilder* ib, const NodePtr& rows, DType dtype) {
  return {ib->MoveAxis(ib->Cast(rows, dtype), -1, ib->attr<int64_t>("axis"))};
}

REG_EXPANDER_FUNC("onnx.Pack")
    .Takes("X; axis=-1, bits?, radix?, group_size?, output_type=2")
    .SetBody(BODYFUNC(ib) {
      Require(ib->input(0)->dtype() == DType::kU8, "codes are u8, but found ",
              ib->input(0)->type());
      const auto storage = ib->attr<DType>("output_type");
      const auto [codes, group, word] = LayoutFor(ib, storage);
      return FromRows(ib, word.Numbers(ib, group.Digits(ib, codes.Numbers(ib, Rows(ib)))), storage);
    });

REG_EXPANDER_FUNC("onnx.Unpack")
    .Takes("X, count; axis=-1, bits?, radix?, group_size?")
    .SetBody(BODYFUNC(ib) {
      const auto [codes, group, word] = LayoutFor(ib, ib->input(0)->dtype());
      const SymInt count = ExtentsIn(ib, ib->input(1), "count", 1).front();
      const auto first = [&](const NodePtr& row, const SymInt& length) {
        return PadAlong(ib, row, -1, 0, length - row->dim(-1), 0);
      };
      const SymInt pieces = CeilDiv(count, codes.count) * group.count;
      const NodePtr words = WithSize(ib, Rows(ib), -1, CeilDiv(pieces, word.count));
      const NodePtr groups = group.Numbers(ib, first(word.Digits(ib, words), pieces));
      return FromRows(ib, first(codes.Digits(ib, groups), count), DType::kU8);
    });

}  // namespace
}  // namespace expander
