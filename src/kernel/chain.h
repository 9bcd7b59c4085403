// A kernel with two products and arithmetic along the rows between them, and the passes that ready
// it for a schedule. The parts are named after attention, the best-known chain:
//
//   scores = sum over depth of query * key;  weights = any function of a row of scores;
//   result = sum over keys of weights * value
#ifndef EXPANDER_KERNEL_CHAIN_H_
#define EXPANDER_KERNEL_CHAIN_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "fusion/fusion.h"
#include "kernel/kernel.h"
#include "kernel/loop_ir.h"

namespace expander {

struct Chain {
  // Lets the two phases of a softmax take turns, a block of keys at a time. `top` is then a running
  // maximum, and when it moves on from `previous`, the second phase's totals so far are multiplied
  // by `factor`. A schedule gives `previous` its value.
  struct Rescaling {
    InstrId top;
    InstrId previous;
    InstrId factor;
    // What the second phase sums multiples of, and its logarithm.
    InstrId power;
    InstrId exponent;
  };

  // `exponential` is a kernel that stores the f32 exponential of its one load.
  Chain(const Kernel& lowered, const Group::Chain& axes, const Kernel& exponential);

  InstrId query() const { return kernel[scores].operands[0]; }
  InstrId key() const { return kernel[scores].operands[1]; }
  InstrId weights() const { return kernel[result].operands[0]; }
  InstrId value() const { return kernel[result].operands[1]; }
  // The rounding of the scores to f16, if nothing else uses them; otherwise the scores.
  InstrId ScoresAsUsed() const;
  // The parallel axes but `columns`: those that share their keys and values, and the others.
  AxisSet RowAxes() const;
  AxisSet BatchAxes() const { return kernel.parallel_axes() & ~AxisBit(columns) & ~RowAxes(); }
  bool VariesWithKeys(InstrId id) const { return (kernel[id].axes & AxisBit(keys)) != 0; }

  // The reductions along the keys, each phase needing those before it. `result` ends the last.
  std::vector<std::vector<InstrId>> Phases() const;
  // What a phase computes for each key: the terms of its reductions, and `weights` in the last.
  std::vector<InstrId> RootsOf(const std::vector<InstrId>& phase) const;
  // For each phase, the values that it hands to later ones. `scores` is at hand from the start.
  std::vector<std::vector<InstrId>> Handovers() const;
  // Whether one walk over the keys does it all.
  bool IsOnePass() const { return rescaling || Phases().size() == 1; }

  // Makes `Rescaling::power` an `Exp`, which a GPU computes quickly but only roughly.
  void UseNativeExponential();
  // Drops what is not needed, and renumbers the members below.
  void Compact();

  SymInt Flops() const;
  std::string ToString() const;

  Kernel kernel;
  // Positions in `kernel.axes`.
  size_t keys = 0;
  size_t depth = 0;
  size_t columns = 0;
  InstrId scores = -1;
  InstrId result = -1;
  std::optional<Rescaling> rescaling;
  // The keys that one point of the batch axes walks.
  SymInt first_key;
  SymInt end_key;
};

// What keeps a machine busy.
struct Occupancy {
  int64_t rows_per_worker;
  int64_t workers;
  // Fewer do not repay a worker of their own.
  int64_t least_keys;
};
struct KeySplit {
  // Combines the totals of the parts, and does the rest.
  Kernel combiner;
  SymInt parts;

  // Keeps a loop nest of the combiner from running for sizes that give a single part.
  LoopKernel WhereNeeded(LoopKernel loops) const;
};
// Where the rows may be too few for the machine, as in decoding, and the chain takes one pass,
// shares the keys out along a new batch axis.
std::optional<KeySplit> SplitKeys(Chain& chain, const Occupancy& occupancy, Buffers& buffers,
                                  const GroupLimits& limits = {});

}  // namespace expander

#endif  // EXPANDER_KERNEL_CHAIN_H_
