// Makes random ops pure, by handing each the key of its draws.
//
// An op is random if its signature has the operand `random_key`. A key is a hash of the seed, of
// the node's place in the graph, of the run's number, and of the trip of each loop around the node.
// So no two draws are equal nodes, and passes need know nothing of randomness.
#ifndef EXPANDER_PASSES_RANDOM_KEYS_H_
#define EXPANDER_PASSES_RANDOM_KEYS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "expander/graph.h"
#include "expander/target.h"

namespace expander {

// The graph with the keys of its first run, but for the nodes that `target` or `keep` takes.
// Empty if no node needs a key.
std::optional<Graph> WithFixedRandomKeys(const Graph& graph, uint64_t seed, const Target& target,
                                         const std::vector<std::string>& keep = {});

// The graph with keys that follow a further, last input: the run's number as an i64 scalar.
std::optional<Graph> WithRandomKeysByRun(const Graph& graph, uint64_t seed);

}  // namespace expander

#endif  // EXPANDER_PASSES_RANDOM_KEYS_H_
