// A running error analysis. Operations that IEEE defines add no error to exact operands, since
// every backend must round them alike.
#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "audit/ulp.h"
#include "interpreter/evaluate.h"
#include "ir/meta_op_table.h"
#include "support/status.h"
#include "testing/graphs.h"
#include "testing/random_graph.h"

namespace expander {
namespace {

using Operands = std::vector<BoundedValue>;

Tensor EvaluateOp(const std::string& op, const std::vector<Tensor>& operands, const Attrs& attrs) {
  if (const auto meta = MetaOpNamed(op)) return Evaluate(*meta, operands, attrs);
  GraphBuilder builder;
  std::vector<ValueId> inputs;
  for (const Tensor& x : operands) {
    inputs.push_back(builder.Input(Text("x", inputs.size()), x.dtype(), *x.type().shape));
  }
  builder.Output("y", builder.Op(op, inputs, attrs));
  return RunOn(Backend::kInterp, ValueOrThrow(builder.Build()), operands).front();
}

Tensor Tabulate(const ShapeVector& shape, const std::function<double(int64_t)>& element) {
  Tensor tensor(DType::kF64, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.SetDouble(i, element(i));
  return tensor;
}

double LargestIn(const Tensor& tensor) {
  double largest = 0;
  for (const double value : tensor.ToDoubles()) largest = std::max(largest, std::abs(value));
  return largest;
}

bool IsExact(const BoundedValue& x) { return LargestIn(x.bound) == 0; }

// One node, whose result is a float.
class Analysis {
 public:
  Analysis(const std::string& op, const Operands& operands, const Attrs& attrs,
           const Tensor& result)
      : op_(op), operands_(operands), attrs_(attrs), result_(result) {}

  Tensor Bound() const {
    static const std::set<std::string> row_wise = {"Softmax",        "LogSoftmax", "LayerNorm",
                                                   "RMSNorm",        "ReduceMean", "ReduceL2",
                                                   "ReduceLogSumExp"};
    if (row_wise.contains(op_)) return RowWise();
    const std::optional<MetaOp> meta = MetaOpNamed(op_);
    const OpClass op_class = meta ? InfoOf(*meta).op_class : OpClass::kElementwise;
    if (op_class == OpClass::kView || op_class == OpClass::kSelection || op_ == "Select") {
      return Moved(op_, attrs_);
    }
    if (op_class == OpClass::kElementwise) return Elementwise();
    if (op_ == "ReduceMax" || op_ == "ReduceMin") {
      return operands_[0].value.size() > 0 ? Moved("ReduceMax", attrs_) : Tabulate(shape(), Zero);
    }
    return Multilinear();
  }

 private:
  static double Zero(int64_t /*position*/) { return 0; }
  const ShapeVector& shape() const { return result_.shape(); }
  double Ulp(int64_t i) const { return UlpAt(result_.GetDouble(i), result_.dtype()); }
  // Of the precision in which sums are accumulated.
  double WorkingEpsilon() const {
    return LimitsOf(result_.dtype() == DType::kF64 ? DType::kF64 : DType::kF32).epsilon;
  }

  // The op in f64, on `change(operand number, value, bound)` for each float operand.
  Tensor InF64(const std::string& op, const Attrs& attrs,
               const std::function<double(size_t, double, double)>& change) const {
    std::vector<Tensor> changed;
    for (const BoundedValue& x : operands_) {
      const auto element = [&](int64_t i) {
        return change(changed.size(), x.value.GetDouble(i), x.bound.GetDouble(i));
      };
      changed.push_back(IsFloat(x.value.dtype()) ? Tabulate(x.value.shape(), element) : x.value);
    }
    return EvaluateOp(op, changed, attrs);
  }

  Tensor Moved(const std::string& op, const Attrs& attrs) const {
    return InF64(op, attrs, [](size_t, double, double bound) { return bound; });
  }

  // The op's own error in ULP, of a backend and of the reference together.
  double OwnUlps(int64_t i) const {
    static const std::set<std::string> exact = {"Abs",   "Neg",     "Add",     "Sub",
                                                "Mul",   "Maximum", "Minimum", "Floor",
                                                "Round", "Rem",     "Cast",    "Relu"};
    if (exact.contains(op_)) return 0;
    // For an activation, the condition number is at most about the logarithm of the result.
    const double condition = 1 + 2 * std::abs(std::log(std::abs(result_.GetDouble(i)) + 1e-300));
    return 1 + 8 * (MetaOpNamed(op_) ? 1 : condition) * WorkingEpsilon() /
                   LimitsOf(result_.dtype()).epsilon;
  }

  // Over so small a box of operands, the largest change is at a corner.
  Tensor Elementwise() const {
    Tensor bound = Tabulate(shape(), [&](int64_t i) { return OwnUlps(i) * Ulp(i); });
    const auto add = [&](const Tensor& more, double factor) {
      for (int64_t i = 0; i < bound.size(); ++i) {
        bound.SetDouble(i, bound.GetDouble(i) + factor * more.GetDouble(i));
      }
    };
    // The product may be rounded on its own.
    if (op_ == "Fma") add(Magnitude(/*with_bounds=*/true), WorkingEpsilon());
    if (std::ranges::all_of(operands_, IsExact)) return bound;

    const Attrs attrs = op_ == "Cast" ? Attrs{{"dst_type", DType::kF64}} : attrs_;
    const Tensor centre = InF64(op_, attrs, [](size_t, double value, double) { return value; });
    Tensor change(DType::kF64, shape());
    for (size_t corner = 0; corner < size_t{1} << operands_.size(); ++corner) {
      const Tensor moved = InF64(op_, attrs, [&](size_t k, double value, double radius) {
        return (corner >> k & 1) != 0 ? value + 2 * radius : value - 2 * radius;
      });
      for (int64_t i = 0; i < change.size(); ++i) {
        const double distance = std::abs(moved.GetDouble(i) - centre.GetDouble(i));
        Require(std::isfinite(distance), "an operand is too close to a pole");
        change.SetDouble(i, std::max(change.GetDouble(i), distance + Ulp(i)));
      }
    }
    add(change, 1);
    return bound;
  }

  Tensor Magnitude(bool with_bounds) const {
    return InF64(op_, attrs_, [&](size_t, double value, double bound) {
      return std::abs(value) + (with_bounds ? bound : 0);
    });
  }

  // Sums and products grow with the magnitude of each operand, and round once for each term.
  Tensor Multilinear() const {
    const Tensor low = Magnitude(/*with_bounds=*/false);
    const Tensor high = Magnitude(/*with_bounds=*/true);
    const Tensor terms = InF64(op_ == "ReduceProd" ? "ReduceSum" : op_, attrs_,
                               [](size_t, double, double) { return 1; });
    const bool sequential = InfoOf(*MetaOpNamed(op_)).op_class == OpClass::kSequential;
    const double epsilon = sequential ? LimitsOf(result_.dtype()).epsilon : WorkingEpsilon();
    Require(op_ != "ReduceProd" || LargestIn(terms) <= 9, "a long product may overflow on the way");
    return Tabulate(shape(), [&](int64_t i) {
      return high.GetDouble(i) * (1 + (2 + terms.GetDouble(i)) * epsilon) - low.GetDouble(i) +
             Ulp(i);
    });
  }

  // With an epsilon of 1/4 in the norms, no row of a Jacobian here adds up to more than `slope`.
  Tensor RowWise() const {
    const BoundedValue& x = operands_[0];
    const double spread = op_ == "ReduceL2" ? std::sqrt(static_cast<double>(x.value.size())) : 2;
    const double slope = spread * (2 + LargestIn(result_));
    const double noise = LargestIn(x.bound) + 8 * WorkingEpsilon() * (1 + LargestIn(x.value));
    return Tabulate(shape(), [&](int64_t i) { return slope * noise + Ulp(i); });
  }

  const std::string& op_;
  const Operands& operands_;
  const Attrs& attrs_;
  const Tensor& result_;
};

BoundedValue EvaluateOrThrow(const std::string& op, const Operands& operands, const Attrs& attrs) {
  std::vector<Tensor> values;
  for (const BoundedValue& x : operands) values.push_back(x.value);
  const Tensor result = EvaluateOp(op, values, attrs);
  if (!IsFloat(result.dtype()) || op == "Floor" || op == "Round" || op == "Rem") {
    Require(std::ranges::all_of(operands, IsExact), "a step function needs exact operands");
  }
  if (!IsFloat(result.dtype())) return {result, Tensor(DType::kF64, result.shape())};

  const Tensor bound = Analysis(op, operands, attrs, result).Bound();
  for (int64_t i = 0; i < result.size(); ++i) {
    const double size = std::abs(result.GetDouble(i));
    Require(size == 0 || (1e-15 < size && size < 3e4), "the result may overflow or flush");
    Require(bound.GetDouble(i) < 0.05 * (1 + size), "the bound would hide a fault");
  }
  return {result, bound};
}

}  // namespace

std::optional<BoundedValue> EvaluateWithBound(const std::string& op, const Operands& operands,
                                              const Attrs& attrs) {
  const auto result = Catching([&] { return EvaluateOrThrow(op, operands, attrs); });
  return result.ok() ? std::optional(*result) : std::nullopt;
}

}  // namespace expander
