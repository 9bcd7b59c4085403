#include "plan/machine.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#else
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <array>
#include <utility>

#include "support/environment.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

struct Level {
  InstructionSet isa;
  bool on_host;
};

// The lowest first.
std::vector<Level> Levels() {
#if defined(__x86_64__)
  using enum InstructionSet::Family;
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq");
  using Dot = InstructionSet::ByteDot;
  // Some compilers have no name for AVX-VNNI.
  std::array<unsigned, 4> leaf{};
  __get_cpuid_count(7, 1, leaf.data(), &leaf[1], &leaf[2], &leaf[3]);
  const bool vnni256 = avx2 && (leaf[0] & 1U << 4) != 0;
  const bool vnni512 = avx512 && __builtin_cpu_supports("avx512vnni");
  const std::vector<std::string> haswell = {"-march=haswell"};
  const std::vector<std::string> skylake = {"-march=skylake-avx512", "-mprefer-vector-width=512"};
  return {
      {{}, true},
      {{kAvx2, 32, 16, haswell, "avx2", Dot::kSaturating}, avx2},
      {{kAvx2, 32, 16, haswell, "avx2-vnni", Dot::kVnni}, vnni256},
      {{kAvx512, 64, 32, skylake, "avx512", Dot::kSaturating}, avx512},
      {{kAvx512, 64, 32, skylake, "avx512-vnni", Dot::kVnni}, vnni512},
  };
#elif defined(__aarch64__)
  using enum InstructionSet::Family;
  using Dot = InstructionSet::ByteDot;
#if defined(__APPLE__)
  const auto has = [](const char* feature) {
    int present = 0;
    size_t size = sizeof(present);
    return sysctlbyname(feature, &present, &size, nullptr, 0) == 0 && present != 0;
  };
  const bool sdot = has("hw.optional.arm.FEAT_DotProd");
  const bool usdot = has("hw.optional.arm.FEAT_I8MM");
#else
  const bool sdot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  const bool usdot = (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
#endif
  return {
      {{.registers = 32}, true},
      {{kNeon, 16, 32, {}, "neon"}, true},
      {{kNeon, 16, 32, {"-march=armv8.2-a+dotprod"}, "neon-dot", Dot::kSdot}, sdot},
      {{kNeon, 16, 32, {"-march=armv8.2-a+i8mm"}, "neon-i8mm", Dot::kUsdot}, usdot},
  };
#else
  return {{{.registers = 32}, true}};
#endif
}

std::string NamesOf(const std::vector<Level>& levels) {
  std::vector<std::string> names;
  for (const Level& level : levels) names.push_back(level.isa.name);
  return Join(names);
}

std::vector<InstructionSet> UsableLevels() {
  const std::string highest = Setting("EXPANDER_CPU_ISA");
  std::vector<InstructionSet> usable;
  for (const Level& level : Levels()) {
    if (level.on_host) usable.push_back(level.isa);
    if (level.isa.name == highest) return usable;
  }
  Require(highest.empty(), "EXPANDER_CPU_ISA must be one of ", NamesOf(Levels()), ", but is ",
          highest);
  return usable;
}

}  // namespace

InstructionSet InstructionSet::OfHost() { return UsableLevels().back(); }

InstructionSet InstructionSet::Named(const std::string& name) {
  for (const Level& level : Levels()) {
    if (level.isa.name == name) return level.isa;
  }
  throw Unsupported(
      Text("there is no level of instructions ", Quoted(name), "; there are ", NamesOf(Levels())));
}

bool InstructionSet::RunsHere() const {
  return std::ranges::count(UsableLevels(), name, &InstructionSet::name) > 0;
}

std::vector<std::string> InstructionSet::CompilerFlags() const {
  std::vector<std::string> flags = {"-std=gnu11",
                                    "-O2",
                                    "-w",
                                    "-pipe",
                                    "-shared",
                                    "-fPIC",
                                    "-ffp-contract=off",
                                    "-fno-math-errno",
                                    "-fno-tree-vectorize"};
  flags.insert(flags.end(), machine_flags.begin(), machine_flags.end());
  return flags;
}

ArgumentSlots SlotsOf(const Launch& launch, int push_constant_bytes) {
  ArgumentSlots slots{.count = launch.buffers.size()};
  if (!launch.checks.empty()) slots.fault = slots.count++;
  if (std::cmp_greater(launch.sizes.size() * sizeof(int32_t), push_constant_bytes))
    slots.sizes = slots.count++;
  return slots;
}

std::vector<int32_t> PackSizes(std::span<const int64_t> sizes) {
  std::vector<int32_t> words;
  for (const int64_t size : sizes) {
    if (!std::in_range<int32_t>(size))
      throw Unsupported(Text("the size ", size, " is past the 32-bit indices of GPU kernels"));
    words.push_back(static_cast<int32_t>(size));
  }
  return words;
}

}  // namespace expander
