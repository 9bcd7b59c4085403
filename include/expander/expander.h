// The pass library: build or parse a graph, expand it to a target, and print it.
#ifndef EXPANDER_EXPANDER_H_
#define EXPANDER_EXPANDER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "expander/graph.h"
#include "expander/target.h"

namespace expander {

// Builds an untyped graph; `Expand` types it. Use `.xir` or `Graph` itself for sub-graphs.
class GraphBuilder {
 public:
  ValueId Input(std::string name, DType dtype, Dims shape);
  ValueId Constant(Tensor value);
  ValueId Op(std::string op, std::vector<ValueId> operands, Attrs attrs = {});
  std::vector<ValueId> Op(std::string op, std::vector<ValueId> operands, Attrs attrs,
                          size_t num_results);
  void Output(std::string name, ValueId value);
  absl::StatusOr<Graph> Build() const;

 private:
  Graph graph_;
};

// Checks the SSA structure, and the types of the meta-ops whose operands are typed.
absl::Status Verify(const Graph& graph);

// `file_name` prefixes the line and column in errors.
absl::StatusOr<Graph> ParseXir(std::string_view text, std::string_view file_name = "<xir>");

struct PrintOptions {
  // Adds a comment to each node with its source node and the expanders that made it.
  bool provenance = false;
  // Leaves out the data of large constants. The text then no longer parses.
  bool elide_weights = false;
};
// Also prints a graph that `Verify` refuses.
std::string PrintXir(const Graph& graph, const PrintOptions& options = {});

// Values fixed before expansion.
struct Bindings {
  // Symbolic sizes, by name.
  std::map<std::string, int64_t> dims;
  // Inputs, by name. They stay in the signature, but are no longer read.
  std::map<std::string, Tensor> constants;
  // Of the random ops that name no seed of their own.
  uint64_t seed = 0;
};

// See `obstacle.h`.
struct Obstacle;

struct ExpandOptions : Bindings {
  // Ops that are legal besides the target's.
  std::vector<std::string> keep;
  // Leaves in place the ops that cannot be made legal, instead of failing.
  bool partial = false;
  // The opset of ONNX forms; 0 takes the graph's.
  int64_t onnx_opset = 0;
  // Any of "raise", "expand", "simplify" and "fuse", in the order given.
  std::vector<std::string> passes = {"raise", "expand", "simplify"};
  std::function<void(std::string_view pass, const Graph& result)> after_pass;
  // Receives, a line at a time, which expanders fired or declined, and why nodes were not fused.
  std::function<void(std::string_view line)> explain;
  // Receives what the result relies on or gives up: each assumption, and each plain formula that
  // stands in for a guarded one.
  std::function<void(std::string_view line)> note;
  // Where the target lacks the dtype of an input or output, changes it instead of adding a Cast.
  bool retype_io = false;
  // Receives each reason why some nodes stay illegal, whether expansion then fails or is `partial`.
  std::function<void(const Obstacle&)> obstacle;
};

// A new graph that holds only what `target` takes. It shares the weights of `graph`.
// The default is not `{}`, in which GCC 12 sees a member that may be uninitialised.
absl::StatusOr<Graph> Expand(const Graph& graph, const Target& target,
                             const ExpandOptions& options = ExpandOptions());

struct OpInfo {
  std::string name;
  // As given to `Takes`; empty if the registration has none.
  std::string signature;
  bool is_meta_op = false;
  bool is_built_in = false;
};
// Every meta-op and every op with a definition, by name.
std::vector<OpInfo> ListOps();

// Loads a shared library of registrations, for the life of the process.
absl::Status LoadPlugin(const std::string& path);

}  // namespace expander

#endif  // EXPANDER_EXPANDER_H_
