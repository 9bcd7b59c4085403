// Draws the float inputs of an audit.
#ifndef EXPANDER_AUDIT_SWEEP_H_
#define EXPANDER_AUDIT_SWEEP_H_

#include <cstdint>
#include <random>

#include "expander/tensor.h"

namespace expander {

// The same seed gives the same tensors on every machine.
class Sweep {
 public:
  // Rounds take these in turn.
  enum class Kind {
    kOrdinary,    // Uniform, within a bound of 1 to 128.
    kEdges,       // Where formulas overflow, underflow, cancel or change case.
    kAnySize,     // Each element from the whole range.
    kCommonSize,  // Elements of one magnitude, from the whole range.
    kLargeMean,   // Elements close together.
  };
  static constexpr int kKinds = 5;

  explicit Sweep(uint64_t seed) : bits_(seed) {}

  // `dtype` must be an arithmetic float.
  Tensor Draw(Kind kind, DType dtype, const ShapeVector& shape);
  // 1 or -1.
  double Sign() { return (bits_() & 1) != 0 ? 1 : -1; }

 private:
  double Between(double low, double high);
  double AnySize(DType dtype);

  std::mt19937_64 bits_;
};

}  // namespace expander

#endif  // EXPANDER_AUDIT_SWEEP_H_
