// The edges of a program: its inputs and their sizes, its stored tensors, outputs and updates.
#include "torch/import.h"

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "expander/torch.h"
#include "ir/graph_walk.h"
#include "ir/shapes.h"
#include "ir/stored_state.h"
#include "llvm/ADT/STLExtras.h"
#include "support/status.h"
#include "support/strings.h"
#include "torch/guards.h"
#include "torch/scope.h"

namespace expander {
namespace torch_io {
namespace {

// A loop's condition is translated twice, and a write once for each view that it goes through, so
// these bound the count of values.
constexpr size_t kValuesPerName = 64;
constexpr size_t kSpareValues = 100'000;

size_t CountNames(const FxGraph& graph) {
  size_t count = graph.tensors.size() + graph.numbers.size() + graph.nodes.size();
  for (const FxNode& node : graph.nodes) {
    for (const NamedArgument& input : node.inputs) {
      if (input.argument.graph) count += CountNames(*input.argument.graph);
    }
  }
  return count;
}

bool Overlap(const Tensor& a, const Tensor& b) {
  const std::less<> before;
  return a.size() > 0 && b.size() > 0 && before(a.data(), b.data() + b.byte_size()) &&
         before(b.data(), a.data() + a.byte_size());
}

class Importer {
 public:
  Importer(const Program& program, const TensorLoader& load)
      : program_(program),
        source_(program.graph),
        load_(load),
        translation_{GraphWriter(kSpareValues + kValuesPerName * CountNames(program.graph))},
        writer_(translation_.writer),
        graph_(writer_.graph()) {}

  Graph Run() && {
    writer_.OpenBlock();
    for (const Argument& argument : source_.inputs) inputs_.push_back({&argument});
    SettleSymbols();
    Values arguments;
    for (Input& input : inputs_) arguments.push_back(input.value = ValueOfInput(input));
    AddSizeRules();
    Close(Scope(translation_, source_).Run(arguments));
    AddStoredTensors();
    SetSizeRules(graph_, translation_.symbols.rules());
    ThrowUnlessOk(Verify(graph_));
    return std::move(graph_);
  }

 private:
  struct Input {
    const Argument* argument;
    // `kAbsent` for one that the export has fixed.
    ValueId id = kAbsent;
    // Of a parameter, buffer or constant: its qualified name.
    const std::string* stored_as = nullptr;
    Value value;

    const std::string& name() const { return argument->name; }
    bool is_tensor() const { return argument->kind == Argument::Kind::kTensor; }
    bool is_written() const { return value.tensor != nullptr && value.tensor->is_written(); }
  };

  // ---- Inputs ----

  // A symbol is best an axis as it is, else an integer input, else what an axis like 2*s + 1 says.
  void SettleSymbols() {
    Symbols& symbols = translation_.symbols;
    for (Input& input : inputs_) {
      if (const auto found = program_.stored.find(input.name()); found != program_.stored.end())
        input.stored_as = &found->second;
      if (!input.is_tensor()) continue;
      input.id = graph_.AddValue({input.name()});
      if (input.stored_as != nullptr) continue;
      for (const SymInt& size : source_.tensor(input.name()).sizes) {
        if (size.kind() != SymInt::Kind::kSymbol) continue;
        symbols.Solve(size, SymInt::Symbol(size.name().substr(size.name().starts_with('$'))));
      }
    }
    for (Input& input : inputs_) {
      if (input.argument->kind != Argument::Kind::kNumber) continue;
      const NumberMeta& meta = source_.number(input.name());
      input.id = graph_.AddValue({input.name(), {meta.dtype, Dims()}});
      const SymInt read = SymInt::Symbol("$" + input.name());
      if (meta.dtype != DType::kI64 || !meta.size || !symbols.Solve(*meta.size, read)) continue;
      writer_.place = std::make_shared<Provenance>(input.name());
      writer_.Apply("ReadSizes", {input.id}, {{"symbols", Dims{read}}});
    }
    for (const Input& input : inputs_) {
      if (input.is_tensor() && input.stored_as == nullptr) DeclareShape(input);
    }
  }

  // An axis that the other inputs' shapes do not settle is a symbol of its own.
  void DeclareShape(const Input& input) {
    const TensorMeta& meta = source_.tensor(input.name());
    Dims shape;
    for (const SymInt& size : meta.sizes) {
      const std::optional<SymInt> known = translation_.symbols.Resolve(size);
      const SymInt own = SymInt::Symbol(Text(input.name(), "_dim", shape.size()));
      shape.push_back(known && FollowsFromShapes(*known) ? *known : own);
      if (!known) translation_.symbols.Solve(size, own);
    }
    graph_.values[input.id].type = {meta.dtype, std::move(shape)};
  }

  void AddSizeRules() {
    translation_.symbols.AddRanges(program_.ranges);
    std::map<std::string, Dims> shapes;
    for (const Input& input : inputs_) {
      if (input.is_tensor() && input.stored_as == nullptr)
        shapes[input.name()] = *graph_.type(input.id).shape;
    }
    for (const std::string& guard : program_.guards) {
      if (std::optional<SizeRule> rule = ParseGuard(guard, shapes))
        translation_.symbols.AddRule(*std::move(rule));
    }
  }

  Value ValueOfInput(const Input& input) {
    if (input.id == kAbsent) return {};
    if (!input.is_tensor()) return {.computed = input.id, .dtype = graph_.type(input.id).dtype};
    const TensorMeta& meta = source_.tensor(input.name());
    // Later nodes speak of its sizes in PyTorch's terms, so it is given those.
    const std::optional<Dims> shape = translation_.symbols.Resolve(meta.sizes);
    if (input.stored_as != nullptr || !shape || shape == graph_.type(input.id).shape)
      return translation_.NewTensor(input.id, meta);
    writer_.place = std::make_shared<Provenance>(input.name());
    return translation_.NewTensor(writer_.Apply("Reshape", {input.id}, {{"shape", *shape}}), meta);
  }

  // ---- Outputs ----

  void Close(const Values& outputs) {
    writer_.place = std::make_shared<Provenance>("output");
    ValueIds roots;
    std::set<std::string> names;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const DType dtype = outputs[i].dtype;
      if (program_.mutations.contains(i) || dtype == DType::kNone || dtype == DType::kOpaque)
        continue;
      roots.push_back(translation_.Read(outputs[i]));
      std::string name = source_.outputs[i].name;
      while (name.empty() || !names.insert(name).second) name = Text("output", name, "_", i);
      graph_.output_names.push_back(std::move(name));
    }
    ApplyMutations(outputs);

    ValueIds arguments;
    for (const bool stored : {false, true}) {
      for (const Input& input : inputs_) {
        if (input.id == kAbsent || stored != (input.stored_as != nullptr)) continue;
        if (!stored || input.is_written()) arguments.push_back(input.id);
        if (!input.is_written()) continue;
        graph_.updates.push_back({input.id, kAbsent});
        roots.push_back(translation_.Read(input.value));
      }
    }
    graph_.body = writer_.CloseBlock("", std::move(arguments), std::move(roots));
    for (Update& update : llvm::reverse(graph_.updates)) {
      update.value = graph_.body.results.back();
      graph_.body.results.pop_back();
    }
  }

  // A decomposed program writes nothing, but returns the new values.
  void ApplyMutations(const Values& outputs) {
    std::vector<std::pair<Alias*, ValueId>> writes;
    for (const auto& [position, name] : program_.mutations) {
      const auto input = std::ranges::find(inputs_, name, &Input::name);
      Require(position < outputs.size() && outputs[position].tensor != nullptr &&
                  input != inputs_.end() && input->is_tensor(),
              "output ", position, " is said to update ", Quoted(name), ", which does not fit");
      writes.emplace_back(input->value.tensor, translation_.Read(outputs[position]));
    }
    for (const auto& [tensor, value] : writes) tensor->Write(writer_, value);
  }

  // ---- Stored tensors ----

  Tensor Load(const Input& input) const {
    try {
      Tensor tensor = load_(*input.stored_as);
      const TensorType type = translation_.symbols.HintFor(source_.tensor(input.name()));
      Require(MayBeSame(type, tensor.type()), "the program takes ", type, ", but it is ",
              tensor.type());
      return tensor;
    } catch (const Error&) {
      RethrowWithin(Text("the tensor ", Quoted(*input.stored_as)));
    }
  }

  // One that is written to is an input, and any other a constant.
  void AddStoredTensors() {
    std::vector<bool> used(graph_.values.size());
    const auto use = [&](ValueId id) { used[id] = true; };
    for (const Operation& node : graph_.body.nodes) ForEachUse(node, use);
    std::ranges::for_each(Roots(graph_), use);

    std::vector<std::pair<const Input*, Tensor>> loaded;
    for (const Input& input : inputs_) {
      if (input.stored_as != nullptr && input.is_tensor() && (used[input.id] || input.is_written()))
        loaded.emplace_back(&input, Load(input));
    }
    std::vector<Operation> constants;
    std::vector<Attr> state;
    // Tied weights are one attribute, and so one constant to the passes.
    std::map<std::tuple<const std::byte*, DType, ShapeVector>, Attr> shared;
    for (const auto& [input, tensor] : loaded) {
      const bool clashes = input->is_written() && source_.tensors.contains(*input->stored_as);
      const std::string& name = clashes ? input->name() : *input->stored_as;
      graph_.values[input->id] = {name, tensor.type()};
      if (input->is_written()) {
        RequireOwnMemory(*input, tensor, loaded);
        state.emplace_back(std::vector<Attr>{name, tensor});
        continue;
      }
      const Attr& value =
          shared.try_emplace({tensor.data(), tensor.dtype(), tensor.shape()}, tensor).first->second;
      constants.push_back({.op = std::string(kConstantOp),
                           .results = {input->id},
                           .attrs = {{"value", value}},
                           .provenance = std::make_shared<Provenance>(name)});
    }
    graph_.body.nodes.insert(graph_.body.nodes.begin(), constants.begin(), constants.end());
    if (!state.empty()) graph_.metadata[kInitialStateKey] = state;
  }

  static void RequireOwnMemory(const Input& written, const Tensor& tensor,
                               const std::vector<std::pair<const Input*, Tensor>>& loaded) {
    for (const auto& [input, other] : loaded) {
      if (input == &written || !Overlap(tensor, other)) continue;
      throw Unsupported(Text("the program writes to ", Quoted(*written.stored_as),
                             ", which shares its memory with ", Quoted(*input->stored_as)));
    }
  }

  const Program& program_;
  const FxGraph& source_;
  const TensorLoader& load_;
  Translation translation_;
  GraphWriter& writer_;
  Graph& graph_;
  std::vector<Input> inputs_;
};

}  // namespace

Graph Import(const Program& program, const TensorLoader& load) {
  return Importer(program, load).Run();
}

}  // namespace torch_io

std::map<std::string, Tensor> InitialState(const Graph& graph) { return StoredStateOf(graph); }

}  // namespace expander
