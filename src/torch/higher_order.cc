// The ops that take sub-graphs: control flow becomes `If` and `Loop`, and wrappers are inlined.
#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/SaveAndRestore.h"
#include "support/status.h"
#include "torch/scope.h"

namespace expander::torch_io {
namespace {

template <typename T>
std::vector<T> Chained(std::initializer_list<std::vector<T>> parts) {
  std::vector<T> all;
  for (const std::vector<T>& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

class HigherOrderCall {
 public:
  HigherOrderCall(Scope& scope, const FxNode& node)
      : scope_(scope), translation_(scope.translation()), writer_(scope.writer()), node_(node) {}

  // cond(pred, true_fn, false_fn, operands)
  void Cond() {
    const ValueId condition = AsFlag(scope_.ValueOf(node_.At(0)));
    const Values operands = ListAt(3);
    const ValueIds before = ReadAll(operands);
    Operation choice{.op = "If", .operands = {condition}};
    // What either branch writes to an operand is one more result of both.
    std::array<ValueIds, 2> after;
    for (const size_t i : {0, 1}) {
      writer_.OpenBlock();
      const Values arguments = StandIns(operands, before);
      const ValueIds results = ReadAll(Call(1 + i, arguments));
      for (const auto& [argument, old] : llvm::zip(arguments, before))
        after[i].push_back(argument.tensor != nullptr ? translation_.Read(argument) : old);
      choice.blocks.push_back(
          writer_.CloseBlock(i == 0 ? "then_branch" : "else_branch", {}, results));
    }
    std::vector<Alias*> written;
    for (size_t k = 0; k < operands.size(); ++k) {
      if (after[0][k] == before[k] && after[1][k] == before[k]) continue;
      written.push_back(operands[k].tensor);
      for (const size_t i : {0, 1}) choice.blocks[i].results.push_back(after[i][k]);
    }
    const size_t count = choice.blocks.front().results.size();
    ValueIds results = writer_.Emit(std::move(choice), std::vector<ValueInfo>(count));
    for (Alias* tensor : llvm::reverse(written)) {
      tensor->Write(writer_, results.back());
      results.pop_back();
    }
    DefineOutputs(results);
  }

  // while_loop(cond_fn, body_fn, carried, others)
  void WhileLoop() {
    const Values carried = ListAt(2);
    const Values others = Frozen(ListAt(3));
    const auto goes_on = [&](const ValueIds& state) {
      const Values flag = CallPure(0, Chained({StandIns(carried, state, /*vary=*/true), others}));
      Require(flag.size() == 1, "the condition must give one value, but gives ", flag.size());
      return AsFlag(flag.front());
    };
    const ValueIds initial = ReadAll(carried);
    const auto trip = [&](ValueId /*number*/, const ValueIds& state) {
      const ValueIds next =
          ReadAll(CallPure(1, Chained({StandIns(carried, state, /*vary=*/true), others})));
      return Chained({{goes_on(next)}, next});
    };
    DefineOutputs(EmitLoop(kAbsent, goes_on(initial), initial, trip));
  }

  // map_impl(f, xs, others)
  void Map() { DefineOutputs(EmitScan({}, ReadAll(ListAt(1)), ListAt(2))); }

  // scan(combine_fn, init, xs, others)
  void Scan() { DefineOutputs(EmitScan(ReadAll(ListAt(1)), ReadAll(ListAt(2)), ListAt(3))); }

  // associative_scan(combine_fn, xs, others), one element after another.
  void AssociativeScan() {
    const ValueIds xs = ReadAll(ListAt(1));
    ValueIds firsts;
    ValueIds rests;
    for (const ValueId x : xs) {
      firsts.push_back(writer_.Apply("aten.select.int", {x}, {{"dim", 0}, {"index", 0}}));
      rests.push_back(writer_.Apply("aten.slice.Tensor", {x}, {{"start", 1}}));
    }
    const ValueIds scanned = EmitScan(firsts, rests, ListAt(2), /*scans_state=*/true);
    Require(scanned.size() == 2 * xs.size(), "the function must give one value for each input");
    ValueIds results;
    for (size_t i = 0; i < xs.size(); ++i) {
      const ValueId first = writer_.Apply("aten.unsqueeze.default", {firsts[i]}, {{"dim", 0}});
      results.push_back(writer_.Apply("Concat", {first, scanned[xs.size() + i]}, {{"axis", 0}}));
    }
    DefineOutputs(results);
  }

  // wrap_with_autocast(device, dtype, enabled, cache_enabled, f, arguments...)
  void Autocast() {
    const llvm::SaveAndRestore casts(translation_.autocasts, node_.At(2).constant == true);
    Inline();
  }

  // The arguments are what follows the sub-graph by position, but for a label.
  void Inline() {
    size_t position = 0;
    while (node_.At(position).kind != Argument::Kind::kGraph) ++position;
    const size_t first = position + (node_.target.ends_with("invoke_subgraph") ? 2 : 1);
    Values arguments;
    for (size_t i = first; i < node_.inputs.size() && node_.inputs[i].name.empty(); ++i) {
      if (node_.At(i).kind != Argument::Kind::kForeign) llvm::append_range(arguments, ListAt(i));
    }
    const Values results = Call(position, arguments);
    RequireCount(results.size(), node_.outputs.size());
    for (const auto& [output, value] : llvm::zip(node_.outputs, results))
      scope_.Define(output, value);
  }

 private:
  Values ListAt(size_t position) const { return scope_.ValuesOf(node_.At(position)); }

  const FxGraph& GraphAt(size_t position) const {
    const Argument& argument = node_.At(position);
    Require(argument.graph != nullptr, "argument ", position, " must be a sub-graph");
    return *argument.graph;
  }

  // Without those that are None.
  ValueIds ReadAll(const Values& values) {
    ValueIds ids;
    for (const Value& value : values) {
      if (value.dtype != DType::kNone) ids.push_back(translation_.Read(value));
    }
    return ids;
  }

  ValueId AsFlag(const Value& value) {
    return writer_.Apply("Cast", {translation_.Read(value)}, {{"dst_type", DType::kBool}});
  }

  // Inside a block, tensors of their own stand for `values`, so that nothing that the block
  // computes is remembered outside it. `ids` holds their values. Known numbers stay so unless they
  // `vary`.
  Values StandIns(const Values& values, const ValueIds& ids, bool vary = false) {
    RequireCount(ids.size(), values.size());
    Values stand_ins = values;
    for (const auto& [value, id] : llvm::zip(stand_ins, ids)) {
      if (value.tensor != nullptr) {
        value = translation_.NewTensor(id, value.tensor->meta());
      } else if (vary) {
        value = {.computed = id, .dtype = value.dtype};
      }
    }
    return stand_ins;
  }
  Values Frozen(const Values& values) { return StandIns(values, ReadAll(values)); }

  Values Call(size_t position, const Values& arguments) {
    return Scope(translation_, GraphAt(position)).Run(arguments);
  }

  Values CallPure(size_t position, const Values& arguments) {
    Values results = Call(position, arguments);
    for (const Value& argument : arguments) {
      if (argument.tensor != nullptr && argument.tensor->is_written())
        throw Unsupported("a loop that writes to its arguments in place is not supported");
    }
    return results;
  }

  // `trip` maps its number and the state to the next condition, the next state and what is scanned.
  template <typename Trip>
  ValueIds EmitLoop(ValueId limit, ValueId condition, const ValueIds& initial, const Trip& trip) {
    Operation loop{.op = "Loop", .operands = Chained({{limit, condition}, initial})};
    ValueIds arguments(loop.operands.size());
    for (ValueId& argument : arguments) argument = writer_.graph().AddValue({});
    writer_.OpenBlock();
    const ValueIds results = trip(arguments[0], {arguments.begin() + 2, arguments.end()});
    loop.blocks.push_back(writer_.CloseBlock("body", arguments, results));
    return writer_.Emit(std::move(loop), std::vector<ValueInfo>(results.size() - 1));
  }

  // The first sub-graph takes the state, a slice of each of `xs`, and `others`.
  ValueIds EmitScan(const ValueIds& initial, const ValueIds& xs, const Values& others,
                    bool scans_state = false) {
    Require(!xs.empty(), "expected a tensor to go through");
    const FxGraph& body = GraphAt(0);
    const Values frozen = Frozen(others);
    const ValueId always = writer_.Scalar(true, DType::kBool);
    const ValueId length = writer_.Apply("aten.sym_size.int", {xs.front()}, {{"dim", 0}});
    return EmitLoop(length, always, initial, [&](ValueId number, ValueIds ids) {
      for (const ValueId x : xs) ids.push_back(writer_.Apply("Gather", {x, number}, {{"axis", 0}}));
      Values arguments;
      for (const auto& [id, input] : llvm::zip(ids, body.inputs))
        arguments.push_back(translation_.NewTensor(id, body.tensor(input.name)));
      const ValueIds results = ReadAll(CallPure(0, Chained({arguments, frozen})));
      return Chained({{always}, results, scans_state ? results : ValueIds()});
    });
  }

  static void RequireCount(size_t found, size_t expected) {
    Require(found == expected, "expected ", expected, " tensors and numbers, but found ", found);
  }

  void DefineOutputs(const ValueIds& results) {
    std::vector<Argument> outputs = node_.outputs;
    std::erase_if(outputs, [](const Argument& x) { return x.kind == Argument::Kind::kNone; });
    RequireCount(results.size(), outputs.size());
    for (const auto& [output, result] : llvm::zip(outputs, results)) {
      writer_.graph().values[result] = scope_.InfoOf(output);
      scope_.Define(output, result);
    }
  }

  Scope& scope_;
  Translation& translation_;
  GraphWriter& writer_;
  const FxNode& node_;
};

}  // namespace

void TranslateHigherOrder(Scope& scope, const FxNode& node) {
  using Call = HigherOrderCall;
  static const std::map<std::string_view, void (Call::*)()> kTranslations = {
      {"cond", &Call::Cond},
      {"while_loop", &Call::WhileLoop},
      {"map_impl", &Call::Map},
      {"scan", &Call::Scan},
      {"associative_scan", &Call::AssociativeScan},
      {"wrap_with_autocast", &Call::Autocast},
      {"wrap_with_set_grad_enabled", &Call::Inline},
      {"wrap", &Call::Inline},
      {"wrap_activation_checkpoint", &Call::Inline},
      {"tag_activation_checkpoint", &Call::Inline},
      {"invoke_subgraph", &Call::Inline},
      {"invoke_quant", &Call::Inline},
      {"hints_wrapper", &Call::Inline},
      {"run_const_graph", &Call::Inline},
      {"strict_mode", &Call::Inline}};
  const auto found = kTranslations.find(node.target.substr(node.target.find('.') + 1));
  if (found == kTranslations.end()) throw Unsupported("this higher-order op is not supported");
  (Call(scope, node).*found->second)();
}

}  // namespace expander::torch_io
