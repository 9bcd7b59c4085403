// Walks a source graph, and feeds each of its nodes to the tracer.
#include <algorithm>
#include <exception>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "driver/composites.h"
#include "driver/lowering.h"
#include "driver/replay.h"
#include "driver/size_naming.h"
#include "emitter/graph_emitter.h"
#include "ir/graph_walk.h"
#include "ir/shapes.h"
#include "ir/size_rules.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/passes.h"
#include "passes/stuck_report.h"
#include "passes/tail_duplication.h"
#include "support/limits.h"
#include "support/strings.h"

namespace expander {
namespace {

// One in this many source nodes tells how large the result will be.
constexpr size_t kSampledShare = 16;

// A whole model may lie in the branch of one node.
size_t NodeBudget(const Graph& graph) {
  constexpr size_t kNodesPerSourceValue = 200;
  return kMaxNodesPerExpansion + kNodesPerSourceValue * graph.values.size();
}

class Expansion {
 public:
  Expansion(const Graph& source, const Target& target, const ExpandOptions& options,
            Purpose purpose)
      : source_(source),
        options_(options),
        target_(WithKeptOps(target, options.keep)),
        purpose_(purpose),
        tracer_(target_, {Dialects::Of(source.metadata, options.onnx_opset), options.explain,
                          NotesOnce(), NodeBudget(source)}),
        nodes_(source.values.size()) {}

  Graph Run() {
    result_.name = source_.name;
    result_.metadata = source_.metadata;
    result_.output_names = source_.output_names;
    PinSizes();
    for (const ValueId input : source_.body.arguments) AddInput(input);
    for (const auto& [i, node] : llvm::enumerate(source_.body.nodes)) {
      Walk(node, /*top_level=*/true);
      if (i == source_.body.nodes.size() / kSampledShare) ReserveForTheRest();
    }
    for (const auto& [name, output] : llvm::zip(source_.output_names, source_.body.results)) {
      result_.body.results.push_back(GraphEmitter::IdOf(Root(output, name)));
    }
    for (const Update& update : source_.updates) {
      emitter_.AddUpdate(Traced(Unbound(nodes_[update.input])).host,
                         Root(update.value, source_.value(update.input).name));
    }
    CopyNames();
    Graph graph = RemoveDeadCode(std::move(result_));
    if (!options_.partial)
      ReportStuckOps(graph, tracer_.trace().stuck_ops(), facts_, target_, purpose_,
                     options_.obstacle);
    return graph;
  }

  FoundTypes found_types() const {
    return {
        [this](ValueId id) { return id != kAbsent && nodes_[id] ? &nodes_[id]->type() : nullptr; },
        [this](ValueId id) { return !nodes_[id] || tracer_.WillBeConstant(nodes_[id]); }};
  }

 private:
  Tracer::Note NotesOnce() const {
    if (!options_.note) return nullptr;
    return [this, told = std::set<std::string>()](std::string_view line) mutable {
      if (told.emplace(line).second) options_.note(line);
    };
  }

  // A list that doubles holds its items twice for a moment, which would be the peak of memory.
  void ReserveForTheRest() {
    constexpr size_t kMost = size_t{1} << 22;
    const auto reserve = [&](auto& items) {
      items.reserve(std::min(items.size() * (kSampledShare + 2), kMost));
    };
    reserve(result_.body.nodes);
    reserve(result_.values);
  }

  void PinSizes() {
    std::vector<std::string> inputs;
    std::vector<std::string> symbols;
    std::map<std::string, int64_t> pinned = options_.dims;
    for (const ValueId id : source_.body.arguments) {
      const ValueInfo& input = source_.value(id);
      inputs.push_back(input.name);
      const auto bound = options_.constants.find(input.name);
      const Dims shape = input.type.shape.value_or(Dims());
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis].kind() != SymInt::Kind::kSymbol) continue;
        const std::string& name = shape[axis].name();
        if (sizes_.try_emplace(name, kAbsent, shape[axis]).second) symbols.push_back(name);
        if (bound != options_.constants.end() && axis < bound->second.shape().size()) {
          pinned.try_emplace(name, bound->second.shape()[axis]);
        }
      }
    }
    for (const auto& [name, value] : options_.constants) {
      if (std::ranges::count(inputs, name) > 0) continue;
      Fail("there is no input ", Quoted(name), DidYouMean(name, inputs), "; the inputs are ",
           inputs);
    }
    for (const auto& [name, value] : pinned) {
      if (!sizes_.contains(name))
        Fail("no input has the size ", Quoted(name), DidYouMean(name, symbols),
             "; the symbolic sizes are ", symbols);
      Require(value >= 0, "the size ", name, " cannot be ", value);
      sizes_[name].second = value;
    }
    CheckSizeRules(SizeRulesOf(source_), pinned);
  }

  void AddInput(ValueId id) {
    ValueInfo info = source_.value(id);
    Require(info.type.dtype != DType::kUnknown, "the input ", Quoted(info.name), " has no type");
    info.type = Substitute(info.type, Lookup());
    const NodePtr node = nodes_[id] = tracer_.Import(emitter_.AddInput(info));
    if (const auto bound = options_.constants.find(info.name); bound != options_.constants.end()) {
      Require(MayBeSame(info.type, bound->second.type()), "input ", Quoted(info.name),
              ": expected ", info.type, ", but found ", bound->second.type());
      nodes_[id] = tracer_.EmitValue(bound->second);
      Traced(nodes_[id]).bound_input = node;
      return;
    }
    if (!info.type.shape) {
      Traced(node).facts = facts_.AddShape(info.name);
      return;
    }
    // Axes and the like come in scalars and vectors, but a decoder has a hundred cached tensors.
    Traced(node).facts = facts_.AddInput(info.name, node->rank() <= 2);
    const SymInt count = Product(node->shape());
    if (count.max() <= kMaxKnownContents || (IsInteger(node->dtype()) && node->rank() == 1))
      Offer(Traced(node).facts);
    for (int64_t axis = 0; axis < node->rank(); ++axis) {
      const SymInt& dim = node->dim(axis);
      if (dim.kind() != SymInt::Kind::kSymbol || tracer_.symbols().InScope(dim)) continue;
      const Facts size = facts_.AddSize(dim.name());
      tracer_.symbols().Define({dim.name(), node, SymbolSource::Kind::kAxis, axis, size});
      Offer(size);
    }
  }

  // An executable compiles once for each value of a size, or of a small input, that a body asks
  // for.
  void Offer(Facts fact) {
    if (purpose_ == Purpose::kRun && fact != Facts{1} << FactNames::kSharedBit) tracer_.Offer(fact);
  }

  // From the source's symbols to the sizes that they have turned out to be. Any other symbol gets
  // a name that is never in scope.
  SymbolLookup Lookup() const {
    return [this](const std::string& name) {
      const auto found = sizes_.find(name);
      const bool clashes = name.starts_with("?n") || name.starts_with("$n");
      return std::optional(found != sizes_.end() ? found->second.second
                                                 : SymInt::Symbol(clashes ? name + "'" : name));
    };
  }

  // The first value that names a symbol defines it, each time that value is walked.
  void DefineSize(const SymInt& symbol, ValueId definer, const SymInt& size) {
    if (symbol.kind() != SymInt::Kind::kSymbol) return;
    auto& entry = sizes_.try_emplace(symbol.name(), definer, size).first->second;
    if (entry.first == definer) entry.second = size;
  }

  void Define(const std::vector<ValueId>& ids, const NodePtrList& nodes) {
    for (const auto& [id, node] : llvm::zip(ids, nodes)) {
      nodes_[id] = node;
      const std::optional<Dims>& declared = source_.type(id).shape;
      const std::optional<Dims>& actual = node->type().shape;
      if (!declared || !actual || declared->size() != actual->size()) continue;
      for (const auto& [symbol, size] : llvm::zip(*declared, *actual)) DefineSize(symbol, id, size);
    }
  }

  NodePtrList NodesOf(const std::vector<ValueId>& ids) {
    NodePtrList nodes;
    for (const ValueId id : ids)
      nodes.push_back(id == kAbsent ? tracer_.EmitValue({}) : nodes_[id]);
    return nodes;
  }

  std::vector<TensorType> DeclaredTypes(const std::vector<ValueId>& ids) const {
    std::vector<TensorType> types;
    types.reserve(ids.size());
    for (const ValueId id : ids) types.push_back(Substitute(source_.type(id), Lookup()));
    return types;
  }

  NodePtrList WalkBlock(const Block& block, NodePtrList arguments) {
    // A call may leave out a function's optional operands.
    while (block.name == kFunctionBlock && arguments.size() < block.arguments.size()) {
      arguments.push_back(tracer_.EmitValue({}));
    }
    Require(arguments.size() == block.arguments.size(), "the block ", block.name, " must take ",
            arguments.size(), " arguments, but takes ", block.arguments.size());
    Define(block.arguments, arguments);
    for (const Operation& node : block.nodes) Walk(node, /*top_level=*/false);
    return NodesOf(block.results);
  }

  // A node at the top level goes on to the result at once.
  void Walk(const Operation& node, bool top_level) {
    if (const std::optional<NodePtrList> results = WalkStructural(node)) {
      if (top_level) Flush(tracer_, *results, emitter_);
      return Define(node.results, *results);
    }
    Call call = CallOf(node);
    const auto shorten = [&, mark = tracer_.trace().mark()](NodePtrList& results) {
      size_names_.Shorten(results, mark, call.provenance);
    };
    NodePtrList results =
        top_level ? LowerToHost(tracer_, templates_, call, call.operands, emitter_, shorten)
                  : TraceSourceOp(tracer_, call);
    if (!top_level) shorten(results);
    Define(node.results, results);
  }

  // The ops that only give a graph its structure. Nothing for any other.
  std::optional<NodePtrList> WalkStructural(const Operation& node) {
    if (node.op == kConstantOp) return NodePtrList{tracer_.EmitValue(node.attrs.at("value"))};
    if (node.op == kFusedOp) {
      Require(node.blocks.size() == 1 && node.blocks[0].results.size() == node.results.size(),
              Describe(node), ": expected one block that gives the node's results");
      return WalkBlock(node.blocks.front(), NodesOf(node.operands));
    }
    if (node.op == MetaOpStr[MetaOp::ReadSizes] && node.operands.size() == 1) {
      const NodePtrList operands = NodesOf(node.operands);
      const auto symbols = node.attrs.contains("symbols") ? AttrOf<Dims>(node, "symbols") : Dims();
      const Dims sizes = tracer_.SizesIn(operands.front());
      const auto place = std::make_shared<Provenance>("sizes");
      for (const auto& [symbol, size] : llvm::zip(symbols, sizes)) {
        const char prefix = symbol.min() < 0 ? '$' : '?';
        DefineSize(symbol, node.results.front(), size_names_.Name(size, prefix, place));
      }
      return operands;
    }
    return {};
  }

  Call CallOf(const Operation& node) {
    Call call{node.op, NodesOf(node.operands), Substitute(node.attrs, Lookup()),
              DeclaredTypes(node.results), node.provenance};
    if (!call.provenance) {
      const std::string name = node.results.empty() ? "" : source_.value(node.results.front()).name;
      call.provenance = std::make_shared<Provenance>(name.empty() ? node.op : name);
    }
    for (const Block& block : node.blocks) {
      call.attrs[block.name] = Region{
          [this, &block](const NodePtrList& arguments) { return WalkBlock(block, arguments); },
          DeclaredTypes(block.arguments), block.results.size()};
    }
    return call;
  }

  NodePtr Root(ValueId id, const std::string& name) {
    const NodePtr node = tracer_.Computed(nodes_[id]);
    const auto refuse = [&](const std::string& why) {
      throw Unsupported(Text("output ", Quoted(name), ": ", why));
    };
    if (const FailurePtr failure = Traced(node).failure) refuse(failure->explanation);
    if (Traced(node).is_loose_sequence()) refuse("a sequence can only be used inside a graph");
    if (node->dtype() == DType::kNone) refuse("it has no value");
    Flush(tracer_, {node}, emitter_);
    return HostNode(node, emitter_);
  }

  void CopyNames() {
    for (const auto& [info, node] : llvm::zip(source_.values, nodes_)) {
      if (!node || !Traced(node).host) continue;
      const ValueId id = GraphEmitter::IdOf(Traced(node).host);
      if (id != kAbsent && result_.values[id].name.empty()) result_.values[id].name = info.name;
    }
  }

  const Graph& source_;
  const ExpandOptions& options_;
  Target target_;
  Purpose purpose_;
  Graph result_;
  GraphEmitter emitter_{result_};
  Tracer tracer_;
  TemplateCache templates_;
  SizeNames size_names_{tracer_};
  // By source value.
  NodePtrList nodes_;
  // By source symbol: the value that defines it, and its size.
  std::unordered_map<std::string, std::pair<ValueId, SymInt>> sizes_;
  FactNames facts_;
};

// Where branches of different rank are in the way, tries again with what follows them inside them.
Graph ExpandWithRanks(const Graph& source, const Target& target, const ExpandOptions& options,
                      Purpose purpose) {
  constexpr int kMostSteps = 8;
  constexpr size_t kMostGrowth = 16;
  std::optional<Graph> graph;
  std::exception_ptr first_error;
  for (int step = 0; step <= kMostSteps; ++step) {
    std::optional<Graph> next;
    Expansion expansion(graph ? *graph : source, target, options, purpose);
    try {
      Graph result = expansion.Run();
      if (graph && options.note)
        options.note(
            "the branches of an If differ in rank, so each has its own copy of what follows it");
      return result;
    } catch (const Error& error) {
      const bool is_refusal = dynamic_cast<const Unsupported*>(&error) != nullptr;
      // An executable can act on what the last attempt needs.
      if (!first_error || (purpose == Purpose::kRun && is_refusal))
        first_error = std::current_exception();
      if (is_refusal) next = DuplicateTail(graph ? *graph : source, expansion.found_types());
    }
    if (!next || next->values.size() > kMostGrowth * source.values.size()) break;
    graph = std::move(next);
  }
  std::rethrow_exception(first_error);
}

}  // namespace

// `Assign` becomes one of the graph's updates, which need no op.
Target WithKeptOps(const Target& target, const std::vector<std::string>& keep) {
  Require(target.is_legal != nullptr, "the target has no predicate");
  return target.WithPredicate([&](const Call& call) {
    return target.is_legal(call) || call.op == MetaOpStr[MetaOp::Assign] ||
           std::ranges::count(keep, call.op) > 0;
  });
}

Graph ExpandOps(const Graph& graph, const Target& target, const ExpandOptions& options) {
  return ExpandWithRanks(graph, target, options, Purpose::kExpand);
}

Graph ExpandToRun(const Graph& graph, const Target& target, const Bindings& bindings) {
  return Simplify(ExpandWithRanks(graph, target, {bindings}, Purpose::kRun), target);
}

}  // namespace expander
