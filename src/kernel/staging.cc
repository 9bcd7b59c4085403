#include "kernel/staging.h"

#include <algorithm>
#include <map>

#include "kernel/kernel_builder.h"

namespace expander {

using Kind = Instr::Kind;

InstrId JoinFields(Kernel& kernel, InstrId id, const SymInt& index, const SymInt& first, int count,
                   int width) {
  KernelBuilder builder(kernel);
  const std::vector<InstrId> needed = Needed(kernel, {id});
  const auto number = [&](int64_t n) {
    return builder.Constant(Tensor::FromInts(kernel[id].dtype, {}, {n}));
  };
  const int bits = width / count;
  InstrId joined = 0;
  for (int field = 0; field < count; ++field) {
    std::map<InstrId, InstrId> copies;
    for (const InstrId original : needed) {
      Instr copy = kernel[original];
      for (InstrId& operand : copy.operands) operand = copies.at(operand);
      copy.offset = Replace(copy.offset, index, first + field);
      for (SymInt& guard : copy.guards) guard = Replace(guard, index, first + field);
      copies[original] = builder.Add(std::move(copy));
    }
    const InstrId low = builder.Raw(MetaOp::BitAnd, {copies[id], number((1 << bits) - 1)});
    if (field == 0) {
      joined = low;
    } else {
      const InstrId placed = builder.Raw(MetaOp::ShiftLeft, {low, number(int64_t{field} * bits)});
      joined = builder.Raw(MetaOp::BitOr, {joined, placed});
    }
  }
  return joined;
}

bool IsConstant(const Kernel& kernel, InstrId value, const Buffers& buffers) {
  const auto constant = [&](InstrId id) {
    return kernel[id].buffer < 0 || buffers[kernel.buffers[kernel[id].buffer].id].constant;
  };
  return std::ranges::all_of(Needed(kernel, {value}), constant) &&
         kernel.CountOf(kernel[value].axes).is_constant();
}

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

Kernel Pack(Kernel& kernel, InstrId id, const Packing& packing, Buffers& buffers) {
  const auto& [inner, width, repeated, storage, fields] = packing;
  Kernel packer = kernel;
  packer.axes.clear();
  DropStores(packer);
  const AxisSet axes = kernel[id].axes | repeated;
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
  // Returns the packer's index of a run of `length` points.
  const auto add_runs = [&](const Axis& axis, int64_t length) {
    const SymInt count = CeilDiv(axis.extent, length);
    SymInt run = count == 1 ? 0 : NewIndex(count);
    add_level(run, FloorDiv(axis.index, length), count);
    return run;
  };
  const auto add_axes = [&](AxisSet set) {
    for (const Axis& axis : kernel.AxesOf(set)) add_level(axis.index, axis.index, axis.extent);
  };
  const DType dtype = storage.value_or(kernel[id].dtype);
  InstrId value = id;
  add_axes(axes & others & ~reduced);
  const SymInt panel = width == 0 ? 0 : add_runs(kernel.axes[*inner], width);
  if (fields == 1) {
    add_axes(axes & others & reduced);
  } else {
    add_axes(axes & others & reduced & ~AxisBit(kernel.axes.size() - 1));
    const SymInt first = add_runs(kernel.axes.back(), fields) * fields;
    value = JoinFields(packer, id, kernel.axes.back().index, first, fields, BitWidth(dtype));
  }
  if (width == 0) {
    add_axes(~others);
  } else {
    const Axis& column = kernel.axes[*inner];
    const SymInt lane = NewIndex(width);
    add_level(lane, Mod(column.index, width), width);
    for (Instr& instr : packer.instrs) {
      const bool pads = instr.offset.Uses(column.index) && Mod(column.extent, width) != 0;
      instr.offset = Replace(instr.offset, column.index, panel * width + lane);
      if (instr.kind == Kind::kLoad && pads)
        instr.guards.push_back(column.extent - 1 - panel * width - lane);
    }
  }

  const KernelBuffer temporary = AddTemporary(buffers, dtype, Product(extents));
  const DType own = kernel[id].dtype;
  kernel.instrs[id] = LoadFrom(kernel, temporary, Linearize(read, extents));
  kernel.instrs[id].dtype = own;
  kernel.instrs[id].axes = axes;
  AddStore(packer, value, temporary, Linearize(written, extents));
  packer.instrs.back().dtype = own;
  Tidy(packer);
  return packer;
}

}  // namespace expander
