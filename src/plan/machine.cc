#include "plan/machine.h"

#include <utility>

#include "support/environment.h"
#include "support/status.h"

namespace expander {

InstructionSet InstructionSet::OfHost() {
  const std::string wanted = Setting("EXPANDER_CPU_ISA");
  Require(wanted.empty() || wanted == "avx2" || wanted == "portable",
          "EXPANDER_CPU_ISA must be avx2 or portable, but is ", wanted);
#if defined(__x86_64__)
  if (wanted.empty() && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    return {Family::kAvx512, 64, 32, {"-march=skylake-avx512", "-mprefer-vector-width=512"}};
  }
  if (wanted != "portable" && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return {Family::kAvx2, 32, 16, {"-march=haswell"}};
  }
  return {};
#else
  return {.registers = 32};
#endif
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
