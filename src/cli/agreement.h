// How closely a value of an expanded graph must follow that of its source.
#ifndef EXPANDER_CLI_AGREEMENT_H_
#define EXPANDER_CLI_AGREEMENT_H_

#include <optional>
#include <string>
#include <vector>

#include "expander/graph.h"

namespace expander::cli {

struct Divergence {
  std::string text;
  // The source's value is finite, and the other is not.
  bool overflows = false;
};

class Agreement {
 public:
  Agreement(const Graph& source, const std::vector<const Graph*>& chain);

  // `actual` may have another dtype, and another shape with as many elements.
  std::optional<Divergence> Compare(const Tensor& actual, const Tensor& expected) const;
  // The narrowest float that the result computes in and the source does not.
  std::optional<DType> narrowed_to() const { return narrowed_to_; }

 private:
  std::optional<DType> narrowed_to_;
  // Somewhere a value is rounded to 16 bits or fewer, so the least change may move it a step.
  bool coarse_ = false;
  // Layer after layer spreads the rounding errors of the largest values over all the others.
  bool deep_ = false;
};

}  // namespace expander::cli

#endif  // EXPANDER_CLI_AGREEMENT_H_
