// A plan's file: a header, the index, then kernels and weights, each where it can be used in place.
#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "plan/built_plan.h"
#include "plan/checksum.h"
#include "plan/plan_index.h"
#include "support/status.h"

namespace expander {
namespace {

constexpr uint64_t kPlanVersion = 1;

// It follows the magic. In every version, the version comes first.
struct PlanHeader {
  uint64_t version;
  uint64_t index_bytes;
  uint64_t data_bytes;
  uint64_t index_checksum;
};
constexpr size_t kIndexOffset = kPlanMagic.size() + sizeof(PlanHeader);

constexpr std::array<char, kAlignment> kZeros{};

std::string_view PaddingFor(std::string_view bytes) {
  return {kZeros.data(), Aligned(bytes.size()) - bytes.size()};
}

PlanHeader HeaderOf(std::string_view file) {
  Require(!file.empty(), "the file is empty");
  Require(!file.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the plan itself; run git lfs pull");
  Require(file.starts_with(kPlanMagic) || kPlanMagic.starts_with(file),
          "this is not a plan; make one with expander compile");
  Require(file.size() >= kIndexOffset, "the plan is truncated: it ends within its header");
  PlanHeader header{};
  std::memcpy(&header, file.data() + kPlanMagic.size(), sizeof(header));
  if (header.version > kPlanVersion) {
    throw Unsupported(Text("the plan has format version ", header.version,
                           ", and this release reads up to ", kPlanVersion, "; use a newer one"));
  }
  constexpr uint64_t kLargestPart = uint64_t{1} << 56;
  Require(header.version > 0 && std::max(header.index_bytes, header.data_bytes) < kLargestPart &&
              (kIndexOffset + header.index_bytes) % kAlignment == 0,
          "the plan is damaged: its header is not valid");
  const uint64_t total = kIndexOffset + header.index_bytes + header.data_bytes;
  Require(file.size() == total, "the plan is ", file.size() < total ? "truncated" : "damaged",
          ": it has ", file.size(), " bytes, and should have ", total);
  return header;
}

void RequireIntact(const StoredBytes& stored, const char* what) {
  const std::string_view padding = PaddingFor(stored.bytes);
  Require(
      Checksum(stored.bytes) == stored.checksum &&
          std::string_view(stored.bytes.data() + stored.bytes.size(), padding.size()) == padding,
      what, " does not match its checksum");
}

}  // namespace

void WritePlanFile(const BuiltPlan& built, const ByteSink& sink) {
  std::vector<StoredBytes> data;
  std::string index = WriteIndex(built, data);
  index.resize(Aligned(kIndexOffset + index.size()) - kIndexOffset, ' ');
  PlanHeader header{kPlanVersion, index.size(), 0, Checksum(index)};
  for (const StoredBytes& stored : data) header.data_bytes += Aligned(stored.bytes.size());
  sink(kPlanMagic);
  sink({reinterpret_cast<const char*>(&header), sizeof(header)});
  sink(index);
  for (const StoredBytes& stored : data) {
    sink(stored.bytes);
    sink(PaddingFor(stored.bytes));
  }
}

BuiltPlan ReadPlanFile(const FileBytes& file, const ForEachIndex& for_each_weight) {
  const PlanHeader header = HeaderOf(file.bytes);
  try {
    const std::string_view index = file.bytes.substr(kIndexOffset, header.index_bytes);
    Require(Checksum(index) == header.index_checksum, "its index does not match its checksum");
    std::vector<StoredBytes> data;
    BuiltPlan built =
        ReadIndex(index, {file.bytes.substr(kIndexOffset + index.size()), file.owner}, data);
    CheckReferences(built);
    for (size_t i = 0; i < built.kernels.size(); ++i) RequireIntact(data[i], "a kernel");
    if (for_each_weight) {
      const std::span weights = std::span(data).subspan(built.kernels.size());
      for_each_weight(weights.size(), [&](size_t i) { RequireIntact(weights[i], "a weight"); });
    }
    return built;
  } catch (const Unsupported&) {
    throw;
  } catch (const Error&) {
    RethrowWithin("the plan is damaged");
  }
}

}  // namespace expander
