#include <algorithm>
#include <cstdlib>
#include <optional>

#include "kernel/chain_passes.h"

namespace expander {
namespace {

// Sums and multiples of positions by such numbers stay within a GPU's 32-bit indices.
constexpr int64_t kLargestOffset = 1 << 24;
constexpr int64_t kLargestMultiple = 16;

std::optional<SymInt> IndexIn(const Kernel& kernel, InstrId id) {
  const Instr& instr = kernel[id];
  if (instr.dtype != DType::kI64 && instr.dtype != DType::kI32) return {};
  if (instr.kind == Instr::Kind::kApply && instr.op == MetaOp::Cast &&
      kernel[instr.operands[0]].kind == Instr::Kind::kIndex) {
    return IndexIn(kernel, instr.operands[0]);
  }
  if (instr.kind == Instr::Kind::kIndex && instr.operands.empty()) {
    const auto is_data = [](const SymInt& symbol) { return symbol.min() < 0; };
    return std::ranges::any_of(instr.offset.symbols(), is_data) ? std::nullopt
                                                                : std::optional(instr.offset);
  }
  const int64_t number = instr.dtype == DType::kI32 ? static_cast<int32_t>(instr.bits)
                                                    : static_cast<int64_t>(instr.bits);
  if (instr.kind != Instr::Kind::kConstant || number < -kLargestOffset || number > kLargestOffset)
    return {};
  return number;
}

std::optional<InstrId> Folded(const Instr& instr, const Kernel& kernel, KernelBuilder& builder) {
  using enum MetaOp;
  if (instr.kind != Instr::Kind::kApply || instr.operands.size() != 2) return {};
  const std::optional<SymInt> a = IndexIn(kernel, instr.operands[0]);
  const std::optional<SymInt> b = IndexIn(kernel, instr.operands[1]);
  if (!a || !b) return {};
  const auto number = [&](const SymInt& value) {
    return builder.Cast(builder.Index(value), DType::kI64, instr.dtype);
  };
  const auto is_small = [](const SymInt& x) {
    return x.is_constant() && std::abs(x.constant()) <= kLargestMultiple;
  };
  switch (instr.op) {
    case Add:
      return number(*a + *b);
    case Sub:
      return number(*a - *b);
    case Mul:
      return is_small(*a) || is_small(*b) ? std::optional(number(*a * *b)) : std::nullopt;
    case Equal:
      return builder.Test({*a - *b, *b - *a});
    case Greater:
      return builder.Test({*a - *b - 1});
    case GreaterEqual:
      return builder.Test({*a - *b});
    case Less:
      return builder.Test({*b - *a - 1});
    case LessEqual:
      return builder.Test({*b - *a});
    default:
      return {};
  }
}

}  // namespace

Kernel WithFoldedIndices(const Kernel& kernel) {
  Kernel folded;
  KernelCopy copy(kernel, folded);
  for (InstrId id = 0; id < kernel.size(); ++id) {
    const Instr instr = copy.Next();
    const std::optional<InstrId> simpler = Folded(instr, folded, copy);
    copy.StandsForNext(simpler ? *simpler : copy.Add(instr));
  }
  return folded;
}

}  // namespace expander
