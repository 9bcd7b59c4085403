// The kernel IR: one loop nest over an expression DAG. It says what to compute, and each backend's
// schedule decides how the loops map onto its machine.
#ifndef EXPANDER_KERNEL_KERNEL_H_
#define EXPANDER_KERNEL_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "expander/meta_op.h"
#include "fusion/access.h"
#include "plan/launch.h"

namespace expander {

using InstrId = int32_t;

// Values are bool, i32, u32, i64, u64, f32 or f64. Narrower dtypes have been lowered to these.
struct Instr {
  enum class Kind {
    kConstant,  // `bits`.
    kIndex,     // `offset`, as an i64.
    kTest,      // Whether all `guards` are at least 0.
    // An element-wise `op`. Integers wrap. Divisors are never 0 or -1, shift counts are below the
    // width, and a float that is cast to an integer is in range. No cast is to or from bool. A cast
    // with `to_half` rounds an f32 to f16's precision. Maximum(a, b) is `b > a || isnan(b) ? b :
    // a`.
    kApply,
    // Gives `symbol` the value of the i64 operand, plus the size `offset` if it is negative. An
    // index out of range gives 0, and if `guards` hold it is reported as the kernel's fault number
    // `bits`. It has no value; whatever uses the symbol lists it as a further operand.
    kCheckedIndex,
    // The element of `buffer` at `offset`, converted. Where `guards` fail it is 0, and no memory
    // may be touched.
    kLoad,
    kStore,   // Of the first operand, converted, where `guards` hold.
    kReduce,  // Combines the operand over every reduced axis by `op`, starting from `bits`.
    kScan,    // As `kReduce`, but gives the running value at each step.
    // The sum over every reduced axis of the two operands' product. If it has a `symbol`, it is the
    // first product of a chain, and sums over that axis alone, which is no other reduction's.
    // With `of_words`, each term is the four products of a u32's bytes by an i32's signed ones.
    kDot,
  };

  Kind kind = Kind::kConstant;
  DType dtype = DType::kUnknown;
  MetaOp op = MetaOp::Add;
  // They come earlier in the kernel.
  std::vector<InstrId> operands;
  uint64_t bits = 0;
  bool to_half = false;
  bool of_words = false;
  // A position in `Kernel::buffers`.
  int buffer = -1;
  SymInt offset;
  Dims guards;
  SymInt symbol;
  // The axes along which it varies. `Tidy` works them out.
  AxisSet axes = 0;

  bool combines() const { return kind == Kind::kReduce || kind == Kind::kDot; }
  bool accumulates() const { return combines() || kind == Kind::kScan; }
  // Of a load or store: whether it uses an index that is read from data.
  bool gathers() const { return operands.size() > (kind == Kind::kStore ? 1 : 0); }
  friend bool operator==(const Instr&, const Instr&) = default;
};

struct Kernel {
  // No extent is the constant 1, but any may be 0 or 1 when the kernel runs.
  std::vector<Axis> axes;
  std::vector<KernelBuffer> buffers;
  std::vector<Instr> instrs;
  std::vector<IndexCheck> checks;
  // Set for scans and scatters: the reduced axes must run one step at a time, in order, and a load
  // must see the stores of earlier steps. Different points of the parallel axes never meet.
  bool ordered = false;

  const Instr& operator[](InstrId id) const { return instrs[id]; }
  InstrId size() const { return static_cast<InstrId>(instrs.size()); }
  AxisSet all_axes() const { return axes.empty() ? 0 : ~AxisSet{0} >> (64 - axes.size()); }
  AxisSet reduced_axes() const { return AxesThatAre(axes, true); }
  AxisSet parallel_axes() const { return AxesThatAre(axes, false); }
  // The positions of a set of axes, outermost first; the axes themselves; and how many points they
  // span.
  std::vector<size_t> AxesIn(AxisSet set) const;
  std::vector<Axis> AxesOf(AxisSet set) const;
  SymInt CountOf(AxisSet set) const { return PointsOf(axes, set); }
  std::vector<InstrId> AllOf(Instr::Kind kind) const;
  std::vector<InstrId> Stores() const { return AllOf(Instr::Kind::kStore); }
  // The kDot, or -1. A kernel that has one has no other reduction, unless it is a `Chain`'s.
  InstrId FindDot() const;
  // Whether a store varies along the reduced axes.
  bool StoresTerms() const;
  // Arithmetic operations in all.
  SymInt Flops() const;
  std::string ToString() const;
};

// The offsets and the guards of all instructions.
template <typename Visit>
void ForEachIndexExpression(Kernel& kernel, const Visit& visit) {
  for (Instr& instr : kernel.instrs) {
    visit(instr.offset);
    for (SymInt& guard : instr.guards) visit(guard);
  }
}

// Whether the op gives a bool for numbers.
bool IsTest(MetaOp op);
// A constant's `Instr::bits` as a number.
std::string NumberText(DType dtype, uint64_t bits);

// Drops the instructions and buffers that no store needs, orders the axes by their strides in
// memory (parallel ones first, the innermost last), and merges those that are walked as one.
void Tidy(Kernel& kernel);
// Drops what `roots` do not need, but leaves the axes alone. Returns each instruction's new number.
std::vector<InstrId> Compact(Kernel& kernel, const std::vector<InstrId>& roots);

// `roots` and all that they need, in order. The search does not enter where `stop` holds.
std::vector<InstrId> Needed(const Kernel& kernel, const std::vector<InstrId>& roots,
                            const std::function<bool(InstrId)>& stop = {});

// One loop over the reduced axes, which needs the results of the loops before it.
struct Phase {
  // What does not vary along the reduced axes and is now ready, stores included.
  std::vector<InstrId> before;
  // What the loop is for: reductions, and stores that vary along the reduced axes. May be empty.
  std::vector<InstrId> sinks;
};
std::vector<Phase> PhasesOf(const Kernel& kernel);

// A symbolic size's stand-in, for choices that must be made before it is known.
int64_t Typical(const SymInt& size);

}  // namespace expander

#endif  // EXPANDER_KERNEL_KERNEL_H_
