// The ops that are being expanded, and the guards that keep mutual rules from going on for ever.
#ifndef EXPANDER_DRIVER_CALL_STACK_H_
#define EXPANDER_DRIVER_CALL_STACK_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "emitter/registration.h"

namespace expander {

// Equal for calls that expand alike. A composite may recurse on a constant, so those count for it.
size_t KeyOf(const Call& call, bool typing);
// Equal for meta-ops that differ at most in their shapes and attributes.
size_t KindOf(const Call& call);

struct Frame {
  // Null in the frame at the bottom.
  const Call* call = nullptr;
  // Of the nodes that its expanders make.
  std::shared_ptr<const Provenance> provenance;
  size_t num_results = 0;
  // Both are 0 in a frame that is part of no cycle.
  size_t key = 0;
  size_t kind = 0;
  // The running expander, and why it declines.
  const Registration* way = nullptr;
  std::string reason;
  // Whether it has had the op itself written whole, on other operands.
  bool restates = false;
  // The last op that a form asked for in vain.
  std::optional<Call> wanted;
};

class CallStack {
 public:
  CallStack();

  Frame& top() { return *frames_.back(); }
  const Frame& top() const { return *frames_.back(); }
  bool empty() const { return frames_.size() == 1; }

  // Keeps a frame on the stack while it lives.
  class Entry {
   public:
    // Throws `LimitError` if the stack is too deep.
    Entry(CallStack& stack, const Call& call, size_t num_results, size_t key, size_t kind);
    ~Entry() { stack_.frames_.pop_back(); }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

   private:
    CallStack& stack_;
    Frame frame_;
  };

  // While it lives, the frames so far belong to an enclosing graph, and form no cycle with new
  // ones.
  class Scope {
   public:
    explicit Scope(CallStack& stack) : stack_(stack), outer_(stack.first_local_) {
      stack.first_local_ = stack.frames_.size();
    }
    ~Scope() { stack_.first_local_ = outer_; }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    CallStack& stack_;
    size_t outer_;
  };

  bool HasKey(size_t key) const;
  bool IsRunning(const Registration& way) const;
  size_t CountOfKind(size_t kind) const;
  bool HasMetaOp() const;

 private:
  Frame bottom_;
  std::vector<Frame*> frames_;
  size_t first_local_ = 0;
};

// Meta-ops that are known to have no way. One whose search was cut short by a cycle is provisional:
// it holds only until an op that was being expanded then succeeds.
class DeadEnds {
 public:
  struct Mark {
    size_t cycles_cut;
    size_t provisional;
    size_t failed_kinds;
  };

  // Whether searching for a way to write this meta-op is of no use.
  bool RuleOut(size_t key, size_t kind, const CallStack& stack);
  void NoteCycle() { ++cycles_cut_; }

  Mark mark() const { return {cycles_cut_, provisional_.size(), failed_kinds_.size()}; }
  // These end the search that began at `mark`. A failure without a key may not happen again.
  void NoteSuccess(Mark mark);
  void NoteFailure(Mark mark, size_t kind, std::optional<size_t> key);

 private:
  // By key: whether it is provisional.
  absl::flat_hash_map<size_t, bool> known_;
  std::vector<size_t> provisional_;
  size_t cycles_cut_ = 0;
  // Of the searches that have failed inside those that are still open.
  std::vector<size_t> failed_kinds_;
};

}  // namespace expander

#endif  // EXPANDER_DRIVER_CALL_STACK_H_
