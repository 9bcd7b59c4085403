// The meta-ops that combine elements in terms of simpler ones, for a target that lacks some.
#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "expanders/support/axes.h"
#include "expanders/support/matrices.h"
#include "expanders/support/sliding_window.h"

namespace expander {
namespace {

// How elements combine: by the name that `Scatter` and `Cumulate` use.
struct Combination {
  std::string_view name;
  const char* pairwise;
  const char* reduction;
  double identity;

  NodePtr Identity(const IrBuilder* ib, const NodePtr& x) const {
    return ib->Scalar(identity, x->dtype());
  }
  NodePtr Reduce(const IrBuilder* ib, const NodePtr& x, int64_t axis) const {
    return ib->Apply(reduction, {x}, {{"axis", axis}});
  }
};

constexpr auto kCombinations = std::to_array<Combination>({
    {"add", "Add", "ReduceSum", 0},
    {"mul", "Mul", "ReduceProd", 1},
    {"max", "Maximum", "ReduceMax", -kInfinity},
    {"min", "Minimum", "ReduceMin", kInfinity},
});

const Combination& CombinationNamed(std::string_view name) {
  return *std::ranges::find_if(kCombinations, [&](const Combination& each) {
    return each.name == name || each.reduction == name;
  });
}

// ---- Reductions ----

// Applies `reduce` to the operand with its reduced axes merged into a last one, which that drops or
// leaves with size 1.
template <typename Reduce>
NodePtrList OverLastAxis(const IrBuilder* ib, const Reduce& reduce) {
  const auto& x = ib->input(0);
  const auto axes = ib->attr<ShapeVector>("axis");
  ShapeVector perm;
  Dims kept;
  Dims shape;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      perm.push_back(axis);
      shape.push_back(kept.emplace_back(x->dim(axis)));
    } else if (ib->attr<bool>("keepdims")) {
      shape.emplace_back(1);
    }
  }
  perm.insert(perm.end(), axes.begin(), axes.end());
  const NodePtr moved = ib->Transpose(x, perm);
  const NodePtr rows =
      ib->Reshape(moved, Joined({kept, {Product(DimsFrom(moved, std::ssize(kept)))}}));
  return {ib->Reshape(reduce(rows), shape)};
}

REG_EXPANDER_FUNC("ReduceSum").SetBody(BODYFUNC(ib) {
  return OverLastAxis(ib, [ib](const NodePtr& rows) {
    return ib->MatMul(AsMatrix(ib, rows, rows->rank() - 1),
                      Filled(ib, {rows->dim(-1), 1}, 1, rows->dtype()));
  });
});

// For integers -x would not reverse the order: the lowest is its own negative.
NodePtrList OfMirrorImage(const IrBuilder* ib, const char* op) {
  const auto mirrored = [](const NodePtr& x) { return IsFloat(x->dtype()) ? -x : -x - 1; };
  return {mirrored(ib->Apply(op, {mirrored(ib->input(0))}, ib->attrs()))};
}

REG_EXPANDER_FUNC("ReduceMax").SetBody(BODYFUNC(ib) { return OfMirrorImage(ib, "ReduceMin"); });
REG_EXPANDER_FUNC("ReduceMin").SetBody(BODYFUNC(ib) { return OfMirrorImage(ib, "ReduceMax"); });

// A fixed length is halved until one element is left; any other is walked by a loop.
NodePtrList PairByPair(const DefaultIrBuilder* ib) {
  const Combination& combination = CombinationNamed(ib->name());
  const auto combined = [&](const NodePtr& a, const NodePtr& b) {
    return ib->Apply(combination.pairwise, {a, b});
  };
  return OverLastAxis(ib, [&](NodePtr rows) {
    const NodePtr identity = combination.Identity(ib, rows);
    const NodePtr start = ib->BroadcastTo(identity, DimsBefore(rows, -1));
    if (rows->dim(-1) == 0) return start;
    if (!rows->dim(-1).is_constant()) {
      const auto trip = [&](const NodePtrList& state) -> NodePtrList {
        return {state[1], combined(state[2], ib->Gather(rows, state[0], -1))};
      };
      return ib->Loop(ib->Scalar(rows->dim(-1), DType::kI64), ib->Scalar(true, DType::kBool),
                      {start}, trip)[0];
    }
    NodePtr odd_ones;
    for (int64_t n = rows->dim(-1).constant(); n > 1; n /= 2) {
      if (n % 2 == 1) {
        const NodePtr last = ib->Slice(rows, -1, n - 1, n);
        odd_ones = odd_ones ? combined(odd_ones, last) : last;
      }
      rows = combined(ib->Slice(rows, -1, 0, n / 2), ib->Slice(rows, -1, n / 2, n / 2 * 2));
    }
    return odd_ones ? combined(rows, odd_ones) : rows;
  });
}

REG_EXPANDER_FUNC("ReduceProd").ComputeInF32().SetBody(PairByPair);
REG_EXPANDER_FUNC("ReduceSum").AsAlternative("pairwise").ComputeInF32().SetBody(PairByPair);
REG_EXPANDER_FUNC("ReduceMax").AsAlternative("pairwise").SetBody(PairByPair);
REG_EXPANDER_FUNC("ReduceMin").AsAlternative("pairwise").SetBody(PairByPair);

// ---- Contractions ----

REG_EXPANDER_FUNC("MatMul").SetBody(BODYFUNC(ib) {
  return {ib->MatMul(Factor(ib, 0), Factor(ib, 1))};
});

REG_EXPANDER_FUNC("MatMul").AsAlternative("sum of products").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->ReduceSum(ib->Unsqueeze(Factor(ib, 0), -1) * ib->Unsqueeze(Factor(ib, 1), -3), -2,
                        false)};
});

// Each window becomes a column, which the filters of its group multiply.
REG_EXPANDER_FUNC("Conv").SetBody(BODYFUNC(ib) {
  const auto& w = ib->input(1);
  const auto groups = ib->attr<int64_t>("groups");
  const int64_t rank = w->rank() - 2;
  NodePtr x = SlidingWindow::Read(ib, DimsFrom(w, 2)).Padded(ib, ib->input(0), 0);
  ShapeVector perm = AxesBetween(0, 2 + 2 * rank);
  for (int64_t i = 0; i < rank; ++i) {
    x = ib->Unfold(x, i - rank, w->dim(2 + i), ib->attr<ShapeVector>("strides")[i],
                   ib->attr<ShapeVector>("dilations")[i]);
    perm[2 + i] = 3 + 2 * i;
    perm[2 + rank + i] = 2 + 2 * i;
  }
  x = ib->Transpose(x, perm);
  const Dims positions = DimsFrom(x, -rank);
  const SymInt depth = Product(DimsFrom(w, 1));
  const NodePtr columns = ib->Reshape(x, {x->dim(0), groups, depth, Product(positions)});
  const NodePtr filters = ib->Reshape(w, {groups, FloorDiv(w->dim(0), groups), depth});
  return {ib->Reshape(ib->MatMul(filters, columns), Joined({{x->dim(0), w->dim(0)}, positions}))};
});

// ---- Scans, sorts and scatters. Most take memory that grows with the square of a length. ----

// After each step, an element covers twice as many of those before it.
REG_EXPANDER_FUNC("Cumulate").ComputeInF32().SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  const auto axis = ib->attr<int64_t>("axis");
  if (!x->dim(axis).is_constant()) return ib->Decline("the length is not fixed");
  const Combination& combination = CombinationNamed(ib->attr<std::string>("combine"));
  for (int64_t reach = 1; reach < x->dim(axis).constant(); reach *= 2) {
    x = ib->Apply(combination.pairwise,
                  {PadAlong(ib, x, axis, reach, -reach, combination.Identity(ib, x)), x});
  }
  return {x};
});

REG_EXPANDER_FUNC("Cumulate").AsAlternative("masked").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto axis = ib->attr<int64_t>("axis");
  const Combination& combination = CombinationNamed(ib->attr<std::string>("combine"));
  const NodePtr terms = ib->Unsqueeze(x, axis);
  const NodePtr later = IndexAlong(ib, terms, axis + 1) > ib->Unsqueeze(IndexAlong(ib, x, axis), 1);
  return {combination.Reduce(ib, ib->Select(later, combination.Identity(ib, x), terms), axis + 1)};
});

// An element's place is the number of those that come before it.
REG_EXPANDER_FUNC("ArgSort").SetBody(BODYFUNC(ib) {
  const auto axis = ib->attr<int64_t>("axis");
  const NodePtr x = ib->MoveAxis(ib->input(0), axis, -1);
  const auto below = [&](const NodePtr& a, const NodePtr& b) {
    return IsFloat(x->dtype()) ? (a < b) | (ib->IsNan(b) & ~ib->IsNan(a)) : a < b;
  };
  const auto beats = [&](const NodePtr& a, const NodePtr& b) {
    return ib->attr<bool>("descending") ? below(b, a) : below(a, b);
  };
  const NodePtr own = ib->Unsqueeze(x, -1);
  const NodePtr other = ib->Unsqueeze(x, -2);
  const NodePtr index = ib->Iota(x->dim(-1));
  const NodePtr own_index = ib->Unsqueeze(index, -1);
  const NodePtr precedes = beats(other, own) | (~beats(own, other) & (index < own_index));
  const NodePtr place = ib->ReduceSum(ib->Cast(precedes, DType::kI64), -1, true);
  return {ib->MoveAxis(ib->ReduceSum(ib->Select(ib->Equal(place, index), own_index, 0), -2, false),
                       -1, axis)};
});

REG_EXPANDER_FUNC("TensorScatterAdd").SetBody(BODYFUNC(ib) {
  return {ib->Scatter(ib->input(0), ib->input(1), ib->input(2), "add")};
});

REG_EXPANDER_FUNC("Scatter").SetBody(BODYFUNC(ib) {
  if (ib->attr<std::string>("combine") != "add") return ib->Decline("it does not add");
  return {ib->TensorScatterAdd(ib->input(0), ib->input(1), ib->input(2))};
});

// Compares the row that each update goes to with every row.
REG_EXPANDER_FUNC("Scatter").AsAlternative("compared").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const int64_t depth = ib->input(1)->dim(-1).constant();
  const NodePtr indices =
      AsMatrix(ib, ib->Cast(ib->input(1), DType::kI64), ib->input(1)->rank() - 1);
  const NodePtr rows = AsMatrix(ib, x, depth);
  const NodePtr updates = ib->Reshape(ib->input(2), {indices->dim(0), rows->dim(1)});
  NodePtr goal = ib->Full({indices->dim(0), 1}, 0, DType::kI64);
  for (int64_t i = 0; i < depth; ++i) {
    const NodePtr index = ib->Slice(indices, 1, i, i + 1);
    goal = goal * x->dim(i) + ib->Select(index < 0, index + x->dim(i), index);
  }
  const NodePtr row = ib->Iota(rows->dim(0));
  const NodePtr hits = ib->Equal(goal, row);

  const auto combine = ib->attr<std::string>("combine");
  if (combine == "assign") {
    const NodePtr writer = ib->Select(hits, IndexAlong(ib, hits, 0) + rows->dim(0), row);
    const NodePtr last = ib->Maximum(ib->ReduceMax(writer, 0, false), row);
    return {ib->Reshape(ib->Gather(ib->Concat({rows, updates}, 0), last, 0), x->shape())};
  }
  const Combination& combination = CombinationNamed(combine);
  const NodePtr terms =
      ib->Select(ib->Unsqueeze(hits, 2), ib->Unsqueeze(updates, 1), combination.Identity(ib, x));
  return {ib->Reshape(ib->Apply(combination.pairwise, {rows, combination.Reduce(ib, terms, 0)}),
                      x->shape())};
});

}  // namespace
}  // namespace expander
