#include "torch/symbols.h"

#include <algorithm>
#include <utility>

#include "support/limits.h"

namespace expander::torch_io {

bool Symbols::Solve(const SymInt& size, const SymInt& value) {
  Dims open = size.symbols();
  std::erase_if(open, [&](const SymInt& symbol) { return values_.contains(symbol.name()); });
  if (open.size() != 1) return false;
  const SymInt& symbol = open.front();
  const auto at = [&](int64_t point) {
    return size.Substitute([&](const std::string& name) {
      return name == symbol.name() ? std::optional<SymInt>(point) : std::nullopt;
    });
  };
  const SymInt offset = at(0);
  const SymInt slope = at(1) - offset;
  if (!slope.is_constant() || slope.constant() <= 0 || slope * symbol + offset != size)
    return false;
  const SymInt multiple = value - Substituted(offset);
  const SymInt solution = FloorDiv(multiple, slope);
  values_[symbol.name()] = symbol.min() >= 0 ? Max(solution, 0) : solution;
  AddRule({IsEqual(Mod(multiple, slope), 0), Text(multiple, " is a multiple of ", slope)});
  return true;
}

SymInt Symbols::Substituted(const SymInt& size) const {
  return size.Substitute([this](const std::string& name) {
    const auto found = values_.find(name);
    return found != values_.end() ? std::optional(found->second) : std::nullopt;
  });
}

std::optional<SymInt> Symbols::Resolve(const SymInt& size) const {
  const auto is_settled = [&](const SymInt& symbol) { return values_.contains(symbol.name()); };
  if (!std::ranges::all_of(size.symbols(), is_settled)) return std::nullopt;
  return Substituted(size);
}

std::optional<Dims> Symbols::Resolve(const Dims& sizes) const {
  Dims resolved;
  for (const SymInt& size : sizes) {
    const std::optional<SymInt> value = Resolve(size);
    if (!value) return std::nullopt;
    resolved.push_back(*value);
  }
  return resolved;
}

TensorType Symbols::HintFor(const TensorMeta& meta) const {
  Dims shape = meta.sizes;
  for (SymInt& size : shape) size = Substituted(size);
  return {meta.dtype, std::move(shape)};
}

bool Symbols::AddRule(SizeRule rule) {
  if (!FollowsFromShapes(rule.holds)) return false;
  if (rule.holds != 1) rules_.push_back(std::move(rule));
  return true;
}

void Symbols::AddRanges(const std::map<std::string, SizeRange>& ranges) {
  // PyTorch traces each size as if it were at least 2, and yet runs the program at 0 and 1.
  constexpr int64_t kLowestTraced = 2;
  for (const auto& [name, range] : ranges) {
    const auto found = values_.find(name);
    if (found == values_.end()) continue;
    const SymInt& size = found->second;
    if (range.lowest > kLowestTraced)
      AddRule({1 - IsLess(size, *range.lowest), Text(size, " >= ", *range.lowest)});
    if (range.highest && *range.highest < kMaxSize)
      AddRule({1 - IsLess(*range.highest, size), Text(size, " <= ", *range.highest)});
  }
}

bool FollowsFromShapes(const SymInt& size) {
  return std::ranges::none_of(size.symbols(),
                              [](const SymInt& symbol) { return symbol.name().starts_with('$'); });
}

}  // namespace expander::torch_io
