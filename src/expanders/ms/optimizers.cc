// MindSpore's optimisers. They compute in f32 or wider, since a typical epsilon is 0 in f16, and
// round each variable once, as they store it.
#include <algorithm>
#include <array>
#include <cstddef>

#include "expander/ir_builder.h"
#include "expanders/ms/operands.h"

namespace expander {
namespace {

// The op's operands, widened, for a structured binding.
template <size_t Count>
std::array<NodePtr, Count> WideInputs(const IrBuilder* ib) {
  std::array<NodePtr, Count> operands;
  std::ranges::copy_n(Widen(ib, ib->inputs()).begin(), Count, operands.begin());
  return operands;
}

// Stores the values in consecutive operands.
NodePtrList StoreEach(const IrBuilder* ib, size_t first, NodePtrList values) {
  for (NodePtr& value : values) value = Store(ib, ib->input(first++), value);
  return values;
}

REG_EXPANDER_FUNC("ms.AssignAdd").Takes("w, x").SetBody(BODYFUNC(ib) {
  const auto& w = ib->input(0);
  return {ib->Assign(w, w + ib->Cast(ib->input(1), w->dtype()))};
});

REG_EXPANDER_FUNC("ms.ApplyMomentum")
    .Takes("w, acc, lr, g, momentum")
    .SetRealOutputIndices({0})
    .SetBody(BODYFUNC(ib) {
      const auto [w, acc, lr, g, momentum] = WideInputs<5>(ib);
      return StoreEach(ib, 0, ib->Emit("MomentumStep", {w, acc, g, lr, momentum}));
    });

REG_EXPANDER_FUNC("ms.Adam")
    .Takes("w, m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, g; use_nesterov")
    .SetBody(BODYFUNC(ib) {
      const auto [w, m, v, power1, power2, lr, beta1, beta2, epsilon, g] = WideInputs<10>(ib);
      return StoreEach(ib, 0,
                       ib->Emit("AdamStep", {w, m, v, g, lr, beta1, beta2, epsilon, power1, power2},
                                {{"nesterov", ib->attr("use_nesterov")}}));
    });

REG_EXPANDER_FUNC("ms.AdamWeightDecay")
    .Takes("w, m, v, lr, beta1, beta2, epsilon, decay, g")
    .SetBody(BODYFUNC(ib) {
      const auto [w, m, v, lr, beta1, beta2, epsilon, decay, g] = WideInputs<9>(ib);
      return StoreEach(ib, 0,
                       ib->Emit("AdamDecayStep", {w, m, v, g, lr, beta1, 1 - beta1, beta2,
                                                  1 - beta2, epsilon, decay}));
    });

// The new v, m and w, each in its variable's dtype.
NodePtrList ApplyOneWithDecay(const IrBuilder* ib) {
  const auto [g, v, m, w, lr, beta1, c1, beta2, c2, decay, epsilon] = WideInputs<11>(ib);
  NodePtrList results =
      ib->Emit("AdamDecayStep", {w, m, v, g, lr, beta1, c1, beta2, c2, epsilon, decay});
  std::ranges::reverse(results);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = ib->Cast(results[i], ib->input(1 + i)->dtype());
  return results;
}

constexpr char kApplyOne[] = "g, v, m, w, lr, beta1, c1, beta2, c2, decay, epsilon";
REG_EXPANDER_FUNC("ms.AdamApplyOneWithDecay").Takes(kApplyOne).SetBody(ApplyOneWithDecay);

REG_EXPANDER_FUNC("ms.AdamApplyOneWithDecayAssign").Takes(kApplyOne).SetBody(BODYFUNC(ib) {
  return StoreEach(ib, 1, ApplyOneWithDecay(ib));
});

REG_EXPANDER_FUNC("ms.LambApplyOptimizerAssign")
    .Takes("g, v, m, w, beta1, c1, beta2, c2, epsilon, step, use_decay, decay")
    .SetBody(BODYFUNC(ib) {
      const auto [g, v, m, w, beta1, c1, beta2, c2, epsilon, step, use_decay, decay] =
          WideInputs<12>(ib);
      const NodePtrList results = ib->Emit(
          "LambDirection", {w, m, v, g, step, beta1, c1, beta2, c2, epsilon, use_decay * decay});
      return {ib->Cast(results[0], ib->input(0)->dtype()), Store(ib, ib->input(1), results[2]),
              Store(ib, ib->input(2), results[1])};
    });

REG_EXPANDER_FUNC("ms.LambApplyWeightAssign")
    .Takes("w_norm, g_norm, lr, update, w")
    .SetBody(BODYFUNC(ib) {
      const NodePtrList operands =
          Widen(ib, {ib->input(4), ib->input(3), ib->input(2), ib->input(0), ib->input(1)});
      return {Store(ib, ib->input(4), ib->Apply("LambStep", operands))};
    });

}  // namespace
}  // namespace expander
