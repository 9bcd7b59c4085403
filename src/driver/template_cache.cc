#include "driver/template_cache.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "emitter/registration.h"
#include "support/hash.h"
#include "support/limits.h"

namespace expander {
namespace {

// Past this many steps in all, the cache starts afresh.
constexpr size_t kMaxCachedSteps = 50'000;
// Finding out which operands are the same node takes the square of their number.
constexpr size_t kMaxInputs = 64;

bool IsOrdinary(const TraceNode& node) {
  return (node.type().is_known() || node.dtype() == DType::kNone) && !node.sequence &&
         !node.failure && node.read_as.empty();
}

}  // namespace

std::optional<TemplateKey> TemplateKey::Of(const Call& call, const NodePtrList& inputs,
                                           const SymbolTable& symbols) {
  if (inputs.size() > kMaxInputs) return {};
  TemplateKey key;
  key.chain_ = ChainOf(call);
  key.hash_ = std::hash<std::string>()(key.chain_);
  for (const auto& [name, attr] : call.attrs) {
    if (IsRegion(attr) || attr.kind() == Attr::Kind::kTensor) return {};
    key.hash_ = MixHash(key.hash_, attr.Hash());
  }
  key.attrs_ = call.attrs;
  key.num_operands_ = call.operands.size();
  key.num_results_ = call.result_types.size();
  key.inputs_.reserve(inputs.size());
  for (const NodePtr& input : inputs) {
    const TraceNode& node = Traced(input);
    if (!IsOrdinary(node)) return {};
    Input& entry = key.inputs_.emplace_back(Input{
        node.type(), node.GetFormat(), node.symbolic(), node.is_constant(), node.computed,
        static_cast<size_t>(std::ranges::find(inputs, input) - inputs.begin()), 0, node.facts});
    key.hash_ = MixHash(MixHash(key.hash_, static_cast<size_t>(node.dtype())), node.facts);
    for (size_t axis = 0; node.type().shape && axis < node.shape().size(); ++axis) {
      const SymInt& dim = node.shape()[axis];
      key.hash_ = MixHash(key.hash_, dim.Hash());
      const SymbolSource* source =
          dim.kind() == SymInt::Kind::kSymbol ? symbols.Find(dim.name()) : nullptr;
      if (source != nullptr && source->node == input) entry.source_axes |= uint64_t{1} << axis;
    }
    for (size_t i = 0; node.symbolic() && i < node.symbolic()->size(); ++i) {
      key.hash_ = MixHash(key.hash_, (*node.symbolic())[i].numerator.Hash());
    }
  }
  return key;
}

size_t TemplateCache::Hash::operator()(const Contents& contents) const {
  size_t hash = 0;
  for (const Attr& attr : contents) hash = MixHash(hash, attr.Hash());
  return hash;
}

TemplateCache::Contents TemplateCache::Family::ContentsOf(const NodePtrList& inputs) const {
  Contents contents;
  contents.reserve(read.size());
  for (const size_t i : read) contents.push_back(inputs[i]->GetValue());
  return contents;
}

std::shared_ptr<ExpansionTemplate> TemplateCache::Find(const TemplateKey& key,
                                                       const NodePtrList& inputs) {
  if (const uint64_t version = RegistryVersion(); version != registry_version_) {
    *this = {};
    registry_version_ = version;
  }
  const auto family = families_.find(key);
  if (family == families_.end()) return nullptr;
  const auto found = family->second.by_contents.find(family->second.ContentsOf(inputs));
  if (found == family->second.by_contents.end() || found->second->is_busy()) return nullptr;
  return found->second;
}

void TemplateCache::Add(TemplateKey key, const NodePtrList& inputs, ExpansionTemplate made) {
  std::vector<size_t> read;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TraceNode& node = Traced(inputs[i]);
    if (!node.was_read) continue;
    // Weights differ from layer to layer, and take long to compare.
    if (node.is_constant() && node.known().tensor->size() > kMaxKnownContents) return;
    read.push_back(i);
  }
  steps_ += made.size() + 1;
  if (steps_ > kMaxCachedSteps) {
    families_.clear();
    steps_ = made.size();
  }
  Family& family = families_[std::move(key)];
  if (!std::ranges::includes(family.read, read)) {
    std::vector<size_t> both;
    std::ranges::set_union(family.read, read, std::back_inserter(both));
    family = {std::move(both)};
  }
  family.by_contents[family.ContentsOf(inputs)] =
      std::make_shared<ExpansionTemplate>(std::move(made));
}

}  // namespace expander
