// The order in which an op's expanders are tried, and what the steps of one cost.
#ifndef EXPANDER_DRIVER_CANDIDATES_H_
#define EXPANDER_DRIVER_CANDIDATES_H_

#include <cstddef>
#include <span>
#include <vector>

#include "driver/trace.h"
#include "emitter/registration.h"
#include "expander/target.h"

namespace expander {

struct Candidate {
  const Registration* way = nullptr;
  // Its 16-bit operands are widened to f32.
  bool widen = false;
  // Only candidates of one tier compete on cost. A later tier serves where all of them fail.
  int tier = 0;
  // A plain formula where guarded ones are wanted.
  bool last_resort = false;
  // In the registry's order.
  size_t position = 0;
};

// Where only types are wanted, forms and second tries without widening are left out.
std::vector<Candidate> CandidatesFor(const Call& call, const Expanders& expanders,
                                     const Target& target, bool typing);

struct Cost {
  // Guarded steps beat any that are not.
  bool has_last_resort = false;
  // 0 on a target that does not weigh its ops.
  double total = 0;
  // The same, with no regard to sizes.
  double weight = 0;
  size_t steps = 0;

  // A near tie goes to `earlier`.
  bool Beats(const Cost& earlier) const;
  // Whether another way may be worth trying.
  bool IsBeatable() const;
};

// Of those of `steps` that `results` need.
Cost CostOf(std::span<Step> steps, const NodePtrList& results, const Target& target);

}  // namespace expander

#endif  // EXPANDER_DRIVER_CANDIDATES_H_
