// Cuts a graph that a device cannot take whole into pieces for it and for its host.
#ifndef EXPANDER_PARTITION_H_
#define EXPANDER_PARTITION_H_

#include <cstddef>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "expander/expander.h"

namespace expander {

// Its inputs are those of the source and the outputs of earlier pieces, by name.
struct Piece {
  Graph graph;
  bool on_device = false;
};

// `obstacle` receives the causes that keep nodes on the host. `partial` is ignored.
struct PartitionOptions : ExpandOptions {
  // A piece with fewer nodes than this, and no matrix product or convolution, stays on the host.
  size_t min_nodes = 5;
  // Takes a piece to its target. `ExpandToOnnx` is the other choice.
  std::function<absl::StatusOr<Graph>(const Graph&, const Target&, const ExpandOptions&)> lower =
      Expand;
};

// As few pieces as there can be, in the order in which they run. Each output of `graph` is that of
// one piece, and the new value of an updated input is an output named INPUT_updated.
absl::StatusOr<std::vector<Piece>> Partition(const Graph& graph, const Target& device,
                                             const Target& host,
                                             const PartitionOptions& options = {});

}  // namespace expander

#endif  // EXPANDER_PARTITION_H_
