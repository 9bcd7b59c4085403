#include "schedule/cpu/panels.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "fusion/basic_blocks.h"
#include "kernel/byte_products.h"
#include "kernel/depth_axes.h"
#include "kernel/kernel_builder.h"
#include "kernel/narrow_parts.h"
#include "kernel/staging.h"
#include "schedule/cpu/vector_builder.h"

namespace expander {
namespace {

// A shorter last axis is merged with the one before it, where that can be done.
constexpr int64_t kShortestRun = 16;

// Gives `Panels::risks` for lines of `vectors` vectors. Two neighbouring bytes are safe if
// they add up to at most 128 either way: times 255, that still fits 16 bits.
Kernel RiskFinder(const KernelBuffer& panels, const KernelBuffer& risks, int vectors, int lanes) {
  using enum MetaOp;
  Kernel kernel;
  KernelBuilder builder(kernel);
  const auto number = [&](int64_t n) {
    return builder.Constant(Tensor::FromInts(DType::kI32, {}, {n}));
  };
  const SymInt line = AddAxes(kernel.axes, {risks.elements}, /*reduced=*/false).front();
  const Dims place = AddAxes(kernel.axes, {vectors, lanes}, /*reduced=*/true);
  const InstrId word = builder.Load(panels.id, panels.dtype, panels.elements,
                                    (line * vectors + place[0]) * lanes + place[1], {});
  const auto byte = [&](int i) {
    return builder.Narrow(builder.Raw(ShiftRight, {word, number(int64_t{8} * i)}), DType::kI8);
  };
  const InstrId vector = builder.Raw(
      ShiftLeft, {number(1), builder.Cast(builder.Index(place[0]), DType::kI64, DType::kI32)});
  const auto marks = [&](int first) {
    const InstrId sum = builder.Raw(Abs, {builder.Raw(Add, {byte(first), byte(first + 1)})});
    const InstrId mark = builder.Raw(BitOr, {vector, number(int64_t{0x8080} << 8 * first)});
    return builder.Raw(Select, {builder.Raw(Greater, {sum, number(128)}), mark, number(0)});
  };
  const InstrId all = builder.Add(
      {Instr::Kind::kReduce, DType::kI32, BitOr, {builder.Raw(BitOr, {marks(0), marks(2)})}});
  builder.Store(risks.id, risks.dtype, risks.elements, line, all);
  Tidy(kernel);
  return kernel;
}

class OperandPacker {
 public:
  OperandPacker(Kernel& kernel, size_t column_axis, const InstructionSet& isa, Buffers& buffers,
                std::vector<Kernel>& packers)
      : kernel_(kernel),
        column_(kernel.axes[column_axis]),
        isa_(isa),
        buffers_(buffers),
        packers_(packers) {}

  Panels Run() && {
    panels_.constant = IsConstant(kernel_, Operand(1), buffers_);
    const bool may_stay_narrow =
        panels_.constant && !IsPlainLoad(Operand(1), kernel_[Operand(1)].dtype) &&
        kernel_.CountOf(kernel_[Operand(1)].axes).max() >= kFewestNarrowElements;
    if (MultipliesBytes(kernel_)) {
      PackBytes();
    } else if (!may_stay_narrow || !PackCodes()) {
      MakeFirstPlain();
      PackPanels({{Operand(1), kernel_[Operand(1)].dtype, BitWidth(kernel_[Operand(1)].dtype)}});
    }
    return panels_;
  }

 private:
  // Ids and positions change whenever the kernel is tidied.
  InstrId Operand(int side) const { return kernel_[kernel_.FindDot()].operands[side]; }
  size_t ColumnAxis() const {
    return std::ranges::find(kernel_.axes, column_.index, &Axis::index) - kernel_.axes.begin();
  }
  AxisSet LastAxis() const { return AxisBit(kernel_.axes.size() - 1); }

  bool IsPlainLoad(InstrId id, DType storage) const {
    return kernel_[id].kind == Instr::Kind::kLoad &&
           kernel_.buffers[kernel_[id].buffer].dtype == storage && kernel_[id].guards.empty() &&
           std::ranges::all_of(kernel_.axes, [&](const Axis& axis) {
             return StrideOf(kernel_[id].offset, axis.index).has_value();
           });
  }

  void CopyFirst(const Packing& packing = {}) {
    packers_.push_back(Pack(kernel_, Operand(0), packing, buffers_));
    Tidy(kernel_);
  }

  void MakeFirstPlain() {
    if (!IsPlainLoad(Operand(0), kernel_[Operand(0)].dtype)) CopyFirst();
  }

  void PackBytes() {
    panels_.form = Panels::Form::kBytes;
    DropWidening(kernel_);
    while (HasAwkwardRun(kBytesInWord) && MergeDepth(kernel_)) {
    }
    PadDepth(kernel_, kBytesInWord);
    const bool is_contiguous = IsPlainLoad(Operand(0), DType::kU8) &&
                               StrideOf(kernel_[Operand(0)].offset, kernel_.axes.back().index) == 1;
    if (!is_contiguous) CopyFirst({.repeated = kernel_.reduced_axes(), .storage = DType::kU8});
    PackPanels({{Operand(1), DType::kI32, 8}});
    if (isa_.byte_dot == InstructionSet::ByteDot::kSaturating) FindRisks();
  }

  bool HasAwkwardRun(int fields) const {
    const SymInt& run = kernel_.axes.back().extent;
    return run.max() < kShortestRun || Mod(run, fields) != 0;
  }

  void FindRisks() {
    const Instr words = kernel_[panels_.load];
    const KernelBuffer panels = kernel_.buffers[words.buffer];
    const int lanes = LanesFor(kernel_, panels_.column_axis, isa_);
    const int width = panels_.tile.vectors * lanes;
    const KernelBuffer risks =
        AddTemporary(buffers_, DType::kI32, FloorDiv(panels.elements, width));
    packers_.push_back(RiskFinder(panels, risks, panels_.tile.vectors, lanes));
    panels_.risks = kernel_.size();
    kernel_.instrs.push_back(LoadFrom(kernel_, risks, FloorDiv(words.offset, width)));
    kernel_.instrs.back().axes = words.axes;
  }

  bool PackCodes() {
    if (kernel_[Operand(0)].kind != Instr::Kind::kLoad) CopyFirst();
    SplitDepthAtBlocks(kernel_);
    MakeFirstPlain();
    while (true) {
      std::vector<NarrowPart> parts =
          NarrowPartsOf(kernel_, Operand(1), AxisBit(ColumnAxis()), LastAxis());
      const auto codes = std::ranges::find_if(
          parts, [&](const NarrowPart& part) { return (kernel_[part.id].axes & LastAxis()) != 0; });
      if (codes == parts.end() || codes->bits >= BitWidth(kernel_[Operand(1)].dtype)) return false;
      const bool blocks_end = std::ranges::any_of(parts, [&](const NarrowPart& part) {
        return part != *codes && (kernel_[part.id].axes & (LastAxis() >> 1)) != 0;
      });
      if (HasAwkwardRun(codes->fields()) && !blocks_end && MergeDepth(kernel_)) continue;
      if (Mod(kernel_.axes.back().extent, codes->fields()) != 0) codes->bits = 8;
      panels_.form = Panels::Form::kCodes;
      PackPanels(parts);
      return true;
    }
  }

  // As `LanesFor` will count them, once nothing computes the parts any more.
  int LanesAfterPacking(const std::vector<NarrowPart>& parts) const {
    Kernel rest = kernel_;
    for (const NarrowPart& part : parts) rest.instrs[part.id].operands.clear();
    const std::vector<InstrId> needed = Needed(rest, rest.Stores());
    for (InstrId id = 0; id < rest.size(); ++id) {
      if (!std::ranges::binary_search(needed, id)) rest.instrs[id] = {};
    }
    return LanesFor(rest, ColumnAxis(), isa_);
  }

  void PackPanels(const std::vector<NarrowPart>& parts) {
    const int lanes = LanesAfterPacking(parts);
    panels_.tile = TileFor(column_.extent, lanes, isa_);
    // Two more registers hold a product in 16 bits, and the ones that widen it.
    if (panels_.form == Panels::Form::kBytes) {
      while ((panels_.tile.rows + 1) * panels_.tile.vectors + 3 > isa_.registers)
        --panels_.tile.rows;
    }
    BufferId main = 0;
    for (const NarrowPart& part : parts) {
      const bool is_main = parts.size() == 1 || (kernel_[part.id].axes & LastAxis()) != 0;
      packers_.push_back(Pack(kernel_, part.id,
                              {ColumnAxis(), int64_t{panels_.tile.vectors} * lanes,
                               is_main ? kernel_.reduced_axes() : 0, part.storage, part.fields()},
                              buffers_));
      if (!is_main) continue;
      main = kernel_.buffers.back().id;
      panels_.fields = part.fields();
    }
    Tidy(kernel_);
    for (const InstrId id : kernel_.AllOf(Instr::Kind::kLoad)) {
      if (kernel_.buffers[kernel_[id].buffer].id == main) panels_.load = id;
    }
    // Panels may have let the columns merge with another axis, so they are found by their step.
    const SymInt& offset = kernel_[panels_.load].offset;
    for (const size_t axis : kernel_.AxesIn(kernel_.parallel_axes())) {
      const SymInt second = WithoutIndices(Replace(offset, kernel_.axes[axis].index, 1));
      if (second == 1) panels_.column_axis = axis;
    }
  }

  Kernel& kernel_;
  const Axis column_;
  const InstructionSet& isa_;
  Buffers& buffers_;
  std::vector<Kernel>& packers_;
  Panels panels_;
};

}  // namespace

// The totals, one row of the panel and one broadcast fill the registers.
TileShape TileFor(const SymInt& columns, int lanes, const InstructionSet& isa) {
  if (columns.max() <= lanes) return {8, 1};
  if (isa.registers < 32) return {6, 2};
  if (!columns.is_constant()) return {8, 2};
  const auto padded = [&](const TileShape& tile) {
    return CeilDiv(columns, int64_t{tile.vectors} * lanes).constant() * tile.vectors;
  };
  return std::ranges::min({TileShape{6, 4}, TileShape{8, 3}, TileShape{8, 2}}, {}, padded);
}

Panels PackOperands(Kernel& kernel, size_t column_axis, const InstructionSet& isa, Buffers& buffers,
                    std::vector<Kernel>& packers) {
  return OperandPacker(kernel, column_axis, isa, buffers, packers).Run();
}

}  // namespace expander
