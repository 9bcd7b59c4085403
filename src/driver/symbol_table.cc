#include "driver/symbol_table.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <iterator>
#include <numeric>

namespace expander {
namespace {

// The expression of this kind on other operands.
SymInt Rebuilt(SymInt::Kind kind, const Dims& parts) {
  using enum SymInt::Kind;
  // clang-format off
  switch (kind) {
    case kSum:      return std::accumulate(parts.begin(), parts.end(), SymInt(0));
    case kProduct:  return Product(parts);
    case kFloorDiv: return FloorDiv(parts[0], parts[1]);
    case kMod:      return Mod(parts[0], parts[1]);
    case kMin:      return Min(parts[0], parts[1]);
    case kMax:      return Max(parts[0], parts[1]);
    default:        return Bcast(parts[0], parts[1]);
  }
  // clang-format on
}

}  // namespace

const SymbolSource* SymbolTable::Find(const std::string& symbol) const {
  const auto found = index_.find(symbol);
  return found != index_.end() ? &sources_[found->second] : nullptr;
}

bool SymbolTable::InScope(const SymInt& size) const {
  return size.is_constant() || std::ranges::all_of(size.symbols(), [&](const SymInt& symbol) {
           return Find(symbol.name()) != nullptr;
         });
}

bool SymbolTable::IsReadable(const SymInt& size) const {
  return std::ranges::all_of(size.symbols(), [&](const SymInt& symbol) {
    const SymbolSource* source = Find(symbol.name());
    return source != nullptr && source->node;
  });
}

Facts SymbolTable::FactsOf(const SymInt& size) const {
  Facts facts = 0;
  for (const SymInt& symbol : size.symbols()) {
    if (const SymbolSource* source = Find(symbol.name())) facts |= source->facts;
  }
  return facts;
}

void SymbolTable::Define(SymbolSource source) {
  const auto [entry, added] = index_.try_emplace(source.name, sources_.size());
  if (added) sources_.emplace_back();
  sources_[entry->second] = std::move(source);
}

bool SymbolTable::DefineAxes(const NodePtr& node) {
  if (!node->type().shape) return false;
  const size_t before = size();
  for (int64_t axis = 0; axis < node->rank(); ++axis) {
    const SymInt& dim = node->dim(axis);
    if (dim.kind() != SymInt::Kind::kSymbol || Find(dim.name()) != nullptr) continue;
    Define({dim.name(), node, SymbolSource::Kind::kAxis, axis, Traced(node).facts});
  }
  return size() > before;
}

void SymbolTable::Declare(const SymInt& size, SymbolSource place) {
  if (size.is_constant()) return;
  if (size.kind() == SymInt::Kind::kSymbol) {
    const SymbolSource* known = Find(size.name());
    place.name = size.name();
    if (known == nullptr || !known->node) Define(std::move(place));
    return;
  }
  for (const SymInt& symbol : size.symbols()) Declare(symbol, {});
  if (!place.node) return;
  place.name = Text(size.min() < 0 ? '$' : '?', "=", stand_ins_.size());
  stand_ins_.emplace_back(size, SymInt::Symbol(place.name));
  Define(std::move(place));
}

SymInt SymbolTable::InReadableTerms(const SymInt& size) const {
  if (stand_ins_.empty() || IsReadable(size)) return size;
  for (const auto& [expression, stand_in] : stand_ins_) {
    // With expression = unknown + rest, and size = a * unknown + b, or unknown = a * size.
    const Dims terms =
        expression.kind() == SymInt::Kind::kSum ? expression.operands() : Dims{expression};
    SymInt unknown = expression;
    for (const SymInt& term : terms) unknown = IsReadable(term) ? unknown - term : unknown;
    if (unknown.is_constant() || !IsReadable(stand_in)) continue;
    const SymInt value = stand_in - (expression - unknown);
    const SymInt times = FloorDiv(size, unknown);
    const SymInt left = size - times * unknown;
    if (IsReadable(times) && IsReadable(left)) return times * value + left;
    const SymInt factor = FloorDiv(unknown, size);
    if (factor.is_constant() && factor * size == unknown) return FloorDiv(value, factor);
  }
  if (size.kind() == SymInt::Kind::kSymbol) return size;
  Dims parts = size.operands();
  for (SymInt& part : parts) part = InReadableTerms(part);
  return Rebuilt(size.kind(), parts);
}

SymInt SymbolTable::Fresh(char prefix) {
  static std::atomic<uint64_t> count_in_process = 0;
  std::string name;
  do {
    name = freshness_ == Freshness::kInTable ? Text(prefix, "n", fresh_count_)
                                             : Text(prefix, "h", count_in_process++);
    ++fresh_count_;
  } while (Find(name) != nullptr);
  return SymInt::Symbol(std::move(name));
}

void SymbolTable::Adopt(std::vector<TensorType>& types) {
  absl::flat_hash_map<std::string, SymInt> fresh;
  for (TensorType& type : types) {
    if (!type.shape) continue;
    for (SymInt& dim : *type.shape) {
      if (!InScope(dim)) dim = fresh.try_emplace(dim.ToString(), Fresh('?')).first->second;
    }
  }
}

std::vector<SymbolSource> SymbolTable::Truncate(size_t count) {
  const auto first = sources_.begin() + static_cast<ptrdiff_t>(count);
  std::vector cut(std::make_move_iterator(first), std::make_move_iterator(sources_.end()));
  sources_.erase(first, sources_.end());
  for (const SymbolSource& source : cut) index_.erase(source.name);
  return cut;
}

}  // namespace expander
