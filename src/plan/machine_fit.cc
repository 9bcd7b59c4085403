// Which machines can run the kernels of a built plan.
#include <algorithm>
#include <set>

#include "plan/built_plan.h"
#include "plan/gpu_features.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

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
  return Join(NeedsOf(machine.gpu));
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
  for (const auto& [name, spirv] : built.kernels)
    declared.merge(CapabilitiesOf({spirv.data(), spirv.byte_size()}));
  KeepDeclaredFeatures(gpu, declared);
}

void RequireFit(const BuiltPlan& built, const Machine& device, const std::string& device_name) {
  if (device.language == Machine::Language::kC) return RequireCpuFit(built);
  const std::vector<std::string> lacking = UnmetNeeds(built.plan.machine.gpu, device.gpu);
  if (lacking.empty()) return;
  throw Unsupported(Text("the plan needs what ", device_name, " lacks: ", Join(lacking),
                         "; compile it on that device, or with --limits ", LimitsText(device.gpu)));
}

}  // namespace expander
