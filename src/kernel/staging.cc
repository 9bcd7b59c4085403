#include "kernel/staging.h"

namespace expander {

using Kind = Instr::Kind;

Instr LoadFrom(Kernel& kernel, const KernelBuffer& buffer, const SymInt& offset) {
  kernel.buffers.push_back(buffer);
  return {.kind = Kind::kLoad,
          .dtype = buffer.dtype,
          .buffer = static_cast<int>(kernel.buffers.size() - 1),
          .offset = offset};
}

void AddStore(Kernel& kernel, InstrId value, const KernelBuffer& buffer, const SymInt& offset,
              const Dims& guards) {
  Instr& store = kernel.instrs.emplace_back(LoadFrom(kernel, buffer, offset));
  kernel.buffers.back().written = true;
  store.kind = Kind::kStore;
  store.operands = {value};
  store.guards = guards;
}

void DropStores(Kernel& kernel, const std::function<bool(InstrId)>& which) {
  for (const InstrId id : kernel.Stores()) {
    if (!which || which(id)) kernel.instrs[id] = {};
  }
}

Kernel Pack(Kernel& kernel, InstrId id, std::optional<size_t> inner, int64_t width,
            Buffers& buffers) {
  Kernel packer = kernel;
  packer.axes.clear();
  DropStores(packer);
  const AxisSet axes = kernel[id].axes;
  const AxisSet others = inner ? ~AxisBit(*inner) : ~AxisSet{0};
  const AxisSet reduced = kernel.reduced_axes();
  // The packer's index for each level of the temporary, and the kernel's.
  Dims written;
  Dims read;
  Dims extents;
  const auto add_level = [&](const SymInt& own, const SymInt& theirs, const SymInt& extent) {
    if (extent != 1) packer.axes.push_back({own, extent});
    written.push_back(own);
    read.push_back(theirs);
    extents.push_back(extent);
  };
  const auto add_axes = [&](AxisSet set) {
    for (const Axis& axis : kernel.AxesOf(set)) add_level(axis.index, axis.index, axis.extent);
  };
  add_axes(axes & others & ~reduced);
  if (width == 0) {
    add_axes(axes & others & reduced);
    add_axes(~others);
  } else {
    const Axis& column = kernel.axes[*inner];
    const SymInt panels = CeilDiv(column.extent, width);
    const SymInt panel = panels == 1 ? 0 : NewIndex(panels);
    const SymInt lane = NewIndex(width);
    add_level(panel, FloorDiv(column.index, width), panels);
    add_axes(reduced);
    add_level(lane, Mod(column.index, width), width);
    for (Instr& instr : packer.instrs) {
      instr.offset = Replace(instr.offset, column.index, panel * width + lane);
      if (instr.kind == Kind::kLoad && panels * width != column.extent)
        instr.guards.push_back(column.extent - 1 - panel * width - lane);
    }
  }

  const KernelBuffer temporary = AddTemporary(buffers, kernel[id].dtype, Product(extents));
  kernel.instrs[id] = LoadFrom(kernel, temporary, Linearize(read, extents));
  kernel.instrs[id].axes = axes;
  AddStore(packer, id, temporary, Linearize(written, extents));
  Tidy(packer);
  return packer;
}

}  // namespace expander
