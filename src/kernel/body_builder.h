// Lowers a kernel's instructions to the loop IR, at the points where a schedule asks for them. What
// an instruction means is said here, once; the schedules add vectors and threads.
#ifndef EXPANDER_KERNEL_BODY_BUILDER_H_
#define EXPANDER_KERNEL_BODY_BUILDER_H_

#include <map>
#include <utility>
#include <vector>

#include "kernel/kernel.h"
#include "kernel/loop_builder.h"
#include "kernel/value_ranges.h"

namespace expander {

class BodyBuilder : public LoopBuilder {
 public:
  explicit BodyBuilder(const Kernel& kernel);

  const Kernel& kernel() const { return kernel_; }

  // A value is known until the scope in which it was computed or bound ends, or once it is staged.
  bool Knows(InstrId id) const { return values_[id].defined() || IsStaged(id); }
  Expr ValueOf(InstrId id) const { return values_[id].defined() ? values_[id] : PlaceOf(id); }
  void Bind(InstrId id, const Expr& value);
  // Those of `roots`, and of all that they need, that are not known.
  std::vector<InstrId> Missing(const std::vector<InstrId>& roots) const;

  // Staging lets a value outlive its loop, in registers, scratch or shared memory. Whatever
  // computes it writes it to `place`, and after `MarkStaged` whatever needs it reads it from there.
  void StageAt(InstrId id, const Expr& place) { stages_[id] = {place}; }
  void MarkStaged(InstrId id) { stages_.at(id).filled = true; }
  bool HasPlace(InstrId id) const { return stages_.contains(id); }
  const Expr& PlaceOf(InstrId id) const { return stages_.at(id).place; }
  void DropStages() { stages_.clear(); }

  // Where a reduction, scan or dot product takes its steps: one total for each interleaved copy.
  void AccumulateIn(InstrId id, std::vector<Expr> totals) { totals_[id] = std::move(totals); }

  // The buffer of a load or store, at `offset`.
  Expr ElementOf(const Instr& access, const SymInt& offset) const;

 protected:
  // Computes one instruction as a scalar. A store happens only where `condition` holds.
  void Emit(InstrId id, const Expr& condition = Always());
  // An index expression as an i64.
  virtual Expr IndexValue(const SymInt& index) const { return Converted(index, DType::kI64); }
  Expr Arithmetic(const Instr& instr, std::vector<Expr> operands) const;
  // Between a buffer's elements and values of the instruction's dtype.
  static Expr Decoded(const Instr& load, const Expr& elements);
  Expr Encoded(const Instr& store, const Expr& values) const;
  void CheckIndex(const Instr& check, const Expr& index, const Dims& guards, const Expr& into);
  // Brings the symbols of the staged indices that `instr` uses into scope.
  void NameCheckedIndices(const Instr& instr);
  bool IsStaged(InstrId id) const { return HasPlace(id) && stages_.at(id).filled; }
  const Expr& TotalOf(InstrId id, int copy) const { return totals_.at(id)[copy]; }

  const Kernel& kernel_;

 private:
  struct Stage {
    Expr place;
    bool filled = false;
  };

  std::vector<Stmt> Collect(Body body) override;
  Expr Evaluate(InstrId id);

  ValueRanges ranges_;
  // By buffer: where the part that the kernel works on starts.
  std::vector<Expr> bases_;
  std::vector<Expr> values_;
  // What each `Bind` replaced.
  std::vector<std::pair<InstrId, Expr>> shadowed_;
  std::map<InstrId, Stage> stages_;
  std::map<InstrId, std::vector<Expr>> totals_;
};

}  // namespace expander

#endif  // EXPANDER_KERNEL_BODY_BUILDER_H_
