#include "torch/program.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "nlohmann/json.hpp"
#include "support/limits.h"
#include "support/status.h"
#include "support/strings.h"
#include "torch/sympy.h"

namespace expander::torch_io {
namespace {

using Json = nlohmann::json;

constexpr int64_t kSchemaMajor = 8;
constexpr int64_t kStridedLayout = 7;

const Json& Field(const Json& object, const char* key) {
  const auto found = object.find(key);
  Require(found != object.end(), "the field \"", key, "\" is missing");
  return *found;
}

// Null if it is missing.
const Json& OptionalField(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found != object.end() ? *found : kNull;
}

const std::string& TextOf(const Json& json) { return json.get_ref<const std::string&>(); }
const Json::array_t& ListOf(const Json& json) { return json.get_ref<const Json::array_t&>(); }

const Json::object_t& EntriesOf(const Json& json) {
  static const Json::object_t kNoEntries;
  return json.is_null() ? kNoEntries : json.get_ref<const Json::object_t&>();
}

// A union is an object whose one key names the case.
const Json::object_t::value_type& CaseOf(const Json& json) {
  Require(EntriesOf(json).size() == 1, "expected an object with one field");
  return *EntriesOf(json).begin();
}

int64_t IntegerOf(const Json& json) {
  Require(json.is_number_integer(), "expected an integer of 64 bits");
  return json.get<int64_t>();
}

double FloatOf(const Json& json) {
  if (json == "Infinity") return std::numeric_limits<double>::infinity();
  if (json == "-Infinity") return -std::numeric_limits<double>::infinity();
  return json == "NaN" ? std::numeric_limits<double>::quiet_NaN() : json.get<double>();
}

DType DTypeOf(const Json& json) {
  using enum DType;
  static const std::map<int64_t, DType> kDTypes = {
      {1, kU8},          {2, kI8},          {3, kI16},     {4, kI32},        {5, kI64},
      {6, kF16},         {7, kF32},         {8, kF64},     {10, kComplex64}, {11, kComplex128},
      {12, kBool},       {13, kBF16},       {28, kU16},    {29, kF8E4M3FN},  {30, kF8E5M2},
      {31, kF8E4M3FNUZ}, {32, kF8E5M2FNUZ}, {33, kF8E8M0}, {34, kU32},       {35, kU64}};
  const auto found = kDTypes.find(IntegerOf(json));
  if (found != kDTypes.end()) return found->second;
  throw Unsupported(Text("PyTorch's dtype number ", IntegerOf(json), " is not supported"));
}

DType PartsOf(DType dtype) {
  if (dtype == DType::kComplex64) return DType::kF32;
  return dtype == DType::kComplex128 ? DType::kF64 : dtype;
}

TensorMeta AsPairs(TensorMeta meta) {
  for (SymInt& stride : meta.strides) stride = 2 * stride;
  meta.sizes.emplace_back(2);
  meta.strides.emplace_back(1);
  meta.dtype = PartsOf(meta.dtype);
  meta.offset = 2 * meta.offset;
  meta.is_complex = true;
  return meta;
}

// The stack is "key,path,class" for each module, joined by ';'. A path may hold "slice(1, 3,
// None)".
std::string InnermostModule(std::string_view stack) {
  stack.remove_prefix(stack.rfind(';') + 1);
  std::vector<size_t> commas;
  int depth = 0;
  for (size_t i = 0; i < stack.size(); ++i) {
    depth += static_cast<int>(stack[i] == '(') - static_cast<int>(stack[i] == ')');
    if (stack[i] == ',' && depth == 0) commas.push_back(i);
  }
  if (commas.size() < 2) return "";
  return std::string(stack.substr(commas[0] + 1, commas[1] - commas[0] - 1));
}

void Splice(Argument argument, std::vector<Argument>& list) {
  if (argument.kind != Argument::Kind::kList) return list.push_back(std::move(argument));
  for (Argument& item : argument.items) Splice(std::move(item), list);
}

class ProgramReader {
 public:
  Program ReadProgram(const Json& json) {
    const int64_t major = IntegerOf(Field(Field(json, "schema_version"), "major"));
    if (major != kSchemaMajor) {
      throw Unsupported(Text("the program has schema version ", major, ", but only version ",
                             kSchemaMajor,
                             " can be read; export it with a PyTorch that writes that"));
    }
    const Json& module = Field(json, "graph_module");
    Program program{ReadGraph(Field(module, "graph"), 0)};
    if (const Json& signature = OptionalField(module, "signature"); !signature.is_null())
      ReadSignature(signature, program);
    for (const auto& [symbol, range] : EntriesOf(OptionalField(json, "range_constraints"))) {
      const auto bound = [&limits = range](const char* key) {
        const Json& limit = OptionalField(limits, key);
        return limit.is_null() ? std::nullopt : std::optional(IntegerOf(limit));
      };
      program.ranges[symbol] = {bound("min_val"), bound("max_val")};
    }
    for (const Json& guard : OptionalField(json, "guards_code"))
      program.guards.push_back(TextOf(guard));
    return program;
  }

  std::map<std::string, Payload> ReadPayloads(const Json& json) {
    std::map<std::string, Payload> payloads;
    for (const auto& [name, entry] : EntriesOf(Field(json, "config"))) {
      Payload& payload = payloads[name];
      payload.file = TextOf(Field(entry, "path_name"));
      payload.is_pickled = Field(entry, "use_pickle").get<bool>();
      if (!payload.is_pickled) payload.meta = ReadTensorMeta(Field(entry, "tensor_meta"));
    }
    return payloads;
  }

 private:
  static void ReadSignature(const Json& signature, Program& program) {
    std::map<std::string, std::string> inputs_by_stored_name;
    for (const Json& spec : ListOf(Field(signature, "input_specs"))) {
      const auto& [role, details] = CaseOf(spec);
      if (role != "parameter" && role != "buffer" && role != "tensor_constant") continue;
      const std::string& input = TextOf(Field(Field(details, "arg"), "name"));
      const std::string& name = TextOf(Field(details, (role + "_name").c_str()));
      program.stored[input] = name;
      inputs_by_stored_name[name] = input;
    }
    const Json::array_t& outputs = ListOf(Field(signature, "output_specs"));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto& [role, details] = CaseOf(outputs[i]);
      const std::string_view suffix = "_mutation";
      if (!role.ends_with(suffix)) continue;
      const std::string owner = role.substr(0, role.size() - suffix.size());
      const std::string& name = TextOf(Field(details, (owner + "_name").c_str()));
      program.mutations[i] = owner == "user_input" ? name : inputs_by_stored_name[name];
    }
  }

  FxGraph ReadGraph(const Json& json, int depth) {
    FxGraph graph;
    for (const Json& input : ListOf(Field(json, "inputs")))
      graph.inputs.push_back(ReadArgument(input, depth));
    for (const Json& node : ListOf(Field(json, "nodes")))
      graph.nodes.push_back(ReadNode(node, depth));
    for (const Json& output : ListOf(Field(json, "outputs")))
      Splice(ReadArgument(output, depth), graph.outputs);
    for (const auto& [name, meta] : EntriesOf(Field(json, "tensor_values")))
      graph.tensors.emplace(name, ReadTensorMeta(meta));
    for (const auto& [key, dtype] :
         {std::pair("sym_int_values", DType::kI64), std::pair("sym_bool_values", DType::kBool),
          std::pair("sym_float_values", DType::kF64)}) {
      for (const auto& [name, value] : EntriesOf(OptionalField(json, key)))
        graph.numbers[name] = {dtype, dtype == DType::kF64 ? std::nullopt : ReadExpression(value)};
    }
    return graph;
  }

  FxNode ReadNode(const Json& json, int depth) {
    FxNode node{TextOf(Field(json, "target"))};
    if (const std::string_view prefix = "torch.ops."; node.target.starts_with(prefix))
      node.target.erase(0, prefix.size());
    for (const Json& input : ListOf(Field(json, "inputs")))
      node.inputs.push_back(
          {TextOf(Field(input, "name")), ReadArgument(Field(input, "arg"), depth)});
    for (const Json& output : ListOf(Field(json, "outputs")))
      Splice(ReadArgument(output, depth), node.outputs);

    const Json& name = OptionalField(json, "name");
    if (!name.is_null()) node.name = TextOf(name);
    if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs.front().name;
    if (node.name.empty()) node.name = node.target;
    const Json& stack = OptionalField(OptionalField(json, "metadata"), "nn_module_stack");
    const std::string module = stack.is_null() ? "" : InnermostModule(TextOf(stack));
    if (!module.empty()) node.name = Text(module, "/", node.name);
    return node;
  }

  Argument ReadArgument(const Json& json, int depth) {
    const auto& [tag, value] = CaseOf(json);
    return ReadCase(tag, value, depth);
  }

  Argument ReadCase(std::string_view tag, const Json& value, int depth) {
    using enum Argument::Kind;
    Require(depth <= kMaxNesting, "sub-graphs and lists nest deeper than ", kMaxNesting);
    if (tag == "as_none") return {};
    if (tag == "as_tensor") return {kTensor, TextOf(Field(value, "name"))};
    if (tag == "as_name") return {kNumber, TextOf(value)};
    if (tag == "as_int") return {kConstant, "", IntegerOf(value)};
    if (tag == "as_float") return {kConstant, "", FloatOf(value)};
    if (tag == "as_bool") return {kConstant, "", value.get<bool>()};
    if (tag == "as_string" || tag == "as_operator") return {kConstant, "", TextOf(value)};
    if (tag == "as_scalar_type") return {kConstant, "", PartsOf(DTypeOf(value))};
    if (tag == "as_device" || tag == "as_layout" || tag == "as_memory_format") return {kPlacement};
    if (tag == "as_sym_int" || tag == "as_sym_float" || tag == "as_sym_bool" ||
        tag == "as_optional_tensor") {
      return ReadArgument(value, depth + 1);
    }
    if (tag == "as_graph") {
      return {.kind = kGraph,
              .graph = std::make_shared<FxGraph>(ReadGraph(Field(value, "graph"), depth + 1))};
    }
    if (tag == "as_custom_obj")
      return {kForeign, Text("the pickled object ", Quoted(TextOf(Field(value, "name"))))};
    if (!value.is_array() || !tag.ends_with('s'))
      return {kForeign, Text("an argument of the kind ", Quoted(tag))};
    // A list is tagged with the plural of its items' tag.
    static const std::map<std::string_view, std::string_view> kIrregular = {
        {"as_nested_tensors", "as_tensors"},
        {"as_int_lists", "as_ints"},
        {"as_float_lists", "as_floats"}};
    tag = kIrregular.contains(tag) ? kIrregular.at(tag) : tag.substr(0, tag.size() - 1);
    Argument list{kList};
    for (const Json& item : ListOf(value)) list.items.push_back(ReadCase(tag, item, depth + 1));
    return list;
  }

  TensorMeta ReadTensorMeta(const Json& json) {
    const Json& layout = OptionalField(json, "layout");
    if (!layout.is_null() && IntegerOf(layout) != kStridedLayout)
      throw Unsupported("sparse tensors and other special layouts are not supported");
    TensorMeta meta{DTypeOf(Field(json, "dtype")), ReadSizes(Field(json, "sizes"))};
    const Json& strides = OptionalField(json, "strides");
    meta.strides = strides.is_null() ? ContiguousStrides(meta.sizes) : ReadSizes(strides);
    Require(meta.strides.size() == meta.sizes.size(), "a tensor of rank ", meta.sizes.size(),
            " has ", meta.strides.size(), " strides");
    if (const Json& offset = OptionalField(json, "storage_offset"); !offset.is_null())
      meta.offset = ReadSize(offset);
    if (const Json& device = OptionalField(json, "device"); !device.is_null()) {
      const Json& index = OptionalField(device, "index");
      meta.device =
          Text(TextOf(Field(device, "type")), ":", index.is_null() ? 0 : IntegerOf(index));
    }
    return PartsOf(meta.dtype) == meta.dtype ? meta : AsPairs(std::move(meta));
  }

  Dims ReadSizes(const Json& json) {
    Require(json.size() <= kMaxRank, "rank ", json.size(), " is past the limit of ", kMaxRank);
    Dims sizes;
    for (const Json& size : ListOf(json)) sizes.push_back(ReadSize(size));
    return sizes;
  }

  SymInt ReadSize(const Json& json) {
    if (std::optional<SymInt> size = ReadExpression(json)) return *std::move(size);
    const std::string& text = TextOf(Field(CaseOf(json).second, "expr_str"));
    return stand_ins_.try_emplace(text, SymInt::Symbol(Text("?e", stand_ins_.size())))
        .first->second;
  }

  std::optional<SymInt> ReadExpression(const Json& json) {
    const auto& [tag, value] = CaseOf(json);
    if (tag == "as_bool") return static_cast<int64_t>(value.get<bool>());
    if (tag == "as_int") return IntegerOf(value);
    const auto [entry, added] = expressions_.try_emplace(TextOf(Field(value, "expr_str")));
    if (added) entry->second = ParseSympy(entry->first);
    return entry->second;
  }

  // By their text.
  std::unordered_map<std::string, std::optional<SymInt>> expressions_;
  std::unordered_map<std::string, SymInt> stand_ins_;
};

template <typename Result>
Result ReadJson(std::string_view text, Result (ProgramReader::*read)(const Json&)) {
  try {
    return (ProgramReader().*read)(Json::parse(text));
  } catch (const Json::parse_error& error) {
    Fail("the JSON is malformed at byte ", error.byte);
  } catch (const Json::exception& error) {
    Fail("the JSON does not follow PyTorch's schema: ", error.what());
  }
}

}  // namespace

const Argument* FxNode::Find(std::string_view input) const {
  const auto found = std::ranges::find(inputs, input, &NamedArgument::name);
  return found != inputs.end() ? &found->argument : nullptr;
}

const Argument& FxNode::At(size_t position) const {
  Require(position < inputs.size(), target, " has too few arguments");
  return inputs[position].argument;
}

const TensorMeta& FxGraph::tensor(const std::string& name) const {
  const auto found = tensors.find(name);
  if (found == tensors.end()) Fail("the tensor ", Quoted(name), " has no type");
  return found->second;
}

const NumberMeta& FxGraph::number(const std::string& name) const {
  const auto found = numbers.find(name);
  if (found == numbers.end()) Fail("the number ", Quoted(name), " has no type");
  return found->second;
}

Program ParseProgram(std::string_view json) { return ReadJson(json, &ProgramReader::ReadProgram); }

std::map<std::string, Payload> ParsePayloads(std::string_view json) {
  return ReadJson(json, &ProgramReader::ReadPayloads);
}

}  // namespace expander::torch_io
