// Reductions, contractions, scans, sorts and scatters.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <type_traits>
#include <utility>

#include "interpreter/evaluate.h"
#include "ir/arg_sort.h"
#include "ir/combiners.h"

namespace expander {
namespace {

// `T` is double for floats and int64_t for integers.
template <typename T>
class Combining {
 public:
  explicit Combining(Evaluation& e)
      : e_(e), x_(e.operands.front()), combiner_(CombinerOf(e.op, e.attrs)) {}

  void Run() {
    switch (e_.op) {
      case MetaOp::MatMul:
        return MatMul();
      case MetaOp::Conv:
        return Conv();
      case MetaOp::Cumulate:
        return Cumulate();
      case MetaOp::ArgSort:
        e_.result = ArgSort(x_, e_.attr<int64_t>("axis"), e_.attr<bool>("descending"));
        return;
      case MetaOp::TensorScatterAdd:
      case MetaOp::Scatter:
        return Scatter();
      default:
        return Reduce();
    }
  }

 private:
  static constexpr bool kFloat = std::is_same_v<T, double>;

  static T Get(const Tensor& tensor, int64_t i) {
    if constexpr (kFloat) {
      return tensor.GetDouble(i);
    } else {
      return tensor.GetInt(i);
    }
  }

  void Set(int64_t i, T value) {
    if constexpr (kFloat) {
      e_.result.SetDouble(i, value);
    } else {
      e_.result.SetInt(i, value);
    }
  }

  T Apply(MetaOp op, T a, T b) const {
    if constexpr (kFloat) {
      return FloatOp(op, a, b);
    } else {
      return IntOp(op, x_.dtype(), a, b);
    }
  }

  T AddProduct(T sum, T a, T b) const { return Apply(MetaOp::Add, sum, Apply(MetaOp::Mul, a, b)); }
  T Identity() const { return Get(IdentityOf(combiner_, x_.dtype()), 0); }

  // Calls `visit(first, step, count)` for each line of elements along the op's axis.
  template <typename Visit>
  void ForEachLine(const Visit& visit) const {
    const auto axis = e_.attr<int64_t>("axis");
    ShapeVector lines = x_.shape();
    const int64_t count = std::exchange(lines[axis], 1);
    const int64_t step =
        std::reduce(lines.begin() + axis, lines.end(), int64_t{1}, std::multiplies());
    ForEachIndex(lines, [&](int64_t /*line*/, const ShapeVector& index) {
      visit(PositionIn(x_.shape(), index), step, count);
    });
  }

  void Reduce() {
    ShapeVector kept = x_.shape();
    for (const int64_t axis : e_.attr<ShapeVector>("axis")) kept[axis] = 1;
    std::vector<T> totals(e_.result.size(), Identity());
    ForEachIndex(x_.shape(), [&](int64_t i, const ShapeVector& index) {
      T& total = totals[PositionIn(kept, index)];
      total = Apply(combiner_, total, Get(x_, i));
    });
    for (int64_t i = 0; i < e_.result.size(); ++i) Set(i, totals[i]);
  }

  void MatMul() {
    const Tensor& y = e_.operands[1];
    const bool transpose_a = e_.attr<bool>("transpose_a");
    const bool transpose_b = e_.attr<bool>("transpose_b");
    const int64_t depth = x_.shape().end()[transpose_a ? -2 : -1];
    const int64_t a_step = transpose_a ? x_.shape().back() : 1;
    const int64_t b_step = transpose_b ? 1 : y.shape().back();
    ShapeVector first;
    ForEachIndex(e_.result.shape(), [&](int64_t i, const ShapeVector& index) {
      // Where the row or column starts: the other of the last two indices is 0.
      const auto start = [&](const Tensor& operand, int64_t line, bool last) {
        first = index;
        first.end()[-1] = last ? line : 0;
        first.end()[-2] = last ? 0 : line;
        return PositionIn(operand.shape(), first);
      };
      const int64_t a = start(x_, index.end()[-2], transpose_a);
      const int64_t b = start(y, index.end()[-1], !transpose_b);
      T sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum = AddProduct(sum, Get(x_, a + k * a_step), Get(y, b + k * b_step));
      }
      Set(i, sum);
    });
  }

  void Conv() {
    const Tensor& w = e_.operands[1];
    const auto strides = e_.attr<ShapeVector>("strides");
    const auto dilations = e_.attr<ShapeVector>("dilations");
    const auto pads = e_.attr<ShapeVector>("pads_before");
    const int64_t filters_per_group = w.shape()[0] / e_.attr<int64_t>("groups");
    const ShapeVector filter(w.shape().begin() + 1, w.shape().end());
    ShapeVector source;
    ForEachIndex(e_.result.shape(), [&](int64_t i, const ShapeVector& index) {
      T sum = 0;
      source = index;
      ForEachIndex(filter, [&](int64_t k, const ShapeVector& tap) {
        source[1] = index[1] / filters_per_group * filter[0] + tap[0];
        bool inside = true;
        for (size_t axis = 0; axis < strides.size(); ++axis) {
          const int64_t at =
              index[axis + 2] * strides[axis] + tap[axis + 1] * dilations[axis] - pads[axis];
          inside &= at >= 0 && at < x_.shape()[axis + 2];
          source[axis + 2] = at;
        }
        sum = AddProduct(sum, inside ? Get(x_, PositionIn(x_.shape(), source)) : 0,
                         Get(w, index[1] * (w.size() / w.shape()[0]) + k));
      });
      Set(i, sum);
    });
  }

  void Cumulate() {
    const T identity = Identity();
    ForEachLine([&](int64_t first, int64_t step, int64_t count) {
      T total = identity;
      for (int64_t i = first; i < first + count * step; i += step) {
        total = Apply(combiner_, total, Get(x_, i));
        Set(i, total);
      }
    });
  }

  // Each update is rounded to the dtype as it lands.
  void Scatter() {
    const Tensor& indices = e_.operands[1];
    const Tensor& updates = e_.operands[2];
    for (int64_t i = 0; i < x_.size(); ++i) CopyElement(e_.result, i, x_, i);
    const int64_t depth = indices.shape().back();
    const int64_t slice =
        std::reduce(x_.shape().begin() + depth, x_.shape().end(), int64_t{1}, std::multiplies());
    for (int64_t i = 0; i < updates.size(); ++i) {
      int64_t target = 0;
      for (int64_t axis = 0; axis < depth; ++axis) {
        const int64_t size = x_.shape()[axis];
        target = target * size + CheckedIndex(indices, i / slice * depth + axis, size);
      }
      target = target * slice + i % slice;
      if (combiner_ == MetaOp::Assign) {
        CopyElement(e_.result, target, updates, i);
      } else {
        Set(target, Apply(combiner_, Get(e_.result, target), Get(updates, i)));
      }
    }
  }

  Evaluation& e_;
  const Tensor& x_;
  MetaOp combiner_;
};

}  // namespace

void EvaluateCombining(Evaluation& e) {
  if (IsFloat(e.operands.front().dtype())) {
    Combining<double>(e).Run();
  } else {
    Combining<int64_t>(e).Run();
  }
}

}  // namespace expander
