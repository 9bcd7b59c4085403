// Ops that change nothing, or that undo the one before.
#include <algorithm>
#include <cmath>

#include "ir/meta_op_table.h"
#include "passes/simplify/rules.h"

namespace expander {
namespace {

using enum MetaOp;

// Whether `to` holds every value of `from`.
bool HoldsExactly(DType to, DType from) {
  if (IsStorageOnly(to)) return false;
  if (from == DType::kBool) return true;
  if (IsFloat(from)) return IsFloat(to) && BitWidth(to) > BitWidth(from) && BitWidth(to) >= 32;
  return IsInteger(to) && BitWidth(to) > BitWidth(from) && (IsUnsigned(from) || !IsUnsigned(to));
}

// Whether the value is a constant that is `number` everywhere, with its sign if it is a float.
bool IsAll(const Rewriter& r, ValueId id, double number) {
  const std::optional<Tensor> tensor = r.ConstantOf(id);
  if (!tensor || tensor->size() == 0) return false;
  for (int64_t i = 0; i < tensor->size(); ++i) {
    const double element = tensor->GetDouble(i);
    const bool other_sign = std::signbit(element) != std::signbit(number);
    if (element != number || (other_sign && IsFloat(tensor->dtype()))) return false;
  }
  return true;
}

// The operand that the op hands on if the types agree, or `kAbsent`.
ValueId Unchanged(const Rewriter& r, MetaOp op, const std::vector<ValueId>& operands) {
  const ValueId first = operands.front();
  const ValueId last = operands.back();
  // Adding 0 turns -0 into 0, so for floats it is -0 that changes nothing.
  const auto adds_nothing = [&](ValueId id) {
    return IsAll(r, id, -0.0) || (r.target().formulas == Formulas::kPlain && IsAll(r, id, 0));
  };
  if (op == Mul && IsAll(r, first, 1)) return last;
  if ((op == Mul || op == Div) && IsAll(r, last, 1)) return first;
  if ((op == Add && adds_nothing(last)) || (op == Sub && IsAll(r, last, 0))) return first;
  if (op == Add && adds_nothing(first)) return last;
  if (op == LogicalAnd || op == LogicalOr) {
    const double neutral = op == LogicalAnd ? 1 : 0;
    if (IsAll(r, first, neutral)) return last;
    if (IsAll(r, last, neutral)) return first;
  }
  if (op != Select || operands.size() != 3) return kAbsent;
  if (IsAll(r, first, 1) || operands[1] == last) return operands[1];
  return IsAll(r, first, 0) ? last : kAbsent;
}

bool UndoesItsOperand(Rewriter& r, MetaOp op, const Operation& node) {
  if (r.Hint(node.operands.front()) != op) return false;
  const Reading outer = r.Read(node);
  const Reading inner = r.ReadProducer(outer.operand(0));
  if (!outer.Is(op) || !inner.Is(op)) return false;
  const ValueId origin = inner.operand(0);
  if (op != Cast) return r.Replace(outer.result(), origin);
  const DType from = r.graph().type(origin).dtype;
  return HoldsExactly(r.graph().type(inner.result()).dtype, from) &&
         (r.Replace(outer.result(), origin) ||
          r.Replace(outer.result(), r.Emit("Cast", {origin}, outer.canonical->attrs),
                    When::kFewerNodes));
}

bool IsResultOf(const Block& block, ValueId id) {
  return std::ranges::count(block.results, id) > 0;
}

}  // namespace

bool DropIdentity(Rewriter& r, const Operation& node) {
  const std::optional<MetaOp> op = r.Hint(node.results.front());
  if (!op || node.operands.empty()) return false;
  if (op == Neg || op == LogicalNot || op == Bitcast || op == Cast) {
    return UndoesItsOperand(r, *op, node);
  }
  if (Unchanged(r, *op, node.operands) == kAbsent) return false;
  const Reading reading = r.Read(node);
  return reading.Is(*op) && r.Replace(reading.result(), Unchanged(r, *op, reading.operands));
}

bool DropCopy(Rewriter& r, const Operation& node) {
  const ValueId result = node.results.front();
  if (r.Hint(result)) return false;
  const Reading reading = r.Read(node);
  if (!reading.Is(kIdentityOp) || reading.operand(0) == kAbsent) return false;
  // A result of a block may need a node of its own, which the copy already is.
  const ValueId origin = reading.operand(0);
  const Block& block = *r.counts().block(result);
  const bool has_own_node = r.counts().producer(origin) != nullptr && !r.IsConstant(origin) &&
                            r.counts().block(origin) == &block;
  const bool needed = IsResultOf(block, result) && (!has_own_node || r.counts().uses(origin) > 1);
  return !needed && r.Replace(result, origin);
}

bool DropBroadcast(Rewriter& r, const Operation& node) {
  const std::optional<MetaOp> op = r.Hint(node.results.front());
  if (!op || node.operands.size() < 2 || InfoOf(*op).op_class != OpClass::kElementwise)
    return false;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (r.Hint(node.operands[i]) != BroadcastTo || !r.HasSoleUse(node.operands[i])) continue;
    std::vector<ValueId> operands = node.operands;
    operands[i] = r.ReadProducer(operands[i]).operand(0);
    if (operands[i] != kAbsent && r.Read(node).Is(*op) &&
        r.Replace(node.results.front(), r.EmitLike(node, operands), When::kFewerNodes)) {
      return true;
    }
  }
  return false;
}

bool RespellSizes(Rewriter& r, const Operation& node) {
  const std::optional<MetaOp> op = r.Hint(node.results.front());
  const auto is_computed = [&](ValueId id) { return r.Hint(id) == Sizes; };
  // A form has already chosen the spelling of what it made.
  const bool is_made = node.provenance && node.provenance->parent;
  if (!op || is_made || InfoOf(*op).op_class == OpClass::kElementwise ||
      std::ranges::none_of(node.operands, is_computed)) {
    return false;
  }
  const Reading reading = r.Read(node);
  if (!reading || std::ranges::any_of(reading.operands, is_computed)) return false;
  const ValueId respelled =
      r.Emit(reading.canonical->op, reading.operands, reading.canonical->attrs);
  // Sizes that several nodes share go only when the last of them has done without, so a node that
  // keeps its op need save nothing.
  const Operation* producer = respelled == kNoWay ? nullptr : r.counts().producer(respelled);
  const bool same_op = producer != nullptr && producer->op == node.op;
  return r.Replace(reading.result(), respelled, same_op ? When::kNoMoreNodes : When::kFewerNodes);
}

}  // namespace expander
