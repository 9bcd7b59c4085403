#include "cli/shape_flag.h"

#include <optional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "cli/command.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

// Also as other tools spell it: 1x3x224x224, or in brackets.
std::optional<ShapeVector> ParseShape(std::string text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  ShapeVector shape;
  if (text.empty()) return shape;
  for (const auto entry : absl::StrSplit(text, absl::ByAnyChar(",x"))) {
    if (!absl::SimpleAtoi(entry, &shape.emplace_back()) || shape.back() < 0) return {};
  }
  return shape;
}

TensorType& TypeOfInput(Graph& graph, const std::string& name) {
  std::vector<std::string> names;
  for (const ValueId id : graph.body.arguments) {
    if (graph.value(id).name == name) return graph.values[id].type;
    names.push_back(graph.value(id).name);
  }
  Fail("--shape: there is no input ", Quoted(name), DidYouMean(name, names), "; the inputs are ",
       names);
}

}  // namespace

void FixShape(const std::string& assignment, Graph& graph, Bindings& bindings) {
  const size_t equals = assignment.rfind('=');
  const std::optional<ShapeVector> shape =
      equals == std::string::npos ? std::nullopt : ParseShape(assignment.substr(equals + 1));
  if (!shape) {
    throw UsageError(Text("--shape: expected NAME=1,3,224,224, but found ", Quoted(assignment)));
  }
  const std::string name = assignment.substr(0, equals);
  TensorType& type = TypeOfInput(graph, name);
  if (!type.shape) type.shape.emplace(shape->begin(), shape->end());
  const auto require = [&](bool fits, const auto&... why) {
    Require(fits, "--shape: the input ", Quoted(name), " is ", type, ", and cannot be ", *shape,
            why...);
  };
  require(type.shape->size() == shape->size());
  for (size_t axis = 0; axis < shape->size(); ++axis) {
    const SymInt& dim = (*type.shape)[axis];
    const int64_t size = (*shape)[axis];
    if (dim.kind() != SymInt::Kind::kSymbol) {
      require(dim == size, "; the model itself fixes axis ", axis);
      continue;
    }
    const int64_t bound = bindings.dims.try_emplace(dim.name(), size).first->second;
    require(bound == size, "; ", dim, " is already ", bound);
  }
}

}  // namespace expander::cli
