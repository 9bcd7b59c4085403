// An `ExportedProgram` as plain data, and the JSON in which PyTorch stores it.
#ifndef EXPANDER_TORCH_PROGRAM_H_
#define EXPANDER_TORCH_PROGRAM_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "expander/attr.h"
#include "torch/tensor_meta.h"

namespace expander::torch_io {

struct FxGraph;

struct Argument {
  enum class Kind {
    kNone,
    kConstant,
    kTensor,
    // An integer, a float or a bool that has a name, since it is not the same in every run.
    kNumber,
    kList,
    kGraph,
    // A device, a layout or a memory format.
    kPlacement,
    // Such as a script object; `name` says what.
    kForeign,
  };

  Kind kind = Kind::kNone;
  std::string name;
  Attr constant;
  std::vector<Argument> items;
  std::shared_ptr<const FxGraph> graph;
};

struct NamedArgument {
  std::string name;
  Argument argument;
};

struct FxNode {
  // Such as "aten.mm.default", "higher_order.cond" or "_operator.mul".
  std::string target;
  // The path of its module, if any, then its own name: "encoder.0.query/linear_3".
  std::string name;
  // In the order of the op's schema.
  std::vector<NamedArgument> inputs;
  // With lists spliced in.
  std::vector<Argument> outputs;

  // Null if the call leaves it out.
  const Argument* Find(std::string_view input) const;
  // Throws `Error` past the end.
  const Argument& At(size_t position) const;
};

struct NumberMeta {
  // i64, f64 or bool.
  DType dtype = DType::kI64;
  // In PyTorch's symbols.
  std::optional<SymInt> size;
};

struct FxGraph {
  std::vector<Argument> inputs;
  std::vector<FxNode> nodes;
  // With lists spliced in.
  std::vector<Argument> outputs;
  std::unordered_map<std::string, TensorMeta> tensors;
  std::unordered_map<std::string, NumberMeta> numbers;

  // These throw `Error` for a name that is not described.
  const TensorMeta& tensor(const std::string& name) const;
  const NumberMeta& number(const std::string& name) const;
};

struct SizeRange {
  std::optional<int64_t> lowest;
  std::optional<int64_t> highest;
};

struct Program {
  FxGraph graph;
  // By input of the graph: the qualified name of the parameter, buffer or constant that it is.
  std::map<std::string, std::string> stored;
  // By position among the graph's outputs: the input of which it is the new value.
  std::map<size_t, std::string> mutations;
  // By symbol.
  std::map<std::string, SizeRange> ranges;
  std::vector<std::string> guards;
};

// Where a stored tensor or object lies in an archive.
struct Payload {
  std::string file;
  bool is_pickled = false;
  TensorMeta meta;
};

// These throw `Error` for malformed text, and for another major version of the schema.
Program ParseProgram(std::string_view json);
// By qualified name.
std::map<std::string, Payload> ParsePayloads(std::string_view json);

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_PROGRAM_H_
