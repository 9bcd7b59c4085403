// Statements that no schedule made, as text.
#include <string>
#include <utility>

#include "kernel/loop_builder.h"
#include "render/render.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Statements : public LoopBuilder {
 public:
  LoopKernel Finish() { return std::move(result_); }
};

TEST(Printer, AnInnerVariableTakesOverItsSymbolUntilItsScopeEnds) {
  Statements builder;
  const SymInt i = builder.Counter("i", 100);
  builder.For(i, {0, 10}, [&] {
    builder.Scope([&] {
      builder.Let(i, Expr(i) + 1);
      builder.Let("inner", i * 2);
    });
    builder.Let("outer", i * 2);
  });
  EXPECT_THAT(LoopText(builder.Finish()), HasSubstr(R"(
  for (index i = 0; i < 10; i += 1) {
    {
      index i_1 = i + 1;
      index inner = i_1 * 2;
    }
    index outer = i * 2;
  }
)"));
}

TEST(Printer, RefusesAnIndexOutsideItsLoop) {
  Statements builder;
  const SymInt i = builder.Counter("i", 10);
  builder.For(i, {0, 10}, [] {});
  builder.Let("late", i);
  EXPECT_THROW(LoopText(builder.Finish()), Error);
}

TEST(Printer, EachDialectTakesSizesAsArgumentsAndSpellsItsOwnIndices) {
  Statements builder;
  const SymInt size = SymInt::Symbol("a name from the model");
  builder.Let("half_size", (Expr(size) + size + Argument(7)) / 2);
  const LoopKernel kernel = builder.Finish();
  const GpuFeatures any_device;
  for (const auto& [launch, line] :
       {std::pair(RenderC(kernel, {}), "i64 half_size = ((s0 + s0) + s1) / 2;"),
        std::pair(RenderGlsl(kernel, any_device),
                  "i32 half_size = i32(u32(((s0 + s0) + s1)) / u32(2));"),
        std::pair(RenderMsl(kernel, kAppleGpu),
                  "i32 half_size = i32(u32(((s0 + s0) + s1)) / u32(2));")}) {
    EXPECT_THAT(launch.source, HasSubstr(line));
    EXPECT_THAT(launch.source, testing::Not(HasSubstr("model")));
    EXPECT_THAT(launch.sizes, ElementsAre(size, 7));
  }
}

}  // namespace
}  // namespace expander
