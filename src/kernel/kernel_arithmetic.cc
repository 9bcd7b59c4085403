// The integer and conversion rules, and the narrow dtypes, in terms that are defined in every
// kernel language.
#include <cmath>
#include <limits>
#include <utility>

#include "ir/small_float.h"
#include "kernel/kernel_builder.h"

namespace expander {
namespace {

using enum MetaOp;
constexpr int kF32MantissaBits = 23;
constexpr int kF32Bias = 127;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

}  // namespace

InstrId KernelBuilder::Apply(MetaOp op, DType dtype, std::vector<InstrId> operands) {
  const bool is_integer = IsInteger(dtype);
  if (op == Abs && IsUnsigned(dtype)) return operands[0];
  InstrId value = 0;
  if (is_integer && (op == Div || op == Rem)) {
    value = Divide(op, operands[0], operands[1]);
  } else if (op == ShiftLeft || op == ShiftRight) {
    value = Shift(op, dtype, operands[0], operands[1]);
  } else if (op == Reciprocal) {
    value = Raw(Div, {Int(operands[0], 1), operands[0]});
  } else {
    value = Raw(op, std::move(operands));
  }
  const bool stays_in_range = TypeOf(value) == DType::kBool || op == MetaOp::Select ||
                              op == Maximum || op == Minimum || op == BitAnd || op == BitOr ||
                              op == BitXor || (!is_integer && (op == Abs || op == Neg));
  return stays_in_range ? value : Narrow(value, dtype);
}

InstrId KernelBuilder::Narrow(InstrId value, DType dtype) {
  if (dtype == DType::kF16) {
    return Add({.kind = Instr::Kind::kApply,
                .dtype = DType::kF32,
                .op = MetaOp::Cast,
                .operands = {value},
                .to_half = true});
  }
  if (dtype == DType::kBF16) return Decode(Encode(value, dtype), dtype);
  const int unused = 32 - BitWidth(dtype);
  if (!IsInteger(dtype) || unused <= 0) return value;
  if (IsUnsigned(dtype)) return WithInt(BitAnd, value, HighestInt(dtype));
  return WithInt(ShiftRight, WithInt(ShiftLeft, value, unused), unused);
}

// x / 0 is 0 and x % 0 is x. The lowest integer over -1 wraps.
InstrId KernelBuilder::Divide(MetaOp op, InstrId a, InstrId b) {
  const InstrId zero = Int(b, 0);
  const InstrId minus_one = Int(b, -1);
  if (kernel_[b].kind == Instr::Kind::kConstant && b != zero && b != minus_one)
    return Raw(op, {a, b});
  const InstrId by_zero = Raw(Equal, {b, zero});
  const InstrId by_minus_one = Raw(Equal, {b, minus_one});
  const InstrId safe = Raw(op, {a, Select(Raw(LogicalOr, {by_zero, by_minus_one}), Int(b, 1), b)});
  InstrId special = op == Div ? Raw(Neg, {a}) : zero;
  if (IsUnsigned(TypeOf(a))) {
    // All ones is the largest value here.
    special = Select(Raw(Equal, {a, b}), Int(b, op == Div ? 1 : 0), op == Div ? zero : a);
  }
  return Select(by_zero, op == Div ? zero : a, Select(by_minus_one, special, safe));
}

// A count that is negative or reaches the width shifts every bit out.
InstrId KernelBuilder::Shift(MetaOp op, DType dtype, InstrId a, InstrId count) {
  const int width = BitWidth(dtype);
  if (kernel_[count].kind == Instr::Kind::kConstant &&
      kernel_[count].bits < static_cast<uint64_t>(width)) {
    return Raw(op, {a, count});
  }
  const InstrId within = WithInt(Equal, WithInt(BitAnd, count, -width), 0);
  const InstrId shifted = Raw(op, {a, Select(within, count, Int(count, width - 1))});
  return op == ShiftRight && !IsUnsigned(dtype) ? shifted : Select(within, shifted, Int(a, 0));
}

InstrId KernelBuilder::Cast(InstrId value, DType from, DType to) {
  if (from == to) return value;
  if (IsHeldAsBits(from)) return Cast(Decode(value, from), DType::kF32, to);
  if (IsHeldAsBits(to)) return Encode(Cast(value, from, DType::kF32), to);
  if (to == DType::kBool) return Raw(LogicalNot, {WithInt(Equal, value, 0)});
  if (from == DType::kBool) {
    const auto number = [&](int64_t n) {
      return Constant(Tensor::FromInts(ValueTypeOf(to), {}, {n}));
    };
    return Select(value, number(1), number(0));
  }
  if (IsFloat(from) && !IsFloat(to)) return FloatToInt(value, to);
  // Most machines convert only signed integers in one instruction.
  if (IsInteger(from) && BitWidth(from) < 32 && IsFloat(to))
    value = Convert(MetaOp::Cast, value, DType::kI32);
  return Narrow(Convert(MetaOp::Cast, value, ValueTypeOf(to)), to);
}

// Truncates and saturates; NaN gives 0.
InstrId KernelBuilder::FloatToInt(InstrId value, DType to) {
  const InstrId low = Int(value, LowestInt(to));
  if (BitWidth(to) < 32) {
    const InstrId clamped = WithInt(Minimum, Raw(Maximum, {value, low}), HighestInt(to));
    const InstrId number = Select(Raw(IsNan, {value}), Int(value, 0), clamped);
    return Convert(MetaOp::Cast, Convert(MetaOp::Cast, number, DType::kI32), ValueTypeOf(to));
  }
  const InstrId past = Real(value, std::ldexp(1.0, BitWidth(to) - (IsUnsigned(to) ? 0 : 1)));
  const InstrId inside = Raw(LogicalAnd, {Raw(Greater, {value, low}), Raw(Less, {value, past})});
  const InstrId whole = Convert(MetaOp::Cast, Select(inside, value, Int(value, 0)), to);
  return Select(Raw(GreaterEqual, {value, past}), Int(whole, HighestInt(to)),
                Select(Raw(LessEqual, {value, low}), Int(whole, LowestInt(to)), whole));
}

InstrId KernelBuilder::Bitcast(InstrId value, DType from, DType to) {
  if (BitWidth(to) >= 32) return Convert(MetaOp::Bitcast, value, to);
  InstrId bits = 0;
  if (from == DType::kBF16) {
    bits = WithInt(ShiftRight, Convert(MetaOp::Bitcast, value, DType::kU32), 16);
  } else if (from == DType::kF16) {
    bits = Encode(value, from);
  } else {
    bits = IsHeldAsBits(from) ? value : Cast(value, from, DType::kU32);
  }
  if (IsInteger(to)) return Cast(bits, DType::kU32, to);
  bits = WithInt(BitAnd, bits, (1 << BitWidth(to)) - 1);
  return IsHalf(to) ? Decode(bits, to) : bits;
}

InstrId KernelBuilder::Encode(InstrId value, DType dtype) {
  const InstrId bits = Convert(MetaOp::Bitcast, value, DType::kU32);
  const InstrId is_nan = Raw(IsNan, {value});
  const auto number = [&](int64_t n) { return Int(bits, n); };
  if (dtype == DType::kBF16) {
    // Adding just under a half, and one more if the result would be odd, rounds ties to even.
    const InstrId odd = WithInt(BitAnd, WithInt(ShiftRight, bits, 16), 1);
    const InstrId rounded = Raw(MetaOp::Add, {WithInt(MetaOp::Add, bits, 0x7FFF), odd});
    return WithInt(ShiftRight, Select(is_nan, WithInt(BitOr, bits, 1 << 22), rounded), 16);
  }
  const InstrId absolute = WithInt(BitAnd, bits, 0x7FFFFFFF);
  const InstrId finite = WithInt(Less, absolute, 0x7F800000);
  if (dtype == DType::kF8E8M0) {
    // Among subnormals, halfway to the second power of two lies at 0x600000 instead.
    const InstrId exponent =
        WithInt(ShiftRight, WithInt(MetaOp::Add, absolute, 1 << 22), kF32MantissaBits);
    const InstrId valid = Raw(LogicalAnd, {finite, WithInt(GreaterEqual, value, 0)});
    return Select(valid, Select(WithInt(Less, absolute, 0x600000), number(0), exponent),
                  number(0xFF));
  }
  // The steps of `EncodeSmallFloat`.
  const FloatFormat& format = InfoOf(dtype).format;
  const int least_exponent = kF32Bias + 1 - format.bias;
  const InstrId exponent =
      WithInt(Maximum, WithInt(ShiftRight, absolute, kF32MantissaBits), least_exponent);
  const InstrId scale =
      WithInt(ShiftLeft, Raw(Sub, {number(2 * kF32Bias + format.mantissa_bits), exponent}),
              kF32MantissaBits);
  const InstrId scaled = Raw(Mul, {Select(finite, Raw(Abs, {value}), Int(value, 0)),
                                   Convert(MetaOp::Bitcast, scale, DType::kF32)});
  const InstrId magnitude =
      Raw(MetaOp::Add,
          {WithInt(ShiftLeft, WithInt(Sub, exponent, least_exponent), format.mantissa_bits),
           Convert(MetaOp::Cast, Raw(Round, {scaled}), DType::kU32)});
  const InstrId sign = Select(Raw(Equal, {bits, absolute}), number(0), number(SignBit(format)));
  const auto with_sign = [&](InstrId rest) { return Raw(BitOr, {sign, rest}); };

  using enum FloatFormat::Specials;
  const int64_t largest = LargestFinite(format);
  InstrId ordinary = with_sign(magnitude);
  InstrId overflow = with_sign(number(largest + 1));
  if (format.specials == kIeee) {
    overflow = Select(is_nan, WithInt(BitOr, overflow, 1 << (format.mantissa_bits - 1)), overflow);
  } else if (format.specials == kNanAtNegZero) {
    ordinary = Select(WithInt(Equal, magnitude, 0), magnitude, ordinary);
    overflow = number(SignBit(format));
  } else if (format.specials == kNone) {
    overflow = Select(is_nan, number(SignBit(format)), with_sign(number(largest)));
  }
  return Select(WithInt(LessEqual, magnitude, largest), ordinary, overflow);
}

InstrId KernelBuilder::Decode(InstrId bits, DType dtype) {
  const auto as_float = [&](InstrId pattern) {
    return Convert(MetaOp::Bitcast, pattern, DType::kF32);
  };
  if (dtype == DType::kBF16) return as_float(WithInt(ShiftLeft, bits, 16));
  if (dtype == DType::kF8E8M0) {
    const InstrId power =
        as_float(WithInt(Maximum, WithInt(ShiftLeft, bits, kF32MantissaBits), 1 << 22));
    return Select(WithInt(Equal, bits, 0xFF), Real(power, kNan), power);
  }
  // The steps of `DecodeSmallFloat`.
  const FloatFormat& format = InfoOf(dtype).format;
  const InstrId magnitude = WithInt(BitAnd, bits, SignBit(format) - 1);
  const InstrId exponent =
      WithInt(Maximum, WithInt(ShiftRight, magnitude, format.mantissa_bits), 1);
  const InstrId significand =
      Raw(Sub, {magnitude, WithInt(ShiftLeft, WithInt(Sub, exponent, 1), format.mantissa_bits)});
  const InstrId scale = WithInt(
      ShiftLeft, WithInt(MetaOp::Add, exponent, kF32Bias - format.bias - format.mantissa_bits),
      kF32MantissaBits);
  InstrId value = Raw(Mul, {Convert(MetaOp::Cast, significand, DType::kF32), as_float(scale)});

  using enum FloatFormat::Specials;
  const int64_t largest = LargestFinite(format);
  const InstrId is_nan = format.specials == kNanAtNegZero ? WithInt(Equal, bits, SignBit(format))
                                                          : WithInt(Greater, magnitude, largest);
  value = Select(is_nan, Real(value, kNan), value);
  if (format.specials == kIeee) {
    value = Select(WithInt(Equal, magnitude, largest + 1),
                   Real(value, std::numeric_limits<double>::infinity()), value);
  }
  return Select(WithInt(Equal, WithInt(BitAnd, bits, SignBit(format)), 0), value,
                Raw(Neg, {value}));
}

}  // namespace expander
