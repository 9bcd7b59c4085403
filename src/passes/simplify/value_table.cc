#include "passes/simplify/value_table.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>

#include "llvm/ADT/STLExtras.h"
#include "support/hash.h"

namespace expander {
namespace {

// Of the type and of at most `most` bytes from either end.
size_t HashOf(const Tensor& tensor, size_t most) {
  const std::string_view bytes(reinterpret_cast<const char*>(tensor.data()), tensor.byte_size());
  const std::hash<std::string_view> hash_bytes;
  size_t hash = MixHash(hash_bytes(bytes.substr(0, most)), static_cast<size_t>(tensor.dtype()));
  if (bytes.size() > most) hash = MixHash(hash, hash_bytes(bytes.substr(bytes.size() - most)));
  for (const int64_t size : tensor.shape()) hash = MixHash(hash, size);
  return hash;
}

// Weights mostly differ in their first bytes, and the rest may be a mapped file that is never read.
// Only where that key is taken is the whole tensor hashed.
constexpr size_t kGlance = 256;

size_t FirstKey(const Attr& tensor, bool compare_weights) {
  if (compare_weights) return HashOf(tensor.as<Tensor>(), kGlance);
  return MixHash(tensor.Hash(), HashOf(tensor.as<Tensor>(), 0));
}

size_t SecondKey(const Attr& tensor) { return ~HashOf(tensor.as<Tensor>(), SIZE_MAX); }

}  // namespace

void ValueTable::Enter(const Block& block, bool isolated) {
  scopes_.push_back({isolated ? scopes_.size() : outermost_visible()});
  scopes_.back().nodes.reserve(block.nodes.size());
}

const Operation* ValueTable::FindOrAdd(const Operation& node) {
  size_t hash = std::hash<std::string>()(node.op);
  for (const ValueId operand : node.operands) hash = MixHash(hash, operand);
  for (const auto& [name, attr] : node.attrs) hash = MixHash(hash, attr.Hash());
  const auto type_of = [&](ValueId id) -> const TensorType& { return graph_.type(id); };
  for (const Scope& scope : llvm::drop_begin(scopes_, outermost_visible())) {
    const auto found = scope.nodes.find(hash);
    if (found == scope.nodes.end()) continue;
    const Operation& other = *found->second;
    if (other.op == node.op && other.operands == node.operands && other.attrs == node.attrs &&
        std::ranges::equal(other.results, node.results, {}, type_of, type_of)) {
      return &other;
    }
  }
  scopes_.back().nodes.emplace(hash, &node);
  return nullptr;
}

ValueId ValueTable::FindOrAddSizes(const Attr& sizes, ValueId id) {
  const TensorType& type = graph_.type(id);
  const size_t hash =
      MixHash(MixHash(sizes.Hash(), type.shape->size()), static_cast<size_t>(type.dtype));
  for (const Scope& scope : llvm::drop_begin(scopes_, outermost_visible())) {
    const auto found = scope.sizes.find(hash);
    if (found == scope.sizes.end()) continue;
    const Holder& holder = found->second;
    if (holder.contents == sizes && graph_.type(holder.id) == type) return holder.id;
  }
  scopes_.back().sizes.emplace(hash, Holder{sizes, id});
  return id;
}

ValueId ValueTable::FindConstant(const Attr& tensor, bool compare_weights) const {
  const auto& constants = scopes_[outermost_visible()].constants;
  const auto same = [&](const Holder& holder) {
    return holder.contents == tensor ||
           (compare_weights && holder.contents.as<Tensor>() == tensor.as<Tensor>());
  };
  auto found = constants.find(FirstKey(tensor, compare_weights));
  if (found == constants.end()) return kAbsent;
  if (same(found->second)) return found->second.id;
  if (compare_weights) found = constants.find(SecondKey(tensor));
  return found != constants.end() && same(found->second) ? found->second.id : kAbsent;
}

void ValueTable::AddConstant(const Attr& tensor, bool compare_weights, ValueId id) {
  auto& constants = scopes_[outermost_visible()].constants;
  const bool added =
      constants.emplace(FirstKey(tensor, compare_weights), Holder{tensor, id}).second;
  if (!added && compare_weights) constants.emplace(SecondKey(tensor), Holder{tensor, id});
}

void ValueTable::NoteSymbols(ValueId id) {
  const std::optional<Dims>& shape = graph_.type(id).shape;
  if (!shape) return;
  for (const SymInt& dim : *shape) {
    if (dim.kind() == SymInt::Kind::kSymbol && Definer(dim.name()) == kAbsent) {
      scopes_.back().definers.emplace(dim.name(), id);
    }
  }
}

ValueId ValueTable::Definer(const std::string& symbol) const {
  for (const Scope& scope : llvm::drop_begin(scopes_, outermost_visible())) {
    if (const auto found = scope.definers.find(symbol); found != scope.definers.end()) {
      return found->second;
    }
  }
  return kAbsent;
}

}  // namespace expander
