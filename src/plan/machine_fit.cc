// Which machines can run the kernels of a built plan.
#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <utility>

#include "plan/built_plan.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

struct GpuFlag {
  bool GpuFeatures::* member;
  const char* name;
  // Those of SPIR-V's capabilities of which a kernel that uses it declares one. 0 is no capability.
  std::array<uint32_t, 2> capabilities;
};
constexpr auto kGpuFlags = std::to_array<GpuFlag>({
    {&GpuFeatures::storage8, "8-bit storage", {4448, 4449}},
    {&GpuFeatures::storage16, "16-bit storage", {4433, 4434}},
    {&GpuFeatures::int64, "i64", {11}},
    {&GpuFeatures::float64, "f64", {10}},
    {&GpuFeatures::preserves_specials, "control over NaN and infinity", {4466}},
    {&GpuFeatures::preserves_subnormals, "subnormal f32", {4464}},
    {&GpuFeatures::rounds_to_f16, "rounding to f16", {4467}},
    {&GpuFeatures::cooperative_matrices, "cooperative matrices", {5357, 6022}},
    {&GpuFeatures::software, "the exact division of a software device"},
});

constexpr auto kGpuLimits = std::to_array<std::pair<int GpuFeatures::*, const char*>>({
    {&GpuFeatures::max_threads, "threads in a workgroup"},
    {&GpuFeatures::shared_memory_bytes, "bytes of shared memory"},
    {&GpuFeatures::max_buffers, "buffers in a kernel"},
    {&GpuFeatures::push_constant_bytes, "bytes of push constants"},
    {&GpuFeatures::subgroup_size, "threads in a subgroup"},
});

// A module lists them first, after its header.
void AddCapabilities(const Tensor& spirv, std::set<uint32_t>& capabilities) {
  constexpr size_t kHeaderBytes = 20;
  constexpr uint32_t kOpCapability = 2 << 16 | 17;
  std::array<uint32_t, 2> words{};
  for (size_t at = kHeaderBytes; at + sizeof(words) <= spirv.byte_size(); at += sizeof(words)) {
    std::memcpy(words.data(), spirv.data() + at, sizeof(words));
    if (words[0] != kOpCapability) break;
    if (words[1] != 0) capabilities.insert(words[1]);
  }
}

void RequireCpuFit(const BuiltPlan& built) {
  if (built.system != HostSystem()) {
    throw Unsupported(Text("the plan holds machine code for ", QuotedUnlessPlain(built.system),
                           ", and this is ", QuotedUnlessPlain(HostSystem())));
  }
  if (built.plan.machine.isa.RunsHere()) return;
  const std::string own = InstructionSet::OfHost().name;
  throw Unsupported(Text("the plan needs a processor with ",
                         QuotedUnlessPlain(built.plan.machine.isa.name), ", and this one has ", own,
                         "; compile it with --isa ", own));
}

}  // namespace

std::string HostSystem() {
#if defined(__x86_64__)
  constexpr char kProcessor[] = "x86_64";
#elif defined(__aarch64__)
  constexpr char kProcessor[] = "aarch64";
#else
  constexpr char kProcessor[] = "other";
#endif
#if defined(__APPLE__)
  return Text(kProcessor, "-macos");
#elif defined(__ANDROID__)
  return Text(kProcessor, "-android");
#else
  return Text(kProcessor, "-linux");
#endif
}

std::string MachineText(const BuiltPlan& built) {
  const Machine& machine = built.plan.machine;
  if (machine.language == Machine::Language::kC) return Text(built.system, ", ", machine.isa.name);
  std::vector<std::string> needs;
  for (const auto& [limit, name] : kGpuLimits) {
    if (machine.gpu.*limit > 1) needs.push_back(Text(machine.gpu.*limit, " ", name));
  }
  for (const GpuFlag& flag : kGpuFlags) {
    if (machine.gpu.*flag.member) needs.emplace_back(flag.name);
  }
  return Join(needs);
}

void NarrowGpuFeatures(BuiltPlan& built) {
  GpuFeatures& gpu = built.plan.machine.gpu;
  GpuFeatures used = gpu;
  used.max_threads = used.max_buffers = used.push_constant_bytes = 0;
  ForEachSegment(built.plan.main, [&](const Segment& segment) {
    for (const Launch& launch : segment.launches) {
      const ArgumentSlots slots = SlotsOf(launch, gpu.push_constant_bytes);
      const auto pushed = static_cast<int>(slots.sizes ? 0 : launch.sizes.size() * sizeof(int32_t));
      used.max_threads = std::max(used.max_threads, launch.workgroup[0]);
      used.max_buffers = std::max(used.max_buffers, static_cast<int>(slots.count));
      used.push_constant_bytes = std::max(used.push_constant_bytes, pushed);
    }
  });
  gpu = used;
  if (built.plan.machine.language != Machine::Language::kGlsl) return;
  std::set<uint32_t> declared;
  for (const auto& [name, spirv] : built.kernels) AddCapabilities(spirv, declared);
  for (const GpuFlag& flag : kGpuFlags) {
    if (flag.capabilities[0] == 0) continue;
    gpu.*flag.member &= std::ranges::any_of(flag.capabilities,
                                            [&](uint32_t one) { return declared.contains(one); });
  }
}

void RequireFit(const BuiltPlan& built, const Machine& device, const std::string& device_name) {
  if (device.language == Machine::Language::kC) return RequireCpuFit(built);
  const GpuFeatures& needed = built.plan.machine.gpu;
  std::vector<std::string> lacking;
  for (const auto& [limit, name] : kGpuLimits) {
    // Tiles are dealt out to subgroups by their number.
    const bool exact = limit == &GpuFeatures::subgroup_size && needed.cooperative_matrices;
    if (exact ? needed.*limit != device.gpu.*limit : needed.*limit > device.gpu.*limit)
      lacking.push_back(Text(needed.*limit, " ", name, " (it has ", device.gpu.*limit, ")"));
  }
  for (const GpuFlag& flag : kGpuFlags) {
    if (needed.*flag.member && !(device.gpu.*flag.member)) lacking.emplace_back(flag.name);
  }
  if (lacking.empty()) return;
  throw Unsupported(Text("the plan needs what ", device_name, " lacks: ", Join(lacking),
                         "; compile it on that device, or with --isa portable"));
}

}  // namespace expander
