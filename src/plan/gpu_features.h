// The limits and features of a GPU by name: as users give them, as messages list them, and as
// SPIR-V declares them.
#ifndef EXPANDER_PLAN_GPU_FEATURES_H_
#define EXPANDER_PLAN_GPU_FEATURES_H_

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/machine.h"

namespace expander {

// Some of SPIR-V's capabilities.
inline constexpr uint32_t kSubgroupCapability = 61;
inline constexpr uint32_t kNvMatrixCapability = 5357;
inline constexpr uint32_t kKhrMatrixCapability = 6022;
std::set<uint32_t> CapabilitiesOf(std::span<const std::byte> spirv);
// Drops the features that kernels with these capabilities do not use.
void KeepDeclaredFeatures(GpuFeatures& features, const std::set<uint32_t>& capabilities);

// Drops the features that cannot be used without one that is missing.
GpuFeatures Consistent(GpuFeatures features);
// See `CompileOptions::limits`.
GpuFeatures WithLimits(GpuFeatures features, std::string_view limits);
// What `WithLimits` takes to give these.
std::string LimitsText(const GpuFeatures& features);

// Both in words. The second lists what `device` lacks.
std::vector<std::string> NeedsOf(const GpuFeatures& needed);
std::vector<std::string> UnmetNeeds(const GpuFeatures& needed, const GpuFeatures& device);

}  // namespace expander

#endif  // EXPANDER_PLAN_GPU_FEATURES_H_
