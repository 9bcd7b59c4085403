// The kernel IR for people to read.
#include <array>
#include <bit>
#include <string>
#include <vector>

#include "ir/tensor_text.h"
#include "kernel/kernel.h"
#include "support/strings.h"

namespace expander {

std::string NumberText(DType dtype, uint64_t bits) {
  const auto narrow = static_cast<uint32_t>(bits);
  if (dtype == DType::kBool) return bits != 0 ? "true" : "false";
  if (dtype == DType::kF32) return FloatText(std::bit_cast<float>(narrow), dtype);
  if (dtype == DType::kF64) return FloatText(std::bit_cast<double>(bits), dtype);
  if (IsUnsigned(dtype)) return Text(bits);
  return Text(dtype == DType::kI32 ? static_cast<int32_t>(narrow) : static_cast<int64_t>(bits));
}

std::string Kernel::ToString() const {
  static constexpr std::array kKinds = {"constant", "index", "test",   "",     "checked_index",
                                        "load",     "store", "reduce", "scan", "dot"};
  Dims indices;
  for (const Axis& axis : axes) indices.push_back(axis.index);
  for (const Instr& instr : instrs)
    indices.push_back(instr.kind == Instr::Kind::kCheckedIndex ? instr.symbol : 0);
  const auto named = [&](SymInt value) {
    for (size_t i = 0; i < indices.size(); ++i) {
      if (indices[i] == 0) continue;
      const std::string name = i < axes.size() ? Text("ix", i) : Text("d", i - axes.size());
      value = Replace(value, indices[i], SymInt::Symbol(name));
    }
    return value;
  };
  std::string text;
  for (size_t i = 0; i < buffers.size(); ++i) {
    text += Text(buffers[i].written ? "out b" : "in b", i, ": ", buffers[i].dtype, "[",
                 buffers[i].elements, "]\n");
  }
  for (const Axis& axis : axes) {
    text += Text(axis.reduced ? (ordered ? "ordered " : "reduced ") : "parallel ",
                 named(axis.index), " < ", axis.extent, "\n");
  }
  for (InstrId id = 0; id < size(); ++id) {
    const Instr& instr = instrs[id];
    using enum Instr::Kind;
    std::vector<std::string> parts;
    if (instr.kind == kConstant) parts.push_back(NumberText(instr.dtype, instr.bits));
    if (instr.kind == kReduce || instr.kind == kScan) parts.emplace_back(MetaOpStr[instr.op]);
    if (instr.buffer >= 0) parts.push_back(Text("b", instr.buffer, "[", named(instr.offset), "]"));
    if (instr.kind == kIndex || instr.kind == kCheckedIndex)
      parts.push_back(Text(named(instr.offset)));
    for (const InstrId operand : instr.operands)
      parts.push_back(Text(instrs[operand].kind == kCheckedIndex ? "d" : "v", operand));
    if (instr.kind == kDot && instr.symbol != 0)
      parts.push_back(Text("over ", named(instr.symbol)));
    if (instr.to_half) parts.emplace_back("through f16");
    for (const SymInt& guard : instr.guards) parts.push_back(Text("if ", named(guard), " >= 0"));
    const std::string result =
        Text(instr.kind == kCheckedIndex ? "d" : "v", id, ": ", instr.dtype, " = ");
    text +=
        Text("  ", instr.kind == kStore ? "" : result,
             instr.kind == kApply ? MetaOpStr[instr.op] : kKinds[static_cast<size_t>(instr.kind)],
             "(", Join(parts), ")\n");
  }
  return text;
}

}  // namespace expander
