// A sum of exp(a - shift) * s, where `shift` and `s` are known only once the row's maximum m is,
// is s * exp(m - shift) times the sum of exp(a - m). That sum can be taken while m still grows.
#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "kernel/chain_passes.h"

namespace expander {
namespace {

using enum MetaOp;
using Kind = Instr::Kind;

// Targets have no exponential: it is arithmetic by now, and is known by being the same arithmetic.
class Exponential {
 public:
  explicit Exponential(const Kernel& formula)
      : formula_(formula), root_(formula[formula.Stores().front()].operands.front()) {}

  // The x of which `id` is the exponential.
  std::optional<InstrId> ArgumentOf(const Kernel& kernel, InstrId id) const {
    std::map<InstrId, InstrId> matches;
    if (!Matches(root_, kernel, id, matches)) return {};
    return matches.at(formula_.AllOf(Kind::kLoad).front());
  }

  InstrId Of(InstrId x, KernelBuilder& builder) const {
    std::vector<InstrId> copies;
    for (InstrId id = 0; id <= root_; ++id) {
      Instr instr = formula_[id];
      instr.axes = 0;
      for (InstrId& operand : instr.operands) operand = copies[operand];
      copies.push_back(instr.kind == Kind::kLoad ? x : builder.Add(std::move(instr)));
    }
    return copies.back();
  }

 private:
  bool Matches(InstrId part, const Kernel& kernel, InstrId id,
               std::map<InstrId, InstrId>& matches) const {
    if (const auto [known, added] = matches.emplace(part, id); !added) return known->second == id;
    const Instr& a = formula_[part];
    const Instr& b = kernel[id];
    if (a.kind == Kind::kLoad) return true;
    return a.kind == b.kind && a.dtype == b.dtype && a.op == b.op && a.bits == b.bits &&
           a.to_half == b.to_half &&
           std::ranges::equal(a.operands, b.operands,
                              [&](InstrId x, InstrId y) { return Matches(x, kernel, y, matches); });
  }

  const Kernel& formula_;
  InstrId root_;
};

class Rescaler {
 public:
  Rescaler(const Chain& chain, InstrId top, const Kernel& exponential)
      : old_(chain.kernel), chain_(chain), exp_(exponential), top_(top), waits_(old_.size()) {
    for (InstrId id = 0; id < old_.size(); ++id) {
      waits_[id] = std::ranges::any_of(old_[id].operands, [&](InstrId operand) {
        return waits_[operand] || (old_[operand].combines() && operand != chain.scores);
      });
    }
  }

  std::optional<Chain> Rewrite() && {
    if (waits_[top_] || !waits_[chain_.result]) return {};
    for (InstrId id = 0; id < old_.size(); ++id) {
      Instr instr = copy_.Next();
      instr.axes = 0;
      const std::optional<InstrId> value =
          instr.combines() && waits_[id] ? Sum(id, instr) : copy_.Add(instr);
      if (!value) return {};
      copy_.StandsForNext(*value);
      if (id == top_) StartRescaling();
    }
    chain_.scores = copy_[chain_.scores];
    chain_.result = result_;
    chain_.kernel = std::move(new_);
    chain_.Compact();
    return std::move(chain_);
  }

 private:
  // A term, as what stays in the sum and what is done to the total instead.
  struct Parts {
    InstrId term;
    std::function<InstrId(InstrId)> finish;
  };

  InstrId Number(double value) {
    return copy_.Constant(Tensor::FromDoubles(DType::kF32, {}, {value}));
  }
  bool Is(InstrId id, MetaOp op) const {
    return old_[id].kind == Kind::kApply && old_[id].op == op;
  }
  bool IsZero(InstrId id) const { return old_[id].kind == Kind::kConstant && old_[id].bits == 0; }
  bool IsPerRow(InstrId id) const { return !chain_.VariesWithKeys(id); }

  // While every term so far is minus infinity, so is the maximum, and subtracting it would give
  // NaN.
  void StartRescaling() {
    const InstrId top = copy_[top_];
    const InstrId shift = copy_.Raw(Maximum, {top, Number(std::numeric_limits<float>::lowest())});
    const InstrId previous = copy_.Add({Kind::kReduce, DType::kF32, Maximum, {top}});
    const InstrId factor = exp_.Of(copy_.Raw(Sub, {previous, shift}), copy_);
    const InstrId exponent = copy_.Raw(Sub, {new_[top].operands.front(), shift});
    chain_.rescaling = {top, previous, factor, exp_.Of(exponent, copy_), exponent};
  }

  std::optional<InstrId> Sum(InstrId id, Instr sum) {
    if (sum.op != Add || sum.dtype != DType::kF32 || id < top_) return {};
    const std::optional<Parts> parts = PartsOfTerm(old_[id].operands.front());
    if (!parts) return {};
    sum.operands.front() = parts->term;
    const InstrId total = copy_.Add(sum);
    if (id == chain_.result) result_ = total;
    // An empty sum is 0, whatever its factors would be.
    const SymInt& keys = old_.axes[chain_.keys].extent;
    const InstrId finished = parts->finish(total);
    return keys.min() > 0 ? finished : copy_.Raw(Select, {copy_.Test({keys - 1}), finished, total});
  }

  // The `shift` of a term exp(a - shift).
  std::optional<InstrId> ShiftOf(InstrId id) const {
    const std::optional<InstrId> x = exp_.ArgumentOf(old_, id);
    if (!x || !Is(*x, Sub) || old_[*x].operands[0] != old_[top_].operands[0]) return {};
    const InstrId shift = old_[*x].operands[1];
    const bool follows = IsPerRow(shift) && std::ranges::binary_search(Needed(old_, {shift}), top_);
    return follows ? std::optional(shift) : std::nullopt;
  }

  std::optional<Parts> PartsOfTerm(InstrId id) {
    if (const std::optional<InstrId> shift = ShiftOf(id)) {
      // If the shift is the maximum this is 1, or NaN just where a term would have been.
      const InstrId rest = exp_.Of(copy_.Raw(Sub, {copy_[top_], copy_[*shift]}), copy_);
      return Parts{chain_.rescaling->power,
                   [=, this](InstrId total) { return copy_.Raw(Mul, {total, rest}); }};
    }
    const Instr& instr = old_[id];
    if (instr.kind != Kind::kApply || !waits_[id] || IsPerRow(id)) return {};
    // The one operand that is such a term itself.
    const size_t first = instr.op == Select ? 1 : 0;
    const auto is_term = [&](InstrId x) { return waits_[x] && !IsPerRow(x); };
    const size_t inner = is_term(instr.operands[first]) ? first : instr.operands.size() - 1;
    std::optional<Parts> parts = PartsOfTerm(instr.operands[inner]);
    if (!parts) return {};
    Instr step = instr;
    step.axes = 0;
    for (InstrId& operand : step.operands) operand = copy_[operand];
    const InstrId other = instr.operands[inner == first ? instr.operands.size() - 1 : first];
    const bool scales = instr.op == Mul || (instr.op == Div && inner == 0);
    if (instr.to_half || (scales && !IsPerRow(other) && !waits_[other])) {
      step.operands[inner] = parts->term;
      return Parts{copy_.Add(step), parts->finish};
    }
    if (instr.op == Select && IsZero(other)) {
      const std::optional<InstrId> condition = PerRow(instr.operands[0]);
      if (!condition) return {};
      step.operands[0] = *condition;
    } else if (!scales || !IsPerRow(other)) {
      return {};
    }
    return Parts{parts->term, [=, this, before = parts->finish](InstrId total) mutable {
                   step.operands[inner] = before(total);
                   return copy_.Add(step);
                 }};
  }

  // The copy of a condition that is the same for all keys. One normalised exponential is NaN
  // exactly if their sum is.
  std::optional<InstrId> PerRow(InstrId condition) {
    if (IsPerRow(condition)) return copy_[condition];
    if (!Is(condition, IsNan)) return {};
    InstrId weight = old_[condition].operands[0];
    if (old_[weight].to_half) weight = old_[weight].operands[0];
    if (!Is(weight, Mul) && !Is(weight, Div)) return {};
    const InstrId power = old_[weight].operands[0];
    InstrId sum = old_[weight].operands[1];
    if (Is(weight, Mul)) {
      if (!Is(sum, Div) || copy_[old_[sum].operands[0]] != Number(1)) return {};
      sum = old_[sum].operands[1];
    }
    const bool normalises = old_[sum].kind == Kind::kReduce && old_[sum].op == Add &&
                            old_[sum].operands[0] == power && ShiftOf(power) == top_;
    return normalises ? std::optional(copy_.Raw(IsNan, {copy_[sum]})) : std::nullopt;
  }

  const Kernel& old_;
  Chain chain_;
  const Exponential exp_;
  const InstrId top_;
  // Whether it needs the result of a reduction along the keys.
  std::vector<bool> waits_;
  Kernel new_;
  KernelCopy copy_{old_, new_};
  // The second product.
  InstrId result_ = -1;
};

}  // namespace

void RescaleIfPossible(Chain& chain, const Kernel& exponential) {
  for (const InstrId id : chain.kernel.AllOf(Kind::kReduce)) {
    if (chain.kernel[id].op != Maximum || chain.kernel[id].dtype != DType::kF32) continue;
    if (std::optional<Chain> rescaled = Rescaler(chain, id, exponential).Rewrite()) {
      chain = *std::move(rescaled);
      return;
    }
  }
}

}  // namespace expander
