#include "passes/raise/pattern.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "emitter/graph_emitter.h"
#include "emitter/signature.h"
#include "emitter/targets/graph_calls.h"
#include "passes/canonical_op.h"
#include "passes/excerpt.h"
#include "support/status.h"

namespace expander {
namespace {

using Role = Registration::Role;
using Spelling = std::shared_ptr<const Registration>;

constexpr size_t kMostOperands = 6;

// The calls that a spelling's signature admits, on f32 operands.
std::vector<Call> SampleCalls(const Registration& spelling, const std::string& processor) {
  const Expanders expanders = FindExpanders(spelling.op, processor);
  const Registration* owner = spelling.signature_text ? &spelling : expanders.with_signature;
  Graph scratch;
  GraphEmitter emitter(scratch);
  const auto sample = [&](size_t count, size_t absent) {
    Call call{.op = spelling.op, .processor = processor};
    for (size_t i = 0; i < count; ++i) {
      const ShapeVector shape =
          i < spelling.sample_shapes.size() ? spelling.sample_shapes[i] : ShapeVector{4, 4, 4, 4};
      const TensorType type{DType::kF32, Dims(shape.begin(), shape.end())};
      call.operands.push_back(StandInFor((absent >> i & 1) != 0 ? TensorType{DType::kNone} : type));
    }
    return call;
  };
  std::vector<Call> calls;
  for (size_t count = 1; count <= kMostOperands; ++count) {
    if (owner == nullptr) {
      calls.push_back(sample(count, 0));
      continue;
    }
    const auto admits = [&](Call& call) {
      return Catching([&] { Signature(*owner->signature_text).Complete(call, emitter); }).ok();
    };
    if (Call full = sample(count, 0); !admits(full)) {
      if (calls.empty()) continue;
      break;
    }
    // The first operand and the last are present.
    for (size_t absent = 0; absent < size_t{1} << (count - 1); absent += 2) {
      if (Call call = sample(count, absent); admits(call)) calls.push_back(std::move(call));
    }
  }
  return calls;
}

// A target may take the op in some dtypes and ranks only.
bool MayTake(const Target& target, const Registration& definition) {
  const Expanders expanders = FindExpanders(definition.op, target.processor);
  if (std::ranges::any_of(expanders.ways,
                          [](const auto& way) { return way->role == Role::kForm; })) {
    return true;
  }
  for (Call& call : SampleCalls(definition, target.processor)) {
    for (const DType dtype : {DType::kF32, DType::kF16}) {
      for (size_t rank = 1; rank <= 4; ++rank) {
        for (NodePtr& operand : call.operands) {
          const Tensor value(dtype, ShapeVector(rank, 1));
          if (operand->dtype() != DType::kNone) operand = StandInFor(value.type(), value);
        }
        if (Catching([&] { return target.is_legal(call); }).value_or(false)) return true;
      }
    }
  }
  return false;
}

// Traced once in the life of the process.
const std::vector<PatternPtr>& PatternsOf(const Spelling& spelling, const std::string& processor) {
  static std::recursive_mutex mutex;
  static auto* const known =
      new std::map<std::pair<Spelling, std::string>, std::vector<PatternPtr>>;
  const std::scoped_lock lock(mutex);
  const auto [entry, added] = known->try_emplace({spelling, processor});
  for (const Call& call : added ? SampleCalls(*spelling, processor) : std::vector<Call>()) {
    std::vector<TensorType> types;
    types.reserve(call.operands.size());
    for (const NodePtr& operand : call.operands) types.push_back(operand->type());
    if (PatternPtr pattern = TracePattern(spelling, types, call.attrs, processor)) {
      pattern->terms->ReadAll();
      entry->second.push_back(std::move(pattern));
    }
  }
  return entry->second;
}

}  // namespace

Target PatternTarget(std::string processor) {
  return CanonicalTarget(std::move(processor), {"Clip", "Fma", "MatrixProduct", "Relu"});
}

PatternPtr TracePattern(const Spelling& spelling, const std::vector<TensorType>& operands,
                        const Attrs& attrs, const std::string& processor) {
  const auto pattern = std::make_shared<Pattern>(Pattern{spelling, attrs});
  GraphEmitter emitter(pattern->graph);
  NodePtrList inputs;
  std::set<std::string> symbols;
  for (const TensorType& type : operands) {
    const bool absent = type.dtype == DType::kNone;
    inputs.push_back(absent ? nullptr : emitter.AddInput({"", type}));
    pattern->operands.push_back(absent ? kAbsent : GraphEmitter::IdOf(inputs.back()));
    for (const SymInt& dim : type.shape.value_or(Dims())) {
      for (const SymInt& symbol : dim.symbols()) symbols.insert(symbol.name());
    }
  }
  // Further inputs define the symbols that the operands have only inside expressions.
  for (const std::string& name : symbols) {
    inputs.push_back(emitter.AddInput({"", {DType::kF32, Dims{SymInt::Symbol(name)}}}));
  }
  // The driver runs the body as it would a model's own function.
  const auto body = [&](NodePtrList arguments) {
    arguments.resize(operands.size());
    Emitter& tracer = *arguments.front()->emitter();
    const Call call{spelling->op, std::move(arguments), attrs, {}, nullptr, processor};
    NodePtrList results = spelling->Run(tracer, call, /*widen=*/false);
    Require(!results.empty(), "the spelling declined");
    return NodePtrList{results.front()};
  };
  const auto results = Driver(emitter, PatternTarget(processor))
                           .Expand("raise.spelling", inputs, {{"function", Region{body}}});
  if (!results.ok() || !pattern->graph.updates.empty()) return nullptr;
  pattern->graph.body.results = {GraphEmitter::IdOf(results->front())};
  pattern->terms = std::make_unique<Terms>(pattern->graph);
  // An operand that the body ignores could not be found in a graph.
  const auto is_unused = [&](ValueId id) {
    return id != kAbsent && pattern->terms->counts().uses(id) == 0;
  };
  const bool findable = CountOps(pattern->graph) > 1 && pattern->root() != kAbsent &&
                        std::ranges::none_of(pattern->operands, is_unused);
  return findable ? pattern : nullptr;
}

std::vector<PatternPtr> SamplePatterns(const Target& target) {
  std::multimap<int64_t, PatternPtr> by_size;
  for (const Spelling& spelling : FindSpellings(target.processor)) {
    if (spelling->role == Role::kDefinition && !MayTake(target, *spelling)) continue;
    for (const PatternPtr& pattern : PatternsOf(spelling, target.processor)) {
      by_size.emplace(-CountOps(pattern->graph), pattern);
    }
  }
  std::vector<PatternPtr> patterns;
  patterns.reserve(by_size.size());
  for (auto& [size, pattern] : by_size) patterns.push_back(std::move(pattern));
  return patterns;
}

}  // namespace expander
