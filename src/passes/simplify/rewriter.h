// A forward walk that merges equal values, and lets rules replace the others.
//
// A rule reads nodes as canonical ops, and emits canonical ops. What it emits is expanded to the
// target at once, so the graph stays legal, and is dead until a replacement is accepted.
#ifndef EXPANDER_PASSES_SIMPLIFY_REWRITER_H_
#define EXPANDER_PASSES_SIMPLIFY_REWRITER_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/canonical_op.h"
#include "passes/simplify/use_counts.h"
#include "passes/simplify/value_table.h"

namespace expander {

// What `Emit` gives for an op that has no way to the target, or that has such an operand.
inline constexpr ValueId kNoWay = -2;

// A node as a canonical op.
struct Reading {
  const Operation* node = nullptr;
  const CanonicalOp* canonical = nullptr;
  std::vector<ValueId> operands;

  explicit operator bool() const { return canonical != nullptr; }
  bool Is(MetaOp op) const { return canonical != nullptr && canonical->meta == op; }
  bool Is(std::string_view op) const { return canonical != nullptr && canonical->op == op; }
  ValueId operand(size_t i) const { return i < operands.size() ? operands[i] : kAbsent; }
  ValueId result() const { return node->results.front(); }
  template <typename T>
  T attr(std::string_view name) const {
    return canonical->attrs.find(name)->second.as<T>();
  }
};

// What a replacement must leave of the graph to be accepted.
enum class When { kAlways, kNoMoreNodes, kFewerNodes };

class Rewriter {
 public:
  struct Options {
    // Whether to look into nodes that are not meta-ops, and into the bytes of weights.
    bool thorough = false;
    int64_t opset = 0;
  };

  // `graph` is typed.
  Rewriter(Graph& graph, const Target& target, Meanings& meanings, Options options);

  // Calls `rule` on each live node that has no twin. Returns whether the graph changed; it may then
  // hold dead nodes. Call it once.
  bool Walk(const std::function<void(const Operation&)>& rule);
  // Whether a rule's new nodes have taken the place of others, which may give rules more to do.
  bool rebuilt() const { return rebuilt_; }

  // ---- Reading ----

  const Graph& graph() const { return graph_; }
  const Target& target() const { return target_; }
  const UseCounts& counts() const { return counts_; }
  Meanings& meanings() { return meanings_; }
  int64_t opset() const { return options_.opset; }
  const Dims& shape(ValueId id) const { return *graph_.type(id).shape; }
  std::optional<Tensor> ConstantOf(ValueId id) const;
  bool IsConstant(ValueId id) const;
  // The elements of a small integer tensor, as a tensor or a list of sizes; else null.
  Attr Contents(ValueId id) const;
  const Meaning& MeaningOf(const Operation& node);
  // The meta-op that a value's producer most likely is, known once it has been walked or read.
  std::optional<MetaOp> Hint(ValueId id) const { return id < 0 ? std::nullopt : facts_[id].hint; }
  // False for a node that is not one canonical op.
  Reading Read(const Operation& node);
  Reading ReadProducer(ValueId id);
  // Whether only the current node uses the value, which lies in its block.
  bool HasSoleUse(ValueId id) const;

  // ---- Writing, before the current node ----

  ValueId Constant(const Attr& tensor);
  ValueId Emit(std::string_view op, std::vector<ValueId> operands, Attrs attrs = {});
  // A node with the op, name and attributes of `like`.
  ValueId EmitLike(const Operation& like, std::vector<ValueId> operands);

  // Replaces a result of the current node, provided that the types agree. Returns whether it did.
  bool Replace(ValueId result, ValueId by, When condition = When::kAlways);

 private:
  struct Facts {
    ValueId replacement = kAbsent;
    std::optional<MetaOp> hint;
    bool constant = false;
    bool holds_sizes = false;
  };
  // A block that is being walked.
  struct Place {
    Block* block;
    size_t next = 0;
  };
  struct Insertion {
    size_t before;
    Operation* node;
  };

  void Visit(Block& block, bool isolated, const std::function<void(const Operation&)>& rule);
  void Renew(std::vector<ValueId>& ids) const;
  ValueId Latest(ValueId id) const;
  bool MergeWithTwin(const Operation& node);
  // Returns the first value that holds the same sizes as the node's result, else that result.
  ValueId Learn(const Operation& node);
  ValueId Lower(Operation node);
  ValueId Splice(Excerpt excerpt);
  ValueId NewValue(TensorType type);
  const Operation& Insert(Operation node, const Place& place);
  const Operation& InsertUnlessKnown(Operation node);
  void Commit(Block& block);

  Graph& graph_;
  const Target& target_;
  Meanings& meanings_;
  Options options_;
  UseCounts counts_;
  ValueTable table_;
  std::vector<Facts> facts_;
  absl::flat_hash_map<ValueId, Attr> sizes_;
  std::function<Attr(ValueId)> contents_;
  std::vector<Place> places_;
  const Operation* current_ = nullptr;
  // The values from this one on were made for the current node.
  ValueId first_new_ = 0;
  std::deque<Operation> new_nodes_;
  absl::flat_hash_map<const Block*, std::vector<Insertion>> insertions_;
  bool changed_ = false;
  bool rebuilt_ = false;
};

}  // namespace expander

#endif  // EXPANDER_PASSES_SIMPLIFY_REWRITER_H_
