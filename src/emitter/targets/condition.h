// One condition on a line of a target file, such as `f16 f32`, `rank<=4` or `mode=nearest|linear`.
#ifndef EXPANDER_EMITTER_TARGETS_CONDITION_H_
#define EXPANDER_EMITTER_TARGETS_CONDITION_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "expander/emitter.h"

namespace expander::target_file {

struct Condition {
  enum class Subject { kDType, kRank, kOperand, kResult, kAttribute };
  enum class Relation { kOneOf, kAtMost, kAtLeast };

  // Throws `Error` if `word` is malformed.
  static Condition Parse(const std::string& word);

  // A condition on results passes while their types are not yet known.
  bool Holds(const Call& call) const;
  // The nearest condition that holds, or nothing if it has to go.
  std::optional<Condition> FittedTo(const Call& call) const;
  // As in a file.
  std::string ToString() const;
  // Such as "up to rank 4", for a sentence.
  std::string Demand() const;

  Subject subject;
  Relation relation;
  // What stands before the relation.
  std::string name;
  // The choices, or the one bound.
  std::vector<Attr> values;
  // Of a `kOperand`; or of a `kAttribute`, the operand that holds it in some versions of the op.
  std::optional<size_t> operand;
};

}  // namespace expander::target_file

#endif  // EXPANDER_EMITTER_TARGETS_CONDITION_H_
