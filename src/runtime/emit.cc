#include "runtime/emit.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "ir/graph_walk.h"
#include "llvm/ADT/STLExtras.h"
#include "nlohmann/json.hpp"
#include "runtime/device.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;
constexpr char kConstantsFile[] = "constants.bin";

// What differs from one language to the next.
struct Language {
  const char* backend;
  const char* suffix;
  Json convention;
  // Nothing on the CPU, where arguments have no slots.
  std::optional<int> push_constant_bytes;
};

// JSON holds only UTF-8, and a model's names may be any bytes.
Json NameJson(const std::string& name) {
  const auto dump = [&](Json::error_handler_t on_error) {
    return Json(name).dump(-1, ' ', false, on_error);
  };
  const bool is_utf8 = dump(Json::error_handler_t::ignore) == dump(Json::error_handler_t::replace);
  return is_utf8 ? name : absl::CHexEscape(name);
}

template <typename Items, typename Convert>
Json ListOf(const Items& items, const Convert& convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

// A number, a symbol's name, or an operator followed by its operands.
Json SizeJson(const SymInt& size) {
  using enum SymInt::Kind;
  if (size.is_constant()) return size.constant();
  if (size.kind() == kSymbol) return NameJson(size.name());
  static const std::map<SymInt::Kind, const char*> kOperators = {
      {kSum, "+"},   {kProduct, "*"}, {kFloorDiv, "//"}, {kMod, "%"},
      {kMin, "min"}, {kMax, "max"},   {kBcast, "bcast"}};
  Json call = ListOf(size.operands(), SizeJson);
  call.insert(call.begin(), kOperators.at(size.kind()));
  return call;
}

bool HoldsObjects(const Json& json) {
  return json.is_structured() && std::ranges::any_of(json, [](const Json& item) {
           return item.is_object() || HoldsObjects(item);
         });
}

// Whatever is short or is an expression keeps to one line.
std::string Pretty(const Json& json, const std::string& indent = "\n") {
  constexpr size_t kLongLine = 200;
  if (!HoldsObjects(json) && (!json.is_object() || json.dump().size() < kLongLine)) {
    return json.dump();
  }
  std::vector<std::string> lines;
  for (const auto& item : json.items()) {
    const std::string key = json.is_object() ? Json(item.key()).dump() + ": " : "";
    lines.push_back(Text(indent, "  ", key, Pretty(item.value(), indent + "  ")));
  }
  return Text(json.is_object() ? "{" : "[", Join(lines, ","), indent, json.is_object() ? "}" : "]");
}

class ManifestWriter {
 public:
  ManifestWriter(const LaunchPlan& plan, Language language)
      : plan_(plan), graph_(plan.graph), language_(std::move(language)) {}

  EmittedFiles Write() && {
    Json manifest = {{"format", kFormatVersion},
                     {"backend", language_.backend},
                     {"convention", language_.convention}};
    manifest["inputs"] =
        ListOf(graph_.body.arguments, [&](ValueId id) { return Named(graph_.value(id).name, id); });
    manifest["outputs"] = Json::array();
    for (const auto& [i, id] : llvm::enumerate(graph_.body.results)) {
      const bool has_name = i < graph_.output_names.size();
      manifest["outputs"].push_back(Named(has_name ? graph_.output_names[i] : "", id));
    }
    manifest["updates"] = ListOf(graph_.updates, [&](const Update& update) {
      return Named(graph_.value(update.input).name, update.value);
    });
    Json segments = Segments(plan_.segments);
    manifest["buffers"] = std::move(buffers_);
    manifest["segments"] = std::move(segments);
    files_["manifest.json"] = Pretty(manifest) + "\n";
    return std::move(files_);
  }

 private:
  Json Named(const std::string& name, ValueId id) {
    return {{"name", NameJson(name)}, {"buffer", NumberOf(id)}};
  }

  // Only buffers that are used are listed.
  size_t NumberOf(BufferId id) {
    const auto [entry, is_new] = numbers_.try_emplace(id, buffers_.size());
    if (!is_new) return entry->second;
    const Buffer& buffer = plan_.buffers[id];
    Json json = {{"dtype", Text(buffer.dtype)}, {"bytes", SizeJson(buffer.bytes())}};
    if (id < std::ssize(graph_.values)) json["shape"] = ShapeOf(id);
    if (buffer.tensor) json["contents"] = Store(buffer.tensor.as<Tensor>(), buffer.dtype);
    buffers_.push_back(std::move(json));
    return entry->second;
  }

  Json NumbersOf(const std::vector<ValueId>& ids) {
    return ListOf(ids, [&](ValueId id) { return NumberOf(id); });
  }

  Json ShapeOf(ValueId id) const { return ListOf(*graph_.type(id).shape, SizeJson); }

  Json Store(const Tensor& tensor, DType dtype) {
    const Tensor stored = tensor.dtype() == dtype ? tensor : tensor.Converted(dtype);
    std::string& file = files_[kConstantsFile];
    const size_t offset = file.size();
    file.append(reinterpret_cast<const char*>(stored.data()), stored.byte_size());
    file.resize(Device::Aligned(std::max(file.size(), offset + 1)));
    return {{"file", kConstantsFile}, {"offset", offset}};
  }

  Json Segments(const std::vector<Segment>& segments) {
    return ListOf(segments, [&](const Segment& segment) {
      Json json = {{"assumes", ListOf(segment.size_checks,
                                      [&](const Operation* node) { return Assumption(*node); })},
                   {"launches", ListOf(segment.launches,
                                       [&](const Launch& launch) { return LaunchJson(launch); })}};
      if (segment.barrier != nullptr) json["then"] = HostStep(segment);
      return json;
    });
  }

  Json Assumption(const Operation& node) const {
    return {{"op", node.op},
            {"node", NameJson(Describe(node))},
            {"operands", ListOf(node.operands, [&](ValueId id) { return ShapeOf(id); })},
            {"result", ShapeOf(node.results.front())}};
  }

  Json LaunchJson(const Launch& launch) {
    const std::string file = KernelName(launch.source) + language_.suffix;
    Require(files_.try_emplace(file, launch.source).first->second == launch.source,
            "two kernels have the name ", file);
    Json json = {{"kernel", file},
                 {"nodes", ListOf(launch.source_nodes, NameJson)},
                 {"once", launch.constant}};
    json["buffers"] = ListOf(launch.buffers, [&](const KernelBuffer& buffer) {
      return Json{{"buffer", NumberOf(buffer.id)}, {"written", buffer.written}};
    });
    json["sizes"] = ListOf(launch.sizes, SizeJson);
    json["grid"] = ListOf(launch.grid, SizeJson);
    json["limits"] = ListOf(launch.limits, [](const SizeLimit& limit) {
      return Json{{"size", SizeJson(limit.size)}, {"largest", limit.largest}, {"of", limit.what}};
    });
    json["checks"] = ListOf(launch.checks, [](const IndexCheck& check) {
      return Json{{"node", NameJson(Describe(*check.node))}, {"size", SizeJson(check.size)}};
    });
    if (language_.push_constant_bytes) {
      const ArgumentSlots slots = SlotsOf(launch, *language_.push_constant_bytes);
      json["workgroup"] = launch.workgroup;
      if (slots.fault) json["fault_slot"] = *slots.fault;
      if (slots.sizes) json["sizes_slot"] = *slots.sizes;
    } else {
      json["scratch_bytes"] = SizeJson(launch.scratch_bytes);
    }
    return json;
  }

  Json HostStep(const Segment& segment) {
    const Operation& node = *segment.barrier;
    Json json = {{"op", node.op}, {"operands", NumbersOf(node.operands)}};
    if (MetaOpNamed(node.op) == MetaOp::ReadSizes) {
      json["symbols"] = ListOf(AttrOf<Dims>(node, "symbols"), SizeJson);
      return json;
    }
    json["results"] = NumbersOf(node.results);
    if (MetaOpNamed(node.op) == MetaOp::ArgSort) {
      json["axis"] = AttrOf<int64_t>(node, "axis");
      json["descending"] = AttrOf<bool>(node, "descending");
    }
    for (const auto& [block, segments] : llvm::zip(node.blocks, segment.blocks)) {
      json[block.name] = {{"arguments", NumbersOf(block.arguments)},
                          {"segments", Segments(segments)},
                          {"results", NumbersOf(block.results)}};
    }
    return json;
  }

  const LaunchPlan& plan_;
  const Graph& graph_;
  const Language language_;
  std::map<BufferId, size_t> numbers_;
  Json buffers_ = Json::array();
  EmittedFiles files_;
};

EmittedFiles Emit(const Graph& graph, const CompileOptions& options, const Schedule& schedule,
                  Language language) {
  ThrowUnlessOk(Verify(graph));
  const auto plan = PlanLaunches(graph, options, schedule, options.store_f16);
  return ManifestWriter(*plan, std::move(language)).Write();
}

// `convention` with what both GPU languages share.
Json GpuConvention(Json convention, const GpuFeatures& features) {
  convention.update(
      {{"buffers", "from slot 0 on; each starts at a multiple of 16 bytes and is padded to one"},
       {"grid", "workgroups; skip the launch if any count is 0"},
       {"fault", "at fault_slot, zeroed before the launch: u32 raised, u32 check, i64 index"},
       {"max_workgroups", features.max_workgroups},
       {"max_threads", features.max_threads},
       {"shared_memory_bytes", features.shared_memory_bytes},
       {"min_subgroup_size", features.subgroup_size}});
  return convention;
}

}  // namespace

EmittedFiles EmitC(const Graph& graph, const CompileOptions& options, const InstructionSet& isa,
                   int threads) {
  const Json convention = {
      {"language", "C with GNU vector extensions"},
      {"flags", isa.CompilerFlags()},
      {"entry", "kernel"},
      {"signature",
       "void kernel(void* const* buffers, const int64_t* sizes, int64_t begin, int64_t end, "
       "char* scratch, int64_t* fault)"},
      {"grid", "grid[0] work items, of which a call does [begin, end); skip the launch if 0"},
      {"scratch", "scratch_bytes for each thread, aligned to 64"},
      {"fault", "two zeroed values: they become the check's number plus 1, and the index"}};
  return Emit(graph, options, *MakeCpuSchedule(isa, threads), {"cpu", ".c", convention});
}

EmittedFiles EmitGlsl(const Graph& graph, const CompileOptions& options,
                      const GpuFeatures& features) {
  const Json convention = {
      {"language", "GLSL 4.50 compute shaders for Vulkan 1.2"},
      {"entry", "main"},
      {"slot", "the binding of a storage buffer in set 0"},
      {"sizes", "i32 values: in a buffer at sizes_slot, or else push constants from offset 0"}};
  return Emit(
      graph, options, *MakeGlslSchedule(features),
      {"vulkan", ".comp", GpuConvention(convention, features), features.push_constant_bytes});
}

EmittedFiles EmitMsl(const Graph& graph, const CompileOptions& options,
                     const GpuFeatures& features) {
  const Json convention = {{"language", "Metal Shading Language, with fast maths off"},
                           {"entry", kMslEntryPoint},
                           {"slot", "a buffer index"},
                           {"sizes", "i32 values, in a constant buffer at sizes_slot"}};
  return Emit(graph, options, *MakeMslSchedule(features),
              {"metal", ".metal", GpuConvention(convention, features), 0});
}

}  // namespace expander
