// ONNX's If, Loop and Scan.
#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/onnx/flattening.h"
#include "expanders/onnx/operands.h"
#include "expanders/onnx/sequence.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

using Body = std::function<NodePtrList(const NodePtrList&)>;

NodePtrList From(const NodePtrList& nodes, size_t first) {
  Require(first <= nodes.size(), "expected at least ", first, " values, but found ", nodes.size());
  return {nodes.begin() + static_cast<int64_t>(first), nodes.end()};
}

Region SubGraph(const IrBuilder* ib, std::string_view name, size_t arguments,
                size_t least_results) {
  auto region = ib->attr<Region>(name);
  Require(region.argument_types.size() == arguments, name, " must take ", arguments,
          " inputs, but takes ", region.argument_types.size());
  Require(region.num_results >= least_results, name, " must give at least ", least_results,
          " outputs, but gives ", region.num_results);
  return region;
}

// ---- If ----

REG_EXPANDER_FUNC("onnx.If").Takes("cond; then_branch, else_branch").SetBody(BODYFUNC(ib) {
  const NodePtr cond = AsScalar(ib, ib->input(0), "cond");
  Require(cond->dtype() == DType::kBool, "the condition must be one bool, but is ", cond->type());
  const Region then_branch = SubGraph(ib, "then_branch", 0, ib->num_results());
  const Region else_branch = SubGraph(ib, "else_branch", 0, ib->num_results());
  Flattening flattening(ib);
  while (!IsKnown(cond)) {
    const NodePtrList results = ib->If(
        cond, [&] { return flattening.Flatten(then_branch.body({})); },
        [&] { return flattening.Flatten(else_branch.body({})); });
    if (flattening.failed()) break;
    if (!flattening.Retry()) return flattening.Rebuild(results);
  }
  return (ib->IntsIn(cond).front() != 0 ? then_branch : else_branch).body({});
});

// ---- Loop ----

constexpr const char* kLoops = "max_trips?, cond?, carried...; body";

NodePtr MaxTrips(const IrBuilder* ib) {
  return ib->has_input(0) ? AsScalar(ib, ib->input(0), "the trip count")
                          : ib->Scalar(INT64_MAX, DType::kI64);
}

NodePtr FirstCondition(const IrBuilder* ib) {
  return ib->has_input(1) ? AsScalar(ib, ib->input(1), "cond") : ib->Scalar(true, DType::kBool);
}

// The node's sub-graph as a body for `IrBuilder::Loop`. It may declare its two scalars as vectors,
// and its condition counts only if the node has one.
Body LoopBody(const IrBuilder* ib) {
  const size_t count = ib->inputs().size();
  return [ib, region = SubGraph(ib, "body", count, count - 1)](NodePtrList arguments) {
    const NodePtr cond = arguments[1];
    for (const size_t i : {0, 1}) {
      const auto& declared = region.argument_types[i].shape;
      if (declared && declared->size() == 1) arguments[i] = ib->Unsqueeze(arguments[i], 0);
    }
    NodePtrList results = region.body(arguments);
    results[0] = ib->has_input(1) ? AsScalar(ib, results[0], "the body's condition") : cond;
    return results;
  };
}

// `IrBuilder::Loop` unrolls a loop that carries a sequence.
NodePtrList PlainLoop(const IrBuilder* ib) {
  return ib->Loop(MaxTrips(ib), FirstCondition(ib), From(ib->inputs(), 2), LoopBody(ib));
}

// Carries its sequences and optionals as tensors, so it may do anything to them.
NodePtrList FlattenedLoop(const IrBuilder* ib) {
  const NodePtrList carried = From(ib->inputs(), 2);
  Flattening flattening(ib);
  const auto body = [&, source = LoopBody(ib)](const NodePtrList& state) {
    NodePtrList arguments = flattening.Rebuild(From(state, 2));
    arguments.insert(arguments.begin(), {state[0], state[1]});
    NodePtrList results = source(arguments);
    const auto first = results.begin() + 1;
    const NodePtrList tensors = flattening.Flatten({first, first + std::ssize(carried)});
    results.insert(results.erase(first, first + std::ssize(carried)), tensors.begin(),
                   tensors.end());
    return results;
  };
  while (true) {
    const NodePtrList first = flattening.Flatten(carried);
    const NodePtrList results =
        flattening.failed() ? first : ib->Loop(MaxTrips(ib), FirstCondition(ib), first, body);
    if (flattening.failed()) return ib->Decline("it carries a sequence of mixed ranks or dtypes");
    if (!flattening.Retry()) return flattening.Rebuild(results);
  }
}

// What one trip appended to `before`, stacked; null if it did anything else to the sequence.
NodePtr Appended(const IrBuilder* ib, const NodePtr& before, const NodePtr& after) {
  const NodePtrList* members = after->members();
  if (members == nullptr || members->size() < 2 || members->front() != before->members()->front()) {
    return nullptr;
  }
  NodePtrList stacks;
  for (const NodePtr& member : From(*members, 1)) {
    if (IsRagged(member)) return nullptr;
    stacks.push_back(AsStack(ib, member));
    if (DimsFrom(stacks.back(), 1) != DimsFrom(stacks.front(), 1)) return nullptr;
  }
  return ib->Concat(stacks, 0);
}

// A sequence to which the body only appends need not be carried: its new members are a scanned
// output, and the number of trips can stay open.
NodePtrList CollectingLoop(const IrBuilder* ib) {
  const NodePtrList carried = From(ib->inputs(), 2);
  const auto is_optional = [](const NodePtr& x) {
    return IsMaybe(x) || x->dtype() == DType::kNone;
  };
  if (std::ranges::any_of(carried, is_optional)) return ib->Decline("it carries an optional");
  NodePtrList tensors;
  ShapeVector sequences;  // Their positions among the carried values.
  for (int64_t i = 0; i < std::ssize(carried); ++i) {
    IsSequence(carried[i]) ? sequences.push_back(i) : tensors.push_back(carried[i]);
  }
  NodePtrList appended;
  const auto body = [&, source = LoopBody(ib)](NodePtrList arguments) {
    for (const int64_t i : sequences) {
      arguments.insert(arguments.begin() + 2 + i, ib->Sequence({UnavailablePart(ib)}));
    }
    NodePtrList results = source(arguments);
    appended.clear();
    for (const int64_t i : sequences) {
      appended.push_back(Appended(ib, arguments[2 + i], std::exchange(results[1 + i], nullptr)));
    }
    results.insert(results.end(), appended.begin(), appended.end());
    std::erase(results, NodePtr());
    return results;
  };
  NodePtrList results = ib->Loop(MaxTrips(ib), FirstCondition(ib), tensors, body);
  if (std::ranges::count(appended, NodePtr()) > 0) {
    return ib->Decline("the loop does more than append to its sequence");
  }

  const NodePtrList stacks = From(results, results.size() - sequences.size());
  results.resize(results.size() - sequences.size());
  for (size_t i = 0; i < sequences.size(); ++i) {
    // A size that exists only inside the body comes out under another name.
    if (DimsFrom(stacks[i], 1) != appended[i]->shape()) {
      return ib->Decline("the shape of what the loop collects may change from trip to trip");
    }
    NodePtrList members = *carried[sequences[i]]->members();
    members.push_back(RunOf(ib, MergeWithNext(ib, stacks[i], 0)));
    results.insert(results.begin() + sequences[i], ib->Sequence(members));
  }
  return results;
}

// The ways to carry a sequence. Unrolling keeps the most known about it, given a number of trips.
ExpandFunc LoopInWay(size_t choice) {
  return [choice](const DefaultIrBuilder* ib) {
    if (std::ranges::none_of(ib->inputs(), IsSequence)) {
      return choice == 0 ? FlattenedLoop(ib) : ib->Decline("it carries no sequence");
    }
    constexpr std::array kWays = {PlainLoop, CollectingLoop, FlattenedLoop};
    const bool has_trips = ib->has_input(0) && IsKnown(ib->input(0));
    return kWays[(choice + (has_trips ? 0 : 1)) % kWays.size()](ib);
  };
}

REG_EXPANDER_FUNC("onnx.Loop").Takes(kLoops).SetBody(LoopInWay(0));
REG_EXPANDER_FUNC("onnx.Loop")
    .Takes(kLoops)
    .AsAlternative("second choice")
    .SetOrder(1)
    .SetBody(LoopInWay(1));
REG_EXPANDER_FUNC("onnx.Loop")
    .Takes(kLoops)
    .AsAlternative("third choice")
    .SetOrder(2)
    .SetBody(LoopInWay(2));

// ---- Scan ----

// An attribute with one entry per scanned input or output, which are all 0 if it is absent.
ShapeVector PerScan(const IrBuilder* ib, std::string_view name, size_t count) {
  const auto list = ib->attr(name) ? ib->attr<ShapeVector>(name) : ShapeVector(count, 0);
  Require(list.size() == count, name, " needs ", count, " entries, but is ", list);
  const auto is_flag = [](int64_t entry) { return entry == 0 || entry == 1; };
  Require(!name.ends_with("directions") || std::ranges::all_of(list, is_flag), name,
          " must hold 0 or 1, but is ", list);
  return list;
}

// Runs `step` over axis 0 of `inputs`. It maps (states..., elements...) to (states..., outputs...).
NodePtrList Scan(const IrBuilder* ib, const NodePtrList& states, NodePtrList inputs,
                 const Body& step) {
  const SymInt length = inputs[0]->dim(0);
  for (NodePtr& input : inputs) input = WithSize(ib, input, 0, length);
  const auto body = [&](const NodePtrList& arguments) {
    NodePtrList operands = From(arguments, 2);
    for (const NodePtr& input : inputs) operands.push_back(ib->Gather(input, arguments[0], 0));
    NodePtrList results = step(operands);
    results.insert(results.begin(), arguments[1]);
    return results;
  };
  return ib->Loop(ib->Scalar(length, DType::kI64), ib->Scalar(true, DType::kBool), states, body);
}

size_t StateCount(const IrBuilder* ib, const NodePtrList& operands) {
  const int64_t scanned = PositiveAttr(ib, "num_scan_inputs");
  Require(scanned <= std::ssize(operands), "num_scan_inputs is ", scanned, ", but there are ",
          operands.size(), " operands");
  return operands.size() - scanned;
}

// The node's sub-graph, run over states and inputs with the axes and directions that it names.
NodePtrList DirectedScan(const IrBuilder* ib, NodePtrList operands) {
  const size_t states = StateCount(ib, operands);
  const Region body = SubGraph(ib, "body", operands.size(), states);
  NodePtrList inputs = From(operands, states);
  operands.resize(states);
  const ShapeVector input_axes = PerScan(ib, "scan_input_axes", inputs.size());
  const ShapeVector input_directions =
      PerScan(ib, Opset(ib) < 9 ? "directions" : "scan_input_directions", inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = ib->MoveAxis(inputs[i], input_axes[i], 0);
    if (input_directions[i] == 1) inputs[i] = Reversed(ib, inputs[i], 0);
  }

  NodePtrList results = Scan(ib, operands, inputs, body.body);
  const size_t outputs = results.size() - states;
  const ShapeVector output_axes = PerScan(ib, "scan_output_axes", outputs);
  const ShapeVector output_directions = PerScan(ib, "scan_output_directions", outputs);
  for (size_t i = 0; i < outputs; ++i) {
    NodePtr& output = results[states + i];
    if (output_directions[i] == 1) output = Reversed(ib, output, 0);
    output = ib->MoveAxis(output, 0, output_axes[i]);
  }
  return results;
}

// In opset 8 all operands lead with a batch axis, and the first may give each batch a length.
NodePtrList BatchedScan(const IrBuilder* ib) {
  const bool has_lengths = ib->has_input(0);
  const size_t states = StateCount(ib, From(ib->inputs(), 1));
  const SymInt longest = ib->inputs().back()->dim(1);
  return Scan(ib, {}, From(ib->inputs(), has_lengths ? 0 : 1), [&](const NodePtrList& batch) {
    if (!has_lengths) return DirectedScan(ib, batch);
    const SymInt length = Max(SizeIn(ib, batch[0], "a sequence length"), 0);
    NodePtrList operands = From(batch, 1);
    for (size_t i = states; i < operands.size(); ++i) {
      operands[i] = WithSize(ib, ib->Slice(operands[i], 0, 0, length), 0, length);
    }
    NodePtrList results = DirectedScan(ib, operands);
    for (size_t i = states; i < results.size(); ++i) {
      results[i] = PadAlong(ib, results[i], 0, 0, longest - results[i]->dim(0), 0);
    }
    return results;
  });
}

REG_EXPANDER_FUNC("onnx.Scan")
    .Takes(
        "operands...; body, num_scan_inputs, directions?, scan_input_axes?, "
        "scan_input_directions?, scan_output_axes?, scan_output_directions?")
    .SetBody(BODYFUNC(ib) {
      Require(Opset(ib) < 9 || !ib->attr("directions"),
              "the attribute directions ends with opset 8");
      return Opset(ib) < 9 ? BatchedScan(ib) : DirectedScan(ib, ib->inputs());
    });

}  // namespace
}  // namespace expander
