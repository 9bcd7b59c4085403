#include "passes/random_keys.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "emitter/registration.h"
#include "emitter/targets/graph_calls.h"
#include "ir/assumed_opset.h"
#include "ir/graph_walk.h"

namespace expander {
namespace {

template <typename T>
T AttrOr(const Operation& node, std::string_view name, T fallback) {
  return node.attrs.contains(name) ? AttrOf<T>(node, name) : fallback;
}

bool CallsFunction(const Operation& node) {
  return node.blocks.size() == 1 && (node.op == kFusedOp || node.blocks[0].name == kFunctionBlock);
}

// A source is untyped, so the target is asked about each dtype that a draw may have. A node that it
// refuses after all is reported as stuck.
bool MayTake(const Target& target, const Graph& graph, const Operation& node) {
  return target.is_legal &&
         std::ranges::any_of(std::array{DType::kF32, DType::kF16, DType::kF64}, [&](DType dtype) {
           Call call{node.op, {}, node.attrs, {}, node.provenance, target.processor};
           for (const ValueId id : node.operands) {
             const bool typed = id != kAbsent && graph.type(id).is_known();
             call.operands.push_back(
                 StandInFor(typed ? graph.type(id) : TensorType{dtype, Dims{1}}));
           }
           return target.is_legal(call);
         });
}

constexpr char kKeyName[] = "random_key";
// For an op with a PyTorch schema, whose operands vary in number. An attribute marks its key.
constexpr size_t kAfterOperands = SIZE_MAX;

using NodeTest = std::function<bool(const Operation&)>;

// Which nodes of a graph need a key.
class RandomNodes {
 public:
  RandomNodes(const Graph& graph, NodeTest is_kept) : is_kept_(std::move(is_kept)) {
    ForEachNode(graph.body, [&](const Operation& node) {
      const bool constant = node.op == kConstantOp || node.op == "onnx.Constant";
      const auto value = constant ? node.attrs.find("value") : node.attrs.end();
      if (value == node.attrs.end() || value->second.kind() != Attr::Kind::kTensor) return;
      const auto tensor = value->second.as<Tensor>();
      if (tensor.dtype() == DType::kBool && tensor.size() == 1 && tensor.GetInt(0) == 0) {
        falses_.insert(node.results.begin(), node.results.end());
      }
    });
  }

  // Where among its operands the node lacks a key.
  std::optional<size_t> MissingKey(const Operation& node) {
    const auto [entry, added] = positions_.try_emplace(node.op);
    if (added) entry->second = OperandPosition(node.op, kKeyName);
    const std::optional<size_t> position = entry->second;
    if (!position || node.operands.size() > *position || !node.blocks.empty()) return {};
    if (node.attrs.contains(kKeyName)) return {};
    return IsIdleDropout(node) || is_kept_(node) ? std::nullopt : position;
  }

  bool AnyIn(const std::vector<Block>& blocks) {
    return std::ranges::any_of(blocks, [&](const Block& block) { return AnyIn(block); });
  }
  bool AnyIn(const Block& block) {
    return std::ranges::any_of(
        block.nodes, [&](const Operation& node) { return MissingKey(node) || AnyIn(node.blocks); });
  }

 private:
  static std::optional<size_t> OperandPosition(const std::string& op, std::string_view name) {
    const Expanders expanders = FindExpanders(op, "");
    const Registration* found = expanders.with_signature;
    if (found == nullptr || !found->signature_text) return {};
    const std::string_view text = *found->signature_text;
    const size_t offset = text.substr(0, text.find(';')).find(name);
    if (offset == std::string_view::npos) return {};
    return text.starts_with('(') ? kAfterOperands : std::ranges::count(text.substr(0, offset), ',');
  }

  // Most models that have a Dropout draw nothing.
  bool IsIdleDropout(const Operation& node) const {
    if (node.op != "onnx.Dropout")
      return node.attrs.contains("train") && node.attrs.at("train") == false;
    if (AttrOr(node, "opset", kAssumedOnnxOpset) < 7) return AttrOr(node, "is_test", false);
    return node.operands.size() < 3 || falses_.contains(node.operands[2]);
  }

  NodeTest is_kept_;
  std::unordered_set<ValueId> falses_;
  std::unordered_map<std::string, std::optional<size_t>> positions_;
};

class Keying {
 public:
  Keying(Graph graph, RandomNodes& random, uint64_t seed)
      : graph_(std::move(graph)), random_(random), seed_(seed) {}

  Graph Run(bool by_run) && {
    std::vector<Operation> nodes;
    const ValueId run =
        by_run ? graph_.AddValue({"<run>", {DType::kI64, Dims{}}}) : Number(0, nodes);
    if (by_run) graph_.body.arguments.push_back(run);
    const ValueId key = Key({run}, nodes);
    Visit(graph_.body, key, std::move(nodes));
    return std::move(graph_);
  }

 private:
  ValueId Add(Operation node, std::vector<Operation>& nodes) {
    node.results = {graph_.AddValue({})};
    node.provenance = std::make_shared<Provenance>(Provenance{"random key"});
    return nodes.emplace_back(std::move(node)).results.front();
  }
  ValueId Number(uint64_t number, std::vector<Operation>& nodes) {
    const Tensor value = Tensor::FromInts(DType::kU64, {}, {static_cast<int64_t>(number)});
    return Add({.op = std::string(kConstantOp), .attrs = {{"value", value}}}, nodes);
  }
  ValueId Key(std::vector<ValueId> parts, std::vector<Operation>& nodes) {
    return Add({.op = "RandomKey", .operands = std::move(parts)}, nodes);
  }

  // `moment` is a key that stands for the run and the trips. `nodes` goes before the block's own.
  void Visit(Block& block, ValueId moment, std::vector<Operation> nodes) {
    for (Operation& node : block.nodes) {
      if (const std::optional<size_t> position = random_.MissingKey(node)) {
        // As in ONNX Runtime, nodes that name one seed draw the same.
        const bool seeded = node.attrs.contains("seed");
        const uint64_t seed =
            seeded ? std::bit_cast<uint64_t>(AttrOf<double>(node, "seed")) : seed_;
        const ValueId stream = Number(seeded ? 0 : ++streams_, nodes);
        if (*position == kAfterOperands) {
          node.attrs[kKeyName] = "%";
        } else {
          node.operands.resize(*position, kAbsent);
        }
        node.operands.push_back(Key({Number(seed, nodes), stream, moment}, nodes));
      } else if (random_.AnyIn(node.blocks)) {
        Enter(node, moment);
      }
      nodes.push_back(std::move(node));
    }
    block.nodes = std::move(nodes);
  }

  // The blocks of any other op may run many times with nothing to count them by, and get no keys.
  void Enter(Operation& node, ValueId moment) {
    Block& body = node.blocks.front();
    std::vector<Operation> nodes;
    if (node.op == "If" || node.op == "onnx.If") {
      for (Block& branch : node.blocks) Visit(branch, moment, {});
    } else if ((node.op == "Loop" || node.op == "onnx.Loop") && !body.arguments.empty()) {
      const ValueId trip = Key({moment, body.arguments.front()}, nodes);
      Visit(body, trip, std::move(nodes));
    } else if (node.op == "onnx.Scan" && AttrOr(node, "opset", kAssumedOnnxOpset) >= 9) {
      const ValueId trip = Key({PassIn(node, moment)}, nodes);
      body.results.insert(body.results.begin(), trip);
      node.results.insert(node.results.begin(), graph_.AddValue({}));
      Visit(body, trip, std::move(nodes));
    } else if (CallsFunction(node)) {
      // With a further operand it is no longer the model's function, so it is inlined.
      node.op = kFusedOp;
      node.attrs.clear();
      node.operands.resize(body.arguments.size(), kAbsent);
      body.name = "body";
      Visit(body, PassIn(node, moment), {});
    }
  }

  // Makes `value` the node's first operand, and returns it as the first argument of its block.
  ValueId PassIn(Operation& node, ValueId value) {
    std::vector<ValueId>& arguments = node.blocks.front().arguments;
    node.operands.insert(node.operands.begin(), value);
    return *arguments.insert(arguments.begin(), graph_.AddValue({}));
  }

  Graph graph_;
  RandomNodes& random_;
  uint64_t seed_;
  uint64_t streams_ = 0;
};

std::optional<Graph> WithKeys(const Graph& graph, uint64_t seed, bool by_run, NodeTest is_kept) {
  RandomNodes random(graph, std::move(is_kept));
  if (!random.AnyIn(graph.body)) return {};
  return Keying(graph, random, seed).Run(by_run);
}

}  // namespace

std::optional<Graph> WithFixedRandomKeys(const Graph& graph, uint64_t seed, const Target& target,
                                         const std::vector<std::string>& keep) {
  return WithKeys(graph, seed, /*by_run=*/false, [&](const Operation& node) {
    return std::ranges::count(keep, node.op) > 0 || MayTake(target, graph, node);
  });
}

std::optional<Graph> WithRandomKeysByRun(const Graph& graph, uint64_t seed) {
  return WithKeys(graph, seed, /*by_run=*/true, [](const Operation& /*node*/) { return false; });
}

}  // namespace expander
