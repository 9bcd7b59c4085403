#include "passes/legalize/range.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string_view>

#include "ir/dtype_table.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"

namespace expander {
namespace {

// Larger float tensors are weights, whose ranges decide nothing.
constexpr int64_t kMostScannedFloats = int64_t{1} << 18;

Range Hull(const Range& a, const Range& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.whole && b.whole};
}

Range Negated(const Range& x) { return {-x.high, -x.low, x.whole}; }

Range Magnitude(const Range& x) {
  return {std::max({x.low, -x.high, 0.0}), std::max(-x.low, x.high), x.whole};
}

Range Sum(const Range& a, const Range& b) {
  return {a.low + b.low, a.high + b.high, a.whole && b.whole};
}

Range Times(const Range& a, const Range& b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high, a.whole && b.whole};
}

Range Inverse(const Range& x) {
  return x.Holds(0) ? Range{.expects_infinity = true} : Range{1 / x.high, 1 / x.low};
}

Range Greatest(const Range& a, const Range& b) {
  return {std::max(a.low, b.low), std::max(a.high, b.high), a.whole && b.whole};
}

Range Least(const Range& a, const Range& b) { return Negated(Greatest(Negated(a), Negated(b))); }

Range Root(const Range& x) {
  return {.low = std::sqrt(std::max(x.low, 0.0)),
          .high = std::sqrt(std::max(x.high, 0.0)),
          .expects_nan = x.low < 0};
}

// What a rule sees of a node.
struct Operands {
  const Graph& graph;
  const Operation& node;
  const std::vector<Range>& ranges;

  const Range& operator[](size_t i) const { return ranges[i]; }
  bool Has(size_t i) const { return i < ranges.size() && node.operands[i] != kAbsent; }
  bool OnFloats() const { return IsFloat(graph.type(node.results.front()).dtype); }
  Range Size(size_t operand, int64_t axis) const {
    const SymInt& size = (*graph.type(node.operands[operand]).shape)[axis];
    return {static_cast<double>(size.min()), static_cast<double>(size.max()), true};
  }
};

Range Quotient(const Operands& x) {
  if (!x.OnFloats() && x[1].Holds(0)) return Hull(x[0], Negated(x[0]));
  Range range = Times(x[0], Inverse(x[1]));
  if (!x.OnFloats()) return {std::floor(range.low), std::ceil(range.high), true};
  range.expects_infinity = x[1].Holds(0);
  range.expects_nan = x[1].Holds(0) && x[0].Holds(0);
  return range;
}

Range Remainder(const Operands& x) {
  const double bound = x[1].Holds(0) ? kInf : Magnitude(x[1]).high;
  return {std::clamp(x[0].low, -bound, 0.0), std::clamp(x[0].high, 0.0, bound)};
}

Range Power(const Operands& x) {
  const bool even = x[1].low == x[1].high && std::fmod(x[1].low, 2) == 0;
  return {.low = even || x[0].low >= 0 ? 0 : -kInf,
          .expects_infinity = x[1].low < 0,
          .expects_nan = x[0].low < 0 && !x[1].whole};
}

Range HullOfAll(const Operands& x) {
  Range range = x[0];
  for (const Range& other : x.ranges) range = Hull(range, other);
  return range;
}

// The count of the elements that each result of a reduction combines.
Range ReducedCount(const Operands& x) {
  Range count{1, 1, true};
  for (const int64_t axis : AttrOf<ShapeVector>(x.node, "axis"))
    count = Times(count, x.Size(0, axis));
  return count;
}

Range First(const Operands& x) { return {x[0].low, x[0].high, x[0].whole}; }
Range Extreme(const Operands& x) { return ReducedCount(x).Holds(0) ? Range() : First(x); }
Range Signed(const Operands& /*x*/) { return {-1, 1}; }
Range Share(const Operands& /*x*/) { return {0, 1}; }
Range Partial(const Operands& /*x*/) { return {.expects_nan = true}; }
Range Rounded(const Operands& x) { return {std::floor(x[0].low), std::ceil(x[0].high), true}; }
Range EitherCase(const Operands& x) { return Hull(x[1], x[2]); }

using Rule = Range (*)(const Operands&);
#define EXPANDER_RULE(x, ...) \
  []([[maybe_unused]] const Operands& x) -> Range { return __VA_ARGS__; }

// clang-format off
const std::map<std::string_view, Rule>& Rules() {
  static const auto* const rules = new std::map<std::string_view, Rule>{
      {"Neg",        EXPANDER_RULE(x, Negated(x[0]))},
      {"Abs",        EXPANDER_RULE(x, Magnitude(x[0]))},
      {"Add",        EXPANDER_RULE(x, Sum(x[0], x[1]))},
      {"Sub",        EXPANDER_RULE(x, Sum(x[0], Negated(x[1])))},
      {"Mul",        EXPANDER_RULE(x, x.node.operands[0] == x.node.operands[1]
                                          ? Times(Magnitude(x[0]), Magnitude(x[0]))
                                          : Times(x[0], x[1]))},
      {"Fma",        EXPANDER_RULE(x, Sum(Times(x[0], x[1]), x[2]))},
      {"Maximum",    EXPANDER_RULE(x, Greatest(x[0], x[1]))},
      {"Minimum",    EXPANDER_RULE(x, Least(x[0], x[1]))},
      {"Relu",       EXPANDER_RULE(x, Greatest(x[0], {0, 0, true}))},
      {"Clip",       EXPANDER_RULE(x, Least(x.Has(1) ? Greatest(x[0], x[1]) : x[0],
                                            x.Has(2) ? x[2] : Range{kInf, kInf, true}))},
      {"Reciprocal", EXPANDER_RULE(x, Inverse(x[0]))},
      {"Sqrt",       EXPANDER_RULE(x, Root(x[0]))},
      {"Rsqrt",      EXPANDER_RULE(x, {.low = 0, .expects_infinity = x[0].Holds(0),
                                       .expects_nan = x[0].low < 0})},
      {"Exp",        EXPANDER_RULE(x, {std::exp(x[0].low), std::exp(x[0].high)})},
      {"Log",        EXPANDER_RULE(x, {.expects_infinity = x[0].Holds(0),
                                       .expects_nan = x[0].low < 0})},
      {"BitAnd",     EXPANDER_RULE(x, x[1].low >= 0 ? Range{0, x[1].high} : Range())},
      {"ShiftRight", EXPANDER_RULE(x, Hull(x[0], {0, 0, true}))},
      {"Cast",       EXPANDER_RULE(x, x.OnFloats() ? First(x)
                                      : Range{std::trunc(x[0].low), std::trunc(x[0].high)})},
      {"Iota",       EXPANDER_RULE(x, {0, static_cast<double>(
                                              AttrOf<SymInt>(x.node, "size").max())})},
      {"Shape",      EXPANDER_RULE(x, {0, std::numeric_limits<int32_t>::max()})},
      {"ReduceSum",  EXPANDER_RULE(x, Times(x[0], ReducedCount(x)))},
      {"ReduceMean", EXPANDER_RULE(x, {x[0].low, x[0].high})},
      {"Cumulate",   EXPANDER_RULE(x, AttrOf<std::string>(x.node, "combine") != "add" ? Range()
                         : Hull(x[0], Times(x[0], x.Size(0, AttrOf<int64_t>(x.node, "axis")))))},
      {"Scatter",    EXPANDER_RULE(x, AttrOf<std::string>(x.node, "combine") == "assign"
                                          ? Hull(x[0], x[2]) : Range())},
      {"Div", Quotient}, {"Rem", Remainder}, {"Pow", Power},
      {"Floor", Rounded}, {"Round", Rounded}, {"Ceil", Rounded}, {"Trunc", Rounded},
      {"Select", EitherCase}, {"Blend", EitherCase}, {"Concat", HullOfAll}, {"Pad", HullOfAll},
      {"BroadcastTo", First}, {"Reshape", First}, {"Transpose", First}, {"StridedSlice", First},
      {"Unfold", First}, {"Gather", First}, {"GatherElements", First}, {"Tile", First},
      {"ReduceMax", Extreme}, {"ReduceMin", Extreme},
      {"Tanh", Signed}, {"Erf", Signed}, {"Sin", Signed}, {"Cos", Signed},
      {"Sigmoid", Share}, {"HardSigmoid", Share}, {"Softmax", Share},
      {"Log1p", Partial}, {"Asin", Partial}, {"Acos", Partial}, {"Acosh", Partial},
      {"Atanh", Partial},
  };
  return *rules;
}
// clang-format on
#undef EXPANDER_RULE

// Whether an infinity or NaN among the operands is meant to come out again.
bool PassesOnSpecials(const Operation& node) {
  const std::optional<MetaOp> op = MetaOpNamed(node.op);
  if (!op) return node.op != "Softmax" && Rules().contains(node.op);
  return InfoOf(*op).op_class != OpClass::kContraction;
}

// Matrix products of integers can be bounded; those of floats are left open.
Range IntegerProduct(const Operands& x) {
  const auto rank = std::ssize(*x.graph.type(x.node.operands[0]).shape);
  const int64_t inner = rank - (AttrOf<bool>(x.node, "transpose_a") ? 2 : 1);
  return Times(Times(x[0], x[1]), x.Size(0, inner));
}

}  // namespace

double LargestFinite(DType dtype) {
  if (dtype == DType::kF64) return std::numeric_limits<double>::max();
  if (dtype == DType::kF32) return std::numeric_limits<float>::max();
  const FloatFormat& format = InfoOf(dtype).format;
  return std::ldexp(2 - std::ldexp(1, -format.mantissa_bits), format.bias);
}

Range RangeOf(DType dtype) {
  if (dtype == DType::kBool) return {0, 1, true};
  if (!IsInteger(dtype)) return {};
  const double count = std::ldexp(1, BitWidth(dtype));
  return IsUnsigned(dtype) ? Range{0, count - 1, true} : Range{-count / 2, count / 2 - 1, true};
}

Range ExactIntegers(DType dtype) {
  if (!IsFloat(dtype)) return RangeOf(dtype);
  const int bits = dtype == DType::kF64   ? std::numeric_limits<double>::digits
                   : dtype == DType::kF32 ? std::numeric_limits<float>::digits
                                          : InfoOf(dtype).format.mantissa_bits + 1;
  return {1 - std::ldexp(1, bits), std::ldexp(1, bits) - 1, true};
}

Range RangeOf(const Tensor& tensor) {
  if (IsFloat(tensor.dtype()) && tensor.size() > kMostScannedFloats) return {};
  Range range{kInf, -kInf, true};
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double x = tensor.GetDouble(i);
    range.expects_nan |= std::isnan(x);
    range.expects_infinity |= std::isinf(x);
    range.whole &= std::trunc(x) == x;
    range.low = std::fmin(range.low, x);
    range.high = std::fmax(range.high, x);
  }
  if (range.low > range.high) range.low = range.high = 0;
  return range;
}

Range ResultRange(const Graph& graph, const Operation& node, const std::vector<Range>& operands) {
  const DType dtype = graph.type(node.results.front()).dtype;
  const Range any = RangeOf(dtype);
  if (dtype == DType::kBool || !IsNumeric(dtype)) return any;
  const Operands x{graph, node, operands};
  const auto rule = Rules().find(node.op);
  Range range = rule != Rules().end()                    ? rule->second(x)
                : node.op == "MatMul" && !IsFloat(dtype) ? IntegerProduct(x)
                                                         : Range();
  if (std::isnan(range.low)) range.low = -kInf;
  if (std::isnan(range.high)) range.high = kInf;
  if (!IsFloat(dtype)) {
    if (range.IsWithin(any)) return {range.low, range.high, true};
    return {any.low, any.high, true, true};
  }
  if (!IsStorageOnly(dtype) && range.high > LargestFinite(dtype)) range.high = kInf;
  if (!IsStorageOnly(dtype) && range.low < -LargestFinite(dtype)) range.low = -kInf;
  for (size_t i = 0; PassesOnSpecials(node) && i < operands.size(); ++i) {
    range.expects_infinity |= operands[i].expects_infinity && !range.IsBounded();
    range.expects_nan |= operands[i].expects_nan;
  }
  return range;
}

}  // namespace expander
