// Tables of embeddings [rows, width]: bags of their rows, and the gradient of a look-up.
#include <cstdint>
#include <string>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// `rows` rows of `start`, of which row places[i] takes in values[i].
NodePtr Collected(const IrBuilder* ib, const SymInt& rows, const Attr& start, const NodePtr& places,
                  const NodePtr& values, const std::string& combine) {
  return ib->Scatter(ib->Full(ShapeWith(values, 0, rows), start, values->dtype()),
                     ib->Unsqueeze(places, 1), values, combine);
}

NodePtr Occurrences(const IrBuilder* ib, const SymInt& rows, const NodePtr& places) {
  return Collected(ib, rows, 0, places, ib->Full(places->shape(), 1, DType::kI64), "add");
}

// The row `padding` gets none. With `by_frequency`, a row gets the mean of its gradients.
REG_EXPANDER_FUNC("EmbeddingGrad")
    .Takes("dy, indices; rows, padding=-1, by_frequency=false")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto rows = ib->attr<SymInt>("rows");
      const auto padding = ib->attr<SymInt>("padding");
      const NodePtr indices = Flattened(ib, ib->Cast(ib->input(1), DType::kI64));
      NodePtr dy = ib->Reshape(FloatInput(ib), {indices->dim(0), ib->input(0)->dim(-1)});
      if (padding.max() >= 0) dy = ib->Select(ib->Unsqueeze(ib->Equal(indices, padding), 1), 0, dy);
      const NodePtr sums = Collected(ib, rows, 0, indices, dy, "add");
      if (!ib->attr<bool>("by_frequency")) return {sums};
      const NodePtr counts = ib->Maximum(Occurrences(ib, rows, indices), 1);
      return {sums / ib->Unsqueeze(ib->Cast(counts, dy->dtype()), 1)};
    });

// Bag b combines the rows indices[offsets[b]:offsets[b + 1]] other than `padding`, by "add", "mean"
// or "max"; an empty one gives zeros. Where there are more offsets than `bags`, the last is an end.
// Also gives each index's bag, each bag's size, and for "max" the row of each maximum.
REG_EXPANDER_FUNC("EmbeddingBag")
    .Takes(R"(table, indices, offsets, weights?; bags, combine="add", padding=-1)")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      RequireRank(FloatInput(ib), "a table", 2);
      RequireRank(ib->input(1), "indices", 1);
      RequireRank(ib->input(2), "offsets", 1);
      const auto combine = ChoiceOf(ib, "combine", {"add", "mean", "max"});
      const auto bags = ib->attr<SymInt>("bags");
      const NodePtr indices = ib->Cast(ib->input(1), DType::kI64);
      const SymInt& count = indices->dim(0);
      const NodePtr starts = Occurrences(ib, count + 1, ib->Cast(ib->input(2), DType::kI64));
      const NodePtr owners = ib->Cumulate(ib->Slice(starts, 0, 0, count), 0, "add") - 1;

      // What belongs to no bag goes to a spare one at the end, which is cut off.
      const NodePtr places =
          ib->Select(ib->Equal(indices, ib->attr<SymInt>("padding")), bags, owners);
      const auto real_bags = [&](const NodePtr& x) { return ib->Slice(x, 0, 0, bags); };
      NodePtr rows = ib->Gather(ib->input(0), indices, 0);
      if (ib->has_input(3))
        rows = rows * ib->Unsqueeze(WithShape(ib, ib->input(3), "weights", {count}), 1);
      const NodePtr sizes = real_bags(Occurrences(ib, bags + 1, places));
      if (combine != "max") {
        NodePtr y = real_bags(Collected(ib, bags + 1, 0, places, rows, "add"));
        if (combine == "mean")
          y = y / ib->Unsqueeze(ib->Cast(ib->Maximum(sizes, 1), y->dtype()), 1);
        return {y, owners, sizes};
      }
      const NodePtr maxima = Collected(ib, bags + 1, -kInfinity, places, rows, "max");
      const NodePtr wins = ib->Equal(rows, ib->Gather(maxima, places, 0));
      const NodePtr turns = ib->Select(wins, IndexAlong(ib, rows, 0), count);
      const NodePtr first = real_bags(Collected(ib, bags + 1, count, places, turns, "min"));
      return {ib->Select(ib->Unsqueeze(sizes > 0, 1), real_bags(maxima), 0), owners, sizes,
              ib->Gather(ib->Pad(indices, {0}, {1}, 0), first, 0)};
    });

}  // namespace
}  // namespace expander
