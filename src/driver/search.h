// The choice among an op's expanders. Each runs on the trace, and one that loses is cut off again.
#ifndef EXPANDER_DRIVER_SEARCH_H_
#define EXPANDER_DRIVER_SEARCH_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "driver/call_stack.h"
#include "driver/candidates.h"

namespace expander {

class Search {
 public:
  using Explain = std::function<void(std::string_view line)>;

  // One run of one expander.
  struct Attempt {
    NodePtrList results;
    // Null on success.
    FailurePtr failure;
  };

  // Bodies emit into `emitter`, which writes to `trace`.
  Search(Emitter& emitter, Trace& trace, const Target& target, Explain explain)
      : emitter_(emitter), trace_(trace), target_(target), explain_(std::move(explain)) {}

  CallStack& stack() { return stack_; }
  const CallStack& stack() const { return stack_; }

  // No source op's search depends on that of an earlier one.
  void BeginSourceOp(const Call& call);
  // Where no way works, the results of the first that gives types, which carry its failure. Throws
  // `PlacedDecline` if there is none.
  NodePtrList ExpandComposite(const Call& call, const Expanders& expanders, size_t num_results);
  // `call` is typed.
  Attempt ExpandMetaOp(const Call& call);
  // Tells of an op that the running form asked the target for in vain.
  void NoteWanted(Call form);
  // By a form that is not running already, and no other way. Empty if none works.
  NodePtrList ExpandByForm(const Call& call, const Expanders& expanders);

  void Tell(const Call& call, const std::string& outcome);

 private:
  using Losers = std::function<void(const Candidate&, Attempt, Trace::Tail)>;

  std::optional<NodePtrList> Choose(std::span<const Candidate> candidates, const Losers& losers);
  NodePtrList Improve(NodePtrList results, std::span<const Candidate> rivals, Trace::Mark mark);
  Attempt Try(const Candidate& candidate);
  bool Works(const Attempt& attempt, Trace::Mark mark) const;
  FailurePtr Illegal(const Call& call, const std::optional<Call>& form, Facts needs) const;

  Emitter& emitter_;
  Trace& trace_;
  const Target& target_;
  Explain explain_;
  absl::flat_hash_set<std::string> explained_;
  CallStack stack_;
  DeadEnds dead_ends_;
  // Made in the search for cheaper ways to write this source op.
  size_t rival_nodes_ = 0;
  // The latest. Sizes that a kept op takes are spelled outside its chain.
  std::string source_op_;
};

}  // namespace expander

#endif  // EXPANDER_DRIVER_SEARCH_H_
