#include "codegen/schedule.h"

namespace expander {

Launch LaunchOf(const Kernel& kernel) {
  Launch launch{.buffers = kernel.buffers, .checks = kernel.checks};
  for (const Instr& instr : kernel.instrs) {
    if (instr.kind == Instr::Kind::kApply) {
      launch.flops = launch.flops + kernel.CountOf(instr.axes) * (instr.op == MetaOp::Fma ? 2 : 1);
    } else if (instr.combines()) {
      launch.flops = launch.flops + kernel.CountOf(kernel.all_axes()) * std::ssize(instr.operands);
    }
  }
  return launch;
}

}  // namespace expander
