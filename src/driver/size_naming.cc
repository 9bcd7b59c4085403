#include "driver/size_naming.h"

#include <algorithm>
#include <span>
#include <utility>

#include "ir/polynomial.h"
#include "support/limits.h"

namespace expander {
namespace {

bool HasGrown(const SymInt& size) { return Polynomial::PartsOf(size) > kMaxUnnamedSize; }

bool HasGrownSize(const NodePtr& x) {
  const TraceNode& node = Traced(x);
  return node.computed && !node.failure && node.type().is_known() &&
         std::ranges::any_of(node.shape(), HasGrown);
}

// The step that makes `x`, unless a type rule or a sub-graph holds that to the type that it has.
Step* FreeProducer(std::span<Step> steps, const NodePtr& x) {
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const bool has_rule = MetaOpNamed(step->call.op).has_value();
    if (std::ranges::count(step->results, x) > 0) return has_rule ? nullptr : &*step;
    if (!step->blocks.empty() || (has_rule && std::ranges::count(step->call.operands, x) > 0))
      break;
  }
  return nullptr;
}

}  // namespace

std::optional<SymInt> SizeNames::Find(const SymInt& size) const {
  const auto found = names_.find(size);
  if (found == names_.end() || !tracer_.symbols().InScope(found->second)) return {};
  return found->second;
}

SymInt SizeNames::Name(const SymInt& size, char prefix,
                       const std::shared_ptr<const Provenance>& source) {
  if (!HasGrown(size)) return size;
  if (std::optional<SymInt> name = Find(size)) return *std::move(name);
  const SymInt name = tracer_.symbols().Fresh(prefix);
  tracer_.Bind({name}, tracer_.builder().Sizes({size}), source);
  return names_[size] = name;
}

// An op without a type rule may bring in a symbol just by having it in its result.
void SizeNames::Retype(Step& step, size_t result) {
  TensorType& type = step.call.result_types[result];
  for (SymInt& size : *type.shape) {
    if (!HasGrown(size)) continue;
    const SymInt name = Find(size).value_or(tracer_.symbols().Fresh('?'));
    names_[std::exchange(size, name)] = name;
  }
  Traced(step.results[result]).set_type(type);
  step.pinned |= tracer_.symbols().DefineAxes(step.results[result]);
}

NodePtr SizeNames::Reshaped(const NodePtr& x, const std::shared_ptr<const Provenance>& source) {
  const Trace::Mark mark = tracer_.trace().mark();
  Dims shape = x->shape();
  for (SymInt& size : shape) size = Name(size, '?', source);
  const NodePtrList reshaped =
      tracer_.Dispatch({"Reshape", {x}, {{"shape", shape}}, {}, source}, 1);
  if (!tracer_.trace().FailureSince(mark, reshaped)) return reshaped.front();
  tracer_.trace().RollBack(mark);
  return x;
}

void SizeNames::Shorten(NodePtrList& results, Trace::Mark mark,
                        const std::shared_ptr<const Provenance>& source) {
  for (NodePtr& result : results) {
    if (const NodePtrList* members = result->members()) {
      NodePtrList shortened = *members;
      Shorten(shortened, mark, source);
      if (shortened != *members) result = tracer_.Sequence(std::move(shortened));
    }
    if (!HasGrownSize(result)) continue;
    tracer_.trace().repeatable = false;
    if (Step* step = FreeProducer(tracer_.trace().StepsSince(mark), result)) {
      Retype(*step, std::ranges::find(step->results, result) - step->results.begin());
    } else {
      result = Reshaped(result, std::make_shared<Provenance>("sizes", source));
    }
  }
}

}  // namespace expander
