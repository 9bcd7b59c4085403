// A graph as Graphviz text.
#ifndef EXPANDER_CLI_DOT_H_
#define EXPANDER_CLI_DOT_H_

#include <string>

#include "expander/graph.h"

namespace expander::cli {

// Fused groups and other sub-graphs are clusters.
std::string PrintDot(const Graph& graph);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_DOT_H_
