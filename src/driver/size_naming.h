// Keeps the cost of sizes linear in a graph's depth. Each layer may put its input's size into its
// own several times, so a size that has grown becomes a symbol, with which later layers start
// afresh.
#ifndef EXPANDER_DRIVER_SIZE_NAMING_H_
#define EXPANDER_DRIVER_SIZE_NAMING_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <unordered_map>

#include "driver/tracer.h"

namespace expander {

class SizeNames {
 public:
  explicit SizeNames(Tracer& tracer) : tracer_(tracer) {}

  // `size`, or if it has grown, a symbol that is bound to it. `prefix` is as for `Fresh`.
  SymInt Name(const SymInt& size, char prefix, const std::shared_ptr<const Provenance>& source);
  // Gives short sizes to the results of the source op whose steps follow `mark`, and to the members
  // of those that are sequences.
  void Shorten(NodePtrList& results, Trace::Mark mark,
               const std::shared_ptr<const Provenance>& source);

 private:
  struct Hash {
    size_t operator()(const SymInt& size) const { return size.Hash(); }
  };

  // Equal sizes share a name for as long as that is in scope.
  std::optional<SymInt> Find(const SymInt& size) const;
  void Retype(Step& step, size_t result);
  NodePtr Reshaped(const NodePtr& x, const std::shared_ptr<const Provenance>& source);

  Tracer& tracer_;
  std::unordered_map<SymInt, SymInt, Hash> names_;
};

}  // namespace expander

#endif  // EXPANDER_DRIVER_SIZE_NAMING_H_
