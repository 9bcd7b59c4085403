#include "kernel/key_bounds.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>

namespace expander {
namespace {

using enum MetaOp;
using Kind = Instr::Kind;

Expr FloatLiteral(float value) { return Literal(DType::kF32, std::bit_cast<uint32_t>(value)); }
Expr Infinity(float sign) { return FloatLiteral(sign * std::numeric_limits<float>::infinity()); }
Expr Never() { return Literal(DType::kBool); }
bool IsNever(const Expr& test) { return test->kind == Expr::Kind::kConstant && test->bits == 0; }
Expr Either(const Expr& a, const Expr& b) {
  if (IsNever(a) || IsNever(b)) return IsNever(a) ? b : a;
  return Applied(LogicalOr, {a, b});
}
// `op` of two bounds, either of which may be unknown.
Expr OfBoth(MetaOp op, const Expr& a, const Expr& b) {
  return a.defined() && b.defined() ? Applied(op, {a, b}) : Expr();
}
Expr Known(const Expr& test) { return test.defined() ? test : Never(); }

class KeyBounds {
 public:
  // An unknown bound is undefined.
  struct Range {
    Expr low;
    Expr high;
  };

  KeyBounds(const Chain& chain, BodyBuilder& builder, SymInt first, SymInt last,
            llvm::function_ref<Expr(InstrId)> compute)
      : chain_(chain),
        kernel_(chain.kernel),
        builder_(builder),
        first_(std::move(first)),
        last_(std::move(last)),
        compute_(compute) {}

  Range RangeOf(InstrId id) {
    if (const auto known = ranges_.find(id); known != ranges_.end()) return known->second;
    Range range = Derive(id);
    for (Expr* bound : {&range.low, &range.high}) {
      if (bound->defined() && (*bound)->kind == Expr::Kind::kApply)
        *bound = builder_.Let("bound", *bound);
    }
    return ranges_[id] = range;
  }

  // Whether a bool is `truth` for all the keys.
  Expr Surely(InstrId id, bool truth) {
    if (const auto known = tests_.find({id, truth}); known != tests_.end()) return known->second;
    const Expr test = Decide(id, truth);
    return tests_[{id, truth}] =
               test->kind == Expr::Kind::kApply ? builder_.Let("surely", test) : test;
  }

  // Whether the terms of a reduction or a product all equal its identity.
  Expr IsIdle(const Instr& total) {
    const InstrId term = total.operands.front();
    const auto [low, high] = RangeOf(term);
    const Expr identity = Literal(total.dtype, total.bits);
    const Expr above = Known(OfBoth(GreaterEqual, low, identity));
    const Expr below = Known(OfBoth(LessEqual, high, identity));
    return total.op == Maximum ? below : (total.op == Minimum ? above : Both(above, below));
  }

 private:
  bool IsUniform(InstrId id) const {
    return !chain_.VariesWithKeys(id) &&
           std::ranges::none_of(Needed(kernel_, {id}),
                                [&](InstrId x) { return kernel_[x].combines(); });
  }

  // The least and the greatest value of an index expression.
  std::optional<std::pair<SymInt, SymInt>> EndsOf(const SymInt& index) const {
    const SymInt& key = kernel_.axes[chain_.keys].index;
    const std::optional<SymInt> stride = StrideOf(index, key);
    if (!stride || (stride->min() < 0 && stride->max() > 0)) return {};
    const SymInt a = Replace(index, key, first_);
    const SymInt b = Replace(index, key, last_);
    return stride->min() >= 0 ? std::pair(a, b) : std::pair(b, a);
  }

  Range Derive(InstrId id) {
    const Instr& instr = kernel_[id];
    const DType dtype = instr.dtype;
    if (IsUnsigned(dtype) || dtype == DType::kF64 || dtype == DType::kBool) return {};
    if (IsUniform(id)) return {compute_(id), compute_(id)};
    if (instr.kind == Kind::kIndex && instr.operands.empty()) {
      const auto ends = EndsOf(instr.offset);
      return ends ? Range{Converted(ends->first, dtype), Converted(ends->second, dtype)} : Range{};
    }
    if (instr.kind != Kind::kApply) return {};
    const auto operand = [&](size_t i) { return RangeOf(instr.operands[i]); };
    const auto each = [&](const Range& x, llvm::function_ref<Expr(const Expr&)> f) {
      return Range{x.low.defined() ? f(x.low) : Expr(), x.high.defined() ? f(x.high) : Expr()};
    };
    const auto negated = [&](const Range& x) {
      return each({x.high, x.low}, [](const Expr& bound) { return Applied(Neg, {bound}); });
    };
    switch (instr.op) {
      case Neg:
        return negated(operand(0));
      case Abs: {
        const Range x = operand(0);
        const Range minus = negated(x);
        return {OfBoth(Maximum, x.low, minus.low), OfBoth(Maximum, x.high, minus.high)};
      }
      case Add:
        return Sum(operand(0), operand(1), dtype);
      case Sub:
        return Sum(operand(0), negated(operand(1)), dtype);
      case Mul:
      case Div: {
        const Instr& factor = kernel_[instr.operands[1]];
        if (factor.kind != Kind::kConstant || factor.bits == 0) return {};
        const Range x = operand(0);
        const bool negative = (factor.bits >> (BitWidth(dtype) - 1) & 1) != 0;
        return each(negative ? Range{x.high, x.low} : x, [&](const Expr& bound) {
          return Applied(instr.op, {bound, Literal(dtype, factor.bits)});
        });
      }
      case Cast: {
        const DType from = kernel_[instr.operands[0]].dtype;
        if (!IsFloat(dtype) && (IsFloat(from) || BitWidth(from) > BitWidth(dtype))) return {};
        return each(operand(0), [&](const Expr& bound) {
          return instr.to_half ? Invoke(Intrinsic::kRoundToHalf, dtype, {bound})
                               : Converted(bound, dtype);
        });
      }
      case Select:
        return {Chosen(instr, operand(1).low, operand(2).low, -1),
                Chosen(instr, operand(1).high, operand(2).high, 1)};
      default:
        return {};
    }
  }

  // Minus infinity wins against any score.
  static Range Sum(const Range& a, const Range& b, DType dtype) {
    Range sum{OfBoth(Add, a.low, b.low), OfBoth(Add, a.high, b.high)};
    if (dtype != DType::kF32 || (!a.high.defined() && !b.high.defined())) return sum;
    const Expr sinks = Either(Known(OfBoth(Equal, a.high, Infinity(-1))),
                              Known(OfBoth(Equal, b.high, Infinity(-1))));
    sum.high = Choice(sinks, Infinity(-1), sum.high.defined() ? sum.high : Infinity(1));
    return sum;
  }

  // The upper bound of a Select if `sign` is 1, else the lower.
  Expr Chosen(const Instr& select, Expr a, Expr b, float sign) {
    if (!a.defined() && !b.defined()) return {};
    const Expr takes_a = Surely(select.operands[0], true);
    const Expr takes_b = Surely(select.operands[0], false);
    if (!a.defined() || !b.defined()) {
      if (select.dtype != DType::kF32 || IsNever(a.defined() ? takes_a : takes_b)) return {};
      (a.defined() ? b : a) = Infinity(sign);
    }
    return Choice(takes_a, a, Choice(takes_b, b, Applied(sign > 0 ? Maximum : Minimum, {a, b})));
  }

  Expr Decide(InstrId id, bool truth) {
    const Instr& instr = kernel_[id];
    if (IsUniform(id)) return truth ? compute_(id) : Applied(LogicalNot, {compute_(id)});
    if (instr.kind == Kind::kTest && instr.operands.empty()) {
      Expr test = truth ? Always() : Never();
      for (const SymInt& guard : instr.guards) {
        const auto ends = EndsOf(guard);
        test = truth ? Both(test, ends ? Expr(ends->first) >= 0 : Never())
                     : Either(test, ends ? Expr(ends->second) < 0 : Never());
      }
      return test;
    }
    if (instr.kind != Kind::kApply) return Never();
    const InstrId a = instr.operands.front();
    const InstrId b = instr.operands.back();
    // Whether x < y, or x <= y, for all keys.
    const auto below = [&](InstrId x, InstrId y, bool strictly) {
      Expr low = RangeOf(y).low;
      if (!low.defined() && kernel_[y].dtype == DType::kF32 && !strictly) low = Infinity(-1);
      return Known(OfBoth(strictly ? Less : LessEqual, RangeOf(x).high, low));
    };
    switch (instr.op) {
      case LogicalNot:
        return Surely(a, !truth);
      case LogicalAnd:
      case LogicalOr:
        return (instr.op == LogicalAnd) == truth ? Both(Surely(a, truth), Surely(b, truth))
                                                 : Either(Surely(a, truth), Surely(b, truth));
      case Less:
      case LessEqual:
        return truth ? below(a, b, instr.op == Less) : below(b, a, instr.op != Less);
      case Greater:
      case GreaterEqual:
        return truth ? below(b, a, instr.op == Greater) : below(a, b, instr.op != Greater);
      case Equal:
        return truth ? Both(below(a, b, false), below(b, a, false))
                     : Either(below(a, b, true), below(b, a, true));
      default:
        return Never();
    }
  }

  const Chain& chain_;
  const Kernel& kernel_;
  BodyBuilder& builder_;
  const SymInt first_;
  const SymInt last_;
  llvm::function_ref<Expr(InstrId)> compute_;
  std::map<InstrId, Range> ranges_;
  std::map<std::pair<InstrId, bool>, Expr> tests_;
};

}  // namespace

Expr KeysAreIdle(const Chain& chain, BodyBuilder& builder, const SymInt& first, const SymInt& last,
                 llvm::function_ref<Expr(InstrId)> compute, const Expr& top) {
  if (!chain.IsOnePass()) return {};
  KeyBounds bounds(chain, builder, first, last, compute);
  const std::vector<InstrId> totals = chain.Phases().front();
  Expr idle = Always();
  for (const InstrId id : totals) {
    Expr own = bounds.IsIdle(chain.kernel[id]);
    if (chain.rescaling && id == chain.rescaling->top) {
      const Expr gap = OfBoth(Sub, bounds.RangeOf(chain.kernel[id].operands[0]).high, top);
      own = Either(own, Known(OfBoth(Less, gap, FloatLiteral(kVanishingExponent))));
    }
    idle = Both(idle, own);
  }
  return IsNever(idle) ? Expr() : idle;
}

}  // namespace expander
