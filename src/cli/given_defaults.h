// Which of the inputs that have a default value the user gives.
#ifndef EXPANDER_CLI_GIVEN_DEFAULTS_H_
#define EXPANDER_CLI_GIVEN_DEFAULTS_H_

#include <string>
#include <vector>

#include "expander/graph.h"

namespace expander::cli {

// The graph with those as inputs. An argument is NAME=FILE, or a FILE: files that the other inputs
// leave over go to the first that have a default.
Graph WithGivenDefaults(Graph graph, const std::vector<std::string>& arguments);

// `files`, with NAME=FILE in place of each `.pb` that carries the name of such an input.
std::vector<std::string> NameGivenDefaults(const Graph& graph, std::vector<std::string> files);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_GIVEN_DEFAULTS_H_
