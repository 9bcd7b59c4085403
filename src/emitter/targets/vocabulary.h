// The names that a target file may be expected to use, for telling a slip from an op of the user's.
#ifndef EXPANDER_EMITTER_TARGETS_VOCABULARY_H_
#define EXPANDER_EMITTER_TARGETS_VOCABULARY_H_

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "emitter/targets/condition.h"

namespace expander::target_file {

class Vocabulary {
 public:
  // Takes in the ops that are registered by now, and the standard ones of ONNX.
  Vocabulary();

  bool Knows(const std::string& op) const { return signatures_.contains(op); }
  // The known op with these letters in any case, else `word` itself.
  std::string OpNamed(const std::string& word) const;
  // "; did you mean X?" if an unknown op is close to a known one.
  std::string Suggestion(const std::string& op) const;

  // Why the op can never be what the condition is about; empty if it can, or nobody knows.
  std::string Fault(const std::string& op, const Condition& condition) const;
  std::optional<size_t> OperandNamed(const std::string& op, const std::string& name) const;

 private:
  // By op; empty where there is none.
  std::map<std::string, std::string> signatures_;
};

}  // namespace expander::target_file

#endif  // EXPANDER_EMITTER_TARGETS_VOCABULARY_H_
