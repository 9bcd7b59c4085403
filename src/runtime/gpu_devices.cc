#include "runtime/gpu_devices.h"

#include <array>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "fmt/format.h"
#include "support/strings.h"

namespace expander {

#ifdef EXPANDER_WITHOUT_VULKAN
std::vector<DeviceInfo> ListVulkanDevices() {
  Fail("this build has no Vulkan device; configure it with -DEXPANDER_WITH_VULKAN=ON");
}

std::unique_ptr<Device> OpenVulkanDevice(const CompileOptions& /*options*/) {
  ListVulkanDevices();
  return nullptr;
}
#endif

size_t ChooseDevice(const std::vector<DeviceInfo>& devices, const std::string& wanted) {
  // A longer number is part of a name, as in "4090".
  size_t index = 0;
  const bool is_index = wanted.size() <= 2 && absl::SimpleAtoi(wanted, &index);
  std::vector<std::string> choices;
  for (size_t i = 0; i < devices.size(); ++i) {
    const std::string name = absl::AsciiStrToLower(devices[i].name);
    if (is_index ? i == index : absl::StrContains(name, absl::AsciiStrToLower(wanted))) return i;
    choices.push_back(Text(i, ": ", devices[i].name));
  }
  Fail("there is no device ", Quoted(wanted), "; the choices are ", Join(choices, "; "));
}

std::string FeaturesText(const GpuFeatures& features) {
  const auto optional = std::to_array<std::pair<bool, const char*>>(
      {{features.storage8, "8-bit storage"},
       {features.storage16, "16-bit storage"},
       {features.int64, "i64"},
       {features.float64, "f64"},
       {features.byte_dots, "dot products of bytes"},
       {features.cooperative_matrices,
        features.khr_matrices ? "cooperative matrices (KHR)" : "cooperative matrices"}});
  std::string text = Text("subgroups of ", features.subgroup_size);
  for (const auto& [present, name] : optional) {
    if (present) text += Text(", ", name);
  }
  return text;
}

std::string BytesText(uint64_t bytes) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.4g} {}", amount, kUnits[unit]);
}

FaultRecords::FaultRecords(const std::vector<Dispatch>& dispatches,
                           const std::function<std::shared_ptr<Memory>(size_t)>& allocate) {
  size_t bytes = 0;
  for (size_t i = 0; i < dispatches.size(); ++i) {
    if (dispatches[i].launch->checks.empty()) continue;
    offsets_.emplace(i, bytes);
    bytes += kAlignment;
  }
  if (bytes > 0) memory_ = allocate(bytes);
}

void FaultRecords::Clear() {
  for (const auto& [dispatch, offset] : offsets_) {
    std::memset(memory_->host_data + offset, 0, sizeof(FaultRecord));
  }
}

std::optional<IndexFault> FaultRecords::First() const {
  for (const auto& [dispatch, offset] : offsets_) {
    FaultRecord record;
    std::memcpy(&record, memory_->host_data + offset, sizeof(record));
    if (record.raised != 0) return IndexFault{dispatch, record.check, record.index};
  }
  return {};
}

}  // namespace expander
