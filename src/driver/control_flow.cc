#include "driver/control_flow.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "llvm/ADT/STLExtras.h"
#include "support/limits.h"

namespace expander {
namespace {

Region RegionNamed(const Call& call, std::string_view name) {
  const auto found = call.attrs.find(name);
  Require(found != call.attrs.end(), "the block ", name, " is required");
  return found->second.as<Region>();
}

// Whether one tensor type can stand for both values.
bool ShareRank(const NodePtr& a, const NodePtr& b) {
  if (a->members() != nullptr || b->members() != nullptr) return false;
  const bool same_rank = a->rank() == b->rank();
  Require(a->dtype() == b->dtype(), "a value must keep its dtype, but is ", a->type(), " and ",
          b->type());
  return same_rank;
}

bool IsTrue(const NodePtr& flag) {
  const std::optional<Tensor>& tensor = Traced(flag).known().tensor;
  return tensor && tensor->GetInt(0) != 0;
}

NodePtr ScalarOf(Tracer& tracer, const NodePtr& node, DType dtype, std::string_view what) {
  Require(!ProvablyDifferent(Product(node->shape()), 1) &&
              (node->dtype() == dtype || (IsInteger(dtype) && IsInteger(node->dtype()))),
          what, " must be one ", dtype, ", but is ", node->type());
  return tracer.builder().Cast(tracer.builder().Reshape(node, Dims{}), dtype);
}

// What a loop without trips scans, found by a first trip that is not kept.
std::vector<TensorType> EmptyStackTypes(Tracer& tracer, const Region& body, NodePtrList state) {
  state[0] = tracer.EmitValue(0);
  NodePtrList results;
  tracer.trace().DryRun([&] { results = body.body(state); });
  std::vector<TensorType> types;
  for (const NodePtr& slice : llvm::drop_begin(results, state.size() - 1)) {
    Dims shape = {0};
    for (const SymInt& dim : slice->shape())
      shape.push_back(tracer.symbols().InScope(dim) ? dim : 0);
    types.push_back({slice->dtype(), std::move(shape)});
  }
  return types;
}

NodePtrList Unroll(Tracer& tracer, const Call& call) {
  const Region body = RegionNamed(call, "body");
  const int64_t limit = tracer.ConstantIn(call.operands[0]).GetInt(0);
  // The trip number, the condition and the carried values.
  NodePtrList state = call.operands;
  std::vector<NodePtrList> scanned;
  int64_t trip = 0;
  for (; trip < limit && tracer.ConstantIn(state[1]).GetInt(0) != 0; ++trip) {
    if (static_cast<size_t>(trip) > kMaxNodesPerExpansion)
      throw Declined("the loop is too long to unroll");
    state[0] = tracer.EmitValue(trip);
    const NodePtrList results = body.body(state);
    std::copy_n(results.begin(), state.size() - 1, state.begin() + 1);
    scanned.resize(results.size() + 1 - state.size());
    for (size_t i = 0; i < scanned.size(); ++i) {
      scanned[i].push_back(tracer.builder().Unsqueeze(results[state.size() - 1 + i], 0));
    }
  }
  NodePtrList results(state.begin() + 2, state.end());
  for (const NodePtrList& slices : scanned) results.push_back(tracer.builder().Concat(slices, 0));
  const bool scans_nothing = body.num_results + 1 == state.size();
  if (trip > 0 || scans_nothing) return results;
  for (const TensorType& type : EmptyStackTypes(tracer, body, std::move(state)))
    results.push_back(tracer.builder().Full(*type.shape, 0, type.dtype));
  return results;
}

}  // namespace

TraceBlock TraceRegion(Tracer& tracer, const std::string& name, const Region& region, Facts facts) {
  Trace& trace = tracer.trace();
  if (trace.depth() >= kMaxNesting)
    throw LimitError(Text("sub-graphs nest deeper than ", kMaxNesting));
  const CallStack::Scope scope(tracer.search().stack());
  std::vector<TensorType> types = region.argument_types;
  tracer.symbols().Adopt(types);
  TraceBlock block{name};
  block.steps = trace.Nest([&] {
    for (TensorType& type : types) {
      const NodePtr& argument = block.arguments.emplace_back(trace.NewNode(std::move(type)));
      Traced(argument).computed = true;
      Traced(argument).facts = facts;
      tracer.symbols().DefineAxes(argument);
    }
    for (const NodePtr& result : region.body(block.arguments)) {
      block.results.push_back(tracer.Computed(result));
    }
    // The owner has to learn of a failure in a step that no result uses, but that must be there.
    if (const FailurePtr failure = trace.FailureSince({}, {}); failure && !block.results.empty()) {
      block.results.front() = trace.NewNode(block.results.front()->type());
      Traced(block.results.front()).failure = failure;
    }
  });
  return block;
}

NodePtrList TraceIf(Tracer& tracer, Call call) {
  Require(call.operands.size() == 1, "expected 1 operand, but found ", call.operands.size());
  const NodePtr cond = ScalarOf(tracer, call.operands[0], DType::kBool, "the condition");
  const auto inlined = [&] {
    const bool taken = tracer.ConstantIn(cond).GetInt(0) != 0;
    return RegionNamed(call, taken ? "then_branch" : "else_branch").body({});
  };
  if (Traced(cond).is_constant()) return inlined();

  std::vector<TraceBlock> blocks;
  for (const char* name : {"then_branch", "else_branch"}) {
    blocks.push_back(TraceRegion(tracer, name, RegionNamed(call, name), 0));
  }
  Require(blocks[0].results.size() == blocks[1].results.size(), "the branches give ",
          blocks[0].results.size(), " and ", blocks[1].results.size(), " results");
  call.result_types.clear();
  for (const auto& [a, b] : llvm::zip(blocks[0].results, blocks[1].results)) {
    if (!ShareRank(a, b)) return inlined();
    for (auto [dim, other] :
         llvm::zip(*call.result_types.emplace_back(a->type()).shape, b->shape())) {
      if (dim != other) dim = tracer.symbols().Fresh('?');
    }
  }
  tracer.symbols().Adopt(call.result_types);
  call.operands = {cond};
  return tracer.Lower(std::move(call), std::move(blocks));
}

NodePtrList TraceLoop(Tracer& tracer, Call call) {
  NodePtrList& operands = call.operands;
  Require(operands.size() >= 2, "expected a trip count and a condition, but found ",
          operands.size(), " operands");
  const auto or_else = [&](const NodePtr& node, const Attr& value) {
    return node->dtype() == DType::kNone ? tracer.EmitValue(value) : node;
  };
  operands[0] = ScalarOf(tracer, or_else(operands[0], std::numeric_limits<int64_t>::max()),
                         DType::kI64, "the trip count");
  operands[1] = ScalarOf(tracer, or_else(operands[1], true), DType::kBool, "the condition");

  // The body runs only while the condition holds, so it may as well know that.
  const size_t num_results = RegionNamed(call, "body").num_results;
  Region body{[&tracer, given = RegionNamed(call, "body").body](NodePtrList arguments) {
    arguments[1] = tracer.EmitValue(true);
    NodePtrList results = given(arguments);
    Require(results.size() + 1 >= arguments.size(), "the body must give a condition and ",
            arguments.size() - 2, " carried values, but gives ", results.size(), " results");
    results[0] = ScalarOf(tracer, results[0], DType::kBool, "the body's condition");
    return results;
  }};
  body.num_results = num_results;
  call.attrs["body"] = body;
  Facts facts = 0;
  for (const NodePtr& operand : operands) {
    if (operand->members() != nullptr) return Unroll(tracer, call);
    body.argument_types.push_back({operand->dtype(), operand->shape()});
    facts |= Traced(operand).facts;
  }

  // A carried size that a trip changes becomes a symbol, until none is left that changes.
  TraceBlock block;
  for (bool changed = true; std::exchange(changed, false);) {
    block = TraceRegion(tracer, "body", body, facts);
    for (size_t i = 2; i < operands.size(); ++i) {
      const NodePtr& after = block.results[i - 1];
      if (!ShareRank(block.arguments[i], after)) return Unroll(tracer, call);
      for (auto [dim, next] : llvm::zip(*body.argument_types[i].shape, after->shape())) {
        if (dim == next || !tracer.symbols().InScope(dim)) continue;
        dim = tracer.symbols().Fresh('?');
        changed = true;
      }
    }
  }

  const std::optional<Dims> limit = operands[0]->contents();
  const bool runs_out =
      limit && limit->front().min() < kMaxSize && IsTrue(operands[1]) && IsTrue(block.results[0]);
  const SymInt trips = runs_out ? Max(limit->front(), 0) : tracer.symbols().Fresh('?');
  call.result_types.assign(body.argument_types.begin() + 2, body.argument_types.end());
  for (const NodePtr& slice : llvm::drop_begin(block.results, operands.size() - 1)) {
    Dims shape = slice->shape();
    shape.insert(shape.begin(), trips);
    call.result_types.push_back({slice->dtype(), std::move(shape)});
  }
  tracer.symbols().Adopt(call.result_types);
  body.num_results = block.results.size();
  call.attrs["body"] = std::move(body);
  std::vector<TraceBlock> blocks;
  blocks.push_back(std::move(block));
  return tracer.Lower(std::move(call), std::move(blocks));
}

}  // namespace expander
