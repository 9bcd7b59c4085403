// Errors in units in the last place.
#ifndef EXPANDER_AUDIT_ULP_H_
#define EXPANDER_AUDIT_ULP_H_

#include "expander/types.h"

namespace expander {

// f16, bf16, f32 or f64.
inline bool IsArithmeticFloat(DType dtype) { return IsFloat(dtype) && !IsStorageOnly(dtype); }

struct FloatLimits {
  double epsilon;
  double smallest_normal;
  double largest;
};
// `dtype` must be an arithmetic float.
FloatLimits LimitsOf(DType dtype);

// The distance between the values of `dtype` around `value`; 1 unless it is an arithmetic float.
double UlpAt(double value, DType dtype);

// How far `actual`, of `dtype`, is from the exact `expected`. A stray NaN or infinity is infinitely
// far. A result may flush to zero below 2^-116 in f32 and bf16, and below 2^-1009 in f64.
double UlpError(double actual, long double expected, DType dtype);

}  // namespace expander

#endif  // EXPANDER_AUDIT_ULP_H_
