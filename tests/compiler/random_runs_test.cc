#include <string>
#include <vector>

#include "support/status.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::HasSubstr;

TEST(RandomRuns, EachDrawsAnewAndTheSeedRepeatsThemAll) {
  const Graph graph = Parse(R"(graph @main(%x: f32[5]) {
    %y = onnx.RandomUniformLike(%x)
    return %y })");
  const std::vector inputs = {Tensor(DType::kF32, {5})};
  const auto two_runs = [&](Backend backend) {
    const Executable executable = ValueOrThrow(Compile(graph, backend, {{.seed = 7}}));
    EXPECT_THAT(std::string(executable.Run({}).status().message()), HasSubstr("expected 1 inputs"));
    return std::vector{ValueOrThrow(executable.Run(inputs))[0].ToDoubles(),
                       ValueOrThrow(executable.Run(inputs))[0].ToDoubles()};
  };
  const auto draws = two_runs(Backend::kInterp);
  EXPECT_NE(draws[0], draws[1]);
  EXPECT_EQ(two_runs(Backend::kCpu), draws);
}

}  // namespace
}  // namespace expander
