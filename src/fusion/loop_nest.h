// A group while it grows: its axes, and the accesses that are waiting for their producers.
#ifndef EXPANDER_FUSION_LOOP_NEST_H_
#define EXPANDER_FUSION_LOOP_NEST_H_

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "fusion/fusion.h"

namespace expander {

// An access, and what has happened to it on its way from a member.
struct Read {
  Access access;
  // Whether an element may be read more than once, other than by a plain broadcast.
  bool repeats = false;
  bool feeds_product = false;
  // Inlined nodes passed.
  int depth = 0;
};

class LoopNest {
 public:
  Group group;
  std::map<ValueId, std::vector<Read>> reads;
  // Until a chain has inlined its first product: how many values it will read by then.
  size_t reads_to_come = 0;
  bool has_product = false;
  bool checks_indices = false;
  int reductions = 0;
  // Whether it computes a constant.
  bool constant = false;

  // Its results, and its record of a bad index.
  size_t WrittenTensors() const {
    return std::ranges::count(group.members, true, &Group::Member::stored) +
           (checks_indices ? 1 : 0);
  }
  AxisSet Axes(bool reduced) const { return AxesThatAre(group.axes, reduced); }
  SymInt CountOf(AxisSet axes) const { return PointsOf(group.axes, axes); }
  // The reduced or the parallel axes as an index into `sizes`, which hold as many elements.
  Dims IndexInto(const Dims& sizes, bool reduced) const;
  void MakeReduced(AxisSet axes);
  // Whether it is a chain, and the access moves both with the keys and with another axis that the
  // queries have. Such a value is as large as the scores of a head.
  bool SpansScores(const Access& access) const;

  void AddRead(ValueId value, Read read);
  // Splits axes until no read of `value` divides one evenly, so that a reshape costs no division.
  void SplitAxesFor(ValueId value);

 private:
  bool SplitAxisFor(const SymInt& index);
  void Split(size_t axis, const SymInt& factor);
};

}  // namespace expander

#endif  // EXPANDER_FUSION_LOOP_NEST_H_
