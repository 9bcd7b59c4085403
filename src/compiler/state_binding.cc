#include "compiler/state_binding.h"

#include <algorithm>
#include <set>
#include <utility>

#include "fusion/in_place.h"
#include "ir/graph_walk.h"
#include "llvm/ADT/STLExtras.h"
#include "support/strings.h"

namespace expander {
namespace {

// The name of the output that a binding gives `input`, if its first half matches that.
std::optional<std::string> OutputNamedFor(std::string_view input, std::string_view pattern,
                                          std::string output) {
  if (input == pattern) return output;
  const size_t star = pattern.find('*');
  if (star == std::string::npos || input.size() + 1 < pattern.size() ||
      !input.starts_with(pattern.substr(0, star)) || !input.ends_with(pattern.substr(star + 1))) {
    return {};
  }
  if (const size_t at = output.find('*'); at != std::string::npos)
    output.replace(at, 1, input.substr(star, input.size() + 1 - pattern.size()));
  return output;
}

bool IsConcat(const Operation& node) { return MetaOpNamed(node.op) == MetaOp::Concat; }
bool IsScatter(const Operation& node) {
  return MetaOpNamed(node.op) == MetaOp::Scatter ||
         MetaOpNamed(node.op) == MetaOp::TensorScatterAdd;
}

// In the next run a symbol may stand for another size, so only numbers must agree.
bool CanReplace(const TensorType& input, const TensorType& output) {
  return input.dtype == output.dtype &&
         std::ranges::equal(*input.shape, *output.shape, [](const SymInt& now, const SymInt& next) {
           return !now.is_constant() || !ProvablyDifferent(now, next);
         });
}

bool GrowAlongOneAxis(const std::vector<Operation*>& writers) {
  std::set<size_t> axes;
  for (const Operation* node : writers) {
    if (IsConcat(*node)) axes.insert(AttrOf<size_t>(*node, "axis"));
  }
  return axes.size() <= 1;
}

class StateBinder {
 public:
  explicit StateBinder(Graph& graph)
      : graph_(graph), roots_(Roots(graph)), result_names_(graph.output_names) {
    for (const Update& update : graph.updates)
      result_names_.push_back(graph.value(update.input).name);
    for (const ValueId id : graph.body.arguments) input_names_.push_back(graph.value(id).name);
    for (Operation& node : graph.body.nodes) {
      if (IsConcat(node) || IsScatter(node)) writers_[node.results.front()] = &node;
      ForEachUse(node, [&](ValueId id) { ++uses_[id]; });
    }
    ForEachNode(graph.body, [&](const Operation& node) {
      const std::optional<MetaOp> op = MetaOpNamed(node.op);
      if (!node.blocks.empty() || op == MetaOp::ArgSort || op == MetaOp::ReadSizes)
        seen_by_host_.insert(node.operands.begin(), node.operands.end());
      for (const Block& block : node.blocks)
        seen_by_host_.insert(block.results.begin(), block.results.end());
    });
  }

  StateBinding Bind(const StateRequest& request) && {
    for (const auto& [input, output] : request.outputs_by_input) PairByName(input, output);
    if (request.find) FindPairs();
    for (const auto& [input, result] : pairs_) AddState(input, result);
    return std::move(binding_);
  }

 private:
  void PairByName(const std::string& pattern, const std::string& output_pattern) {
    bool matched = false;
    for (const auto& [input, name] : llvm::enumerate(input_names_)) {
      const std::optional<std::string> output = OutputNamedFor(name, pattern, output_pattern);
      if (!output) continue;
      matched = true;
      // An update is named as its input, and so may an output be.
      const auto found = std::find(result_names_.rbegin(), result_names_.rend(), *output);
      if (found == result_names_.rend()) {
        Fail("state ", Quoted(name), ": there is no output ", Quoted(*output),
             DidYouMean(*output, result_names_));
      }
      const size_t result = result_names_.rend() - found - 1;
      Require(pairs_.try_emplace(input, result).first->second == result, "state ", Quoted(name),
              " is bound to two outputs");
    }
    if (!matched)
      Fail("state: there is no input ", Quoted(pattern), DidYouMean(pattern, input_names_));
  }

  void FindPairs() {
    const std::vector<ValueId>& inputs = graph_.body.arguments;
    const size_t outputs = graph_.output_names.size();
    const auto pair = [&](ValueId id, size_t result) {
      const auto input = std::ranges::find(inputs, id);
      if (input != inputs.end() && CanReplace(graph_.type(id), graph_.type(roots_[result])) &&
          !llvm::is_contained(llvm::make_second_range(pairs_), result)) {
        pairs_.try_emplace(input - inputs.begin(), result);
      }
    };
    for (const auto& [i, update] : llvm::enumerate(graph_.updates)) pair(update.input, outputs + i);
    for (size_t result = 0; result < outputs; ++result) {
      const std::vector<Operation*> writers = WritersOf(roots_[result]);
      if (!writers.empty() && GrowAlongOneAxis(writers))
        pair(writers.front()->operands.front(), result);
    }
    Require(!pairs_.empty(),
            "no output appends to an input or scatters into one, so name the state: INPUT=OUTPUT");
  }

  // The concatenations and scatters that lead to a value through their first operands, in order.
  std::vector<Operation*> WritersOf(ValueId id) const {
    std::vector<Operation*> writers;
    for (; writers_.contains(id); id = writers.back()->operands.front())
      writers.push_back(writers_.at(id));
    std::ranges::reverse(writers);
    return writers;
  }

  bool CanWriteInPlace(ValueId input, const std::vector<Operation*>& writers) {
    if (writers.empty() || writers.front()->operands.front() != input || !GrowAlongOneAxis(writers))
      return false;
    const ValueId result = writers.back()->results.front();
    if (seen_by_host_.contains(result) || std::ranges::count(roots_, result) > 1 ||
        std::ranges::count(llvm::make_second_range(pairs_),
                           std::ranges::find(roots_, result) - roots_.begin()) > 1) {
      return false;
    }
    // A concatenation leaves the earlier elements for others to read, and a scatter does not.
    bool overwritten = false;
    for (const Operation* node : llvm::reverse(writers)) {
      const ValueId before = node->operands.front();
      overwritten |= IsScatter(*node);
      if (seen_by_host_.contains(before) || std::ranges::count(roots_, before) > 0 ||
          (overwritten && uses_[before] > 1)) {
        return false;
      }
    }
    return true;
  }

  bool FollowsFromOtherInputs(const SymInt& size) const {
    return std::ranges::all_of(size.symbols(), [&](const SymInt& symbol) {
      return llvm::any_of(llvm::enumerate(graph_.body.arguments), [&](const auto& input) {
        return !pairs_.contains(input.index()) &&
               std::ranges::count(*graph_.type(input.value()).shape, symbol) > 0;
      });
    });
  }

  // Exporters often give each size of a cache a name of its own, though all but one must be those
  // of what is appended.
  Dims FirstShapeOf(ValueId input, const std::vector<Operation*>& writers) const {
    Dims shape = *graph_.type(input).shape;
    if (writers.empty() || writers.front()->operands.front() != input ||
        !IsConcat(*writers.front()))
      return shape;
    const auto grows = AttrOf<size_t>(*writers.front(), "axis");
    for (const Operation* node : writers) {
      const Dims& added = *graph_.type(node->operands.back()).shape;
      if (added.size() != shape.size()) continue;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (axis != grows && !FollowsFromOtherInputs(shape[axis]) &&
            FollowsFromOtherInputs(added[axis])) {
          shape[axis] = added[axis];
        }
      }
    }
    return shape;
  }

  void AddState(size_t input, size_t result) {
    const ValueId id = graph_.body.arguments[input];
    Require(CanReplace(graph_.type(id), graph_.type(roots_[result])), "state ",
            Quoted(input_names_[input]), " is ", graph_.type(id), ", so the output ",
            Quoted(result_names_[result]), ", which is ", graph_.type(roots_[result]),
            ", cannot replace it");
    const std::vector<Operation*> writers = WritersOf(roots_[result]);
    const size_t number = binding_.states.size();
    State& state = binding_.states.emplace_back(State{input, result, CanWriteInPlace(id, writers)});
    state.first_shape = FirstShapeOf(id, writers);
    if (!state.in_place) return;

    Dims room = *graph_.type(id).shape;
    std::vector<ValueId> values = {id};
    for (Operation* node : writers) {
      node->attrs.emplace(kInPlace, true);
      values.push_back(node->results.front());
      if (!IsConcat(*node)) continue;
      state.axis = AttrOf<size_t>(*node, "axis");
      room[*state.axis] = state.capacity = SymInt::Symbol(Text("?capacity", number));
    }
    for (const ValueId value : values) {
      binding_.owners.emplace(value, number);
      binding_.rooms.emplace(value, room);
    }
  }

  Graph& graph_;
  const std::vector<ValueId> roots_;
  std::vector<std::string> input_names_;
  std::vector<std::string> result_names_;
  std::unordered_map<ValueId, Operation*> writers_;
  std::unordered_map<ValueId, int> uses_;
  // The host takes these to be dense, and to keep their contents.
  std::set<ValueId> seen_by_host_;
  // From the position of an input to that of a result.
  std::map<size_t, size_t> pairs_;
  StateBinding binding_;
};

}  // namespace

std::optional<Graph> WithSharedCaches(const Graph& source, const StateRequest& request) {
  const auto is_state = [&](ValueId past, ValueId present) {
    if (!llvm::is_contained(source.body.arguments, past)) return false;
    return (request.find && llvm::is_contained(source.body.results, present)) ||
           llvm::any_of(request.outputs_by_input, [&](const auto& binding) {
             return OutputNamedFor(source.value(past).name, binding.first, "").has_value();
           });
  };
  std::optional<Graph> graph;
  for (const auto& [i, node] : llvm::enumerate(source.body.nodes)) {
    if (node.op != "com.microsoft.GroupQueryAttention" || node.operands.size() < 5 ||
        node.results.size() < 3 || !is_state(node.operands[3], node.results[1]) ||
        !is_state(node.operands[4], node.results[2])) {
      continue;
    }
    if (!graph) graph = source;
    graph->body.nodes[i].attrs["past_present_share_buffer"] = 1;
  }
  return graph;
}

StateBinding BindStates(Graph& graph, const StateRequest& request) {
  if (request.outputs_by_input.empty() && !request.find) return {};
  return StateBinder(graph).Bind(request);
}

void MoveIntoStates(const StateBinding& binding, const Graph& graph, const BasicBlock& run,
                    Segment& segment) {
  std::erase_if(segment.escaping, [&](ValueId id) { return binding.owners.contains(id); });
  for (Launch& launch : segment.launches) {
    for (KernelBuffer& buffer : launch.buffers) {
      if (const auto owner = binding.owners.find(buffer.id); owner != binding.owners.end())
        buffer.id = graph.body.arguments[binding.states[owner->second].input];
    }
  }
  for (const Operation* node : run.nodes) {
    if (!IsInPlace(*node) || !IsConcat(*node)) continue;
    const ValueId id = node->results.front();
    segment.growths.push_back(
        {binding.owners.at(id), (*graph.type(id).shape)[AttrOf<size_t>(*node, "axis")]});
  }
}

}  // namespace expander
