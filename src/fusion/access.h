// Index arithmetic: which elements of its operands an op reads for one element of its result.
#ifndef EXPANDER_FUSION_ACCESS_H_
#define EXPANDER_FUSION_ACCESS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "expander/graph.h"
#include "expander/meta_op.h"

namespace expander {

// One loop of a loop nest.
struct Axis {
  SymInt index;
  SymInt extent;
  // Whether elements are combined along it. The other axes may run in parallel.
  bool reduced = false;
};

// Bit `i` stands for axis `i` of a nest.
using AxisSet = uint64_t;
inline AxisSet AxisBit(size_t axis) { return AxisSet{1} << axis; }
AxisSet AxesThatAre(const std::vector<Axis>& axes, bool reduced);
SymInt PointsOf(const std::vector<Axis>& axes, AxisSet set = ~AxisSet{0});

// Loop indices are symbols that start with this, which no size of a graph may.
inline constexpr char kIndexPrefix = '\x01';
SymInt NewIndex(const SymInt& extent);
// Adds an axis for each size but 1, and returns the index that they make.
Dims AddAxes(std::vector<Axis>& axes, const Dims& sizes, bool reduced);
bool UsesIndex(const SymInt& value);
// With every loop index at 0.
SymInt WithoutIndices(const SymInt& value);
// The operands of a sum or a product, if `value` is of that kind; else itself.
Dims PartsOf(const SymInt& value, SymInt::Kind kind);

struct Access {
  // One per dimension, in terms of loop indices.
  Dims index;
  // The element is needed only where each of these is at least 0, and exists only there.
  Dims guards;

  friend bool operator==(const Access&, const Access&) = default;
};

// The sizes that a reduction, MatMul or Conv combines over. Empty for other ops.
Dims InnerSizes(const Graph& graph, const Operation& node);

// `inner` indexes `InnerSizes`; for a Gather's first operand it is the one index read from the
// second. Nothing if the operand is provably not read.
std::optional<Access> OperandAccess(const Graph& graph, const Operation& node, size_t operand,
                                    const Access& at, const Dims& inner);

SymInt Linearize(const Dims& index, const Dims& shape);
Dims Delinearize(SymInt position, const Dims& shape);

// The shortest runs of dimensions that hold equally many elements, as pairs of where they end.
std::vector<std::pair<size_t, size_t>> MatchingRuns(const Dims& a, const Dims& b);
// The index in `to` of the element that has `index` in `from`.
Dims ReshapeIndex(const Dims& index, const Dims& from, const Dims& to);

SymInt Replace(const SymInt& value, const SymInt& symbol, const SymInt& by);
// How much `value` grows with `index`, if it does so evenly.
std::optional<SymInt> StrideOf(const SymInt& value, const SymInt& index);

// The axes that `index` uses, if they run over each element of `shape` exactly once.
std::optional<AxisSet> CoveringAxes(const Dims& index, const Dims& shape,
                                    const std::vector<Axis>& axes);

}  // namespace expander

#endif  // EXPANDER_FUSION_ACCESS_H_
