// From a fused group to the kernel IR.
#ifndef EXPANDER_KERNEL_LOWERING_H_
#define EXPANDER_KERNEL_LOWERING_H_

#include <vector>

#include "fusion/fusion.h"
#include "kernel/kernel.h"
#include "kernel/layout.h"
#include "plan/launch.h"

namespace expander {

// One kernel, but for a scatter, which copies first, and a concatenation of very many operands.
std::vector<Kernel> Lower(const Graph& graph, const Group& group, const Layouts& layouts,
                          const Buffers& buffers, const GroupLimits& limits = {});

}  // namespace expander

#endif  // EXPANDER_KERNEL_LOWERING_H_
