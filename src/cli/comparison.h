// Compares a tensor with the one that was expected.
#ifndef EXPANDER_CLI_COMPARISON_H_
#define EXPANDER_CLI_COMPARISON_H_

#include <optional>
#include <string>

#include "expander/tensor.h"

namespace expander::cli {

// Floats agree when |actual - expected| <= atol + rtol * |expected|, or when both are NaN.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
};

// What differs, if anything. Types and integers must be equal.
std::optional<std::string> Difference(const Tensor& actual, const Tensor& expected,
                                      Tolerance tolerance);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_COMPARISON_H_
