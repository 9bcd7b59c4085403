// Scopes, sweeps and the kernel's frame.
#include "codegen/cpu/vector_printer.h"

#include <algorithm>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "support/strings.h"

namespace expander {

int LanesFor(const Kernel& kernel, size_t axis, const InstructionSet& isa) {
  const bool wide = std::ranges::any_of(kernel.instrs, [&](const Instr& instr) {
    return BitWidth(instr.dtype) == 64 && ((instr.axes & AxisBit(axis)) != 0 || instr.combines());
  });
  return isa.vector_bytes / (wide ? 8 : 4);
}

VectorPrinter::VectorPrinter(const Kernel& kernel, std::optional<size_t> lane_axis,
                             const InstructionSet& isa)
    : kernel_(kernel),
      isa_(isa),
      dialect_(isa),
      out_(kernel, dialect_),
      states_(kernel.instrs.size()) {
  if (!lane_axis) return;
  lane_bit_ = AxisBit(*lane_axis);
  lane_index_ = kernel.axes[*lane_axis].index;
  lanes_ = LanesFor(kernel, *lane_axis, isa);
  lane_ = Variable("l", lanes_);
}

SymInt VectorPrinter::Variable(const std::string& name, const SymInt& extent) {
  SymInt symbol = NewIndex(extent);
  out_.Name(symbol, name);
  return symbol;
}

void VectorPrinter::Scope(const std::string& head, const std::function<void()>& body) {
  const std::vector<State> before = states_;
  out_.Nested(head, body);
  for (size_t id = 0; id < states_.size(); ++id) {
    if (states_[id] == State::kInScope) states_[id] = before[id];
  }
}

void VectorPrinter::For(const Axis& axis, const std::function<void()>& body) {
  For(axis.index, {0, axis.extent}, 1, body);
}

void VectorPrinter::For(const SymInt& index, const Range& range, int step,
                        const std::function<void()>& body) {
  const std::string i = out_.Index(index);
  Scope(Text("for (i64 ", i, " = ", out_.Index(range.begin), "; ", i, " < ", out_.Index(range.end),
             "; ", i, " += ", step, ")"),
        body);
}

void VectorPrinter::Decode(const std::vector<Axis>& axes, const std::string& position) {
  std::string rest = position;
  for (size_t i = axes.size(); i-- > 0;) {
    const std::string extent = out_.Index(Max(axes[i].extent, 1));
    out_.Line("i64 ", out_.Index(axes[i].index), " = ", rest, i > 0 ? " % " + extent : "", ";");
    rest += " / " + extent;
  }
}

void VectorPrinter::ForEachItem(const std::vector<Axis>& axes, const std::function<void()>& body) {
  for (InstrId id = 0; id < kernel_.size(); ++id) {
    const auto ready = [&](InstrId operand) { return states_[operand] == State::kInScope; };
    if (kernel_[id].axes != 0 || kernel_[id].combines() ||
        !std::ranges::all_of(kernel_[id].operands, ready))
      continue;
    if (kernel_[id].kind != Instr::Kind::kStore) PrintScalar(id);
  }
  Decode(axes, "begin");
  Scope("for (i64 item = begin; item < end; ++item)", [&] {
    body();
    // Counting like an odometer saves the divisions.
    for (const Axis& axis : llvm::reverse(axes)) {
      const std::string i = out_.Index(axis.index);
      out_.Line("if (++", i, " < ", out_.Index(axis.extent), ") continue;");
      out_.Line(i, " = 0;");
    }
  });
}

std::string VectorPrinter::Scratch(DType dtype, const SymInt& elements) {
  const DType element = dtype == DType::kBool ? DType::kI32 : dtype;
  std::string name = Text("t", scratch_count_++);
  out_.Line(element, "* ", name, " = (", element, "*)(scratch + ", out_.Index(scratch_bytes_),
            ");");
  scratch_bytes_ =
      scratch_bytes_ + CeilDiv(elements * static_cast<int64_t>(ByteSize(element)), 64) * 64;
  return name;
}

std::string VectorPrinter::Local(DType dtype, int64_t elements) {
  std::string name = Text("t", scratch_count_++);
  out_.Line(dtype == DType::kBool ? DType::kI32 : dtype, " ", name, "[", elements,
            "] __attribute__((aligned(64)));");
  return name;
}

std::string VectorPrinter::AtPlace(DType dtype, const Place& place, int copy) {
  return Text("(*(", dialect_.Type(dtype, lanes_), "*)(", place.array, " + ",
              out_.Index(Shifted(place.offset, int64_t{copy} * lanes_)), "))");
}

void VectorPrinter::ForEachVector(const Range& range, const std::function<void()>& body) {
  For(lane_index_, range, lanes_, body);
}

void VectorPrinter::Sweep(const std::vector<InstrId>& roots, const Range& range,
                          const std::function<void()>& each_step) {
  const auto done = [&](InstrId id) { return states_[id] != State::kPending; };
  const bool lanes_combine = (kernel_.reduced_axes() & lane_bit_) != 0;
  std::vector<InstrId> vectors;
  for (const InstrId id : Needed(kernel_, roots, done)) {
    if (done(id)) continue;
    if (IsVector(id) || (kernel_[id].combines() && lanes_combine)) {
      vectors.push_back(id);
    } else {
      PrintScalar(id);
    }
  }
  if (vectors.empty()) return;

  const std::string i = out_.Index(lane_index_);
  const std::string end = out_.Index(range.end);
  const auto step = [&](int copies) {
    if (each_step && !partial_) each_step();
    for (const InstrId id : vectors) {
      for (int copy = 0; copy < copies; ++copy) Print(id, copy);
    }
  };
  const int width = range.copies * lanes_;
  out_.Nested("", [&] {
    out_.Line("i64 ", i, " = ", out_.Index(range.begin), ";");
    const SymInt length = range.end - range.begin;
    if (length.min() >= width && length.max() < 2 * int64_t{width}) {
      out_.Nested("", [&] { step(range.copies); });
      out_.Line(i, " += ", width, ";");
    } else if (length.max() >= width) {
      out_.Nested(Text("for (; ", i, " + ", width, " <= ", end, "; ", i, " += ", width, ")"),
                  [&] { step(range.copies); });
    }
    if (range.granule % width == 0) return;
    partial_ = range.granule % lanes_ != 0;
    out_.Nested(Text("for (; ", i, " < ", end, "; ", i, " += ", lanes_, ")"), [&] {
      if (partial_) out_.Line("const i64 n = index_min(", end, " - ", i, ", ", lanes_, ");");
      step(1);
    });
    partial_ = false;
  });
  for (const InstrId id : vectors) {
    const bool accumulates = kernel_[id].combines() || kernel_[id].kind == Instr::Kind::kScan;
    if (places_.contains(id) && !accumulates) states_[id] = State::kPlaced;
  }
}

void VectorPrinter::StreamLargeResults() {
  constexpr int64_t kLargeBytes = int64_t{24} << 20;
  SymInt bytes;
  for (const KernelBuffer& buffer : kernel_.buffers) {
    if (buffer.written)
      bytes = bytes + buffer.elements * static_cast<int64_t>(ByteSize(buffer.dtype));
  }
  stream_condition_ = IsLess(kLargeBytes, bytes);
}

void VectorPrinter::Prefetch(const Instr& access, const SymInt& offset, int64_t count) {
  const bool writes = access.kind == Instr::Kind::kStore;
  const auto line = static_cast<int64_t>(64 / ByteSize(kernel_.buffers[access.buffer].dtype));
  // A line that is about to be streamed must stay out of the caches.
  out_.Nested(
      writes && stream_condition_ != 0 ? Text("if (!", out_.Index(stream_condition_), ")") : "",
      [&] {
        for (int64_t ahead = 0; ahead < count; ahead += line) {
          out_.Line("__builtin_prefetch(b", access.buffer, " + ", out_.Index(offset + ahead),
                    writes ? ", 1, 3);" : ", 0, 2);");
        }
      });
}

Launch VectorPrinter::Finish(const SymInt& items) {
  Launch launch = LaunchOf(kernel_);
  launch.sizes = out_.sizes();
  launch.grid[0] = items;
  launch.scratch_bytes = scratch_bytes_;
  std::string parameters;
  std::string arguments;
  for (size_t i = 0; i < kernel_.buffers.size(); ++i) {
    const KernelBuffer& buffer = kernel_.buffers[i];
    parameters += Text(buffer.written ? "" : "const ", dialect_.Element(buffer.dtype),
                       "* restrict b", i, ", ");
    arguments += Text("buffers[", i, "], ");
  }
  for (size_t i = 0; i < launch.sizes.size(); ++i) {
    parameters += Text("i64 s", i, ", ");
    arguments += Text("sizes[", i, "], ");
  }
  // Streamed stores are not ordered with those that tell another thread that the work is done.
  const bool fence = stream_condition_ != 0 && isa_.is_x86();
  launch.source = Text(dialect_.Prelude(), "\nINLINE void run(", parameters,
                       "i64 begin, i64 end, char* restrict scratch, i64* restrict fault) {\n",
                       out_.text(), fence ? "  __asm__ volatile(\"sfence\" ::: \"memory\");\n" : "",
                       "}\n\nvoid kernel(void* const* buffers, const i64* sizes, i64 begin, i64 "
                       "end, char* scratch, i64* fault) {\n  run(",
                       arguments, "begin, end, scratch, fault);\n}\n");
  return launch;
}

}  // namespace expander
