// `If` and `Loop`: their types, and when they are inlined or unrolled instead.
#include <algorithm>
#include <limits>
#include <utility>

#include "driver/tracer.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/SaveAndRestore.h"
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
  const std::optional<Tensor>& tensor = Traced(flag).known.tensor;
  return tensor && tensor->GetInt(0) != 0;
}

}  // namespace

NodePtr Tracer::ScalarOf(const NodePtr& node, DType dtype, std::string_view what) {
  Require(!ProvablyDifferent(Product(node->shape()), 1) &&
              (node->dtype() == dtype || (IsInteger(dtype) && IsInteger(node->dtype()))),
          what, " must be one ", dtype, ", but is ", node->type());
  return builder_.Cast(builder_.Reshape(node, Dims{}), dtype);
}

TraceBlock Tracer::TraceRegion(const std::string& name, const Region& region, Facts facts) {
  if (trace_.depth() >= kMaxNesting)
    throw LimitError(Text("sub-graphs nest deeper than ", kMaxNesting));
  const llvm::SaveAndRestore local(first_local_frame_, frames_.size());
  std::vector<TensorType> types = region.argument_types;
  trace_.Adopt(types);
  TraceBlock block{name};
  block.steps = trace_.Nest([&] {
    for (TensorType& type : types) {
      const NodePtr& argument = block.arguments.emplace_back(NewNode(std::move(type)));
      Traced(argument).computed = true;
      Traced(argument).facts = facts;
      trace_.DefineAxes(argument);
    }
    for (const NodePtr& result : region.body(block.arguments)) {
      block.results.push_back(Computed(result));
    }
    // The owner has to learn of a failure in a step that no result uses, but that must be there.
    if (const FailurePtr failure = trace_.PinnedFailure({}); failure && !block.results.empty()) {
      block.results.front() = NewNode(block.results.front()->type());
      Traced(block.results.front()).failure = failure;
    }
  });
  return block;
}

NodePtrList Tracer::EmitIf(Call call) {
  Require(call.operands.size() == 1, "expected 1 operand, but found ", call.operands.size());
  const NodePtr cond = ScalarOf(call.operands[0], DType::kBool, "the condition");
  const auto inlined = [&] {
    const bool taken = ConstantIn(cond).GetInt(0) != 0;
    return RegionNamed(call, taken ? "then_branch" : "else_branch").body({});
  };
  if (Traced(cond).known.tensor) return inlined();

  std::vector<TraceBlock> blocks;
  for (const char* name : {"then_branch", "else_branch"}) {
    blocks.push_back(TraceRegion(name, RegionNamed(call, name), 0));
  }
  Require(blocks[0].results.size() == blocks[1].results.size(), "the branches give ",
          blocks[0].results.size(), " and ", blocks[1].results.size(), " results");
  call.result_types.clear();
  for (const auto& [a, b] : llvm::zip(blocks[0].results, blocks[1].results)) {
    if (!ShareRank(a, b)) return inlined();
    for (auto [dim, other] :
         llvm::zip(*call.result_types.emplace_back(a->type()).shape, b->shape())) {
      if (dim != other) dim = trace_.FreshSymbol('?');
    }
  }
  trace_.Adopt(call.result_types);
  call.operands = {cond};
  return Lower(std::move(call), std::move(blocks));
}

NodePtrList Tracer::EmitLoop(Call call) {
  NodePtrList& operands = call.operands;
  Require(operands.size() >= 2, "expected a trip count and a condition, but found ",
          operands.size(), " operands");
  const auto or_else = [&](const NodePtr& node, const Attr& value) {
    return node->dtype() == DType::kNone ? EmitValue(value) : node;
  };
  operands[0] = ScalarOf(or_else(operands[0], std::numeric_limits<int64_t>::max()), DType::kI64,
                         "the trip count");
  operands[1] = ScalarOf(or_else(operands[1], true), DType::kBool, "the condition");

  // The body runs only while the condition holds, so it may as well know that.
  const size_t num_results = RegionNamed(call, "body").num_results;
  Region body{[this, given = RegionNamed(call, "body").body](NodePtrList arguments) {
    arguments[1] = EmitValue(true);
    NodePtrList results = given(arguments);
    Require(results.size() + 1 >= arguments.size(), "the body must give a condition and ",
            arguments.size() - 2, " carried values, but gives ", results.size(), " results");
    results[0] = ScalarOf(results[0], DType::kBool, "the body's condition");
    return results;
  }};
  body.num_results = num_results;
  call.attrs["body"] = body;
  Facts facts = 0;
  for (const NodePtr& operand : operands) {
    if (operand->members() != nullptr) return Unroll(call);
    body.argument_types.push_back({operand->dtype(), operand->shape()});
    facts |= Traced(operand).facts;
  }

  // A carried size that a trip changes becomes a symbol, until none is left that changes.
  TraceBlock block;
  for (bool changed = true; std::exchange(changed, false);) {
    block = TraceRegion("body", body, facts);
    for (size_t i = 2; i < operands.size(); ++i) {
      const NodePtr& after = block.results[i - 1];
      if (!ShareRank(block.arguments[i], after)) return Unroll(call);
      for (auto [dim, next] : llvm::zip(*body.argument_types[i].shape, after->shape())) {
        if (dim == next || !trace_.InScope(dim)) continue;
        dim = trace_.FreshSymbol('?');
        changed = true;
      }
    }
  }

  const std::optional<Dims> limit = operands[0]->contents();
  const bool runs_out =
      limit && limit->front().min() < kMaxSize && IsTrue(operands[1]) && IsTrue(block.results[0]);
  const SymInt trips = runs_out ? Max(limit->front(), 0) : trace_.FreshSymbol('?');
  call.result_types.assign(body.argument_types.begin() + 2, body.argument_types.end());
  for (const NodePtr& slice : llvm::drop_begin(block.results, operands.size() - 1)) {
    Dims shape = slice->shape();
    shape.insert(shape.begin(), trips);
    call.result_types.push_back({slice->dtype(), std::move(shape)});
  }
  trace_.Adopt(call.result_types);
  body.num_results = block.results.size();
  call.attrs["body"] = std::move(body);
  std::vector<TraceBlock> blocks;
  blocks.push_back(std::move(block));
  return Lower(std::move(call), std::move(blocks));
}

NodePtrList Tracer::Unroll(const Call& call) {
  const Region body = RegionNamed(call, "body");
  const int64_t limit = ConstantIn(call.operands[0]).GetInt(0);
  // The trip number, the condition and the carried values.
  NodePtrList state = call.operands;
  std::vector<NodePtrList> scanned;
  int64_t trip = 0;
  for (; trip < limit && ConstantIn(state[1]).GetInt(0) != 0; ++trip) {
    if (static_cast<size_t>(trip) > kMaxNodesPerExpansion)
      throw Declined("the loop is too long to unroll");
    state[0] = EmitValue(trip);
    const NodePtrList results = body.body(state);
    std::copy_n(results.begin(), state.size() - 1, state.begin() + 1);
    scanned.resize(results.size() + 1 - state.size());
    for (size_t i = 0; i < scanned.size(); ++i) {
      scanned[i].push_back(builder_.Unsqueeze(results[state.size() - 1 + i], 0));
    }
  }
  NodePtrList results(state.begin() + 2, state.end());
  for (const NodePtrList& slices : scanned) results.push_back(builder_.Concat(slices, 0));
  const bool scans_nothing = body.num_results + 1 == state.size();
  if (trip > 0 || scans_nothing) return results;
  for (const TensorType& type : EmptyStackTypes(body, std::move(state)))
    results.push_back(builder_.Full(*type.shape, 0, type.dtype));
  return results;
}

// What a loop without trips scans, found by a first trip that is not kept.
std::vector<TensorType> Tracer::EmptyStackTypes(const Region& body, NodePtrList state) {
  const llvm::SaveAndRestore typing(typing_, true);
  const Trace::Mark mark = trace_.mark();
  state[0] = EmitValue(0);
  const NodePtrList results = body.body(state);
  trace_.RollBack(mark);
  std::vector<TensorType> types;
  for (const NodePtr& slice : llvm::drop_begin(results, state.size() - 1)) {
    Dims shape = {0};
    for (const SymInt& dim : slice->shape()) shape.push_back(trace_.InScope(dim) ? dim : 0);
    types.push_back({slice->dtype(), std::move(shape)});
  }
  return types;
}

}  // namespace expander
