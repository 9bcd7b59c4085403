#include "driver/folding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "interpreter/evaluate.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"
#include "support/limits.h"

namespace expander {
namespace {

using Fractions = std::vector<Fraction>;
using enum MetaOp;

template <typename T>
T AttrOf(const Call& call, std::string_view name) {
  return call.attrs.find(name)->second.as<T>();
}

bool IsSmall(const Dims& shape, int64_t limit) {
  return IsStatic(shape) && Product(shape).constant() <= limit;
}

bool HasSymbolicAttrs(const Call& call) {
  bool found = false;
  ForEachSymbolicSize(call.attrs, [&](const SymInt& /*size*/) { found = true; });
  return found;
}

// A float is followed only while arithmetic on it is exact, which short binary fractions are.
constexpr int64_t kFinestFraction = 64;
bool IsExact(const Fraction& x) { return kFinestFraction % x.denominator == 0; }

std::optional<Fractions> FractionsOf(const NodePtr& node) {
  if (!Traced(node).is_constant()) return Traced(node).symbolic();
  if (!IsSmall(node->shape(), kMaxKnownContents)) return {};
  const Tensor& tensor = *Traced(node).known().tensor;
  Fractions elements;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!IsFloat(tensor.dtype())) {
      elements.push_back({tensor.GetInt(i)});
      continue;
    }
    const double scaled = tensor.GetDouble(i) * kFinestFraction;
    if (std::trunc(scaled) != scaled || std::abs(scaled) > 0x1p20) return {};
    const int64_t common = std::gcd(static_cast<int64_t>(scaled), kFinestFraction);
    elements.push_back({static_cast<int64_t>(scaled) / common, kFinestFraction / common});
  }
  return elements;
}

SymInt Truncated(const SymInt& a, const SymInt& b) {
  const SymInt divisor = Max(b, -b);
  const SymInt magnitude = FloorDiv(Max(a, 0), divisor) - FloorDiv(Max(-a, 0), divisor);
  return b.min() >= 0 ? magnitude : Choose(IsLess(b, 0), -magnitude, magnitude);
}

std::optional<Fraction> Converted(const Fraction& x, DType dtype) {
  if (dtype == DType::kBool) return Fraction{1 - IsEqual(x.numerator, 0)};
  if (IsFloat(dtype)) return x;
  // A size is taken to fit 32 bits when a model says so, but an integer read from data is not.
  if (dtype == DType::kI32 && x.numerator.min() < -kMaxSize * 1024) return {};
  return Fraction{Truncated(x.numerator, x.denominator)};
}

// Sizes do not wrap, but their products with a factor this large, as in a hash, are meant to.
bool MayWrap(const Fraction& factor, DType dtype) {
  const int64_t large = int64_t{1} << (BitWidth(dtype) / 2);
  return factor.numerator.min() > large || factor.numerator.max() < -large;
}

std::optional<Fraction> FoldElement(MetaOp op, DType result, const Fractions& operands) {
  const Fraction& first = operands.front();
  const Fraction& second = operands[operands.size() > 1 ? operands.size() - 2 : 0];
  const Fraction& last = operands.back();
  // The last two operands over one denominator.
  const int64_t common = std::lcm(second.denominator, last.denominator);
  const SymInt a = second.numerator * (common / second.denominator);
  const SymInt b = last.numerator * (common / last.denominator);
  if (common > kMaxSize >> 24) return {};
  // The rounding errors of two quotients need not cancel: in f32, 7/3 - 4/3 is below 1.
  if ((op == Add || op == Sub) && !IsExact(first) && !IsExact(last)) return {};
  // clang-format off
  switch (op) {
    case Cast:         return Converted(first, result);
    case Neg:          return Fraction{-a, common};
    case Abs:          return Fraction{Max(a, -a), common};
    case Floor:        return Fraction{FloorDiv(a, common)};
    case Add:          return Fraction{a + b, common};
    case Sub:          return Fraction{a - b, common};
    case Maximum:      return Fraction{Max(a, b), common};
    case Minimum:      return Fraction{Min(a, b), common};
    case Select:       return Fraction{Choose(first.numerator, a, b), common};
    case Equal:        return Fraction{IsEqual(a, b)};
    case Less:         return Fraction{IsLess(a, b)};
    case Greater:      return Fraction{IsLess(b, a)};
    case LessEqual:    return Fraction{1 - IsLess(b, a)};
    case GreaterEqual: return Fraction{1 - IsLess(a, b)};
    case LogicalNot:   return Fraction{1 - a};
    case LogicalAnd:   return Fraction{Min(a, b)};
    case LogicalOr:    return Fraction{Max(a, b)};
    default:           break;
  }
  // clang-format on
  if (!IsExact(first) || !IsExact(last)) return {};
  if (op == Mul) {
    if (MayWrap(first, result) || MayWrap(last, result)) return {};
    return Fraction{first.numerator * last.numerator, first.denominator * last.denominator};
  }
  if (IsFloat(result)) {
    if (op == Div && b.is_constant() && b.min() > 0) return Fraction{a, b.constant()};
    return {};
  }
  if (op == Div) return Fraction{Truncated(a, b)};
  if (op == Rem)
    return Fraction{a.min() >= 0 && b.min() >= 0 ? Mod(a, b) : a - b * Truncated(a, b)};
  return {};
}

std::optional<Fractions> FoldElementwise(MetaOp op, const Call& call,
                                         const std::vector<Fractions>& operands) {
  const TensorType& type = call.result_types.front();
  Fractions result;
  bool known = true;
  ForEachIndex(StaticShape(*type.shape), [&](int64_t /*position*/, const ShapeVector& index) {
    Fractions arguments;
    for (size_t i = 0; i < operands.size(); ++i) {
      arguments.push_back(operands[i][PositionIn(call.operands[i]->GetShape(), index)]);
    }
    const std::optional<Fraction> element = FoldElement(op, type.dtype, arguments);
    known &= element.has_value();
    result.push_back(element.value_or(Fraction()));
  });
  return known ? std::optional(result) : std::nullopt;
}

// Runs the op on the elements' positions, to see where each one goes.
std::optional<Fractions> FoldMovement(MetaOp op, const Call& call,
                                      const std::vector<Fractions>& operands) {
  Fractions pool;
  std::vector<Tensor> positions;
  for (size_t i = 0; i < operands.size(); ++i) {
    ShapeVector numbers(operands[i].size());
    std::iota(numbers.begin(), numbers.end(), std::ssize(pool));
    pool.insert(pool.end(), operands[i].begin(), operands[i].end());
    positions.push_back(Tensor::FromInts(DType::kI64, call.operands[i]->GetShape(), numbers));
  }
  if (op == Gather || op == Scatter) {
    const std::optional<Tensor>& indices = Traced(call.operands[1]).known().tensor;
    if (!indices) return {};
    positions[1] = *indices;
  }
  Fractions result;
  for (const int64_t position : Evaluate(op, positions, call.attrs).ToInts()) {
    result.push_back(pool[position]);
  }
  return result;
}

std::optional<Fractions> FoldReduction(MetaOp op, const Call& call, const Fractions& elements) {
  const TensorType& type = call.result_types.front();
  if (Product(*type.shape) != 1 || IsFloat(type.dtype) || elements.empty()) return {};
  SymInt total = elements.front().numerator;
  for (size_t i = 1; i < elements.size(); ++i) {
    const SymInt& next = elements[i].numerator;
    if (op == ReduceSum) total = total + next;
    if (op == ReduceProd) total = total * next;
    if (op == ReduceMax) total = Max(total, next);
    if (op == ReduceMin) total = Min(total, next);
  }
  return Fractions{{total}};
}

std::optional<Fractions> FoldOperands(MetaOp op, const Call& call) {
  std::vector<Fractions> operands;
  for (const NodePtr& operand : call.operands) {
    std::optional<Fractions> elements = FractionsOf(operand);
    if (!elements) return {};
    operands.push_back(*std::move(elements));
  }
  const OpClass op_class = InfoOf(op).op_class;
  if (op_class == OpClass::kElementwise) return FoldElementwise(op, call, operands);
  if (op_class == OpClass::kReduction) return FoldReduction(op, call, operands.front());
  const bool moves = op_class == OpClass::kView || op_class == OpClass::kSelection ||
                     (op == Scatter && AttrOf<std::string>(call, "combine") == "assign");
  return moves ? FoldMovement(op, call, operands) : std::nullopt;
}

}  // namespace

bool IsIdentity(MetaOp op, const Call& call) {
  if (call.operands.empty()) return false;
  const auto same_type = [&] { return call.operands[0]->type() == call.result_types[0]; };
  const auto all = [&](std::string_view name, int64_t value) {
    return std::ranges::all_of(AttrOf<Dims>(call, name),
                               [&](const SymInt& x) { return x == value; });
  };
  switch (op) {
    case Cast:
    case Bitcast:
    case Reshape:
    case BroadcastTo:
      return same_type();
    case Transpose:
      return std::ranges::is_sorted(AttrOf<ShapeVector>(call, "perm"));
    case StridedSlice:
      return same_type() && all("strides", 1);
    case Pad:
      return all("before", 0) && all("after", 0);
    case Concat:
      return same_type();
    default:
      return false;
  }
}

std::optional<Tensor> FoldConstants(MetaOp op, const Call& call) {
  const TensorType& type = call.result_types.front();
  int64_t largest = 0;
  for (const NodePtr& operand : call.operands) {
    if (!Traced(operand).is_constant()) return {};
    largest = std::max(largest, Product(operand->shape()).constant());
  }
  if (InfoOf(op).op_class == OpClass::kEffect || HasSymbolicAttrs(call)) return {};
  // A reshaped weight shares its bytes, so it costs nothing at any size.
  const bool affordable =
      op == Reshape ||
      (largest <= kMaxFoldedElements && IsSmall(*type.shape, std::max(largest, kMaxKnownContents)));
  if (!affordable) return {};
  std::vector<Tensor> operands;
  operands.reserve(call.operands.size());
  for (const NodePtr& operand : call.operands) operands.push_back(*Traced(operand).known().tensor);
  // An index out of range is left for the run to report: the op may lie in a branch not taken.
  const absl::StatusOr<Tensor> result =
      Catching([&] { return Evaluate(op, operands, call.attrs); });
  return result.ok() ? std::optional(*result) : std::nullopt;
}

bool IsWorthStoring(const Call& call, const Tensor& result) {
  const bool small = result.size() <= kMaxKnownContents;
  if (result.size() <= 1 || (small && result.dtype() == DType::kI64)) return true;
  int widest = call.operands.empty() ? BitWidth(result.dtype()) : 0;
  for (const NodePtr& operand : call.operands) {
    if (Traced(operand).computed) return false;
    const bool is_mask = small && operand->dtype() == DType::kBool;
    widest = std::max(widest, is_mask ? BitWidth(DType::kF64) : BitWidth(operand->dtype()));
  }
  return BitWidth(result.dtype()) <= widest;
}

std::optional<Fractions> FoldSizes(MetaOp op, const Call& call) {
  if (op == Shape || op == Sizes) {
    const Dims sizes = op == Shape ? call.operands[0]->shape() : AttrOf<Dims>(call, "values");
    Fractions elements;
    for (const SymInt& size : sizes) elements.push_back({size});
    return elements;
  }
  const auto symbolic = [](const NodePtr& x) { return Traced(x).symbolic().has_value(); };
  const TensorType& type = call.result_types.front();
  const bool followed =
      HoldsSizes(type.dtype) || type.dtype == DType::kF32 || type.dtype == DType::kF64;
  if (!std::ranges::any_of(call.operands, symbolic) || !followed ||
      !IsSmall(*type.shape, kMaxKnownContents) || HasSymbolicAttrs(call)) {
    return {};
  }
  // An expression that overflows or grows too large is simply not followed.
  return Catching([&] { return FoldOperands(op, call); }).value_or(std::nullopt);
}

}  // namespace expander
