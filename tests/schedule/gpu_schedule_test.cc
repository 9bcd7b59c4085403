// What the GPU schedule makes for devices that are not here.
#include <string>

#include "compiler/planner.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::HasSubstr;

std::string LoopsFor(const GpuFeatures& features, const std::string& xir) {
  Listing listing{IrLevel::kLoops};
  MakePlan(Parse(xir), {Machine::Language::kGlsl, features}, {}, &listing);
  return listing.text;
}

TEST(GpuSchedule, WorkgroupsShrinkUntilTheirTotalsFitSharedMemory) {
  const std::string xir = R"(graph @main(%x: f64[600, 16384]) {
    %m = ReduceMax(%x) {axis = [1], keepdims = true}
    %d = Sub(%x, %m)
    %s = ReduceSum(%d) {axis = [1], keepdims = true}
    %e = Mul(%d, %s)
    %i = Cast(%e) {dst_type = i64}
    %a = ReduceMax(%i) {axis = [1], keepdims = true}
    %j = Sub(%i, %a)
    %y = ReduceMin(%j) {axis = [1], keepdims = true}
    return %y
  })";
  // Four arrays of 8 bytes for each thread.
  for (const int threads : {1024, 512, 128}) {
    const std::string loops =
        LoopsFor({.max_threads = 1024, .shared_memory_bytes = 32 * threads + 8}, xir);
    EXPECT_THAT(loops, HasSubstr(Text("of [", threads, ", 1, 1]")));
    EXPECT_THAT(loops, HasSubstr(Text("shared i64 totals_3[", threads, "]\n{")));
  }
}

TEST(GpuSchedule, OnlyHalvesTakeMatrixSteps) {
  const GpuFeatures features{
      .shared_memory_bytes = 49152, .subgroup_size = 32, .cooperative_matrices = true};
  const auto product = [&](const char* dtype) {
    return LoopsFor(
        features, Text("graph @main(%a: ", dtype, "[256, 256]) { %y = MatMul(%a, %a) return %y }"));
  };
  EXPECT_THAT(product("f16"), HasSubstr("f32x16x16 sums["));
  EXPECT_THAT(product("f32"), testing::Not(HasSubstr("matrix_load")));
}

TEST(GpuSchedule, LongAttentionInHalvesLeavesRoomForSeveralWorkgroups) {
  const std::string loops =
      LoopsFor({.shared_memory_bytes = 20000, .subgroup_size = 32, .cooperative_matrices = true},
               R"(graph @main(%q: f16[32, 4096, 64]) {
                    %s = MatMul(%q, %q) {transpose_b = true} %p = Softmax(%s) %y = MatMul(%p, %q)
                    return %y })");
  EXPECT_THAT(loops, HasSubstr("shared f32 factors[128]"));
  EXPECT_THAT(loops, HasSubstr("matrix_cast"));
}

}  // namespace
}  // namespace expander
