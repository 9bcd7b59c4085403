// Why a graph does not fit a target, in a form that a program can act on.
#ifndef EXPANDER_OBSTACLE_H_
#define EXPANDER_OBSTACLE_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "expander/expander.h"

namespace expander {

// One cause, and all the nodes that it keeps illegal.
struct Obstacle {
  struct Node {
    // That of the source node.
    std::string name;
    std::string op;
    // The line of a target file that would take this node as it is; empty if none would.
    std::string line;
  };

  // Such as "the target takes onnx.Exp for f16, f32 only".
  std::string cause;
  // The first node, its operands, and the expanders that led from it to the cause.
  std::string example;
  std::vector<Node> nodes;
  // The line of a target file that removes the cause; empty if none does. Another may lie behind.
  std::string line;
  // The options of the command line that may help, such as "--dim batch=N".
  std::vector<std::string> flags;
};

// Holds each node and each tensor of a typed graph against `target`. Of `options`, it uses `keep`
// and `obstacle`. The message has a paragraph for each obstacle.
absl::Status CheckLegal(const Graph& graph, const Target& target,
                        const ExpandOptions& options = ExpandOptions());

}  // namespace expander

#endif  // EXPANDER_OBSTACLE_H_
