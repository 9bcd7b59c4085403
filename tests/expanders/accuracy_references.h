// What each swept function should give, in long double, and how close it has to come.
#ifndef EXPANDER_TESTS_EXPANDERS_ACCURACY_REFERENCES_H_
#define EXPANDER_TESTS_EXPANDERS_ACCURACY_REFERENCES_H_

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <string_view>
#include <vector>

namespace expander::reference {

using Real = long double;
// On Apple's processors a `long double` is only a `double`.
inline constexpr bool kCanJudgeF64 = std::numeric_limits<Real>::digits >= 64;

enum class Bound {
  kPlain,        // In ULP, with the sign of each zero.
  kConditioned,  // In ULP times the condition number, where that exceeds 1.
  kPeriodic,     // As kPlain, up to where neighbouring floats are a radian apart.
};

struct Function {
  // For the table in the docs.
  std::string_view name;
  Bound bound;
  Real (*exact)(Real);
  // Where it is not `name(%a)`. The argument is %a, and %b is all ones.
  std::string_view call;
};

// An infinity stands for a number so large that every function here has reached its limit, while
// x^3 e^-x is still a product of a finite number and 0.
inline Real Tame(Real x) {
  const Real large = std::ldexp(Real{1}, std::numeric_limits<Real>::max_exponent / 5);
  return std::clamp(x, -large, large);
}
inline Real Sigmoid(Real x) { return 1 / (1 + std::exp(-x)); }
inline Real Softplus(Real x) { return x > 100 ? x : std::log1p(std::exp(x)); }
inline Real Phi(Real x) { return std::erfc(-x / std::numbers::sqrt2_v<Real>) / 2; }
// The argument of the sigmoid in GELU's tanh form, if `order` is 1; x times its slope if it is 3.
inline Real GeluGate(Real x, int order) {
  return 2 * std::sqrt(2 / std::numbers::pi_v<Real>) * (x + order * 0.044715L * x * x * x);
}
// The derivative of x sigmoid(u), where k = x du/dx.
inline Real GatedSlope(Real u, Real k) { return Sigmoid(u) * (1 + k * Sigmoid(-u)); }

inline std::vector<Function> Functions() {
  using enum Bound;
  // clang-format off
  return {
      {"Exp",      kPlain,    expl},
      {"Exp2",     kPlain,    exp2l},
      {"Expm1",    kPlain,    expm1l},
      {"Log",      kPlain,    logl},
      {"Log2",     kPlain,    log2l},
      {"Log10",    kPlain,    log10l},
      {"Log1p",    kPlain,    log1pl},
      {"Sqrt",     kPlain,    sqrtl},
      {"Rsqrt",    kPlain,    [](Real x) { return 1 / std::sqrt(x); }},
      {"Erf",      kPlain,    erfl},
      {"Sin",      kPeriodic, sinl},
      {"Cos",      kPeriodic, cosl},
      {"Tan",      kPeriodic, tanl},
      {"Asin",     kPlain,    asinl},
      {"Acos",     kPlain,    acosl},
      {"Atan",     kPlain,    atanl},
      {"Sinh",     kPlain,    sinhl},
      {"Cosh",     kPlain,    coshl},
      {"Tanh",     kPlain,    tanhl},
      {"Asinh",    kPlain,    asinhl},
      {"Acosh",    kPlain,    acoshl},
      {"Atanh",    kPlain,    atanhl},
      {"Erfc",     kConditioned, erfcl},
      {"NormCdf",  kConditioned, Phi},
      {"Sigmoid",  kConditioned, Sigmoid},
      {"Softplus", kConditioned, Softplus},
      {"Softsign", kConditioned, [](Real x) { return Tame(x) / (1 + std::abs(Tame(x))); }},
      {"Silu",     kConditioned, [](Real x) { return Tame(x) * Sigmoid(x); }},
      {"Mish",     kConditioned, [](Real x) { return Tame(x) * std::tanh(Softplus(x)); }},
      {"Gelu",     kConditioned, [](Real x) { return Tame(x) * Phi(x); }},
      {"Gelu (tanh)", kConditioned, [](Real x) { return Tame(x) * Sigmoid(GeluGate(Tame(x), 1)); },
          R"(Gelu(%a) {approximate = "tanh"})"},
      {"ms.FastGeLU", kConditioned, [](Real x) { return Tame(x) * Sigmoid(1.702L * x); }},
      {"Elu",      kConditioned, [](Real x) { return x < 0 ? std::expm1(x) : x; }},
      {"Selu",     kConditioned, [](Real x) {
          return 1.0507009873554804934L * (x < 0 ? 1.6732632423543772848L * std::expm1(x) : x); }},
      {"Celu",     kConditioned, [](Real x) { return x < 0 ? 1.5L * std::expm1(x / 1.5L) : x; },
          "Celu(%a) {alpha = 1.5}"},
      {"LeakyRelu", kConditioned, [](Real x) { return x < 0 ? 0.01L * x : x; }},
      {"HardSigmoid", kConditioned, [](Real x) { return std::clamp((x + 2.5L) / 5, 0.0L, 1.0L); }},
      {"HardSwish", kConditioned, [](Real x) { return Tame(x) * std::clamp(x + 3, 0.0L, 6.0L) / 6; }},
      {"ms.SigmoidGrad", kConditioned, [](Real y) { return y * (1 - y); }, "ms.SigmoidGrad(%a, %b)"},
      {"ms.TanhGrad", kConditioned, [](Real y) { return (1 - y) * (1 + y); }, "ms.TanhGrad(%a, %b)"},
      {"ms.SoftplusGrad", kConditioned, Sigmoid, "ms.SoftplusGrad(%b, %a)"},
      {"ms.SiLUGrad", kConditioned, [](Real x) { return GatedSlope(x, Tame(x)); },
          "ms.SiLUGrad(%b, %a)"},
      {"ms.FastGeLUGrad", kConditioned,
          [](Real x) { return GatedSlope(1.702L * x, 1.702L * Tame(x)); }, "ms.FastGeLUGrad(%b, %a)"},
      {"ms.GeLUGrad", kConditioned,
          [](Real x) { return GatedSlope(GeluGate(Tame(x), 1), GeluGate(Tame(x), 3)); },
          "ms.GeLUGrad(%b, %a, %a)"},
  };
  // clang-format on
}

// |x f'(x) / f(x)| by a central difference, and at least 1.
inline double ConditionAt(const Function& function, Real x) {
  constexpr Real kStep = 0x1p-30L;
  const Real change = function.exact(x * (1 + kStep)) - function.exact(x * (1 - kStep));
  const auto condition = static_cast<double>(std::abs(change / (2 * kStep * function.exact(x))));
  return condition > 1 ? condition : 1;
}

}  // namespace expander::reference

#endif  // EXPANDER_TESTS_EXPANDERS_ACCURACY_REFERENCES_H_
