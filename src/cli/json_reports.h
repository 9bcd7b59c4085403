// The JSON files that `expand --report` and `partition` write. docs/deploying.md describes them.
#ifndef EXPANDER_CLI_JSON_REPORTS_H_
#define EXPANDER_CLI_JSON_REPORTS_H_

#include <string>
#include <vector>

#include "cli/flags.h"
#include "expander/obstacle.h"
#include "expander/partition.h"

namespace expander::cli {

// What the library told of one expansion.
struct Findings {
  // Makes `options` report here, and print its notes on standard error.
  void Listen(ExpandOptions& options);

  std::vector<std::string> notes;
  std::vector<Obstacle> obstacles;
  // Lines that free every stuck node.
  std::vector<std::string> change;
  std::string error;
};

// `result` is null if there is none.
std::string ReportJson(const Model& source, const Target& target, const Graph* result,
                       const Findings& findings);

// `files` is by piece.
std::string ChainJson(const Model& source, const Target& target, const std::vector<Piece>& pieces,
                      const std::vector<std::string>& files, const Findings& findings);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_JSON_REPORTS_H_
