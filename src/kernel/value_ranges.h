// Bounds on a kernel's f32 values, which spare it the tests for cases that cannot arise.
#ifndef EXPANDER_KERNEL_VALUE_RANGES_H_
#define EXPANDER_KERNEL_VALUE_RANGES_H_

#include <limits>
#include <vector>

#include "kernel/kernel.h"

namespace expander {

class ValueRanges {
 public:
  explicit ValueRanges(const Kernel& kernel);

  // Whether it is a Minimum or Maximum with a constant that never wins.
  bool IsIdleClamp(const Instr& instr) const;
  // Whether it is a Div whose operands are far from both 0 and infinity.
  bool IsTameQuotient(const Instr& instr) const;

 private:
  // Holds wherever the value is not NaN.
  struct Range {
    double low = -std::numeric_limits<double>::infinity();
    double high = std::numeric_limits<double>::infinity();
  };

  Range RangeOf(const Instr& instr) const;
  bool IsTame(InstrId id) const;

  const Kernel& kernel_;
  std::vector<Range> ranges_;
};

}  // namespace expander

#endif  // EXPANDER_KERNEL_VALUE_RANGES_H_
