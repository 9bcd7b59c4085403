// Sweeps the element-wise functions on every path. Each test records its worst errors, from which
// scripts/document_accuracy.py makes the tables in the docs.
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <numbers>
#include <numeric>
#include <string>
#include <vector>

#include "audit/sweep.h"
#include "audit/ulp.h"
#include "expanders/accuracy_references.h"
#include "ir/dtype_table.h"
#include "testing/paths.h"

namespace expander {
namespace {

using reference::Bound;
using reference::Real;

EXPANDER_PATH_SUITE(Accuracy);

// Kernels are so much faster than the interpreter that they can afford more.
int64_t SampleCount() {
  const bool compiled = Accuracy::IsBackend() && Accuracy::GetParam() != "interp";
  return NumberFromEnvironment("EXPANDER_SWEEP_SAMPLES", compiled ? 20000 : 5000);
}

// Drawn values of every kind, then each place where a formula changes case, with its neighbours.
std::vector<double> Samples(DType dtype, uint64_t seed) {
  using enum Sweep::Kind;
  Sweep sweep(seed);
  std::vector<double> values;
  const auto append = [&](const Tensor& tensor) {
    for (const double value : tensor.ToDoubles()) values.push_back(value);
  };
  const int64_t share = SampleCount() / 40;
  append(sweep.Draw(kEdges, dtype, {400}));
  append(sweep.Draw(kAnySize, dtype, {8 * share}));
  for (int i = 0; i < 12; ++i) append(sweep.Draw(kOrdinary, dtype, {share}));
  append(RandomTensor(dtype, {14 * share}, seed, -1.5, 1.5));
  for (const double exponent : RandomTensor(DType::kF64, {4 * share}, seed, -24, 24).ToDoubles()) {
    values.push_back(std::exp2(exponent));
  }
  // Next to a multiple of pi/2, all the leading bits of a reduction cancel.
  for (const double turns : RandomTensor(DType::kI64, {2 * share}, seed, 1, 64000).ToDoubles()) {
    values.push_back(turns * std::numbers::pi / 2);
  }
  const auto [epsilon, smallest, largest] = LimitsOf(dtype);
  for (const double edge :
       {0.5, 0.625, 1.0, 4.0, 13.0, 28.0, 252.898208618, 52516.4335938, std::log(largest),
        std::log(largest) + std::numbers::ln2, smallest * epsilon, smallest / 3}) {
    for (int step = -2; step <= 2; ++step) {
      values.insert(values.end(),
                    {edge + step * UlpAt(edge, dtype), -edge + step * UlpAt(edge, dtype)});
    }
  }
  return values;
}

Tensor Arguments(DType dtype, uint64_t seed = 1) {
  if (!IsHalf(dtype)) {
    const std::vector<double> values = Samples(dtype, seed);
    return Tensor::FromDoubles(dtype, {std::ssize(values)}, values);
  }
  std::vector<uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  Tensor every_value(dtype, {std::ssize(patterns)});
  std::memcpy(every_value.mutable_data(), patterns.data(), every_value.byte_size());
  return every_value;
}

// A GPU may read a subnormal f32, which a subnormal bf16 becomes, as 0.
bool MayBeFlushed(double x, DType dtype) {
  const bool on_gpu = Accuracy::GetParam() == "vulkan" || Accuracy::GetParam() == "metal";
  return on_gpu && dtype != DType::kF16 && x != 0 && std::abs(x) < LimitsOf(dtype).smallest_normal;
}

class WorstError {
 public:
  explicit WorstError(DType dtype) : dtype_(dtype) {}

  double ulp() const { return ulp_; }

  void Note(double ulp, double actual, Real expected, const std::vector<double>& arguments) {
    if (ulp <= ulp_) return;
    ulp_ = ulp;
    where_ = Text("at ", arguments, ": ", actual, " for ", static_cast<double>(expected));
  }

  void Check(std::string_view name, double bound) const {
    testing::Test::RecordProperty(Text(name, "/", dtype_), Text(ulp_));
    EXPECT_LE(ulp_, bound) << Text(name, " in ", dtype_, " ", where_);
  }

 private:
  DType dtype_;
  double ulp_ = 0;
  std::string where_;
};

double UsualBound(DType dtype) { return IsHalf(dtype) ? 1 : 4; }

double ErrorWithSignOfZero(double actual, Real expected, DType dtype) {
  const bool wrong_zero = expected == 0 && std::signbit(actual) != std::signbit(expected);
  return wrong_zero ? std::numeric_limits<double>::infinity() : UlpError(actual, expected, dtype);
}

void CheckFunction(const reference::Function& function, const Tensor& arguments,
                   const Tensor& results) {
  const DType dtype = arguments.dtype();
  const double last_period = dtype == DType::kF64 ? 0x1p52 : 0x1p24;
  const bool conditioned = function.bound == Bound::kConditioned;
  WorstError worst(dtype);
  for (int64_t i = 0; i < arguments.size(); ++i) {
    const double x = arguments.GetDouble(i);
    const bool aliased = std::isfinite(x) && std::abs(x) > last_period;
    if (MayBeFlushed(x, dtype) || (function.bound == Bound::kPeriodic && aliased)) continue;
    const double actual = results.GetDouble(i);
    const Real expected = function.exact(x);
    double error = (conditioned ? UlpError : ErrorWithSignOfZero)(actual, expected, dtype);
    if (error <= worst.ulp()) continue;
    if (conditioned && std::isfinite(error) && !IsHalf(dtype)) error /= ConditionAt(function, x);
    worst.Note(error, actual, expected, {x});
  }
  worst.Check(function.name, UsualBound(dtype));
}

void SweepFunctions(DType dtype) {
  const std::vector<reference::Function> functions = reference::Functions();
  std::vector<std::string> calls;
  for (const auto& [name, bound, exact, call] : functions) {
    calls.push_back(call.empty() ? Text(name, "(%a)") : Text(call));
  }
  const Tensor x = Arguments(dtype);
  const std::vector<Tensor> inputs = {
      x, Tensor::FromDoubles(dtype, x.shape(), std::vector<double>(x.size(), 1))};
  const auto outputs = Accuracy::ApplyEach(calls, inputs);
  for (size_t i = 0; i < functions.size(); ++i) CheckFunction(functions[i], x, outputs[i]);
}

TEST_P(Accuracy, F32IsWithinFourUlp) { SweepFunctions(DType::kF32); }

TEST_P(Accuracy, F64IsWithinFourUlp) {
  if (!HasF64()) GTEST_SKIP() << "the backend has no f64";
  if (!reference::kCanJudgeF64) GTEST_SKIP() << "the references are no better than f64 here";
  SweepFunctions(DType::kF64);
}

TEST_P(Accuracy, Every16BitValueIsWithinOneUlp) {
  if (GetParam() == "arithmetic" && SampleCount() < 20000) {
    GTEST_SKIP() << "its expansions are so large that this is left to long runs";
  }
  SweepFunctions(DType::kF16);
  SweepFunctions(DType::kBF16);
}

void CheckPairs(std::string_view op, Real (*reference)(Real, Real), const Tensor& a,
                const Tensor& b, double bound) {
  const Tensor results = Accuracy::Apply(Text(op, "(%a, %b)"), {a, b});
  WorstError worst(a.dtype());
  for (int64_t i = 0; i < a.size(); ++i) {
    const double x = a.GetDouble(i);
    const double y = b.GetDouble(i);
    if (MayBeFlushed(x, a.dtype()) || MayBeFlushed(y, a.dtype())) continue;
    const Real expected = reference(x, y);
    const double error = ErrorWithSignOfZero(results.GetDouble(i), expected, a.dtype());
    worst.Note(error, results.GetDouble(i), expected, {x, y});
  }
  worst.Check(op, bound);
}

// Unrelated samples, every pair of special values, and powers that span the whole range.
std::pair<Tensor, Tensor> Pairs(DType dtype) {
  std::vector<double> a = Samples(dtype, 1);
  std::vector<double> b = Samples(dtype, 2);
  std::rotate(b.begin() + std::ssize(b) / 4, b.begin() + std::ssize(b) / 2, b.end());
  constexpr double kInf = std::numeric_limits<double>::infinity();
  const std::vector<double> special = {0.0, -0.0, 0.5, -0.5, 1, -1, 2, -2, 3, -3, kInf, -kInf, NAN};
  for (const double x : special) {
    a.insert(a.end(), special.size(), x);
    b.insert(b.end(), special.begin(), special.end());
  }
  const double range = std::log(LimitsOf(dtype).largest);
  const auto logs = RandomTensor(DType::kF64, {SampleCount() / 2}, 3, -range, range).ToDoubles();
  const auto bases = RandomTensor(dtype, {std::ssize(logs)}, 4, 0.5, 2).ToDoubles();
  for (size_t i = 0; i < logs.size(); ++i) {
    a.push_back(bases[i]);
    b.push_back(logs[i] / std::log(bases[i]));
  }
  return {Tensor::FromDoubles(dtype, {std::ssize(a)}, a),
          Tensor::FromDoubles(dtype, {std::ssize(b)}, b)};
}

TEST_P(Accuracy, FunctionsOfTwoOperandsFollowC) {
  for (const DType dtype : {DType::kF32, DType::kF16, DType::kBF16, DType::kF64}) {
    if (dtype == DType::kF64 && !(HasF64() && reference::kCanJudgeF64)) continue;
    const auto [a, b] = Pairs(dtype);
    // A power's error grows with the range of exponents, which is 8 times as wide in f64.
    CheckPairs("Pow", powl, a, b, UsualBound(dtype) * (dtype == DType::kF64 ? 8 : 1));
    CheckPairs("Atan2", atan2l, a, b, UsualBound(dtype));
    CheckPairs("Rem", fmodl, a, b, 0);
  }
}

TEST_P(Accuracy, PowerByAConstantFollowsC) {
  const Tensor x = Arguments(DType::kF32);
  for (const double exponent : {0.0, 1.0, 2.0, 3.0, 4.0, -1.0, 0.5, -0.5}) {
    const Tensor y = Apply(Text("Pow(%a, f32[](", exponent, "))"), {x});
    double worst = 0;
    for (int64_t i = 0; i < x.size(); ++i) {
      if (MayBeFlushed(x.GetDouble(i), x.dtype())) continue;
      const Real expected = powl(x.GetDouble(i), exponent);
      worst = std::max(worst, ErrorWithSignOfZero(y.GetDouble(i), expected, x.dtype()));
    }
    EXPECT_LE(worst, 4) << "for the exponent " << exponent;
  }
}

TEST_P(Accuracy, HugeAnglesStillGiveAPointOnTheUnitCircle) {
  const Tensor x = F32({5}, {3e7, -1e10, 1e20, 1e30, std::numeric_limits<float>::max()});
  const Tensor sine = Apply("Sin(%a)", {x});
  const Tensor cosine = Apply("Cos(%a)", {x});
  for (int64_t i = 0; i < x.size(); ++i) {
    EXPECT_NEAR(std::hypot(sine.GetDouble(i), cosine.GetDouble(i)), 1, 1e-6) << x.GetDouble(i);
  }
}

TEST_P(Accuracy, ResultsThatAreIntegersAreExact) {
  EXPECT_EQ(Apply("Log2(%a)", {F32({4}, {8, 0x1p-100, 0x1p127, 1})}), F32({4}, {3, -100, 127, 0}));
  EXPECT_EQ(Apply("Exp2(%a)", {F32({3}, {3, -100, 127})}), F32({3}, {8, 0x1p-100, 0x1p127}));
  EXPECT_EQ(Apply("Pow(%a, %b)", {F32({5}, {3, 10, -7, 2, 2}), F32({5}, {6, 5, 5, 100, -100})}),
            F32({5}, {729, 100000, -16807, 0x1p100, 0x1p-100}));
}

TEST_P(Accuracy, ActivationsKeepTheSignOfZero) {
  const Tensor zeros = F32({2}, {0.0, -0.0});
  for (const char* op : {"Gelu", "Silu", "Mish", "Elu", "LeakyRelu", "Softsign", "HardSwish"}) {
    EXPECT_EQ(Apply(Text(op, "(%a)"), {zeros}), zeros) << op;
  }
}

}  // namespace
}  // namespace expander
