// Walks a source graph, and feeds each of its nodes to the tracer.
#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "driver/tracer.h"
#include "emitter/graph_emitter.h"
#include "ir/graph_walk.h"
#include "ir/shapes.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/passes.h"
#include "support/limits.h"
#include "support/strings.h"

namespace expander {
namespace {

// `Assign` becomes one of the graph's updates, which need no op.
Target WithKeptOps(Target target, const std::vector<std::string>& keep) {
  Require(target.is_legal != nullptr, "the target has no predicate");
  target.is_legal = [keep, is_legal = std::move(target.is_legal)](const Call& call) {
    return is_legal(call) || call.op == MetaOpStr[MetaOp::Assign] ||
           std::ranges::count(keep, call.op) > 0;
  };
  return target;
}

int64_t OpsetOf(const Graph& graph, const ExpandOptions& options) {
  if (options.onnx_opset != 0) return options.onnx_opset;
  const auto found = graph.metadata.find("opset");
  return found != graph.metadata.end() ? found->second.as<int64_t>() : kAssumedOnnxOpset;
}

bool HasExpander(const std::string& op) {
  return MetaOpNamed(op) || IrBuilderRegistry::Instance().HasOp(op);
}

// A whole model may lie in the branch of one node.
size_t NodeBudget(const Graph& graph) {
  constexpr size_t kNodesPerSourceValue = 200;
  return kMaxNodesPerExpansion + kNodesPerSourceValue * graph.values.size();
}

// Whoever runs a graph has not chosen the target, and can neither add to it nor keep an op.
enum class Purpose { kExpand, kRun };

class Expansion {
 public:
  Expansion(const Graph& source, const Target& target, const ExpandOptions& options,
            Purpose purpose)
      : source_(source),
        options_(options),
        target_name_(target.name),
        purpose_(purpose),
        tracer_(WithKeptOps(target, options.keep),
                {OpsetOf(source, options), options.explain, NodeBudget(source)}),
        nodes_(source.values.size()) {}

  Graph Run() && {
    result_.name = source_.name;
    result_.metadata = source_.metadata;
    result_.output_names = source_.output_names;
    PinSizes();
    for (const ValueId input : source_.body.arguments) AddInput(input);
    for (const Operation& node : source_.body.nodes) Flush(Walk(node));
    for (const auto& [name, output] : llvm::zip(source_.output_names, source_.body.results)) {
      result_.body.results.push_back(GraphEmitter::IdOf(Root(output, name)));
    }
    for (const Update& update : source_.updates) {
      emitter_.AddUpdate(Traced(Unbound(nodes_[update.input])).host,
                         Root(update.value, source_.value(update.input).name));
    }
    CopyNames();
    Graph graph = RemoveDeadCode(std::move(result_));
    if (!options_.partial) ReportStuckOps(graph);
    return graph;
  }

 private:
  struct Fact {
    bool is_size;
    std::string name;
  };

  // There may be more facts than bits. The last bit serves the rest, and those unlikely to be
  // needed.
  Facts AddFact(Fact fact, bool likely = true) {
    constexpr int kSharedBit = 63;
    const int bit = likely && bits_used_ < kSharedBit ? bits_used_++ : kSharedBit;
    return facts_.emplace_back(Facts{1} << bit, std::move(fact)).first;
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
    // Axes and the like come in scalars and vectors, but a decoder has a hundred cached tensors.
    Traced(node).facts = AddFact({false, info.name}, !info.type.shape || node->rank() <= 2);
    for (int64_t axis = 0; info.type.shape && axis < node->rank(); ++axis) {
      const SymInt& dim = node->dim(axis);
      if (dim.kind() != SymInt::Kind::kSymbol || tracer_.trace().InScope(dim)) continue;
      tracer_.trace().Define(
          {dim.name(), node, SymbolSource::Kind::kAxis, axis, AddFact({true, dim.name()})});
    }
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
    for (const Operation& node : block.nodes) Walk(node);
    return NodesOf(block.results);
  }

  NodePtrList Walk(const Operation& node) {
    NodePtrList results = ResultsOf(node);
    Define(node.results, results);
    return results;
  }

  NodePtrList ResultsOf(const Operation& node) {
    if (node.op == kConstantOp) return {tracer_.EmitValue(node.attrs.at("value"))};
    NodePtrList operands = NodesOf(node.operands);
    if (node.op == kFusedOp) {
      Require(node.blocks.size() == 1 && node.blocks[0].results.size() == node.results.size(),
              Describe(node), ": expected one block that gives the node's results");
      return WalkBlock(node.blocks.front(), operands);
    }
    if (node.op == MetaOpStr[MetaOp::ReadSizes] && operands.size() == 1) {
      const auto symbols = node.attrs.contains("symbols") ? AttrOf<Dims>(node, "symbols") : Dims();
      const Dims sizes = tracer_.SizesIn(operands.front());
      for (const auto& [symbol, size] : llvm::zip(symbols, sizes))
        DefineSize(symbol, node.results.front(), size);
      return operands;
    }

    Call call{node.op, std::move(operands), Substitute(node.attrs, Lookup()),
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
    std::optional<Stuck> stuck;
    NodePtrList results = tracer_.ExpandSource(std::move(call), stuck);
    if (stuck) stuck_.emplace(stuck->provenance.get(), *stuck);
    return results;
  }

  void Flush(const NodePtrList& roots) {
    Replay(tracer_.trace().steps(), roots, emitter_);
    tracer_.trace().steps().clear();
  }

  NodePtr Root(ValueId id, const std::string& name) {
    const NodePtr node = tracer_.Computed(nodes_[id]);
    const auto refuse = [&](const std::string& why) {
      throw Unsupported(Text("output ", Quoted(name), ": ", why));
    };
    if (const FailurePtr failure = Traced(node).failure) refuse(failure->explanation);
    if (node->members() != nullptr && !Traced(node).computed)
      refuse("a sequence can only be used inside a graph");
    if (node->dtype() == DType::kNone) refuse("it has no value");
    Flush({node});
    return HostNode(node, emitter_);
  }

  void CopyNames() {
    for (const auto& [info, node] : llvm::zip(source_.values, nodes_)) {
      if (!node || !Traced(node).host) continue;
      const ValueId id = GraphEmitter::IdOf(Traced(node).host);
      if (id != kAbsent && result_.values[id].name.empty()) result_.values[id].name = info.name;
    }
  }

  std::string ReportWithRemedies(const Stuck& stuck) const {
    std::vector<std::string> remedies;
    if (purpose_ == Purpose::kExpand) {
      const std::string& cure = stuck.failure->cure;
      if (!cure.empty()) remedies.push_back(Text("add \"", cure, "\" to the target"));
      remedies.push_back(Text("pass --keep ", stuck.op));
    }
    const auto pass = [&](const auto&... flag) {
      remedies.push_back(Text(remedies.empty() ? "pass " : "", flag...));
    };
    if (!HasExpander(stuck.op)) pass("--plugin with a library that defines it");
    const NeedsBindings::Names names = NamesOf(stuck.failure->needs);
    for (const std::string& name : names.constants) pass("--const ", name, "=FILE");
    for (const std::string& name : names.dims) pass("--dim ", name, "=N");
    return Text(stuck.Report(target_name_), remedies.empty() ? "" : "\n  ",
                Join(remedies, ", or "));
  }

  void ReportStuckOps(const Graph& graph) const {
    std::vector<std::string> reports;
    std::vector<const Stuck*> followers;
    Facts needs = 0;
    ForEachNode(graph.body, [&](const Operation& node) {
      const auto found = stuck_.find(node.provenance.get());
      if (found == stuck_.end()) return;
      const Stuck& stuck = found->second;
      needs |= stuck.failure->needs;
      if (stuck.follows_stuck_op && HasExpander(node.op)) {
        followers.push_back(&stuck);
      } else {
        reports.push_back(ReportWithRemedies(stuck));
      }
    });
    if (reports.empty() && followers.empty()) return;
    if (reports.empty()) {
      reports.push_back(ReportWithRemedies(*followers.front()));
    } else if (!followers.empty()) {
      reports.push_back(Text(followers.size(), " more nodes could not be typed because of this"));
    }
    if (needs != 0) throw NeedsBindings(Join(reports, "\n"), NamesOf(needs));
    throw Unsupported(Join(reports, "\n"));
  }

  NeedsBindings::Names NamesOf(Facts facts) const {
    NeedsBindings::Names names;
    for (const auto& [bit, fact] : facts_) {
      if ((facts & bit) != 0) (fact.is_size ? names.dims : names.constants).insert(fact.name);
    }
    return names;
  }

  const Graph& source_;
  const ExpandOptions& options_;
  std::string target_name_;
  Purpose purpose_;
  Graph result_;
  GraphEmitter emitter_{result_};
  Tracer tracer_;
  // By source value.
  NodePtrList nodes_;
  // By source symbol: the value that defines it, and its size.
  std::unordered_map<std::string, std::pair<ValueId, SymInt>> sizes_;
  std::vector<std::pair<Facts, Fact>> facts_;
  int bits_used_ = 0;
  std::unordered_map<const Provenance*, Stuck> stuck_;
};

}  // namespace

Graph ExpandOps(const Graph& graph, const Target& target, const ExpandOptions& options) {
  return Expansion(graph, target, options, Purpose::kExpand).Run();
}

Graph ExpandToRun(const Graph& graph, const Target& target, const Bindings& bindings) {
  return Simplify(Expansion(graph, target, {bindings}, Purpose::kRun).Run(), target);
}

}  // namespace expander
