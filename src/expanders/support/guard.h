// Checks on data, for rules that only the run can find broken.
#ifndef EXPANDER_EXPANDERS_SUPPORT_GUARD_H_
#define EXPANDER_EXPANDERS_SUPPORT_GUARD_H_

#include "expander/ir_builder.h"

namespace expander {

// `x`, but the run fails if the bool scalar `fault` holds: every backend checks an index.
inline NodePtr Unless(const IrBuilder* ib, const NodePtr& fault, const NodePtr& x) {
  return ib->Gather(ib->Unsqueeze(x, 0), ib->Cast(fault, DType::kI64), 0);
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_GUARD_H_
