// Loads and stores that lie across the lanes, turned in registers on their way to or from scratch.
#include <algorithm>

#include "codegen/cpu/vector_printer.h"

namespace expander {

bool LiesAcross(const Instr& access, const Axis& lane, const Axis& cross) {
  const auto crosses = [&](const SymInt& guard) { return guard.Uses(cross.index); };
  const bool plain = access.kind == Instr::Kind::kLoad
                         ? access.operands.empty()
                         : access.kind == Instr::Kind::kStore && access.operands.size() == 1;
  if (!plain || std::ranges::any_of(access.guards, crosses)) return false;
  const std::optional<SymInt> stride = StrideOf(access.offset, lane.index);
  return stride && stride->max() > 1 && StrideOf(access.offset, cross.index) == 1;
}

void VectorPrinter::Redirect(InstrId id, const Square& square) {
  const DType storage = kernel_.buffers[kernel_[id].buffer].dtype;
  redirects_[id] = {
      Scratch(CDialect::RawTypeOf(storage), kSquareSide * kSquareSide),
      (square.cross.index - square.down.begin) * kSquareSide + lane_index_ - square.along.begin};
}

std::string VectorPrinter::Redirected(InstrId id, int copy) {
  const Place& place = redirects_.at(id);
  return dialect_.At(
      kernel_.buffers[kernel_[id].buffer].dtype, lanes_,
      Text(place.array, " + ", out_.Index(Shifted(place.offset, int64_t{copy} * lanes_))));
}

void VectorPrinter::Turn(InstrId id, const Square& square) {
  const Instr& access = kernel_[id];
  const DType storage = kernel_.buffers[access.buffer].dtype;
  const Place& place = redirects_.at(id);
  const auto at_lane = [&](const SymInt& value) { return Shifted(value, lane_); };
  Dims guards = access.guards;
  if (square.along.granule % lanes_ != 0) guards.push_back(square.along.end - 1 - lane_index_);
  std::ranges::transform(guards, guards.begin(), at_lane);

  const std::string type = dialect_.Elements(storage, lanes_);
  const std::string address = Text("b", access.buffer, " + ", out_.Index(at_lane(access.offset)));
  const std::string count = out_.Index(square.cross.extent - square.cross.index);
  const bool partial = square.down.granule % lanes_ != 0;
  const std::string in_scratch = dialect_.At(
      storage, lanes_, Text(place.array, " + ", out_.Index(place.offset + lane_ * kSquareSide)));
  const auto for_each_row = [&](const std::string& statement) {
    out_.Line("#pragma GCC unroll 16");
    out_.Line("for (i64 l = 0; l < ", lanes_, "; ++l) ", statement, ";");
  };
  const auto turn = [&] {
    out_.Line(type, " rows[", lanes_, "];");
    const bool loads = access.kind == Instr::Kind::kLoad;
    if (loads) {
      const std::string row = partial ? dialect_.LoadPart(storage, lanes_, address, "0", count)
                                      : dialect_.At(storage, lanes_, address);
      for_each_row(
          Text("rows[l] = ", out_.Test(guards), " ? (", type, ")", row, " : (", type, "){0}"));
    } else {
      for_each_row("rows[l] = " + in_scratch);
    }
    out_.Line(dialect_.Transpose(storage, lanes_, "rows"), ";");
    if (loads) return for_each_row(in_scratch + " = rows[l]");
    for_each_row(Text("if (", out_.Test(guards), ") ",
                      partial ? dialect_.StorePart(storage, lanes_, address, "rows[l]", "0", count)
                              : dialect_.At(storage, lanes_, address) + " = rows[l]"));
  };
  ForEachVector(square.along, [&] { For(square.cross.index, square.down, lanes_, turn); });
}

}  // namespace expander
