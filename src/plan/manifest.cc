// A plan as files.
#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/escaping.h"
#include "expander/error.h"
#include "llvm/ADT/STLExtras.h"
#include "nlohmann/json.hpp"
#include "plan/plan.h"
#include "plan/size_operators.h"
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
};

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

Language LanguageOf(const Machine& machine) {
  if (machine.language == Machine::Language::kGlsl) {
    const Json convention = {
        {"language", "GLSL 4.50 compute shaders for Vulkan 1.2"},
        {"entry", "main"},
        {"slot", "the binding of a storage buffer in set 0"},
        {"sizes", "i32 values: in a buffer at sizes_slot, or else push constants from offset 0"}};
    return {"vulkan", ".comp", GpuConvention(convention, machine.gpu)};
  }
  if (machine.language == Machine::Language::kMsl) {
    const Json convention = {{"language", "Metal Shading Language, with fast maths off"},
                             {"entry", kMslEntryPoint},
                             {"slot", "a buffer index"},
                             {"sizes", "i32 values, in a constant buffer at sizes_slot"}};
    return {"metal", ".metal", GpuConvention(convention, machine.gpu)};
  }
  const Json convention = {
      {"language", "C with GNU vector extensions"},
      {"flags", machine.isa.CompilerFlags()},
      {"entry", "kernel"},
      {"signature",
       "void kernel(void* const* buffers, const int64_t* sizes, int64_t begin, int64_t end, "
       "char* scratch, int64_t* fault)"},
      {"grid", "grid[0] work items, of which a call does [begin, end); skip the launch if 0"},
      {"scratch", "scratch_bytes for each thread, aligned to 64"},
      {"fault", "two zeroed values: they become the check's number plus 1, and the index"}};
  return {"cpu", ".c", convention};
}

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
  Json call = ListOf(size.operands(), SizeJson);
  call.insert(call.begin(), OperatorOf(size));
  return call;
}

Json CheckJson(const ShapeCheck& check) {
  const auto shape_of = [](const TensorType& type) { return ListOf(*type.shape, SizeJson); };
  return {{"op", MetaOpStr[check.op]},
          {"node", NameJson(check.node)},
          {"operands", ListOf(check.operands, shape_of)},
          {"result", ListOf(check.result, SizeJson)}};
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
  explicit ManifestWriter(const Plan& plan) : plan_(plan), language_(LanguageOf(plan.machine)) {}

  EmittedFiles Write() && {
    Json manifest = {{"format", kFormatVersion},
                     {"backend", language_.backend},
                     {"convention", language_.convention}};
    const std::span<const BufferId> results = plan_.main.results;
    manifest["inputs"] = Named(plan_.input_names, plan_.main.arguments);
    manifest["outputs"] = Named(plan_.output_names, results);
    manifest["updates"] = Named(plan_.updated_inputs, results.last(plan_.updated_inputs.size()));
    Json segments = Segments(plan_.main);
    manifest["buffers"] = std::move(buffers_);
    manifest["segments"] = std::move(segments);
    files_["manifest.json"] = Pretty(manifest) + "\n";
    return std::move(files_);
  }

 private:
  Json Named(const std::vector<std::string>& names, std::span<const BufferId> ids) {
    return ListOf(llvm::zip(names, ids), [&](const auto& named) {
      return Json{{"name", NameJson(std::get<0>(named))}, {"buffer", NumberOf(std::get<1>(named))}};
    });
  }

  // Only buffers that are used are listed.
  size_t NumberOf(BufferId id) {
    const auto [entry, is_new] = numbers_.try_emplace(id, buffers_.size());
    if (!is_new) return entry->second;
    const Buffer& buffer = plan_.buffers[id];
    Json json = {{"dtype", Text(buffer.dtype)}, {"bytes", SizeJson(buffer.bytes())}};
    if (buffer.shape) json["shape"] = ListOf(*buffer.shape, SizeJson);
    if (buffer.tensor) json["contents"] = Store(buffer.tensor.as<Tensor>(), buffer.dtype);
    buffers_.push_back(std::move(json));
    return entry->second;
  }

  Json NumbersOf(const std::vector<BufferId>& ids) {
    return ListOf(ids, [&](BufferId id) { return NumberOf(id); });
  }

  Json Store(const Tensor& tensor, DType dtype) {
    const Tensor stored = tensor.dtype() == dtype ? tensor : tensor.Converted(dtype);
    std::string& file = files_[kConstantsFile];
    const size_t offset = file.size();
    file.append(reinterpret_cast<const char*>(stored.data()), stored.byte_size());
    file.resize(Aligned(std::max(file.size(), offset + 1)));
    return {{"file", kConstantsFile}, {"offset", offset}};
  }

  Json Segments(const Routine& routine) {
    return ListOf(routine.segments, [&](const Segment& segment) {
      Json json = {{"assumes", ListOf(segment.checks, CheckJson)},
                   {"launches", ListOf(segment.launches,
                                       [&](const Launch& launch) { return LaunchJson(launch); })}};
      if (segment.then) json["then"] = StepJson(*segment.then);
      return json;
    });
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
      return Json{{"node", NameJson(check.node)}, {"size", SizeJson(check.size)}};
    });
    if (plan_.machine.language != Machine::Language::kC) {
      const ArgumentSlots slots = SlotsOf(launch, plan_.machine.gpu.push_constant_bytes);
      json["workgroup"] = launch.workgroup;
      if (slots.fault) json["fault_slot"] = *slots.fault;
      if (slots.sizes) json["sizes_slot"] = *slots.sizes;
    } else {
      json["scratch_bytes"] = SizeJson(launch.scratch_bytes);
    }
    return json;
  }

  Json StepJson(const HostStep& step) {
    Json json = {{"op", MetaOpStr[step.op]}, {"operands", NumbersOf(step.operands)}};
    if (step.op == MetaOp::ReadSizes) {
      json["symbols"] = ListOf(step.symbols, SizeJson);
      return json;
    }
    json["results"] = NumbersOf(step.results);
    if (step.op == MetaOp::ArgSort)
      json.update({{"axis", step.axis}, {"descending", step.descending}});
    for (const Routine& routine : step.routines) {
      json[routine.name] = {{"arguments", NumbersOf(routine.arguments)},
                            {"segments", Segments(routine)},
                            {"results", NumbersOf(routine.results)}};
    }
    return json;
  }

  const Plan& plan_;
  const Language language_;
  std::map<BufferId, size_t> numbers_;
  Json buffers_ = Json::array();
  EmittedFiles files_;
};

}  // namespace

EmittedFiles WriteManifest(const Plan& plan) { return ManifestWriter(plan).Write(); }

}  // namespace expander
