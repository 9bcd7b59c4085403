// Each kind of instruction, as a scalar and as a vector.
#include <algorithm>

#include "codegen/cpu/vector_printer.h"

namespace expander {

using Kind = Instr::Kind;

SymInt VectorPrinter::Shifted(const SymInt& value, const SymInt& by) const {
  return by == 0 ? value : Replace(value, lane_index_, lane_index_ + by);
}

std::string VectorPrinter::Name(InstrId id, int copy) const {
  return IsVector(id) ? Text("v", id, "_", copy) : Text("v", id);
}

std::string VectorPrinter::Value(InstrId id, int copy, bool as_vector) {
  const Instr& instr = kernel_[id];
  if (states_[id] == State::kPlaced) return AtPlace(instr.dtype, places_.at(id), copy);
  const std::string text =
      instr.kind == Kind::kConstant ? dialect_.Literal(instr.dtype, instr.bits) : Name(id, copy);
  return as_vector && !IsVector(id) ? dialect_.Splat(instr.dtype, lanes_, text) : text;
}

std::optional<SymInt> VectorPrinter::LaneStride(const Instr& instr, const SymInt& value) const {
  const bool gathers = std::ranges::any_of(instr.operands, [&](InstrId id) {
    return kernel_[id].kind == Kind::kCheckedIndex && IsVector(id) &&
           value.Uses(kernel_[id].symbol);
  });
  return gathers ? std::nullopt : StrideOf(value, lane_index_);
}

VectorPrinter::Lanes VectorPrinter::LanesOf(const Instr& instr, int copy) {
  Lanes lanes{"0", partial_ ? "n" : Text(lanes_), {}, true, !partial_};
  for (const SymInt& guard : instr.guards) {
    const std::optional<SymInt> stride = LaneStride(instr, guard);
    if (stride == 0) {
      lanes.uniform_guards.push_back(guard);
      continue;
    }
    lanes.all = false;
    lanes.exact &= stride && stride->is_constant();
    if (!lanes.exact) break;
    const SymInt first = Shifted(guard, int64_t{copy} * lanes_);
    if (stride->constant() > 0) {
      lanes.low = Text("index_max(", lanes.low, ", ", out_.Index(-FloorDiv(first, *stride)), ")");
    } else {
      lanes.high =
          Text("index_min(", lanes.high, ", ", out_.Index(FloorDiv(first, -*stride) + 1), ")");
    }
  }
  return lanes;
}

void VectorPrinter::ForEachLane(
    const Instr& instr, int copy,
    const std::function<std::string(const std::string&, const std::string&)>& statement) {
  for (const InstrId id : instr.operands) {
    if (kernel_[id].kind == Kind::kCheckedIndex && IsVector(id))
      out_.Name(kernel_[id].symbol, Name(id, copy) + "[l]");
  }
  const SymInt lane = lane_ + int64_t{copy} * lanes_;
  Dims guards = instr.guards;
  for (SymInt& guard : guards) guard = Shifted(guard, lane);
  out_.Line("for (i64 l = 0; l < ", partial_ ? "n" : Text(lanes_), "; ++l) ",
            statement(out_.Index(Shifted(instr.offset, lane)), out_.Test(guards)));
}

// A statement that turns the variable `value` into the checked index.
std::string VectorPrinter::CheckedIndex(const Instr& instr, const std::string& value,
                                        const std::string& test) {
  const std::string size = out_.Index(instr.offset);
  return Text("if (", value, " < -", size, " || ", value, " >= ", size, ") { if (", test,
              ") fault[0] = ", instr.bits + 1, ", fault[1] = ", value, "; ", value,
              " = 0; } else if (", value, " < 0) ", value, " += ", size, ";");
}

void VectorPrinter::PrintScalar(InstrId id) {
  const Instr& instr = kernel_[id];
  const auto define = [&](const std::string& text) {
    out_.Line("const ", instr.dtype, " v", id, " = ", text, ";");
  };
  const auto element = [&] { return Text("b", instr.buffer, "[", out_.Index(instr.offset), "]"); };
  const DType storage = instr.buffer >= 0 ? kernel_.buffers[instr.buffer].dtype : instr.dtype;
  switch (instr.kind) {
    case Kind::kConstant:
      break;
    case Kind::kIndex:
      define(out_.Index(instr.offset));
      break;
    case Kind::kTest:
      define(out_.Test(instr.guards));
      break;
    case Kind::kApply: {
      std::vector<std::string> operands;
      for (const InstrId operand : instr.operands) operands.push_back(Value(operand, 0, false));
      define(out_.Apply(instr, std::move(operands), 1));
      break;
    }
    case Kind::kCheckedIndex:
      out_.Line("i64 d", id, " = ", Value(instr.operands[0], 0, false), ";");
      out_.Line(CheckedIndex(instr, Text("d", id), out_.Test(instr.guards)));
      break;
    case Kind::kLoad:
      define(dialect_.Decode(storage, 1,
                             instr.guards.empty()
                                 ? element()
                                 : Text("(", out_.Test(instr.guards), " ? ", element(), " : 0)")));
      break;
    case Kind::kStore:
      out_.Line(instr.guards.empty() ? "" : Text("if (", out_.Test(instr.guards), ") "), element(),
                " = ", dialect_.Encode(storage, 1, Value(instr.operands[0], 0, false)), ";");
      break;
    default:
      PrintStep(id, 0);
  }
  if (!instr.combines()) states_[id] = State::kInScope;
}

void VectorPrinter::PrintStep(InstrId id, int copy) {
  const Instr& instr = kernel_[id];
  const bool lanes_combine = (kernel_.reduced_axes() & lane_bit_) != 0;
  const int lanes = lanes_combine || IsVector(id) ? lanes_ : 1;
  const std::string total =
      IsVector(id) ? AtPlace(instr.dtype, places_.at(id), copy) : Text("a", id, "_", copy);
  std::vector<std::string> operands;
  for (const InstrId operand : instr.operands) operands.push_back(Value(operand, copy, lanes > 1));
  std::string next = out_.Accumulate(instr, total, std::move(operands), lanes);
  if (lanes_combine && partial_) {
    next = dialect_.Apply({MetaOp::Select,
                           instr.dtype,
                           instr.dtype,
                           {dialect_.LanesBetween(lanes_, "0", "n"), next, total},
                           lanes_});
  }
  out_.Line(total, " = ", next, ";");
  if (instr.kind == Kind::kScan)
    out_.Line("const ", dialect_.Type(instr.dtype, lanes), " ", Name(id, copy), " = ", total, ";");
}

void VectorPrinter::Print(InstrId id, int copy) {
  const Instr& instr = kernel_[id];
  const std::string name = Name(id, copy);
  const std::string head = Text(dialect_.Type(instr.dtype, lanes_), " ", name, " = ");
  switch (instr.kind) {
    case Kind::kIndex:
      if (const std::optional<SymInt> stride = LaneStride(instr, instr.offset)) {
        out_.Line(head, dialect_.Iota(instr.dtype, lanes_), " * (i64)", out_.Index(*stride),
                  " + (i64)", out_.Index(Shifted(instr.offset, int64_t{copy} * lanes_)), ";");
        break;
      }
      out_.Line(head, "{0};");
      ForEachLane(instr, copy, [&](const auto& offset, const auto& /*test*/) {
        return Text(name, "[l] = ", offset, ";");
      });
      break;
    case Kind::kTest:
      if (const Lanes lanes = LanesOf(instr, copy); lanes.exact) {
        out_.Line(
            head,
            dialect_.LanesBetween(lanes_, lanes.low,
                                  Text(out_.Test(lanes.uniform_guards), " ? ", lanes.high, " : 0")),
            ";");
        break;
      }
      out_.Line(head, "{0};");
      ForEachLane(instr, copy, [&](const auto& /*offset*/, const auto& test) {
        return Text(name, "[l] = -(", test, ");");
      });
      break;
    case Kind::kApply: {
      std::vector<std::string> operands;
      for (const InstrId operand : instr.operands) operands.push_back(Value(operand, copy, true));
      out_.Line("const ", head, out_.Apply(instr, std::move(operands), lanes_), ";");
      break;
    }
    case Kind::kCheckedIndex:
      out_.Line("i64 ", name, "[", lanes_, "];");
      out_.Line(dialect_.At(instr.dtype, lanes_, name), " = ", Value(instr.operands[0], copy, true),
                ";");
      ForEachLane(instr, copy, [&](const auto& /*size*/, const auto& test) {
        return CheckedIndex(instr, name + "[l]", test);
      });
      break;
    case Kind::kLoad:
      PrintVectorLoad(id, copy);
      break;
    case Kind::kStore:
      return PrintVectorStore(id, copy);
    default:
      return PrintStep(id, copy);
  }
  if (const auto place = places_.find(id); place != places_.end()) {
    out_.Line(AtPlace(instr.dtype, place->second, copy), " = ", name, ";");
  }
}

void VectorPrinter::PrintVectorLoad(InstrId id, int copy) {
  const Instr& instr = kernel_[id];
  const DType storage = kernel_.buffers[instr.buffer].dtype;
  const int64_t shift = int64_t{copy} * lanes_;
  const auto define = [&](const std::string& elements) {
    out_.Line("const ", dialect_.Type(instr.dtype, lanes_), " ", Name(id, copy), " = ",
              dialect_.Decode(storage, lanes_, elements), ";");
  };
  if (redirects_.contains(id)) return define(Redirected(id, copy));

  const std::optional<SymInt> stride = LaneStride(instr, instr.offset);
  const Lanes lanes = LanesOf(instr, copy);
  const bool may_be_dense =
      stride && lanes.exact && (!ProvablyDifferent(*stride, 1) || stride == 2);
  const std::string type = dialect_.Elements(storage, lanes_);
  const std::string raw = Text("r", id, "_", copy);
  std::string dense;
  if (may_be_dense) {
    const std::string address =
        Text("b", instr.buffer, " + ", out_.Index(Shifted(instr.offset, shift)));
    if (stride == 2) {
      dense = dialect_.LoadEven(storage, lanes_, address, lanes.low, lanes.high);
    } else {
      dense = lanes.all ? dialect_.At(storage, lanes_, address)
                        : dialect_.LoadPart(storage, lanes_, address, lanes.low, lanes.high);
    }
    if (!lanes.uniform_guards.empty())
      dense = Text("(", out_.Test(lanes.uniform_guards), " ? (", type, ")", dense, " : (", type,
                   "){0})");
    if (stride->is_constant()) return define(dense);
  }
  out_.Line(type, " ", raw, " = {0};");
  // A size that may be broadcast makes the stride 1 or 0. The compiler takes the test out of the
  // loop.
  if (may_be_dense) out_.Line("if (", out_.Index(*stride), " == 1) ", raw, " = ", dense, "; else");
  ForEachLane(instr, copy, [&](const auto& offset, const auto& test) {
    return Text(instr.guards.empty() ? "" : Text("if (", test, ") "), raw, "[l] = b", instr.buffer,
                "[", offset, "];");
  });
  define(raw);
}

void VectorPrinter::PrintVectorStore(InstrId id, int copy) {
  const Instr& instr = kernel_[id];
  const DType storage = kernel_.buffers[instr.buffer].dtype;
  const std::string raw = Text("r", id, "_", copy);
  out_.Line("const ", dialect_.Elements(storage, lanes_), " ", raw, " = ",
            dialect_.Encode(storage, lanes_, Value(instr.operands[0], copy, true)), ";");
  if (redirects_.contains(id)) return out_.Line(Redirected(id, copy), " = ", raw, ";");
  const Lanes lanes = LanesOf(instr, copy);
  if (LaneStride(instr, instr.offset) != 1 || !lanes.exact) {
    return ForEachLane(instr, copy, [&](const auto& offset, const auto& test) {
      return Text("if (", test, ") b", instr.buffer, "[", offset, "] = ", raw, "[l];");
    });
  }
  const std::string address =
      Text("b", instr.buffer, " + ", out_.Index(Shifted(instr.offset, int64_t{copy} * lanes_)));
  const std::string guard =
      lanes.uniform_guards.empty() ? "" : Text("if (", out_.Test(lanes.uniform_guards), ") ");
  if (!lanes.all)
    return out_.Line(guard,
                     dialect_.StorePart(storage, lanes_, address, raw, lanes.low, lanes.high), ";");
  if (stream_condition_ != 0 && guard.empty()) {
    out_.Line("if (", out_.Index(stream_condition_), ") ",
              dialect_.Stream(storage, lanes_, address, raw), "; else");
  }
  out_.Line(guard, dialect_.At(storage, lanes_, address), " = ", raw, ";");
}

}  // namespace expander
