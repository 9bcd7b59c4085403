#include "kernel/byte_products.h"

#include <algorithm>
#include <utility>

#include "kernel/depth_axes.h"
#include "kernel/staging.h"

namespace expander {
namespace {

bool LoadsBytes(const Kernel& kernel, InstrId id, DType storage) {
  return kernel[id].kind == Instr::Kind::kLoad && !kernel[id].gathers() &&
         kernel.buffers[kernel[id].buffer].dtype == storage;
}

// Whether each four neighbours along `depth` are a word of the load's buffer.
bool LiesInWords(const Instr& load, const SymInt& depth) {
  return StrideOf(load.offset, depth) == 1 &&
         Mod(Replace(load.offset, depth, 0), kBytesInWord) == 0 &&
         std::ranges::none_of(load.guards, [&](const SymInt& guard) { return guard.Uses(depth); });
}

void ReadAsWords(Kernel& kernel, InstrId id) {
  Instr& load = kernel.instrs[id];
  const KernelBuffer bytes = kernel.buffers[load.buffer];
  load.buffer = static_cast<int>(kernel.buffers.size());
  load.offset = FloorDiv(load.offset, kBytesInWord);
  kernel.buffers.push_back({bytes.id, load.dtype, CeilDiv(bytes.elements, kBytesInWord)});
}

// The word is put together just before the product.
void JoinBytes(Kernel& kernel, int side) {
  const InstrId dot = kernel.FindDot();
  std::vector<Instr> rest(kernel.instrs.begin() + dot, kernel.instrs.end());
  kernel.instrs.resize(dot);
  const SymInt& depth = kernel.axes.back().index;
  const InstrId word =
      JoinFields(kernel, rest.front().operands[side], depth, depth, kBytesInWord, 32);
  const InstrId added = kernel.size() - dot;
  for (Instr& instr : rest) {
    for (InstrId& operand : instr.operands) operand += operand >= dot ? added : 0;
    kernel.instrs.push_back(std::move(instr));
  }
  kernel.instrs[dot + added].operands[side] = word;
}

void StepByWords(Kernel& kernel) {
  const Axis bytes = kernel.axes.back();
  kernel.axes.pop_back();
  const SymInt first =
      AddAxes(kernel.axes, {FloorDiv(bytes.extent, kBytesInWord)}, /*reduced=*/true).front() *
      kBytesInWord;
  ForEachIndexExpression(kernel,
                         [&](SymInt& value) { value = Replace(value, bytes.index, first); });
  Tidy(kernel);
}

}  // namespace

bool MultipliesBytes(const Kernel& kernel) {
  const std::vector<InstrId>& operands = kernel[kernel.FindDot()].operands;
  const Instr& first = kernel[operands[0]];
  return first.dtype == DType::kI32 && first.kind == Instr::Kind::kApply &&
         first.op == MetaOp::Cast && LoadsBytes(kernel, first.operands[0], DType::kU8) &&
         LoadsBytes(kernel, operands[1], DType::kI8);
}

void DropWidening(Kernel& kernel) {
  InstrId& first = kernel.instrs[kernel.FindDot()].operands[0];
  first = kernel[first].operands[0];
  Tidy(kernel);
}

std::vector<Kernel> MultiplyWords(Kernel& kernel, Buffers& buffers) {
  DropWidening(kernel);
  PadDepth(kernel, kBytesInWord);
  std::vector<Kernel> packers;
  for (const int side : {0, 1}) {
    const InstrId id = kernel[kernel.FindDot()].operands[side];
    if (LiesInWords(kernel[id], kernel.axes.back().index)) {
      ReadAsWords(kernel, id);
    } else if (IsConstant(kernel, id, buffers)) {
      packers.push_back(Pack(kernel, id, {.fields = kBytesInWord}, buffers));
    } else {
      JoinBytes(kernel, side);
    }
  }
  kernel.instrs[kernel.FindDot()].of_words = true;
  StepByWords(kernel);
  return packers;
}

}  // namespace expander
