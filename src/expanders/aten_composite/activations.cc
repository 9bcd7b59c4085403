// PyTorch's activations.
#include <algorithm>
#include <cstdint>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

REG_ATEN("silu(Tensor self)").SetBody(SameAs("Silu"));
REG_ATEN("mish(Tensor self)").SetBody(SameAs("Mish"));
REG_ATEN("selu(Tensor self)").SetBody(SameAs("Selu"));
REG_ATEN("hardswish(Tensor self)").SetBody(SameAs("HardSwish"));
REG_ATEN("celu(Tensor self, Scalar alpha=1.0)").SetBody(SameAs("Celu"));
REG_ATEN("relu6(Tensor self)")
    .SetBody(ForwardTo("aten.hardtanh.default", {{"min_val", 0}, {"max_val", 6}}));

REG_ATEN("hardsigmoid(Tensor self)").SetBody(ATEN_BODY(ib) {
  return ib->Emit("HardSigmoid", ib->inputs(), {{"alpha", 1.0 / 6}});
});

REG_ATEN("log_sigmoid(Tensor self)").SetBody(ATEN_BODY(ib) {
  return {-ib->Apply("Softplus", {-ib->self()})};
});

// From the usual threshold on, no f32 can tell the function from its asymptote.
REG_ATEN("softplus(Tensor self, Scalar beta=1, Scalar threshold=20)")
    .ComputeInF32()
    .SetBody(ATEN_BODY(ib) {
      const auto& x = ib->self();
      if (ib->Is("beta", 1) && ib->Is("threshold", 20) && x->dtype() == DType::kF32)
        return ib->Emit("Softplus", {x});
      const auto beta = ib->As("beta", x->dtype());
      return {ib->Select(x * beta > ib->As("threshold", x->dtype()), x,
                         ib->Apply("Softplus", {x * beta}) / beta)};
    });

REG_ATEN("prelu(Tensor self, Tensor weight)").SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  const auto slopes = Flattened(ib, ib->tensor("weight"));
  return ib->Emit("PRelu", {x, x->rank() < 2 ? AsScalar(ib, slopes, "the weight")
                                             : AlignedAt(ib, slopes, 1, x->rank())});
});

REG_ATEN(
    "rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.3333333333333333, bool training=False, "
    "Generator? generator=None)")
    .SetBody(ATEN_BODY(ib) {
      if (ib->attr<bool>("training")) return ib->Decline("random slopes are not supported");
      const double slope =
          (ib->number("lower").as<double>() + ib->number("upper").as<double>()) / 2;
      return ib->Forward("aten.leaky_relu.default", {{"negative_slope", slope}});
    });

REG_ATEN("glu(Tensor self, int dim=-1)").ComputeInF32().SetBody(ATEN_BODY(ib) {
  const auto dim = ib->attr<int64_t>("dim");
  const Dims halves(2, FloorDiv(ib->self()->dim(dim), 2));
  const NodePtrList parts = ib->Emit("Split", ib->inputs(), {{"axis", dim}, {"sizes", halves}});
  return {parts[0] * ib->Sigmoid(parts[1])};
});

REG_ATEN("threshold(Tensor self, Scalar threshold, Scalar value)").SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  const DType wide = WideDType(x->dtype());
  return {ib->Select(ib->As("self", wide) <= ib->As("threshold", wide), ib->As("value", x->dtype()),
                     x)};
});

REG_ATEN("hardshrink(Tensor self, Scalar lambd=0.5)").SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  return {ib->Select(ib->Abs(x) <= ib->As("lambd", x->dtype()), 0, x)};
});

REG_ATEN("softshrink(Tensor self, Scalar lambd=0.5)").ComputeInF32().SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  const auto width = ib->As("lambd", x->dtype());
  return {x - ib->Clamp(x, -width, width)};
});

// `shared` is the number of last axes that are dropped together.
NodePtr DroppedOut(const AtenBuilder* ib, int64_t shared) {
  const auto& x = ib->self();
  if (!ib->attr<bool>("train") || ib->Is("p", 0)) return x;
  if (shared == 0) return ib->Forward("aten.native_dropout.default").front();
  const auto ones = ib->Full(Joined({DimsBefore(x, -shared), Dims(shared, 1)}), 1, x->dtype());
  return x * ib->Forward("aten.native_dropout.default", {{"input", ones}}).front();
}

REG_ATEN("dropout(Tensor input, float p, bool train)").Draws().SetBody(ATEN_BODY(ib) {
  return {DroppedOut(ib, 0)};
});
REG_ATEN("feature_dropout(Tensor input, float p, bool train)").Draws().SetBody(ATEN_BODY(ib) {
  return {DroppedOut(ib, std::max<int64_t>(ib->self()->rank() - 2, 0))};
});

}  // namespace
}  // namespace expander
