// Defines an op inside a program, builds a graph that uses it, and prints its expansion.
#include <expander/expander.h>
#include <expander/ir_builder.h>

#include <iostream>

REG_EXPANDER_FUNC("Softmin").Takes("x; axis=-1").SetBody(BODYFUNC(ib) {
  return ib->Emit("Softmax", {-ib->input(0)}, {{"axis", ib->attr("axis")}});
});

int main() {
  expander::GraphBuilder builder;
  const auto batch = expander::SymInt::Symbol("batch");
  const auto x = builder.Input("x", expander::DType::kF32, {batch, 10});
  builder.Output("y", builder.Op("Softmin", {x}));

  const auto expanded = expander::Expand(*builder.Build(), *expander::BuiltInTarget("primitives"));
  if (!expanded.ok()) {
    std::cerr << expanded.status() << '\n';
    return 1;
  }
  std::cout << expander::PrintXir(*expanded);
}
