#include <cmath>

#include "expander/error.h"
#include "interpreter/evaluate.h"

namespace expander {
namespace {

using enum MetaOp;

template <typename T>
T Ordered(MetaOp op, T a, T b) {
  switch (op) {
    case Equal:
      return a == b;
    case Greater:
      return a > b;
    case GreaterEqual:
      return a >= b;
    case Less:
      return a < b;
    case LessEqual:
      return a <= b;
    case Maximum:
      return b > a || std::isnan(b) ? b : a;
    case Minimum:
      return b < a || std::isnan(b) ? b : a;
    default:
      Fail(MetaOpStr[op], " is not defined for this dtype");
  }
}

}  // namespace

double FloatOp(MetaOp op, double a, double b) {
  // clang-format off
  switch (op) {
    case Abs:        return std::abs(a);
    case Neg:        return -a;
    case Floor:      return std::floor(a);
    case Round:      return std::nearbyint(a);
    case Reciprocal: return 1 / a;
    case Sqrt:       return std::sqrt(a);
    case Rsqrt:      return 1 / std::sqrt(a);
    case Exp:        return std::exp(a);
    case Log:        return std::log(a);
    case Erf:        return std::erf(a);
    case Sin:        return std::sin(a);
    case Cos:        return std::cos(a);
    case Tanh:       return std::tanh(a);
    case Sinh:       return std::sinh(a);
    case Cosh:       return std::cosh(a);
    case IsInf:      return std::isinf(a) ? 1 : 0;
    case IsNan:      return std::isnan(a) ? 1 : 0;
    case Add:        return a + b;
    case Sub:        return a - b;
    case Mul:        return a * b;
    case Div:        return a / b;
    case Rem:        return std::fmod(a, b);
    default:         return Ordered(op, a, b);
  }
  // clang-format on
}

// Arithmetic wraps. x/0 is 0 and x%0 is x. A shift by the width or more, or by a negative amount,
// shifts every bit out.
int64_t IntOp(MetaOp op, DType dtype, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const bool is_unsigned = IsUnsigned(dtype);
  const bool shifts_out = y >= static_cast<uint64_t>(BitWidth(dtype));
  const auto wide = [&](int64_t value) {
    return is_unsigned ? __int128{static_cast<uint64_t>(value)} : __int128{value};
  };
  const auto bits = [](auto value) { return static_cast<int64_t>(value); };
  // clang-format off
  switch (op) {
    case Abs:        return bits(wide(a) < 0 ? -x : x);
    case Neg:        return bits(-x);
    case Add:        return bits(x + y);
    case Sub:        return bits(x - y);
    case Mul:        return bits(x * y);
    case Div:        return b == 0 ? 0 : bits(wide(a) / wide(b));
    case Rem:        return b == 0 ? a : bits(wide(a) % wide(b));
    case LogicalNot: return bits(a == 0);
    case LogicalAnd:
    case BitAnd:     return a & b;
    case LogicalOr:
    case BitOr:      return a | b;
    case BitXor:     return a ^ b;
    case ShiftLeft:  return shifts_out ? 0 : bits(x << y);
    case ShiftRight: return bits(wide(a) >> (shifts_out ? 64 : y));
    default:         return is_unsigned ? bits(Ordered(op, x, y)) : Ordered(op, a, b);
  }
  // clang-format on
}

void EvaluateElementwise(Evaluation& e) {
  const Tensor& a = e.operands.front();
  if (e.op == Cast) {
    e.result = a.Converted(e.result.dtype());
    return;
  }
  if (e.op == Bitcast) {
    for (int64_t i = 0; i < a.size(); ++i) CopyElement(e.result, i, a, i);
    return;
  }
  const Tensor& b = e.operands[e.operands.size() > 1 ? 1 : 0];
  const Tensor& c = e.operands.back();
  const bool is_float = IsFloat(a.dtype());
  ForEachIndex(e.result.shape(), [&](int64_t i, const ShapeVector& index) {
    const auto at = [&](const Tensor& operand) { return PositionIn(operand.shape(), index); };
    if (e.op == Select) {
      const Tensor& chosen = a.GetInt(at(a)) != 0 ? b : c;
      CopyElement(e.result, i, chosen, at(chosen));
    } else if (e.op == Fma) {
      const double x = a.GetDouble(at(a));
      const double y = b.GetDouble(at(b));
      const double z = c.GetDouble(at(c));
      e.result.SetDouble(
          i, a.dtype() == DType::kF64
                 ? std::fma(x, y, z)
                 : std::fma(static_cast<float>(x), static_cast<float>(y), static_cast<float>(z)));
    } else if (is_float) {
      e.result.SetDouble(i, FloatOp(e.op, a.GetDouble(at(a)), b.GetDouble(at(b))));
    } else {
      e.result.SetInt(i, IntOp(e.op, a.dtype(), a.GetInt(at(a)), b.GetInt(at(b))));
    }
  });
}

}  // namespace expander
