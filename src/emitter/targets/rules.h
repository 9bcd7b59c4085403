// The lines of a target file that name ops, and what they say of a call.
#ifndef EXPANDER_EMITTER_TARGETS_RULES_H_
#define EXPANDER_EMITTER_TARGETS_RULES_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "emitter/targets/condition.h"
#include "expander/target.h"

namespace expander::target_file {

// One line.
struct Rule {
  std::vector<Condition> conditions;
  double cost = 1;
  // Of an included target that is code.
  std::function<bool(const Call&)> predicate;
};

// By op. It is legal if any of its rules takes it.
using Rules = std::multimap<std::string, Rule, std::less<>>;

// Gives `target` the functions that answer from `rules`.
void Install(Rules rules, Target& target);

}  // namespace expander::target_file

#endif  // EXPANDER_EMITTER_TARGETS_RULES_H_
