// From the kernel IR to launches.
#ifndef EXPANDER_CODEGEN_SCHEDULE_H_
#define EXPANDER_CODEGEN_SCHEDULE_H_

#include <vector>

#include "codegen/kernel.h"
#include "expander/target.h"
#include "plan/launch.h"

namespace expander {

// A launch with the kernel's buffers, checks and count of operations.
Launch LaunchOf(const Kernel& kernel);

// A backend's way from the kernel IR to source text.
class Schedule {
 public:
  virtual ~Schedule() = default;
  // What the graph is expanded to first.
  virtual Target target() const = 0;
  // May add temporaries to `buffers`. Throws `Unsupported` for what the device cannot do.
  virtual std::vector<Launch> Print(Kernel kernel, Buffers& buffers) const = 0;
};

}  // namespace expander

#endif  // EXPANDER_CODEGEN_SCHEDULE_H_
