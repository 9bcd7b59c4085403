#include "codegen/printer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "support/strings.h"

namespace expander {
namespace {

using Kind = SymInt::Kind;

Dims PartsOf(const SymInt& value, Kind kind) {
  return value.kind() == kind ? value.operands() : Dims{value};
}

bool IsNumber(const Instr& instr) {
  if (instr.kind != Instr::Kind::kConstant) return false;
  if (instr.dtype == DType::kF64) return !std::isnan(std::bit_cast<double>(instr.bits));
  return !std::isnan(std::bit_cast<float>(static_cast<uint32_t>(instr.bits)));
}

}  // namespace

Printer::Printer(const Kernel& kernel, Dialect& dialect) : kernel_(kernel), dialect_(dialect) {
  for (size_t axis = 0; axis < kernel.axes.size(); ++axis)
    Name(kernel.axes[axis].index, Text("i", axis));
  for (InstrId id = 0; id < kernel.size(); ++id) {
    if (kernel[id].kind == Instr::Kind::kCheckedIndex) Name(kernel[id].symbol, Text("d", id));
  }
}

std::string Printer::Index(const SymInt& value) {
  if (value.is_constant() && value.min() >= -INT32_MAX && value.max() <= INT32_MAX) {
    return value.min() < 0 ? Text("(", value, ")") : Text(value);
  }
  if (!UsesIndex(value)) {
    auto found = std::ranges::find(sizes_, value);
    if (found == sizes_.end()) found = sizes_.insert(found, value);
    return Text("s", found - sizes_.begin());
  }
  // Each product of indices with its coefficient, by its text, so that outer axes come first.
  std::map<std::string, SymInt> terms;
  for (const SymInt& term : PartsOf(value, Kind::kSum)) {
    SymInt coefficient = 1;
    std::vector<std::string> factors;
    for (const SymInt& factor : PartsOf(term, Kind::kProduct)) {
      if (UsesIndex(factor)) {
        factors.push_back(Factor(factor));
      } else {
        coefficient = coefficient * factor;
      }
    }
    SymInt& sum = terms[Join(factors, " * ")];
    sum = sum + coefficient;
  }
  std::vector<std::string> parts;
  for (const auto& [product, coefficient] : terms) {
    if (product.empty() || coefficient != 1) {
      parts.push_back(product.empty() ? Index(coefficient)
                                      : Text(product, " * ", Index(coefficient)));
    } else {
      parts.push_back(product);
    }
  }
  return value.kind() == Kind::kSymbol ? parts.front() : Text("(", Join(parts, " + "), ")");
}

std::string Printer::Factor(const SymInt& value) {
  const Kind kind = value.kind();
  if (kind == Kind::kSymbol) return names_.at(value.name());
  const Dims operands = value.operands();
  const std::string a = Index(operands[0]);
  if (kind == Kind::kMin || kind == Kind::kMax) {
    return Text(kind == Kind::kMin ? "index_min(" : "index_max(", a, ", ", Index(operands[1]), ")");
  }
  // A divisor is a size. Where it is 0 the tensor is empty, and any quotient will do.
  const std::string b = Index(Max(operands[1], 1));
  if (operands[0].min() >= 0) return Text("(", a, kind == Kind::kMod ? " % " : " / ", b, ")");
  return Text(kind == Kind::kMod ? "floor_mod(" : "floor_div(", a, ", ", b, ")");
}

std::string Printer::Test(const Dims& guards) {
  std::vector<std::string> tests;
  for (const SymInt& guard : guards) tests.push_back(Index(guard) + " >= 0");
  return tests.empty() ? "true" : Join(tests, " && ");
}

std::string Printer::Apply(const Instr& instr, std::vector<std::string> operands, int lanes) {
  const Instr& last = kernel_[instr.operands.back()];
  return dialect_.Apply({instr.op, instr.dtype, last.dtype, std::move(operands), lanes,
                         instr.to_half, IsNumber(last)});
}

std::string Printer::Accumulate(const Instr& instr, const std::string& total,
                                std::vector<std::string> operands, int lanes) {
  const auto apply = [&](MetaOp op, std::vector<std::string> arguments) {
    return dialect_.Apply({op, instr.dtype, instr.dtype, std::move(arguments), lanes});
  };
  if (operands.size() == 1) return apply(instr.op, {total, operands[0]});
  if (IsFloat(instr.dtype)) return apply(MetaOp::Fma, {operands[0], operands[1], total});
  return apply(MetaOp::Add, {total, apply(MetaOp::Mul, std::move(operands))});
}

}  // namespace expander
