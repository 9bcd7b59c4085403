#include "passes/legalize/number_conversion.h"

#include <algorithm>
#include <vector>

#include "ir/meta_op_table.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/legalize/dtype_conversion.h"
#include "passes/legalize/facts.h"

namespace expander {
namespace {

using enum MetaOp;

// False for the indices of a gather or scatter, and for the condition of a choice.
bool IsData(MetaOp op, size_t operand) {
  return operand != (op == Select ? 0 : HasIndices(MetaOpStr[op]) ? 1 : SIZE_MAX);
}

std::vector<ValueId> DataOperands(MetaOp op, const Operation& node) {
  std::vector<ValueId> ids;
  for (const auto& [i, id] : llvm::enumerate(node.operands)) {
    if (IsData(op, i)) ids.push_back(id);
  }
  return ids;
}

// Whether the result may hold a number that no operand does.
bool Computes(MetaOp op) {
  const OpClass kind = InfoOf(op).op_class;
  if (kind == OpClass::kView || kind == OpClass::kSelection) return false;
  return !llvm::is_contained({Select, Maximum, Minimum, ReduceMax, ReduceMin, Equal, Greater,
                              GreaterEqual, Less, LessEqual},
                             op);
}

bool Fits(TypeConverter& c, MetaOp op, const Operation& node, DType dtype) {
  const auto fits = [&](ValueId id) { return c.ranges().Of(id).IsWithin(ExactIntegers(dtype)); };
  return std::ranges::all_of(DataOperands(op, node), fits) && fits(node.results.front());
}

bool CanComputeIn(TypeConverter& c, MetaOp op, const Operation& node, DType dtype) {
  std::vector<IsolatedOperand> operands;
  for (const auto& [i, id] : llvm::enumerate(node.operands))
    operands.push_back({{IsData(op, i) ? dtype : c.Carrier(id), c.source().type(id).shape}});
  // A remainder of floats is written as a difference, which leaves the quotient to ask about.
  const bool divides = op == Rem && IsFloat(dtype);
  return c.CanCompute(divides ? Operation{.op = "Div", .results = node.results} : node, operands);
}

// `x`, taken into the range of the narrower `dtype` as its arithmetic would have.
NodePtr Wrapped(const IrBuilder* ib, const NodePtr& x, DType dtype) {
  const Range range = RangeOf(dtype);
  const double count = range.high - range.low + 1;
  if (IsFloat(x->dtype())) return x - ib->Floor((x - range.low) * (1 / count)) * count;
  return ib->Rem(ib->Rem(x, count) + (count - range.low), count) + range.low;
}

NodePtr Truncated(const IrBuilder* ib, const NodePtr& x, const Range& range) {
  return range.low >= 0 ? ib->Floor(x) : ib->Apply("Trunc", {x});
}

void AssumeFits(TypeConverter& c, DType own, DType carrier) {
  c.Assume(IsFloat(carrier)
               ? Text("its ", own, " values are held as ", carrier, ", and assumed to stay within ",
                      static_cast<int64_t>(ExactIntegers(carrier).high), " of 0")
               : Text("its ", own, " values are assumed to fit ", carrier));
}

// A float becomes an integer of a dtype that the target lacks. One that is whole already stays a
// float, so a quantised value goes on to its dequantisation as it is.
NodePtr FloatToInteger(TypeConverter& c, ValueId from, ValueId to) {
  const IrBuilder* ib = c.builder();
  const Range& range = c.ranges().Of(from);
  const Range room = RangeOf(c.DTypeOf(to));
  const DType carrier = c.Carrier(to);
  NodePtr x = c.Compact(from, c.Carrier(from));
  if (room.IsWithin(ExactIntegers(carrier))) {
    if (!range.IsWithin(room))
      x = ib->Apply("Clip",
                    {x, ib->Scalar(room.low, x->dtype()), ib->Scalar(room.high, x->dtype())});
  } else if (!range.IsWithin(ExactIntegers(carrier))) {
    AssumeFits(c, c.DTypeOf(to), carrier);
  }
  if (range.whole) return x;
  return IsFloat(carrier) ? Truncated(ib, x, range) : ib->Cast(x, carrier);
}

NodePtr ConvertCast(TypeConverter& c, ValueId from, ValueId to) {
  const DType source = c.DTypeOf(from);
  const DType goal = c.DTypeOf(to);
  const DType carrier = c.Carrier(to);
  const NodePtr& held = c.Held(from);
  const bool fits = c.ranges().Of(from).IsWithin(RangeOf(goal));
  if (IsFloat(goal) || goal == DType::kBool) return c.Compact(from, carrier);
  if (IsFloat(source)) {
    return carrier == goal ? c.builder()->Cast(c.Compact(from, c.Carrier(from)), goal)
                           : FloatToInteger(c, from, to);
  }
  if (fits && IsFloat(held->dtype())) return held;
  // A constant wraps around here, where it would otherwise saturate.
  if (carrier == goal && held->GetValue()) return c.builder()->Cast(held, goal);
  if (carrier == goal && !IsFloat(held->dtype())) return c.Compact(from, goal);
  const NodePtr x = c.Compact(from, fits ? carrier : c.Carrier(from));
  if (IsFloat(x->dtype()) && !c.ranges().Of(from).IsWithin(ExactIntegers(x->dtype())))
    AssumeFits(c, source, x->dtype());
  if (fits) return x;
  if (RangeOf(goal).IsWithin(ExactIntegers(x->dtype()))) return Wrapped(c.builder(), x, goal);
  AssumeFits(c, goal, carrier);
  return x;
}

// As in a hash, where the high bits are the point.
bool ComputesOnWideConstant(TypeConverter& c, MetaOp op, const Operation& node) {
  return Computes(op) && std::ranges::any_of(DataOperands(op, node), [&](ValueId id) {
           return c.ranges().ConstantOf(id) && c.Carrier(id) != c.DTypeOf(id) &&
                  !c.ranges().Of(id).IsWithin(ExactIntegers(c.Carrier(id)));
         });
}

}  // namespace

DType IntegerWorkDType(TypeConverter& c, MetaOp op, const Operation& node) {
  const std::vector<ValueId> data = DataOperands(op, node);
  const DType own = c.DTypeOf(data.front());
  const DType real = FloatCarrier(c.target());
  DType work = c.Carrier(data.front());
  if (IsInteger(work) && real != DType::kUnknown && InfoOf(op).dtypes != DTypeClass::kInteger) {
    const auto is_real = [&](ValueId id) { return IsFloat(c.Held(id)->dtype()); };
    const bool saves_casts =
        op != Div && op != Rem && std::ranges::any_of(data, is_real) && Fits(c, op, node, real);
    const bool by_masks = op == Select && Lacks(c.target(), DType::kBool);
    const Operation product{.op = "Mul", .operands = data, .results = node.results};
    const auto can = [&](DType dtype) {
      return by_masks ? CanComputeIn(c, Mul, product, dtype) : CanComputeIn(c, op, node, dtype);
    };
    if (saves_casts || (!can(work) && can(real))) work = real;
  }
  const bool narrower = !RangeOf(own).IsWithin(ExactIntegers(work));
  if (narrower && (Computes(op) || IsFloat(work)) && !Fits(c, op, node, work))
    AssumeFits(c, own, work);
  return work;
}

NodePtr ConvertNumbers(TypeConverter& c, MetaOp op, const Operation& node) {
  const IrBuilder* ib = c.builder();
  const ValueId result = node.results.front();
  if (op == Cast) return ConvertCast(c, node.operands.front(), result);
  const ValueId data = DataOperands(op, node).front();
  if (op == BroadcastTo && c.Carrier(data) != c.DTypeOf(data)) {
    const DType held = c.Held(data)->dtype();
    return c.Compact(data, Lacks(c.target(), held) ? c.Carrier(data) : held);
  }
  const bool on_floats = IsFloat(c.DTypeOf(data));
  if (!on_floats && ComputesOnWideConstant(c, op, node)) return nullptr;
  const DType work = on_floats ? c.Carrier(data) : IntegerWorkDType(c, op, node);
  if (IsFloat(work) && InfoOf(op).dtypes == DTypeClass::kInteger) return nullptr;

  NodePtrList operands;
  for (const auto& [i, id] : llvm::enumerate(node.operands)) {
    const DType dtype = IsData(op, i) ? work : c.Carrier(id);
    if (!IsData(op, i) && IsFloat(dtype)) return nullptr;
    const bool broadcasts = InfoOf(op).op_class == OpClass::kElementwise;
    operands.push_back(broadcasts ? c.Compact(id, dtype) : c.Whole(id, dtype));
  }
  if (on_floats) return ib->Apply(node.op, operands, node.attrs);
  if (IsFloat(work) && (op == Div || op == Rem)) {
    const Range signs{std::min(c.ranges().Of(data).low, c.ranges().Of(node.operands[1]).low)};
    const NodePtr quotient = Truncated(ib, operands[0] / operands[1], signs);
    return op == Div ? quotient : operands[0] - quotient * operands[1];
  }
  const NodePtr value = ib->Apply(node.op, operands, node.attrs);
  const DType own = c.DTypeOf(result);
  const bool wraps = c.ranges().Of(result).wraps && Computes(op) && work != own &&
                     RangeOf(own).IsWithin(ExactIntegers(work));
  return wraps ? Wrapped(ib, value, own) : value;
}

}  // namespace expander
