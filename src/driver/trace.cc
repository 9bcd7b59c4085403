#include "driver/trace.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/SaveAndRestore.h"
#include "support/strings.h"

namespace expander {
namespace {

class Liveness {
 public:
  void Need(const NodePtrList& nodes) {
    for (const NodePtr& node : nodes) {
      needed_.insert(node.get());
      if (Traced(node).is_loose_sequence()) Need(*node->members());
    }
  }

  void Mark(std::span<Step> steps) {
    const auto is_needed = [&](const NodePtr& x) { return needed_.contains(x.get()); };
    for (Step& step : llvm::reverse(steps)) {
      step.live = step.pinned || std::ranges::any_of(step.results, is_needed);
      if (!step.live) continue;
      Need(step.call.operands);
      for (TraceBlock& block : step.blocks) {
        Need(block.results);
        Mark(block.steps);
      }
    }
  }

 private:
  absl::flat_hash_set<const Node*> needed_;
};

template <typename T>
std::vector<T> CutOff(std::vector<T>& items, size_t count) {
  const auto first = items.begin() + static_cast<ptrdiff_t>(count);
  std::vector<T> cut(std::make_move_iterator(first), std::make_move_iterator(items.end()));
  items.erase(first, items.end());
  return cut;
}

}  // namespace

bool HasRegion(const Call& call) {
  return std::ranges::any_of(llvm::make_second_range(call.attrs), IsRegion);
}

bool AnyAssigns(std::span<const Step> steps) {
  return std::ranges::any_of(steps, [](const Step& step) { return step.call.assigns; });
}

void MarkLive(std::span<Step> steps, const NodePtrList& roots) {
  Liveness liveness;
  liveness.Need(roots);
  liveness.Mark(steps);
}

NodePtr Trace::NewNode(TensorType type) {
  if (budget.source != nullptr && ++budget.nodes > budget.limit) {
    throw LimitError(Text("node ", Quoted(budget.source->source()),
                          ": the expansion makes more than ", budget.limit, " nodes"));
  }
  return std::make_shared<TraceNode>(emitter_, std::move(type));
}

Trace::Tail Trace::RollBack(Mark mark) {
  return {CutOff(steps_, mark.steps), symbols_.Truncate(mark.symbols),
          CutOff(stuck_ops_, mark.stuck_ops)};
}

void Trace::Restore(Tail tail) {
  std::ranges::move(tail.steps, std::back_inserter(steps_));
  std::ranges::move(tail.stuck_ops, std::back_inserter(stuck_ops_));
  for (SymbolSource& source : tail.symbols) symbols_.Define(std::move(source));
}

std::vector<Step> Trace::Nest(const std::function<void()>& fill) {
  std::vector<Step> outer = std::exchange(steps_, {});
  ++depth_;
  const auto leave = absl::MakeCleanup([&, count = symbols_.size()] {
    --depth_;
    steps_ = std::move(outer);
    symbols_.Truncate(count);
  });
  fill();
  return std::move(steps_);
}

void Trace::DryRun(const std::function<void()>& work) {
  const llvm::SaveAndRestore only_types(typing, true);
  const auto roll_back = absl::MakeCleanup([this, start = mark()] { RollBack(start); });
  work();
}

FailurePtr Trace::FailureSince(Mark mark, const NodePtrList& results) const {
  FailurePtr failure = FailureOf(results);
  for (size_t i = mark.steps; !failure && i < steps_.size(); ++i) {
    if (steps_[i].pinned) failure = FailureOf(steps_[i].results);
  }
  return failure;
}

}  // namespace expander
