// Finds, by trying, few lines to add to a target with which a model lowers.
#ifndef EXPANDER_CLI_SMALLEST_CHANGE_H_
#define EXPANDER_CLI_SMALLEST_CHANGE_H_

#include <functional>
#include <string>
#include <vector>

#include "expander/obstacle.h"

namespace expander::cli {

using Lines = std::vector<std::string>;
// Lowers the model with these lines added. False if that fails; `obstacles` then has the causes.
using Trial = std::function<bool(const Lines&, std::vector<Obstacle>& obstacles)>;

// Empty if none were found. It makes a bounded number of trials.
Lines SmallestChange(const std::vector<Obstacle>& obstacles, const Trial& trial);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_SMALLEST_CHANGE_H_
