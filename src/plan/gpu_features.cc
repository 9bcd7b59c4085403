#include "plan/gpu_features.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <sstream>

#include "absl/strings/numbers.h"
#include "support/strings.h"

namespace expander {
namespace {

struct GpuFlag {
  bool GpuFeatures::* member;
  const char* words;
  // Those of SPIR-V's capabilities of which a kernel that uses it declares one. 0 is no capability.
  std::array<uint32_t, 2> capabilities;
  // Vulkan's, if a user may give it.
  std::string_view name;
};
constexpr auto kGpuFlags = std::to_array<GpuFlag>({
    {&GpuFeatures::storage8, "8-bit storage", {4448, 4449}, "storageBuffer8BitAccess"},
    {&GpuFeatures::storage16, "16-bit storage", {4433, 4434}, "storageBuffer16BitAccess"},
    {&GpuFeatures::int64, "i64", {11}, "shaderInt64"},
    {&GpuFeatures::float64, "f64", {10}, "shaderFloat64"},
    {&GpuFeatures::preserves_specials,
     "control over NaN and infinity",
     {4466},
     "shaderSignedZeroInfNanPreserveFloat32"},
    {&GpuFeatures::preserves_subnormals, "subnormal f32", {4464}},
    {&GpuFeatures::rounds_to_f16, "rounding to f16", {4467}},
    {&GpuFeatures::cooperative_matrices,
     "cooperative matrices",
     {kNvMatrixCapability, kKhrMatrixCapability}},
    {&GpuFeatures::byte_dots, "dot products of bytes", {6019}, "shaderIntegerDotProduct"},
    {&GpuFeatures::software, "the exact division of a software device"},
});

struct GpuLimit {
  int GpuFeatures::* member;
  const char* words;
  // What every Vulkan device has.
  int least;
  std::string_view name;
};
constexpr auto kGpuLimits = std::to_array<GpuLimit>({
    {&GpuFeatures::max_threads, "threads in a workgroup", 128, "maxComputeWorkGroupInvocations"},
    {&GpuFeatures::shared_memory_bytes, "bytes of shared memory", 16384,
     "maxComputeSharedMemorySize"},
    {&GpuFeatures::max_buffers, "buffers in a kernel", 4, "maxPerStageDescriptorStorageBuffers"},
    {&GpuFeatures::push_constant_bytes, "bytes of push constants", 128, "maxPushConstantsSize"},
    {&GpuFeatures::subgroup_size, "threads in a subgroup", 1},
});

void SetLimit(GpuFeatures& features, const std::string& name, const std::string& value) {
  std::vector<std::string> names;
  for (const GpuLimit& limit : kGpuLimits) {
    if (limit.name.empty() || names.emplace_back(limit.name) != name) continue;
    int64_t number = 0;
    Require(absl::SimpleAtoi(value, &number) && number >= limit.least, "the limit ", name,
            " must be a number of at least ", limit.least, ", not ", Quoted(value));
    features.*limit.member = static_cast<int>(std::min<int64_t>(number, INT32_MAX));
    return;
  }
  for (const GpuFlag& flag : kGpuFlags) {
    if (flag.name.empty() || names.emplace_back(flag.name) != name) continue;
    Require(absl::SimpleAtob(value, &(features.*flag.member)), "the feature ", name,
            " must be true or false, not ", Quoted(value));
    return;
  }
  Fail("there is no limit ", Quoted(name), DidYouMean(name, names), "; there are minimum, ",
       Join(names));
}

}  // namespace

// A module lists them first, after its header.
std::set<uint32_t> CapabilitiesOf(std::span<const std::byte> spirv) {
  constexpr size_t kHeaderBytes = 20;
  constexpr uint32_t kOpCapability = 2 << 16 | 17;
  std::set<uint32_t> capabilities;
  std::array<uint32_t, 2> words{};
  for (size_t at = kHeaderBytes; at + sizeof(words) <= spirv.size(); at += sizeof(words)) {
    std::memcpy(words.data(), spirv.data() + at, sizeof(words));
    if (words[0] != kOpCapability) break;
    if (words[1] != 0) capabilities.insert(words[1]);
  }
  return capabilities;
}

void KeepDeclaredFeatures(GpuFeatures& features, const std::set<uint32_t>& capabilities) {
  const auto is_declared = [&](uint32_t one) { return capabilities.contains(one); };
  for (const GpuFlag& flag : kGpuFlags) {
    if (flag.capabilities[0] != 0)
      features.*flag.member &= std::ranges::any_of(flag.capabilities, is_declared);
  }
  if (!is_declared(kSubgroupCapability)) features.subgroup_size = 1;
}

GpuFeatures Consistent(GpuFeatures features) {
  features.float64 &= features.int64;
  features.rounds_to_f16 &= features.storage16;
  features.cooperative_matrices &= features.storage16 && features.subgroup_size > 1;
  return features;
}

GpuFeatures WithLimits(GpuFeatures features, std::string_view limits) {
  std::string text(limits);
  std::erase(text, ' ');
  std::istringstream items(text);
  for (std::string item; std::getline(items, item, ',');) {
    if (item == "minimum") {
      for (const GpuLimit& limit : kGpuLimits) features.*limit.member = limit.least;
      for (const GpuFlag& flag : kGpuFlags) features.*flag.member = false;
      continue;
    }
    const size_t equals = std::min(item.find('='), item.size());
    SetLimit(features, item.substr(0, equals), item.substr(std::min(equals + 1, item.size())));
  }
  return Consistent(features);
}

std::string LimitsText(const GpuFeatures& features) {
  std::vector<std::string> items;
  for (const GpuLimit& limit : kGpuLimits) {
    if (!limit.name.empty()) items.push_back(Text(limit.name, "=", features.*limit.member));
  }
  for (const GpuFlag& flag : kGpuFlags) {
    if (!flag.name.empty()) items.push_back(Text(flag.name, features.*flag.member ? "=1" : "=0"));
  }
  return Join(items, ",");
}

std::vector<std::string> NeedsOf(const GpuFeatures& needed) {
  std::vector<std::string> needs;
  for (const GpuLimit& limit : kGpuLimits) {
    if (needed.*limit.member > 1) needs.push_back(Text(needed.*limit.member, " ", limit.words));
  }
  for (const GpuFlag& flag : kGpuFlags) {
    if (needed.*flag.member) needs.emplace_back(flag.words);
  }
  return needs;
}

std::vector<std::string> UnmetNeeds(const GpuFeatures& needed, const GpuFeatures& device) {
  std::vector<std::string> unmet;
  for (const GpuLimit& limit : kGpuLimits) {
    const int wanted = needed.*limit.member;
    const int found = device.*limit.member;
    // Threads are numbered by their subgroups.
    const bool exact = limit.member == &GpuFeatures::subgroup_size && wanted > 1;
    if (exact ? wanted != found : wanted > found)
      unmet.push_back(Text(wanted, " ", limit.words, " (it has ", found, ")"));
  }
  for (const GpuFlag& flag : kGpuFlags) {
    if (needed.*flag.member && !(device.*flag.member)) unmet.emplace_back(flag.words);
  }
  return unmet;
}

}  // namespace expander
