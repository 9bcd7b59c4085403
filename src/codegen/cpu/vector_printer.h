// Prints a kernel's instructions as C, with one axis laid across the lanes of vectors. Whatever
// does not vary along that axis stays a scalar. The loop nests around it are the schedules' job.
#ifndef EXPANDER_CODEGEN_CPU_VECTOR_PRINTER_H_
#define EXPANDER_CODEGEN_CPU_VECTOR_PRINTER_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "codegen/cpu/c_dialect.h"
#include "codegen/printer.h"
#include "codegen/schedule.h"

namespace expander {

// As many as fill a register with the widest value that varies along `axis`.
int LanesFor(const Kernel& kernel, size_t axis, const InstructionSet& isa);

// Whether a load or store is contiguous along `cross` instead of along `lane`.
bool LiesAcross(const Instr& access, const Axis& lane, const Axis& cross);
inline constexpr int64_t kSquareSide = 64;

class VectorPrinter {
 public:
  // Where a vector value is kept, so that it outlives the sweep that computes it.
  struct Place {
    std::string array;
    // In elements. Its stride along the lane axis is 1, and whole vectors fit.
    SymInt offset;
  };

  // A part of the lane axis, whose length is a multiple of `granule`.
  struct Range {
    SymInt begin;
    SymInt end;
    int64_t granule = 1;
    // Vectors to interleave, so that their latencies overlap.
    int copies = 1;
  };

  // At most `kSquareSide` elements of the cross axis by as many of the lane axis.
  struct Square {
    Axis cross;
    Range down;
    Range along;
  };

  // Without a lane axis everything is scalar.
  VectorPrinter(const Kernel& kernel, std::optional<size_t> lane_axis, const InstructionSet& isa);

  Printer& out() { return out_; }
  CDialect& dialect() { return dialect_; }
  int lanes() const { return lanes_; }
  bool IsVector(InstrId id) const { return (kernel_[id].axes & lane_bit_) != 0; }

  // A loop index of the schedule's own, which is printed as `name`.
  SymInt Variable(const std::string& name, const SymInt& extent);
  // Like `Printer::Nested`. The scalars printed inside are forgotten after it.
  void Scope(const std::string& head, const std::function<void()>& body);
  void For(const Axis& axis, const std::function<void()>& body);
  void For(const SymInt& index, const Range& range, int step, const std::function<void()>& body);
  // The loop over the work items, which are the points of `axes`, the last one fastest.
  void ForEachItem(const std::vector<Axis>& axes, const std::function<void()>& body);
  // Declares `axes`' indices as the digits of `position`.
  void Decode(const std::vector<Axis>& axes, const std::string& position);
  // Sets aside memory of the thread, and returns its name.
  std::string Scratch(DType dtype, const SymInt& elements);

  // The same for a few vectors, which the compiler may keep in registers.
  std::string Local(DType dtype, int64_t elements);

  // The next sweep that computes the value writes it to `place`, and later ones read it from there.
  void KeepAt(InstrId id, Place place) { places_[id] = std::move(place); }
  // Says that the value has been put in its place, or for a scalar in the variable `v<id>`.
  void MarkComputed(InstrId id) { states_[id] = IsVector(id) ? State::kPlaced : State::kInScope; }
  // Makes an access that lies across the lanes use a turned copy of the square instead. `Turn`
  // fills that copy before a load, or writes it out after a store.
  void Redirect(InstrId id, const Square& square);
  void Turn(InstrId id, const Square& square);
  // Writes past the caches whenever the results would only push everything else out of them.
  void StreamLargeResults();

  // Prints the scalars that `roots` need, then a loop over `range` for the vectors. A reduction
  // among them takes a step: in its place, or else in the variables `a<id>_<copy>`.
  void Sweep(const std::vector<InstrId>& roots, const Range& range,
             const std::function<void()>& each_step = {});
  // A loop over `range`, in which `body` is printed once.
  void ForEachVector(const Range& range, const std::function<void()>& body);
  std::string AtPlace(DType dtype, const Place& place, int copy = 0);

  // Asks for `count` elements of the buffer of a load or store, which need not exist.
  void Prefetch(const Instr& access, const SymInt& offset, int64_t count);

  Launch Finish(const SymInt& items);

 private:
  enum class State { kPending, kInScope, kPlaced };
  // The lanes that an access may touch. `exact` is false if no such range describes its guards.
  struct Lanes {
    std::string low;
    std::string high;
    Dims uniform_guards;
    bool exact = true;
    bool all = true;
  };

  SymInt Shifted(const SymInt& value, const SymInt& by) const;
  std::string Name(InstrId id, int copy) const;
  std::string Value(InstrId id, int copy, bool as_vector);
  std::optional<SymInt> LaneStride(const Instr& instr, const SymInt& value) const;
  Lanes LanesOf(const Instr& instr, int copy);
  // `statement` gets the offset and the guards' test, both for lane `l`.
  void ForEachLane(
      const Instr& instr, int copy,
      const std::function<std::string(const std::string&, const std::string&)>& statement);

  std::string Redirected(InstrId id, int copy);
  void Print(InstrId id, int copy);
  void PrintScalar(InstrId id);
  void PrintVectorLoad(InstrId id, int copy);
  void PrintVectorStore(InstrId id, int copy);
  void PrintStep(InstrId id, int copy);
  std::string CheckedIndex(const Instr& instr, const std::string& value, const std::string& test);

  const Kernel& kernel_;
  const InstructionSet& isa_;
  CDialect dialect_;
  Printer out_;
  AxisSet lane_bit_ = 0;
  SymInt lane_index_;
  int lanes_ = 1;
  SymInt lane_;
  // Whether only the first `n` lanes are in range.
  bool partial_ = false;
  std::vector<State> states_;
  std::map<InstrId, Place> places_;
  std::map<InstrId, Place> redirects_;
  SymInt stream_condition_;
  SymInt scratch_bytes_;
  int scratch_count_ = 0;
};

}  // namespace expander

#endif  // EXPANDER_CODEGEN_CPU_VECTOR_PRINTER_H_
