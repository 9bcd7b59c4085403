// What a node of any op set is in canonical ops: meta-ops and unqualified composites. It is found
// by tracing the node's definition, once for all like nodes, so no pass lists a front end's ops.
#ifndef EXPANDER_PASSES_CANONICAL_OP_H_
#define EXPANDER_PASSES_CANONICAL_OP_H_

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "expander/expander.h"
#include "passes/excerpt.h"

namespace expander {

// The canonical op of a node that hands on an operand unchanged.
inline constexpr std::string_view kIdentityOp = "Identity";

struct CanonicalOp {
  // One of the node's own, or a constant of its definition; with neither it is absent.
  struct Operand {
    std::optional<size_t> position;
    Attr constant;
  };

  std::string op;
  std::optional<MetaOp> meta;
  std::vector<Operand> operands;
  // With the defaults filled in.
  Attrs attrs;
};

struct Meaning {
  // False for an op that has no definition, draws at random or has an effect.
  bool pure = false;
  // Whether it converts to or from a quantised tensor.
  bool quantizes = false;
  bool dequantizes = false;
  // Of the first result, if one canonical op gives it.
  std::optional<CanonicalOp> canonical;
};

// A target that takes every canonical op but those `expanded`.
Target CanonicalTarget(std::string processor, std::vector<std::string> expanded);
// A target that takes the meta-ops.
Target MetaOpTarget(std::string processor);

class Meanings {
 public:
  Meanings(const std::string& processor, int64_t opset);

  // `node` is typed. Parameters that it has as operands are read through `contents`.
  const Meaning& Of(const Graph& graph, const Operation& node,
                    const std::function<Attr(ValueId)>& contents);
  // Whether each element of the result depends only on the operands' elements in its place.
  bool IsElementwise(const Graph& graph, const Operation& node);
  // The element-wise meta-op without parameters that an earlier node of this op has turned out to
  // be. It costs one look-up, and serves to reject nodes: only `Of` is sure.
  std::optional<MetaOp> LikelyArithmetic(const std::string& op) const;

 private:
  struct Entry {
    std::string op;
    Attrs attrs;
    // Of the operands, then of the results.
    std::vector<TensorType> types;
    std::vector<Attr> contents;
    // Where each operand first occurs among them.
    std::vector<size_t> firsts;
    std::optional<Meaning> meaning;
    std::optional<bool> elementwise;
  };

  Entry& EntryFor(const Graph& graph, const Operation& node,
                  const std::function<Attr(ValueId)>& contents);
  Meaning Trace(const Graph& graph, const Operation& node,
                const std::function<Attr(ValueId)>& contents) const;

  Target canonical_;
  Target meta_ops_;
  int64_t opset_;
  std::deque<Entry> entries_;
  absl::flat_hash_map<size_t, std::vector<Entry*>> by_hash_;
  absl::flat_hash_map<std::string, MetaOp> arithmetic_;
};

}  // namespace expander

#endif  // EXPANDER_PASSES_CANONICAL_OP_H_
