#include "driver/control_flow.h"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "llvm/ADT/STLExtras.h"
#include "support/limits.h"
#include "support/strings.h"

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

// The body of a region that has been traced. A form of its op takes the block as it is, since
// tracing it again would double the work with each level.
struct TracedBody {
  std::function<NodePtrList(const NodePtrList&)> body;
  std::shared_ptr<const TraceBlock> block;
  int depth;

  NodePtrList operator()(const NodePtrList& arguments) const { return body(arguments); }
};

NodePtrList LowerWithBlocks(Tracer& tracer, Call call, std::vector<TraceBlock> blocks) {
  if (!tracer.trace().typing && !tracer.IsLegal(call)) {
    for (const TraceBlock& block : blocks) {
      Region region = RegionNamed(call, block.name);
      region.body =
          TracedBody{region.body, std::make_shared<TraceBlock>(block), tracer.trace().depth()};
      call.attrs[block.name] = std::move(region);
    }
  }
  return tracer.Lower(std::move(call), std::move(blocks));
}

constexpr std::array kBranches = {"then_branch", "else_branch"};

// A run that takes an ill-typed branch has to fail, so the other is inlined behind a check. It is
// an index that the condition puts out of range.
NodePtrList InlineWithCheck(Tracer& tracer, const Call& call, const NodePtr& cond, size_t ill_typed,
                            const std::string& error) {
  const IrBuilder& ib = tracer.builder();
  NodePtrList results = RegionNamed(call, kBranches[1 - ill_typed]).body({});
  const NodePtr index = ib.Cast(ill_typed == 0 ? cond : ~cond, DType::kI64);
  const auto check = std::make_shared<Provenance>(
      Text("ill_typed_", kBranches[ill_typed], "_taken"), call.provenance);
  for (NodePtr& x : results) {
    if (x->type().is_known())
      x = tracer.Dispatch({"Gather", {ib.Unsqueeze(x, 0), index}, {{"axis", 0}}, {}, check}, 0)
              .front();
  }
  if (tracer.options().note) {
    tracer.options().note(Text("a run fails if it takes the ", kBranches[ill_typed], " of node ",
                               Quoted(call.provenance->source()), ": ", error));
  }
  return results;
}

bool NeedsTrip(const Stuck& stuck) { return (stuck.failure->needs & kTripFact) != 0; }

// Widens the argument types until a trip keeps them. Nothing if the loop has to be unrolled: a rank
// changes, or the body needs as a constant what changes from trip to trip.
std::optional<TraceBlock> TraceBody(Tracer& tracer, const Call& call, Region& body, Facts facts) {
  Trace& trace = tracer.trace();
  if (trace.depth() == 0) trace.changing_sizes.clear();
  auto& changing = trace.changing_sizes[call.provenance->ToString()];
  const Trace::Mark mark = trace.mark();
  while (true) {
    for (const auto& [i, axis] : changing) {
      if (i >= call.operands.size() || std::cmp_greater_equal(axis, call.operands[i]->rank()))
        continue;
      (*body.argument_types[i].shape)[axis] = tracer.symbols().Fresh('?');
    }
    TraceBlock block;
    bool needs_trip = false;
    try {
      block = TraceRegion(tracer, "body", body, facts | kTripFact);
    } catch (const Error& error) {
      const auto* decline = dynamic_cast<const Declined*>(&error);
      needs_trip = decline != nullptr && (decline->needs() & kTripFact) != 0;
      if (!needs_trip &&
          std::ranges::none_of(llvm::drop_begin(trace.stuck_ops(), mark.stuck_ops), NeedsTrip))
        throw;
    }
    bool rolled =
        !needs_trip &&
        std::ranges::none_of(llvm::drop_begin(trace.stuck_ops(), mark.stuck_ops), NeedsTrip);
    bool changed = false;
    for (size_t i = 2; rolled && i < call.operands.size(); ++i) {
      const NodePtr& after = block.results[i - 1];
      rolled = ShareRank(block.arguments[i], after);
      for (size_t axis = 0; rolled && axis < after->shape().size(); ++axis) {
        const SymInt& dim = (*body.argument_types[i].shape)[axis];
        if (dim == after->shape()[axis] || !tracer.symbols().InScope(dim)) continue;
        changing.emplace(i, axis);
        changed = true;
      }
    }
    if (rolled && !changed) return block;
    trace.RollBack(mark);
    if (!rolled) return {};
  }
}

}  // namespace

TraceBlock TraceRegion(Tracer& tracer, const std::string& name, const Region& region, Facts facts) {
  Trace& trace = tracer.trace();
  const auto* traced = region.body.target<TracedBody>();
  if (traced != nullptr && traced->depth == trace.depth() && traced->block->name == name)
    return *traced->block;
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
    block.failure = trace.FailureSince({}, block.results);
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

  const Trace::Mark mark = tracer.trace().mark();
  std::vector<TraceBlock> blocks;
  for (size_t i = 0; i < kBranches.size(); ++i) {
    const Region branch = RegionNamed(call, kBranches[i]);
    const Trace::Mark start = tracer.trace().mark();
    try {
      blocks.push_back(TraceRegion(tracer, kBranches[i], branch, 0));
    } catch (const LimitError&) {
      throw;
    } catch (const PlacedError& error) {
      // What trips over the results of a stuck op may be sound.
      if (tracer.trace().StuckSince(start)) throw;
      tracer.trace().RollBack(mark);
      return tracer.WillBeConstant(cond) ? inlined()
                                         : InlineWithCheck(tracer, call, cond, i, error.what());
    }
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
  return LowerWithBlocks(tracer, std::move(call), std::move(blocks));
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

  std::optional<TraceBlock> traced = TraceBody(tracer, call, body, facts);
  if (!traced) return Unroll(tracer, call);
  TraceBlock& block = *traced;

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
  return LowerWithBlocks(tracer, std::move(call), std::move(blocks));
}

}  // namespace expander
