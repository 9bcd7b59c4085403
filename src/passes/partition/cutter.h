// Makes a graph of its own from some of the nodes of a typed one.
#ifndef EXPANDER_PASSES_PARTITION_CUTTER_H_
#define EXPANDER_PASSES_PARTITION_CUTTER_H_

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "expander/graph.h"
#include "passes/partition/stages.h"

namespace expander::partitioning {

class Cutter {
 public:
  // `graph` has no updates. It and `stages` must outlive the cutter.
  Cutter(const Graph& graph, const std::vector<Stage>& stages);

  // Whether the value goes from one piece to another.
  bool Crosses(ValueId id) const { return crosses_[id]; }
  Graph Cut(size_t stage) const;

 private:
  static constexpr size_t kNowhere = static_cast<size_t>(-1);

  const Graph& graph_;
  const std::vector<Stage>& stages_;
  // All by value. The stage that computes it, and its name outside that piece.
  std::vector<size_t> stage_of_;
  std::vector<std::string> names_;
  std::vector<bool> crosses_;
  std::vector<bool> is_outer_;
  std::vector<const Operation*> constants_;
  // By stage.
  std::vector<std::vector<std::pair<std::string, ValueId>>> outputs_;
};

}  // namespace expander::partitioning

#endif  // EXPANDER_PASSES_PARTITION_CUTTER_H_
