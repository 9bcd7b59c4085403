// A plug-in: expander ops Snake --plugin build/lib/libsnake_plugin.so
#include <expander/ir_builder.h>

REG_EXPANDER_FUNC("Snake").Takes("x; alpha=1.0").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto alpha = ib->attr<double>("alpha");
  expander::Require(alpha > 0, "expected a positive alpha, but found ", alpha);
  const auto wave = ib->Sin(x * alpha);
  return {x + wave * wave / alpha};
});
