#include "cli/given_defaults.h"

#include <algorithm>

#include "expander/onnx.h"
#include "support/status.h"

namespace expander::cli {

Graph WithGivenDefaults(Graph graph, const std::vector<std::string>& arguments) {
  if (arguments.empty()) return graph;
  std::vector<std::string> given;
  std::vector<std::string> others;
  for (const std::string& name : InputsWithDefaults(graph)) {
    const auto names_it = [&](const std::string& argument) {
      return argument.starts_with(name + "=");
    };
    (std::ranges::any_of(arguments, names_it) ? given : others).push_back(name);
  }
  const auto is_bare = [](const std::string& argument) {
    return argument.find('=') == std::string::npos;
  };
  for (const std::string& name : others) {
    if (graph.body.arguments.size() + given.size() >= arguments.size() ||
        std::ranges::none_of(arguments, is_bare))
      break;
    given.push_back(name);
  }
  if (given.empty()) return graph;
  return ValueOrThrow(OverrideDefaults(graph, given));
}

std::vector<std::string> NameGivenDefaults(const Graph& graph, std::vector<std::string> files) {
  const std::vector<std::string> defaults = InputsWithDefaults(graph);
  for (std::string& file : files) {
    std::string name;
    if (!defaults.empty() && file.ends_with(".pb") && LoadOnnxTensor(file, name).ok() &&
        std::ranges::count(defaults, name) > 0) {
      file = Text(name, "=", file);
    }
  }
  return files;
}

}  // namespace expander::cli
