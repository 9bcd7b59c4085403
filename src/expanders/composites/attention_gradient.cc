// The gradients of attention.
#include "expanders/support/attention.h"

namespace expander {
namespace {

// Those of the query, the key and the value. The weights are computed again, not kept.
REG_EXPANDER_FUNC("AttentionGrad")
    .Takes("dy, query, key, value, bias?; scale?, causal=false")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& dy = ib->input(0);
      const auto& query = ib->input(1);
      const auto& key = ib->input(2);
      const auto& value = ib->input(3);
      const NodePtr weights =
          ib->Emit("Attention", {query, key, value, ib->None(), ib->input(4)}, ib->attrs()).back();
      const auto scale = ib->attr("scale") ? ib->Scalar(ib->attr("scale"), query->dtype())
                                           : DefaultScale(ib, query->dim(3), query->dtype());
      const auto d_scores =
          ib->Apply("SoftmaxGrad", {GroupedMatMul(ib, dy, value, true), weights}) * scale;
      // With a group's rows stacked, the product also sums over the heads that share a key.
      const auto stacked = [&](const NodePtr& x) {
        const SymInt rows = FloorDiv(x->dim(1), key->dim(1)) * x->dim(2);
        return ib->Reshape(x, {x->dim(0), key->dim(1), rows, x->dim(3)});
      };
      return {GroupedMatMul(ib, d_scores, key, false),
              ib->MatMul(stacked(d_scores), stacked(query), true),
              ib->MatMul(stacked(weights), stacked(dy), true)};
    });

}  // namespace
}  // namespace expander
