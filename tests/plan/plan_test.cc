// A plan stands by itself: this one is written by hand, and no graph is involved.
#include "plan/plan.h"

#include <string>
#include <vector>

#include "nlohmann/json.hpp"
#include "runtime/devices.h"
#include "runtime/plan_runner.h"
#include "runtime/toolchain/toolchain.h"
#include "testing/graphs.h"

namespace expander {
namespace {

// Negates a vector in a kernel, then sorts it on the host.
Plan OrderOfNegated(const Machine& machine) {
  const SymInt n = SymInt::Symbol("n");
  const Launch negate{.source = R"(
void kernel(void* const* buffers, const long* sizes, long begin, long end, char* scratch, long* fault) {
  for (long i = begin; i < end; ++i) ((float*)buffers[1])[i] = -((const float*)buffers[0])[i];
}
)",
                      .buffers = {{0, DType::kF32, n}, {1, DType::kF32, n, /*written=*/true}},
                      .grid = {n, 1, 1}};
  Segment segment{.launches = {negate}, .escaping = {1}};
  segment.then = HostStep{MetaOp::ArgSort, "the sort", {1}, {2}};
  Plan plan{.machine = machine, .input_names = {"x"}, .output_names = {"order"}};
  for (const DType dtype : {DType::kF32, DType::kF32, DType::kI64})
    plan.buffers.push_back({dtype, n, Dims{n}});
  plan.main = {"", {0}, {segment}, {2}};
  return plan;
}

TEST(Plan, RunsAtAnySizeWithoutTheCompiler) {
  const auto device = OpenDevice(Backend::kCpu, {});
  const auto plan = std::make_shared<Plan>(OrderOfNegated(device->machine()));
  LoadedKernels kernels;
  LoadKernels(*plan, device->NewLoader(ToolchainFor(plan->machine)), nullptr, kernels);
  PlanRunner runner(plan, *device, kernels);
  EXPECT_EQ(runner.Run({F32({3}, {1, 3, 2})}).at(0), I64({3}, {1, 2, 0}));
  EXPECT_EQ(runner.Run({F32({4}, {0, -0.0, -1, 5})}).at(0), I64({4}, {3, 0, 1, 2}));
  EXPECT_EQ(runner.stats().host_ops, std::vector<std::string>{"the sort"});
  EXPECT_THROW(runner.Run({I64({1}, {1})}), Error);
}

TEST(Plan, IsAllThatAManifestNeeds) {
  const EmittedFiles files = WriteManifest(OrderOfNegated({}));
  const auto manifest = nlohmann::json::parse(files.at("manifest.json"));
  const auto& segment = manifest["segments"][0];
  EXPECT_TRUE(files.contains(segment["launches"][0]["kernel"].get<std::string>()));
  EXPECT_EQ(segment["launches"][0]["grid"][0], "n");
  EXPECT_EQ(segment["then"]["op"], "ArgSort");
  EXPECT_EQ(segment["then"]["results"][0], manifest["outputs"][0]["buffer"]);
}

}  // namespace
}  // namespace expander
