// The driver's scratch list: what expanders have emitted, before any of it reaches a host.
#ifndef EXPANDER_DRIVER_TRACE_H_
#define EXPANDER_DRIVER_TRACE_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "driver/symbol_table.h"

namespace expander {

struct Step;

struct TraceBlock {
  std::string name;
  NodePtrList arguments;
  std::vector<Step> steps;
  NodePtrList results;
  // Of a result, or of a step that no result uses but that must be there.
  FailurePtr failure;
};

struct Step {
  Call call;
  NodePtrList results;
  std::vector<TraceBlock> blocks;
  // The op whose plain formula it is part of, where guarded formulas were wanted.
  std::shared_ptr<const std::string> plain_op;
  // Live even if no result is used: it has an effect, or defines a symbol.
  bool pinned = false;
  // Only keeps its operand alive; the host does not see it.
  bool silent = false;
  // As of the last `MarkLive`.
  bool live = false;
};

inline bool IsRegion(const Attr& attr) { return attr.kind() == Attr::Kind::kRegion; }
bool HasRegion(const Call& call);
bool AnyAssigns(std::span<const Step> steps);
// Finds the steps that `roots` or a pinned step need, in nested blocks too.
void MarkLive(std::span<Step> steps, const NodePtrList& roots);

// The steps of the innermost open block, and the symbols that are in scope there.
class Trace {
 public:
  struct Mark {
    size_t steps = 0;
    size_t symbols = 0;
    size_t stuck_ops = 0;
  };
  // What was cut off after a mark.
  struct Tail {
    std::vector<Step> steps;
    std::vector<SymbolSource> symbols;
    std::vector<Stuck> stuck_ops;
  };
  // How many nodes may still be made, kept or not, and the source op to blame for more.
  struct Budget {
    size_t nodes = 0;
    size_t limit = 0;
    // Null between source ops, when there is no limit.
    const Provenance* source = nullptr;
  };

  Trace(Emitter* emitter, SymbolTable::Freshness freshness)
      : emitter_(emitter), symbols_(freshness) {}

  // Throws `LimitError` past the budget.
  NodePtr NewNode(TensorType type);

  std::vector<Step>& steps() { return steps_; }
  std::span<Step> StepsSince(Mark mark) { return std::span(steps_).subspan(mark.steps); }
  SymbolTable& symbols() { return symbols_; }
  const SymbolTable& symbols() const { return symbols_; }
  int depth() const { return depth_; }

  Mark mark() const { return {steps_.size(), symbols_.size(), stuck_ops_.size()}; }
  Tail RollBack(Mark mark);
  // Undoes a `RollBack`, at the same mark.
  void Restore(Tail tail);
  // Returns the steps that `fill` adds. The symbols that it defines go out of scope.
  std::vector<Step> Nest(const std::function<void()>& fill);
  // Runs `work` only to learn types, and drops its steps.
  void DryRun(const std::function<void()>& work);

  // The first failure of `results`, or of a pinned step since `mark`.
  FailurePtr FailureSince(Mark mark, const NodePtrList& results) const;
  // A source op that is stuck stays in place, so its results carry no failure.
  std::vector<Stuck>& stuck_ops() { return stuck_ops_; }
  bool StuckSince(Mark mark) const { return stuck_ops_.size() > mark.stuck_ops; }

  Budget budget;
  // The carried sizes that trips have been seen to change, as (operand, axis), for each loop within
  // the outermost one. Finding them anew would double the work with each level.
  std::map<std::string, std::set<std::pair<size_t, size_t>>> changing_sizes;
  // While set, every meta-op counts as legal, because only types are wanted.
  bool typing = false;
  // Cleared by whatever makes an expansion depend on more than a template's key holds.
  bool repeatable = true;

 private:
  Emitter* emitter_;
  std::vector<Step> steps_;
  int depth_ = 0;
  std::vector<Stuck> stuck_ops_;
  SymbolTable symbols_;
};

}  // namespace expander

#endif  // EXPANDER_DRIVER_TRACE_H_
