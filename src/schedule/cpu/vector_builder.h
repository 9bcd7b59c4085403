// Lowers a kernel's instructions with one axis laid across the lanes of vectors. Whatever does not
// vary along that axis stays a scalar. The loops around it are the nests' job.
#ifndef EXPANDER_SCHEDULE_CPU_VECTOR_BUILDER_H_
#define EXPANDER_SCHEDULE_CPU_VECTOR_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "kernel/body_builder.h"
#include "plan/machine.h"

namespace expander {

inline constexpr int kCacheLine = 64;

// As many as fill a register with the widest value that varies along `axis`.
int LanesFor(const Kernel& kernel, size_t axis, const InstructionSet& isa);
// The largest of 64, 32, ... 1 that surely divides `size`.
int64_t GranuleOf(const SymInt& size);

// A part of an axis, whose length is a multiple of `granule`.
struct VectorRange {
  SymInt begin;
  SymInt end;
  int64_t granule = 1;
  // Vectors to interleave, so that their latencies overlap.
  int copies = 1;
};

class VectorBuilder : public BodyBuilder {
 public:
  // A value to write to a place, as for staging, once a step has read all that it needs.
  struct Output {
    InstrId id;
    Expr place;
  };

  // Without a lane axis everything is scalar.
  VectorBuilder(const Kernel& kernel, std::optional<size_t> lane_axis, const InstructionSet& isa);

  // For a nest whose loops run along different axes.
  void SetLaneAxis(size_t axis, const InstructionSet& isa);
  int lanes() const { return lanes_; }
  const SymInt& lane_index() const { return lane_index_; }
  bool IsVector(InstrId id) const { return (kernel_[id].axes & lane_bit_) != 0; }
  // The vector that starts at `element`. As a place for staging, its index must grow by 1
  // along the lane axis.
  Expr VectorAt(const Expr& element) const { return element.As({element->type.dtype, lanes_}); }

  // Makes a load or store use such a place instead of its buffer.
  void Redirect(InstrId id, const Expr& place) { redirects_[id] = place; }
  const Expr& RedirectOf(InstrId id) const { return redirects_.at(id); }
  // Writes past the caches whenever the results would only push everything else out of them.
  void StreamLargeResults();
  // Asks for `count` elements of the buffer of a load or store, which need not exist.
  void Prefetch(const Instr& access, const SymInt& offset, int64_t count);
  // For a long array that is read once, in order, and at this step `count` elements from `first`
  // on.
  void PrefetchStream(const Expr& first, int64_t count);

  // Computes the scalars that `roots` need, then the vectors in a loop over `range`. A reduction
  // among them takes a step: in its place if it is a vector, else in its totals.
  void VectorLoop(const std::vector<InstrId>& roots, const VectorRange& range, Body each_step = {},
                  const std::vector<Output>& outputs = {});
  // A plain loop over `range`, in which `VectorOf` touches only the lanes that lie within it.
  void ForEachVector(const VectorRange& range, Body body);
  // The result of a reduction along the lanes, from its interleaved totals, which it overwrites.
  Expr MergeLanes(const Instr& reduction, const std::vector<Expr>& totals);
  // One vector of `root`, from scalars and the `known` vectors, to which it adds.
  Expr VectorOf(InstrId root, std::map<InstrId, Expr>& known);
  // Ends the kernel with its loop over the work items, which are the points of `items`.
  LoopKernel Finish(const std::vector<Axis>& items, Body body);

 private:
  // The lanes that an access may touch. `exact` is false if no such range describes its guards.
  struct ActiveLanes {
    Expr low;
    Expr high;
    Dims uniform_guards;
    bool exact = true;
    bool all = true;
  };

  void PassScalesAsArguments();
  void ForVectorsFrom(const Expr& counter, const VectorRange& range, Body body);
  SymInt Shifted(const SymInt& value, const SymInt& by) const;
  Expr Operand(InstrId id, int copy) const;
  std::optional<SymInt> LaneStride(const Instr& instr, const SymInt& value) const;
  ActiveLanes ActiveLanesOf(const Instr& instr, int copy) const;
  // `body` gets the offset and the guards, both for the lane `lane_`.
  void ForEachLane(const Instr& instr, int copy,
                   llvm::function_ref<void(const SymInt&, const Dims&)> body);

  void EmitVector(InstrId id, int copy);
  Expr CheckVector(InstrId id, int copy);
  Expr EvaluateVector(InstrId id, int copy);
  Expr LoadVector(const Instr& load, int copy);
  InstrId OnlyIndexAlongLanes(const Instr& load) const;
  void LookUpIfNear(const Instr& load, InstrId check, int copy, const Expr& raw, Body otherwise);
  void StoreVector(InstrId id, int copy);

  AxisSet lane_bit_ = 0;
  SymInt lane_index_;
  int lanes_ = 1;
  SymInt lane_;
  // In the tail of a loop: how many lanes are in range.
  Expr remaining_;
  // By instruction and copy, within one step of a loop.
  std::map<std::pair<InstrId, int>, Expr> vectors_;
  std::map<InstrId, Expr> redirects_;
  SymInt streams_;
};

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_CPU_VECTOR_BUILDER_H_
