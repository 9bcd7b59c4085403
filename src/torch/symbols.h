// What PyTorch's symbols are in terms of the graph's inputs, and the rules that those must keep.
#ifndef EXPANDER_TORCH_SYMBOLS_H_
#define EXPANDER_TORCH_SYMBOLS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/size_rules.h"
#include "torch/program.h"

namespace expander::torch_io {

class Symbols {
 public:
  // Has `size`, an expression in PyTorch's symbols, stand for `value`. False unless that settles a
  // symbol: there must be just one that is open, and `size` must be linear in it.
  bool Solve(const SymInt& size, const SymInt& value);

  // Nothing if it has a symbol that the inputs do not settle.
  std::optional<SymInt> Resolve(const SymInt& size) const;
  std::optional<Dims> Resolve(const Dims& sizes) const;
  // Symbols that are not settled stay as they are.
  TensorType HintFor(const TensorMeta& meta) const;

  // Takes the rule on, unless it needs more than the shapes of the inputs to be checked.
  bool AddRule(SizeRule rule);
  void AddRanges(const std::map<std::string, SizeRange>& ranges);
  const std::vector<SizeRule>& rules() const { return rules_; }

 private:
  SymInt Substituted(const SymInt& size) const;

  std::map<std::string, SymInt> values_;
  std::vector<SizeRule> rules_;
};

// Whether the shapes of the inputs are all that it takes to evaluate `size`.
bool FollowsFromShapes(const SymInt& size);

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_SYMBOLS_H_
