// The kernels for VNNI, on any x86 machine: the instruction is replaced by its definition.
#include <memory>
#include <regex>
#include <string>

#include "compiler/planner.h"
#include "runtime/devices.h"
#include "runtime/plan_runner.h"
#include "runtime/toolchain/toolchain.h"
#include "testing/graphs.h"

namespace expander {
namespace {

#if defined(__x86_64__)
TEST(ByteProduct, IsExactWithVnni) {
  const Graph graph = Parse(R"(graph @main(%a: u8[7, 70], %b: i8[70, 40], %z: u8[]) {
    %y = onnx.MatMulInteger(%a, %b, %z)
    return %y
  })");
  const std::vector<Tensor> inputs = {RandomTensor(DType::kU8, {7, 70}, 1, 0, 256),
                                      RandomTensor(DType::kI8, {70, 40}, 2, -128, 128),
                                      Tensor::FromInts(DType::kU8, {}, {77})};
  const std::regex instruction(R"(__asm__\("[^"]*vpdpbusd[^;]*;)");
  const std::string definition =
      "for (int i = 0; i < sizeof a; ++i) c[i / 4] += ((u8*)&a)[i] * ((i8*)&b)[i];";
  for (const std::string level : {"avx2", "avx512"}) {
    if (!InstructionSet::Named(level).RunsHere()) continue;
    const auto plan = std::make_shared<Plan>(
        MakePlan(graph, {.isa = InstructionSet::Named(level + "-vnni")}, {}));
    Launch& product = plan->main.segments.front().launches.back();
    ASSERT_THAT(product.source, testing::HasSubstr("vpdpbusd"));
    EXPECT_FALSE(ToolchainFor(plan->machine).of(product).empty());

    product.source = std::regex_replace(product.source, instruction, definition);
    const auto device = OpenDevice(Backend::kCpu, {});
    LoadedKernels kernels;
    LoadKernels(*plan, device->NewLoader(ToolchainFor({.isa = InstructionSet::Named(level)})),
                nullptr, kernels);
    EXPECT_EQ(PlanRunner(plan, *device, kernels).Run(inputs),
              RunOn(Backend::kInterp, graph, inputs));
  }
}
#endif

}  // namespace
}  // namespace expander
