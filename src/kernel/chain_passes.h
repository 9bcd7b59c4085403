// The rewritings that a `Chain` goes through as it is made.
#ifndef EXPANDER_KERNEL_CHAIN_PASSES_H_
#define EXPANDER_KERNEL_CHAIN_PASSES_H_

#include <vector>

#include "kernel/chain.h"
#include "kernel/kernel_builder.h"

namespace expander {

// Builds a kernel from another one, instruction by instruction.
class KernelCopy : public KernelBuilder {
 public:
  KernelCopy(const Kernel& source, Kernel& copy) : KernelBuilder(copy), source_(source) {
    copy = source;
    copy.instrs.clear();
  }

  // The copy of an instruction, or what stands for it.
  InstrId operator[](InstrId id) const { return copies_[id]; }
  // The next instruction, with the copies of its operands.
  Instr Next() const {
    Instr instr = source_.instrs[copies_.size()];
    for (InstrId& operand : instr.operands) operand = copies_[operand];
    return instr;
  }
  void StandsForNext(InstrId id) { copies_.push_back(id); }

 private:
  const Kernel& source_;
  std::vector<InstrId> copies_;
};

// Makes integer arithmetic on positions into index expressions, and its comparisons into guards.
// Those need no 64-bit values, and a schedule can tell where they hold.
Kernel WithFoldedIndices(const Kernel& kernel);

// Sets `Chain::rescaling`, if all that waits for a maximum are sums of its exponentials.
void RescaleIfPossible(Chain& chain, const Kernel& exponential);

}  // namespace expander

#endif  // EXPANDER_KERNEL_CHAIN_PASSES_H_
