#include "codegen/gpu/shader.h"

#include <algorithm>
#include <bit>

#include "fmt/format.h"
#include "llvm/ADT/STLExtras.h"
#include "support/strings.h"

namespace expander {
namespace {

using Kind = Instr::Kind;

// Leaves room for the threads past the end of a folded grid.
constexpr int64_t kMaxIndex = INT32_MAX - (int64_t{1} << 26);

int WordsFor(DType storage, int count) {
  return static_cast<int>(ByteSize(storage)) * count / kWordBytes;
}

std::string Word(const std::string& words, int count, int number) {
  return count == 1 ? words : Text(words, "[", number, "]");
}

}  // namespace

SymInt PowerOfTwoFor(const SymInt& value, int64_t limit) {
  if (IsIntricate(value)) return PowerOfTwoFor(Typical(value), limit);
  SymInt power = 1;
  for (int64_t half = 1; half < limit; half *= 2)
    power = Max(power, IsLess(half, value) * 2 * half);
  return power;
}

// The printer's own names for axes 8 and 16 are those of types.
Shader::Shader(const Kernel& kernel, GpuDialect& dialect)
    : Printer(kernel, dialect), kernel_(kernel), dialect_(dialect), ranges_(kernel) {
  for (size_t axis = 0; axis < kernel.axes.size(); ++axis)
    Name(kernel.axes[axis].index, Text("x", axis));
}

int Shader::Threads(int wanted) const {
  return static_cast<int>(std::bit_floor<unsigned>(std::min(wanted, features().max_threads)));
}

void Shader::Locate(AxisSet axes, const std::string& run, const Lanes& lanes) {
  const std::vector<size_t> order = kernel_.AxesIn(axes);
  std::string rest = Text("u32(", run, ")");
  for (const size_t axis : llvm::reverse(order)) {
    const int count = axis == lanes.axis ? lanes.count : 1;
    std::string index = rest;
    if (axis != order.front()) {
      const std::string runs = Index(Max(FloorDiv(kernel_.axes[axis].extent, count), 1));
      Line("u32 q", axis, " = ", rest, " / u32(", runs, ");");
      index = Text(rest, " - q", axis, " * u32(", runs, ")");
      rest = Text("q", axis);
    }
    Line("i32 x", axis, " = i32(", index, ")", count > 1 ? Text(" * ", count) : "", ";");
  }
}

std::vector<InstrId> Shader::Missing(const std::vector<InstrId>& roots) const {
  return Needed(kernel_, roots, [&](InstrId id) { return Knows(id); });
}

bool Shader::HasLanes(InstrId id, const Lanes& lanes) const {
  return lanes.count > 1 && (kernel_[id].axes & AxisBit(lanes.axis)) != 0;
}

void Shader::Compute(const std::vector<InstrId>& roots, const Lanes& lanes, const Variables& kept,
                     const std::string& condition) {
  const auto print = [&](InstrId id) {
    Print(id, lanes, condition);
    if (kept.contains(id)) Line(kept.at(id), " = ", ValueOf(id), ";");
  };
  const bool lanes_are_reduced = lanes.count > 1 && kernel_.axes[lanes.axis].reduced;
  std::vector<InstrId> by_lane;
  for (const InstrId id : Missing(roots)) {
    if (HasLanes(id, lanes) || (lanes_are_reduced && kernel_[id].combines())) {
      by_lane.push_back(id);
    } else {
      print(id);
    }
  }
  if (by_lane.empty()) return;

  const auto whole = [&](InstrId id, Kind kind) {
    return kernel_[id].kind == kind && lanes.whole.contains(id);
  };
  Scope("", [&] {
    for (const InstrId id : by_lane) {
      if (whole(id, Kind::kLoad)) LoadLanes(id, lanes);
      if (whole(id, Kind::kStore)) Declare("v", id, lanes);
    }
    const SymInt& index = kernel_.axes[lanes.axis].index;
    Name(index, Text("(x", lanes.axis, " + l)"));
    Unrolled("l", lanes.count, [&] { std::ranges::for_each(by_lane, print); });
    Name(index, Text("x", lanes.axis));
    for (const InstrId id : by_lane) {
      if (whole(id, Kind::kStore)) StoreLanes(id, lanes, condition);
    }
  });
}

void Shader::Print(InstrId id, const Lanes& lanes, const std::string& condition) {
  const Instr& instr = kernel_[id];
  NameCheckedIndices(instr);
  std::vector<std::string> operands;
  for (const InstrId operand : instr.operands) operands.push_back(ValueOf(operand));
  switch (instr.kind) {
    case Kind::kConstant:
      return;
    case Kind::kIndex:
      return Define(id, WideIndex(instr.offset));
    case Kind::kTest:
      return Define(id, Test(instr.guards));
    case Kind::kApply:
      if (ranges_.IsIdleClamp(instr)) return Define(id, operands[0]);
      if (ranges_.IsTameQuotient(instr))
        return Define(id, dialect_.TameQuotient(operands[0], operands[1]));
      return Define(id, Apply(instr, operands, 1));
    case Kind::kCheckedIndex:
      return CheckIndex(id);
    case Kind::kLoad:
      if (!Knows(id)) Define(id, Load(instr));
      return;
    case Kind::kStore: {
      if (lanes.whole.contains(id)) return Line("v", id, "[l] = ", operands[0], ";");
      const DType storage = StorageOf(instr);
      std::string value = operands[0];
      if (storage == DType::kBool) {
        value = Text("u8(u32(", value, "))");
      } else if (storage != instr.dtype) {
        value = Text(storage == DType::kF16 ? "to_f16" : Type(storage), "(", value, ")");
      }
      return StoreIf(instr, condition,
                     Text("b", instr.buffer, "[", Index(instr.offset), "] = ", value, ";"));
    }
    case Kind::kReduce:
    case Kind::kScan:
    case Kind::kDot:
      return Line(ValueOf(id), " = ", Accumulate(instr, ValueOf(id), operands, 1), ";");
  }
}

void Shader::Define(InstrId id, const std::string& value) {
  values_[id] = Text("v", id);
  Line(dialect_.Variable(kernel_[id].dtype), " v", id, " = ", value, ";");
}

void Shader::NameCheckedIndices(const Instr& instr) {
  for (const InstrId operand : instr.operands) {
    if (kernel_[operand].kind == Kind::kCheckedIndex && Knows(operand))
      Name(kernel_[operand].symbol, ValueOf(operand));
  }
}

void Shader::CheckIndex(InstrId id) {
  const Instr& check = kernel_[id];
  const std::string index = ValueOf(check.operands.front());
  const std::string size = Widened(check.offset);
  Line("i32 d", id, " = 0;");
  Nested(Text("if (", index, " >= -", size, " && ", index, " < ", size, ")"), [&] {
    Line("d", id, " = i32(", index, " < 0 ? ", index, " + ", size, " : ", index, ");");
  });
  Nested(Text("else if (", Test(check.guards), " && RAISE())"), [&] {
    Line("fault[1] = ", check.bits, "u;");
    Line("fault[2] = u32(", index, ");");
    Line("fault[3] = u32(", index, " >> 32);");
  });
  values_[id] = Text("d", id);
}

std::string Shader::Widened(const SymInt& index) {
  return dialect_.Apply({MetaOp::Cast, DType::kI64, DType::kI32, {Index(index)}});
}

// As a value, a size may need all 64 bits, and then arrives in two halves.
std::string Shader::WideIndex(const SymInt& value) {
  const std::string wide = Type(DType::kI64);
  const SymInt base = value.Substitute([](const std::string& name) {
    return name.starts_with(kIndexPrefix) ? std::optional<SymInt>(0) : std::nullopt;
  });
  if (base.min() >= -kMaxIndex && base.max() <= kMaxIndex) return Widened(value);
  constexpr int64_t kHalf = int64_t{1} << 31;
  return fmt::format("{0}({1}) * 4294967296l + ({0}({2}) + 2147483648l) + {0}({3})", wide,
                     Index(FloorDiv(base, 2 * kHalf)), Index(Mod(base, 2 * kHalf) - kHalf),
                     Index(value - base));
}

std::string Shader::Load(const Instr& load) {
  std::string value = Text("b", load.buffer, "[", Index(load.offset), "]");
  if (load.dtype == DType::kBool) {
    value = Text("u32(", value, ") != 0u");
  } else if (StorageOf(load) != load.dtype) {
    value = Text(Type(load.dtype), "(", value, ")");
  }
  if (load.guards.empty()) return value;
  return Text(Test(load.guards), " ? ", value, " : ", Zero(load.dtype));
}

void Shader::StoreIf(const Instr& store, const std::string& condition,
                     const std::string& assignment) {
  std::string test = condition;
  if (!store.guards.empty()) test += Text(test.empty() ? "" : " && ", Test(store.guards));
  Line(test.empty() ? "" : Text("if (", test, ") "), assignment);
}

std::string Shader::WordsAt(const Instr& access, const Lanes& lanes) {
  NameCheckedIndices(access);
  const std::string words = dialect_.Words(access.buffer, kernel_.buffers[access.buffer].written,
                                           WordsFor(StorageOf(access), lanes.count));
  return Text(words, "[u32(", Index(access.offset), ") / ", lanes.count, "u]");
}

void Shader::LoadWords(InstrId id, const Lanes& lanes, const std::string& into) {
  const Instr& load = kernel_[id];
  const std::string assignment = Text(into, " = ", WordsAt(load, lanes), ";");
  if (!load.guards.empty()) Clear(into, WordsFor(StorageOf(load), lanes.count));
  StoreIf(load, "", assignment);
}

void Shader::Clear(const std::string& words, int count) { Line(words, " = u32x", count, "(0u);"); }

void Shader::LoadLanes(InstrId id, const Lanes& lanes) {
  const DType storage = StorageOf(kernel_[id]);
  const int words = WordsFor(storage, lanes.count);
  const int per_word = lanes.count / words;
  const int bits = 32 / per_word;
  Line("u32x", words, " w", id, ";");
  LoadWords(id, lanes, Text("w", id));
  values_[id] = Declare("v", id, lanes);
  for (int lane = 0; lane < lanes.count; ++lane) {
    const std::string word = Word(Text("w", id), words, lane / per_word);
    const int above = 32 - bits * (lane % per_word + 1);
    std::string value;
    if (per_word == 1) {
      value = Bitcast(storage, DType::kU32, word);
    } else if (storage == DType::kF16) {
      value = Text(above > 0 ? "low_half(" : "high_half(", word, ")");
    } else {
      value = Text("(", kernel_[id].dtype == DType::kI32 ? "i32(" : "(", word, " << ", above,
                   ") >> ", 32 - bits, ")", storage == DType::kBool ? " != 0u" : "");
    }
    Line("v", id, "[", lane, "] = ", value, ";");
  }
}

void Shader::Pack(DType storage, const std::string& array, int count, const std::string& words) {
  const int word_count = WordsFor(storage, count);
  const int per_word = count / word_count;
  const int bits = 32 / per_word;
  for (int word = 0; word < word_count; ++word) {
    std::vector<std::string> parts;
    for (int i = 0; i < per_word; ++i) parts.push_back(Text(array, "[", word * per_word + i, "]"));
    std::string value;
    if (per_word == 1) {
      value = Bitcast(DType::kU32, storage, parts[0]);
    } else if (storage == DType::kF16) {
      value = Text("pack_halves(", Join(parts), ")");
    } else {
      for (int i = 0; i < per_word; ++i)
        parts[i] = Text("(u32(", parts[i], ") & ", (1 << bits) - 1, "u) << ", i * bits);
      value = Join(parts, " | ");
    }
    Line(Word(words, word_count, word), " = ", value, ";");
  }
}

void Shader::StoreLanes(InstrId id, const Lanes& lanes, const std::string& condition) {
  const Instr& store = kernel_[id];
  Line("u32x", WordsFor(StorageOf(store), lanes.count), " w", id, ";");
  Pack(StorageOf(store), Text("v", id), lanes.count, Text("w", id));
  StoreIf(store, condition, Text(WordsAt(store, lanes), " = w", id, ";"));
}

std::string Shader::Declare(const std::string& prefix, InstrId id, const Lanes& lanes, int steps) {
  const Instr& instr = kernel_[id];
  const bool has_lanes = HasLanes(id, lanes);
  Line(dialect_.Variable(instr.kind == Kind::kCheckedIndex ? DType::kI32 : instr.dtype), " ",
       prefix, id, steps > 0 ? Text("[", steps, "]") : "",
       has_lanes ? Text("[", lanes.count, "]") : "", ";");
  return Text(prefix, id, steps > 0 ? "[step]" : "", has_lanes ? "[l]" : "");
}

std::string Shader::StartTotal(const std::string& prefix, InstrId id, const Lanes& lanes) {
  std::string total = Declare(prefix, id, lanes);
  ForLanesOf(id, lanes, [&] {
    Line(total, " = ", dialect_.Literal(kernel_[id].dtype, kernel_[id].bits), ";");
  });
  values_[id] = total;
  return total;
}

void Shader::Merge(InstrId id, const std::string& total, const std::string& part) {
  Line(total, " = ", Accumulate(kernel_[id], total, {part}, 1), ";");
}

// Kahan's method. An infinite total has lost nothing, though the formula would say NaN.
void Shader::MergeExactly(InstrId id, const std::string& total, const std::string& lost) {
  const DType dtype = kernel_[id].dtype;
  if (kernel_[id].op != MetaOp::Add || !IsFloat(dtype)) return Merge(id, total, ValueOf(id));
  Nested("", [&] {
    Line(dialect_.Variable(dtype), " term = ", ValueOf(id), " + ", lost, ";");
    Line(dialect_.Variable(dtype), " sum = ", total, " + term;");
    Line(lost, " = isinf(sum) ? ", Zero(dtype), " : term - (sum - ", total, ");");
    Line(total, " = sum;");
  });
}

void Shader::Bind(const Variables& variables) {
  for (const auto& [id, variable] : variables) values_[id] = variable;
}

std::string Shader::ValueOf(InstrId id) {
  const Instr& instr = kernel_[id];
  return instr.kind == Kind::kConstant ? dialect_.Literal(instr.dtype, instr.bits) : values_.at(id);
}

std::string Shader::Bitcast(DType to, DType from, const std::string& value) {
  return to == from ? value : dialect_.Apply({MetaOp::Bitcast, to, from, {value}});
}

std::string Shader::Share(const SharedArray& array) {
  if (std::ranges::count(shared_, array) == 0) shared_.push_back(array);
  return array.name;
}

void Shader::Limit(const SizeLimit& limit) {
  limit.Check(limit.size.min());
  if (limit.size.max() > limit.largest &&
      std::ranges::count(limits_, limit.size, &SizeLimit::size) == 0)
    limits_.push_back(limit);
}

void Shader::CountIterations(const SymInt& iterations) {
  // The rest are left for the loops that end blocks of steps, and those that merge totals.
  if (features().software)
    Limit({iterations, kSoftwareIterations * 7 / 8,
           "loop iterations in a thread of a software Vulkan device"});
}

Launch Shader::Finish(const SymInt& workgroups, int threads) {
  Launch launch = LaunchOf(kernel_);
  launch.sizes = sizes();
  launch.workgroup = {threads, 1, 1};
  const SymInt layers = Max(CeilDiv(workgroups, features().max_workgroups), 1);
  launch.grid = {CeilDiv(workgroups, layers), layers, 1};

  static constexpr char kElements[] = "elements in one tensor on a GPU";
  Limit({kernel_.CountOf(kernel_.all_axes() & ~kernel_.reduced_axes()), kMaxIndex, kElements});
  for (const KernelBuffer& buffer : kernel_.buffers) Limit({buffer.elements, kMaxIndex, kElements});
  launch.limits = limits_;
  launch.source = dialect_.Source(launch, shared_, text());
  return launch;
}

}  // namespace expander
