#include "cli/inputs.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <random>
#include <system_error>

#include "cli/command.h"
#include "cli/file_formats.h"
#include "expander/torch.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

std::string InputText(const ValueInfo& input) {
  return Text(QuotedUnlessPlain(input.name), ": ", input.type);
}

std::string SignatureText(const Graph& graph) {
  std::vector<std::string> inputs;
  for (const ValueId id : graph.body.arguments) inputs.push_back(InputText(graph.value(id)));
  return Text("the model takes (", Join(inputs), ")");
}

// Names and paths may both hold '=', so the longest name that fits decides.
const ValueInfo* InputNamedBy(const Graph& graph, const std::string& argument) {
  const ValueInfo* best = nullptr;
  for (const ValueId id : graph.body.arguments) {
    const ValueInfo& input = graph.value(id);
    const bool longer = best == nullptr || input.name.size() > best->name.size();
    if (longer && argument.starts_with(input.name + "=")) best = &input;
  }
  return best;
}

bool IsBareFile(const Graph& graph, const std::string& argument) {
  std::error_code ignored;
  return InputNamedBy(graph, argument) == nullptr &&
         (argument.find('=') == std::string::npos || std::filesystem::exists(argument, ignored));
}

// One entry per input; empty where nothing gives it.
std::vector<std::optional<Tensor>> GivenInputs(const Graph& graph, const Bindings& bindings,
                                               const std::vector<std::string>& arguments) {
  std::vector<std::string> files;
  std::vector<std::string> named;
  for (const std::string& argument : arguments) {
    (IsBareFile(graph, argument) ? files : named).push_back(argument);
  }
  std::map<std::string, Tensor> by_name = LoadNamedInputs(graph, named);
  for (const auto& [name, tensor] : bindings.constants) {
    Require(by_name.emplace(name, tensor).second, "input ", Quoted(name),
            " is given by both --const and --input");
  }
  std::vector<std::optional<Tensor>> given;
  const std::map<std::string, Tensor> state = InitialState(graph);
  auto file = files.begin();
  for (const ValueId id : graph.body.arguments) {
    std::optional<Tensor>& tensor = given.emplace_back();
    if (const auto found = by_name.find(graph.value(id).name); found != by_name.end()) {
      tensor = found->second;
    } else if (file != files.end()) {
      tensor = LoadTensor(*file++, graph.type(id).dtype);
    } else if (const auto stored = state.find(graph.value(id).name); stored != state.end()) {
      tensor = stored->second;
    }
  }
  if (file != files.end()) Fail("no input is left for ", *file, "; ", SignatureText(graph));
  return given;
}

// Wide integers are most often indices or masks, for which only 0 and 1 are sure to be valid.
Tensor DrawTensor(DType dtype, const ShapeVector& shape, std::mt19937& bits) {
  Tensor tensor = Tensor::Uninitialized(dtype, shape);
  std::uniform_real_distribution<float> uniform(-2, 2);
  const uint32_t mask = IsInteger(dtype) && BitWidth(dtype) <= 8 ? 0xff : 1;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (IsFloat(dtype)) {
      tensor.SetDouble(i, uniform(bits));
    } else {
      tensor.SetInt(i, static_cast<int64_t>(bits() & mask));
    }
  }
  return tensor;
}

void LearnSizes(const TensorType& type, const Tensor& tensor,
                std::map<std::string, int64_t>& sizes) {
  if (!type.shape || type.shape->size() != tensor.shape().size()) return;
  for (size_t axis = 0; axis < type.shape->size(); ++axis) {
    const SymInt& dim = (*type.shape)[axis];
    if (dim.kind() == SymInt::Kind::kSymbol) sizes.emplace(dim.name(), tensor.shape()[axis]);
  }
}

// `guess` is asked for each size that `sizes` lacks.
FilledInputs DrawTheRest(const Graph& graph, const std::vector<std::optional<Tensor>>& given,
                         std::map<std::string, int64_t> sizes,
                         const std::function<int64_t(const std::string&)>& guess) {
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i]) LearnSizes(graph.type(graph.body.arguments[i]), *given[i], sizes);
  }
  FilledInputs filled;
  const auto size_of = [&](const std::string& name) {
    if (!sizes.contains(name)) sizes[name] = filled.guessed_sizes[name] = guess(name);
    return std::optional<SymInt>(sizes[name]);
  };
  std::mt19937 bits;
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i]) {
      filled.tensors.push_back(*given[i]);
      continue;
    }
    const ValueInfo& input = graph.value(graph.body.arguments[i]);
    Require(input.type.is_known() && IsNumeric(input.type.dtype), "cannot draw values for ",
            InputText(input), "; pass it with --input");
    ShapeVector shape;
    for (const SymInt& dim : *input.type.shape) shape.push_back(dim.Substitute(size_of).constant());
    filled.tensors.push_back(DrawTensor(input.type.dtype, shape, bits));
  }
  return filled;
}

}  // namespace

std::map<std::string, Tensor> LoadNamedInputs(const Graph& graph,
                                              const std::vector<std::string>& arguments) {
  std::map<std::string, Tensor> tensors;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (equals == std::string::npos) {
      throw UsageError(Text("expected NAME=FILE, but found ", Quoted(argument)));
    }
    const ValueInfo* input = InputNamedBy(graph, argument);
    if (input == nullptr) {
      Fail("there is no input ", Quoted(argument.substr(0, equals)), "; ", SignatureText(graph));
    }
    Require(!tensors.contains(input->name), "input ", Quoted(input->name), " is given twice");
    tensors[input->name] = LoadTensor(argument.substr(input->name.size() + 1), input->type.dtype);
  }
  return tensors;
}

std::vector<Tensor> LoadInputs(const Graph& graph, const Bindings& bindings,
                               const std::vector<std::string>& arguments) {
  std::vector<Tensor> tensors;
  for (const std::optional<Tensor>& tensor : GivenInputs(graph, bindings, arguments)) {
    if (!tensor) {
      Fail("no file is given for input ",
           Quoted(graph.value(graph.body.arguments[tensors.size()]).name), "; ",
           SignatureText(graph));
    }
    tensors.push_back(*tensor);
  }
  return tensors;
}

absl::StatusOr<FilledInputs> FindInputsThatRun(
    const Graph& graph, const Bindings& bindings, const std::vector<std::string>& arguments,
    const ShapeVector& guesses,
    const std::function<absl::Status(const std::vector<Tensor>&)>& run) {
  const std::vector<std::optional<Tensor>> given = GivenInputs(graph, bindings, arguments);
  absl::Status first_error;
  const auto runs = [&](const FilledInputs& inputs) {
    const absl::Status status = run(inputs.tensors);
    first_error.Update(status);
    return status.ok();
  };
  for (const int64_t size : guesses) {
    const FilledInputs equal =
        DrawTheRest(graph, given, bindings.dims, [&](auto&) { return size; });
    if (runs(equal)) return equal;
    if (equal.guessed_sizes.empty() || absl::IsUnimplemented(first_error)) return first_error;
    // One size may be the sum of two others, as a decoder's mask covers past and new tokens.
    for (const auto& sum : equal.guessed_sizes) {
      const FilledInputs inputs = DrawTheRest(graph, given, bindings.dims, [&](auto& name) {
        return name == sum.first ? 2 * size : size;
      });
      if (runs(inputs)) return inputs;
    }
  }
  return absl::InvalidArgumentError(
      Text(std::string(first_error.message()),
           "\n  the inputs were guessed; give ones that suit the model with --input or --dim"));
}

}  // namespace expander::cli
