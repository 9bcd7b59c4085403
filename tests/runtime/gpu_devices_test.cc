// The GPU devices below the runtime, kernels launched from a manifest, and storage in f16.
#include "runtime/gpu_devices.h"

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "nlohmann/json.hpp"
#include "runtime/toolchain/toolchain.h"
#include "support/status.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using nlohmann::json;
using testing::HasSubstr;

// For every test of this program.
const int kValidating = setenv("EXPANDER_VULKAN_VALIDATE", "1", /*overwrite=*/0);

MemoryRange Place(Device& device, const void* data, size_t bytes) {
  const MemoryRange range{device.Allocate(Aligned(bytes)), 0, bytes};
  if (data != nullptr) device.Upload(static_cast<const std::byte*>(data), range);
  return range;
}

template <typename T>
std::vector<T> Fetch(Device& device, const MemoryRange& range) {
  std::vector<T> values(range.bytes / sizeof(T));
  device.Download(range, reinterpret_cast<std::byte*>(values.data()));
  return values;
}

void LoadAndRun(Device& device, const Launch& launch, Dispatch dispatch) {
  const auto kernel = device.NewLoader(ToolchainFor(device.machine()))(launch);
  dispatch.launch = &launch;
  dispatch.kernel = kernel.get();
  Batch batch{{std::move(dispatch)}};
  EXPECT_FALSE(device.Run(batch, {}).has_value());
}

class GpuDevice : public BackendTest {
 protected:
  const std::unique_ptr<Device> device =
      backend() == Backend::kVulkan ? OpenVulkanDevice({}) : OpenMetalDevice({});
};
INSTANTIATE_TEST_SUITE_P(, GpuDevice, testing::Values("vulkan", "metal"),
                         [](const auto& backend) { return backend.param; });

TEST_P(GpuDevice, MovesMoreThanItStagesAtOnceAtOddOffsets) {
  std::vector<uint32_t> words((size_t{37} << 18) + 1);
  std::iota(words.begin(), words.end(), 0);
  const size_t bytes = words.size() * sizeof(uint32_t);
  const MemoryRange first = Place(*device, words.data(), bytes);
  const MemoryRange second{device->Allocate(Aligned(bytes + 3)), 3, bytes};
  device->Copy(first, second);
  EXPECT_TRUE(Fetch<uint32_t>(*device, second) == words);
}

TEST_P(GpuDevice, KeepsSmallAllocationsApart) {
  std::deque<MemoryRange> ranges;
  for (int32_t i = 0; i < 900; ++i) {
    ranges.push_back(Place(*device, &i, sizeof(i)));
    if (i % 3 == 0) ranges.pop_front();
  }
  for (size_t i = 0; i < ranges.size(); i += 23) {
    EXPECT_THAT(Fetch<int32_t>(*device, ranges[i]), testing::ElementsAre(300 + i));
  }
}

TEST_P(GpuDevice, RefusesMoreMemoryThanThereIs) {
  EXPECT_THAT(Catching([&] { device->Allocate(size_t{1} << 60); }).message(),
              HasSubstr("cannot allocate"));
}

int64_t Evaluate(const json& size, int64_t n) {
  if (!size.is_array()) return size.is_string() ? n : size.get<int64_t>();
  using Operator = SymInt (*)(const SymInt&, const SymInt&);
  static const std::map<std::string, Operator> kOperators = {{"+", operator+ },
                                                              {"*", operator* },
                                                               {"//", FloorDiv},
                                                               {"%", Mod},
                                                               {"min", Min},
                                                               {"max", Max},
                                                               {"bcast", Bcast}};
  SymInt value = Evaluate(size[1], n);
  for (size_t i = 2; i < size.size(); ++i) {
    value = kOperators.at(size[0])(value, Evaluate(size[i], n));
  }
  return value.constant();
}

// Of a graph without control flow that has one input, one output and one symbol.
std::vector<float> RunFromManifest(Device& device, const std::map<std::string, std::string>& files,
                                   const Tensor& input) {
  const json manifest = json::parse(files.at("manifest.json"));
  const int64_t n = input.shape().front();
  std::vector<MemoryRange> memory;
  for (const json& buffer : manifest["buffers"]) {
    const json place = buffer.value("contents", json());
    const char* contents =
        place.is_null() ? nullptr : files.at(place["file"]).data() + place["offset"].get<size_t>();
    memory.push_back(Place(device, contents, Evaluate(buffer["bytes"], n)));
  }
  device.Upload(input.data(), memory.at(manifest["inputs"][0]["buffer"]));

  for (const json& step : manifest["segments"][0]["launches"]) {
    Launch launch{.source = files.at(step["kernel"]), .workgroup = step["workgroup"]};
    Dispatch dispatch{};
    for (const json& argument : step["buffers"]) {
      launch.buffers.push_back({.written = argument["written"]});
      dispatch.buffers.push_back(memory.at(argument["buffer"]));
    }
    for (const json& size : step["sizes"]) dispatch.sizes.push_back(Evaluate(size, n));
    for (size_t i = 0; i < 3; ++i) dispatch.grid[i] = Evaluate(step["grid"][i], n);
    launch.sizes.resize(dispatch.sizes.size());
    launch.checks.resize(step["checks"].size());
    if (std::ranges::count(dispatch.grid, 0) == 0) LoadAndRun(device, launch, dispatch);
  }
  return Fetch<float>(device, memory.at(manifest["outputs"][0]["buffer"]));
}

TEST_P(GpuDevice, RunsEmittedKernelsFromTheManifestAlone) {
  const Graph graph = Parse(R"(graph @main(%x: f32[n, 2]) {
    %w = Constant() {value = f32[2, 3](1, 2, 3, -1, 0, 0.5)}
    %p = MatMul(%x, %w)
    %y = Softmax(%p) {axis = 0}
    return %y
  })");
  const auto files = ValueOrThrow(EmitKernels(graph, backend()));
  for (const int64_t n : {1, 300}) {
    const Tensor x = RandomTensor(DType::kF32, {n, 2}, n);
    const std::vector<float> y = RunFromManifest(*device, files, x);
    EXPECT_TRUE(
        AllClose(F32({n, 3}, {y.begin(), y.end()}), RunOn(Backend::kInterp, graph, {x})[0]));
  }
}

// What `body` leaves in `out`, in two threadgroups of 64 threads.
std::vector<uint32_t> RunMsl(std::string_view body) {
  const Launch launch{.source = Text(R"(#include <metal_stdlib>
    using namespace metal;
    kernel void compute(uint t [[thread_index_in_threadgroup]], device uint* out [[buffer(0)]],
                        uint3 group [[threadgroup_position_in_grid]]) {)",
                                     body, "}"),
                      .buffers = {{.written = true}},
                      .workgroup = {64, 1, 1}};
  const auto device = OpenMetalDevice({});
  const MemoryRange out = Place(*device, nullptr, 128 * sizeof(uint32_t));
  LoadAndRun(*device, launch, {.buffers = {out}, .grid = {2, 1, 1}});
  return Fetch<uint32_t>(*device, out);
}

TEST(MetalDevice, ThreadsMeetAtBarriersAndShuffles) {
  const std::vector<uint32_t> out = RunMsl(R"(
    threadgroup uint sums[2];
    uint sum = t + 100 * group.x;
    for (ushort mask = 1; mask < 32; mask *= 2) sum += simd_shuffle_xor(sum, mask);
    if (t % 32 == 5) sums[t / 32] = sum;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    out[64 * group.x + t] = sums[1 - t / 32];)");
  for (uint32_t i = 0; i < out.size(); ++i) {
    // 0 + ... + 31 is 496, and 32 + ... + 63 is 1520.
    EXPECT_EQ(out[i], (i % 64 < 32 ? 1520 : 496) + i / 64 * 3200) << i;
  }
}

TEST(MetalDevice, RefusesWhatTheLanguageLacks) {
  for (const char* body : {"double x = t; out[t] = x;", "thread uint* p = out; *p = t;",
                           "out[t] = min(t, 1.5f);", "out[t] = erf(1.0f);"}) {
    EXPECT_THAT(Catching([&] { RunMsl(body); }).message(), HasSubstr("error:")) << body;
  }
}

EXPANDER_BACKEND_SUITE(Precision);

// The product picks each row of the weights, and the sum needs more bits than f16 has.
TEST_P(Precision, F16RoundsWeightsButComputesInF32) {
  if (backend() == Backend::kInterp) GTEST_SKIP() << "the interpreter is the reference";
  const Tensor w = RandomTensor(DType::kF32, {16, 16}, 1, 1, 2);
  const Graph graph = Parse(Text("graph @main(%x: f32[1, 16]) { %w = Constant() {value = ", Attr(w),
                                 "} %y = MatMul(%x, %w) return %y }"));
  const Tensor rounded = w.Converted(DType::kF16);
  std::vector<double> sums(16);
  for (int64_t i = 0; i < w.size(); ++i) sums[i % 16] += 8192 * rounded.GetDouble(i);

  CompileOptions options;
  options.store_f16 = true;
  const Executable executable = ValueOrThrow(Compile(graph, backend(), options));
  const auto outputs = ValueOrThrow(executable.Run({F32({1, 16}, std::vector<double>(16, 8192))}));
  EXPECT_TRUE(AllClose(outputs[0], F32({1, 16}, sums), /*rtol=*/0, /*atol=*/0));
}

TEST_P(Precision, F16RoundsWhatOneKernelHandsToTheNext) {
  if (backend() == Backend::kInterp) GTEST_SKIP() << "the interpreter is the reference";
  const Graph graph = Parse(R"(graph @main(%x: f32[n, 16], %one: f32[16, 16]) {
    %between = MatMul(%x, %one)
    %y = MatMul(%between, %one)
    return %y
  })");
  const Tensor x = RandomTensor(DType::kF32, {9, 16}, 2);
  Tensor identity(DType::kF32, {16, 16});
  for (int64_t i = 0; i < 16; ++i) identity.SetDouble(17 * i, 1);

  CompileOptions options;
  options.store_f16 = true;
  const Executable executable = ValueOrThrow(Compile(graph, backend(), options));
  EXPECT_EQ(ValueOrThrow(executable.Run({x, identity}))[0],
            x.Converted(DType::kF16).Converted(DType::kF32));
}

}  // namespace
}  // namespace expander
