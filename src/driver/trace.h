// The driver's scratch list: what expanders have emitted, before any of it reaches a host.
#ifndef EXPANDER_DRIVER_TRACE_H_
#define EXPANDER_DRIVER_TRACE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "emitter/expansion_context.h"
#include "expander/emitter.h"

namespace expander {

// Why an op cannot be made legal.
struct Failure {
  // The ops on the way and the cause, such as "Erf -> Exp(f64): the target does not take it".
  std::string explanation;
  // The line of a target file that would cure it, if one would.
  std::string cure;
  Facts needs = 0;
};
using FailurePtr = std::shared_ptr<const Failure>;

// An element that is a function of sizes. Only floats have a denominator other than 1.
struct Fraction {
  SymInt numerator;
  int64_t denominator = 1;
};

// What is known of a tensor's elements. At most one member is set.
struct Known {
  std::optional<Tensor> tensor;
  std::optional<std::vector<Fraction>> symbolic;
};

struct TraceNode final : Node {
  TraceNode(Emitter* emitter, TensorType type) : Node(emitter), own_type(std::move(type)) {}

  const TensorType& type() const override { return own_type; }
  ValuePtr GetValue() const override;
  std::string GetFormat() const override { return host ? host->GetFormat() : Node::GetFormat(); }
  std::any obj() const override { return host ? host->obj() : std::any(); }
  std::optional<Dims> contents() const override;
  const NodePtrList* members() const override { return sequence ? &*sequence : nullptr; }

  TensorType own_type;
  Known known;
  // Of a node made by `EmitValue`.
  Attr value;
  std::optional<NodePtrList> sequence;
  // False for constants, sizes and sequences, which cost nothing until a step uses them.
  bool computed = false;
  // Set if computing the node needs an op that cannot be made legal.
  FailurePtr failure;
  // What the value depends on.
  Facts facts = 0;
  // The symbols that its elements were last read as.
  Dims read_as;
  // Untyped because a source op before it is stuck.
  bool follows_stuck_op = false;
  bool live = false;
  // Its counterpart in the host's IR, once it has one.
  NodePtr host;
  // Of a constant: the graph input that was bound to it.
  NodePtr bound_input;
};

// Throws `Error` for a node that is null or belongs to another emitter.
TraceNode& Traced(const NodePtr& node);
// The input behind a bound constant, which is what an update replaces; else `node` itself.
NodePtr Unbound(const NodePtr& node);
// The first failure among `nodes` and their members.
FailurePtr FailureOf(const NodePtrList& nodes);
std::vector<TensorType> TypesOf(const NodePtrList& nodes);
inline bool IsRegion(const Attr& attr) { return attr.kind() == Attr::Kind::kRegion; }

struct Step;

struct TraceBlock {
  std::string name;
  NodePtrList arguments;
  std::vector<Step> steps;
  NodePtrList results;
};

struct Step {
  Call call;
  NodePtrList results;
  std::vector<TraceBlock> blocks;
  // Live even if no result is used: it has an effect, or defines a symbol.
  bool pinned = false;
  // Only keeps its operand alive; the host does not see it.
  bool silent = false;
  bool live = false;
};

bool AnyAssigns(std::span<const Step> steps);

// Where a symbol's value comes from.
struct SymbolSource {
  enum class Kind {
    kAxis,
    kElement,
    // An element that no `ReadSizes` binds, since the target has none.
    kUnboundElement,
  };
  std::string name;
  NodePtr node;
  Kind kind = Kind::kAxis;
  int64_t index = 0;
  Facts facts = 0;
};

// The steps of the innermost open block, and the symbols that are in scope there.
class Trace {
 public:
  struct Mark {
    size_t steps;
    size_t symbols;
    size_t stuck_ops;
  };

  std::vector<Step>& steps() { return steps_; }
  int depth() const { return depth_; }
  Mark mark() const { return {steps_.size(), symbols_.size(), stuck_ops_.size()}; }
  void RollBack(Mark mark);
  // The first failure of a pinned step since `mark`.
  FailurePtr PinnedFailure(Mark mark) const;
  // A source op that is stuck stays in place, so its results carry no failure.
  void NoteStuck(FailurePtr failure) { stuck_ops_.push_back(std::move(failure)); }
  // Of the first such op since `mark`, in nested blocks too.
  FailurePtr StuckSince(Mark mark) const;
  // Returns the steps that `fill` adds. The symbols that it defines go out of scope.
  std::vector<Step> Nest(const std::function<void()>& fill);

  // Null for a symbol that is not in scope.
  const SymbolSource* Find(const std::string& symbol) const;
  void Define(SymbolSource source);
  // Makes `node` the source of the lone symbols in its shape that have none. True if there are any.
  bool DefineAxes(const NodePtr& node);
  // `prefix` is '?' for a size, and '$' for any integer.
  SymInt FreshSymbol(char prefix);
  bool InScope(const SymInt& size) const;
  // Replaces each size that is not in scope by a fresh symbol, equal ones by the same.
  void Adopt(std::vector<TensorType>& types);
  Facts FactsOf(const SymInt& size) const;

 private:
  void ForgetSymbols(size_t count);

  std::vector<Step> steps_;
  int depth_ = 0;
  std::vector<FailurePtr> stuck_ops_;
  std::vector<SymbolSource> symbols_;
  std::unordered_map<std::string, size_t> symbol_index_;
  size_t next_symbol_ = 0;
};

// Sends `host` the steps that `roots` or a pinned step need, and sets `TraceNode::host` for them.
void Replay(std::vector<Step>& steps, const NodePtrList& roots, Emitter& host);
// Throws `Unsupported` for a sequence that exists only while expanding.
void RequireTensor(const NodePtr& node);
// The host's node for one that has been replayed, or for a constant.
NodePtr HostNode(const NodePtr& node, Emitter& host);

}  // namespace expander

#endif  // EXPANDER_DRIVER_TRACE_H_
