// Expanders with the faults that users write, for the tests of how they are reported.
#include <stdexcept>

#include "expander/ir_builder.h"

// Should be x / (1 + |x|).
REG_EXPANDER_FUNC("Softsign").ForProcessor("aicore").SetBody(BODYFUNC(ib) {
  return {ib->input(0) / (2 + ib->Abs(ib->input(0)))};
});

REG_EXPANDER_FUNC("Throws").SetBody(BODYFUNC(ib) { throw std::logic_error("no luck"); });

REG_EXPANDER_FUNC("Endless").SetBody(BODYFUNC(ib) {
  return ib->Emit("Endless", {ib->input(0) + 1});
});
