// PyTorch's convolutions, pools and samplers by rank. The batch axis may be missing.
#include <cstdint>
#include <string>
#include <utility>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// ---- Convolutions ----

NodePtrList ConvolvedImage(const AtenBuilder* ib, const NodePtr& x, AtenArguments changes) {
  const bool lacks_batch = x->rank() + 1 == ib->tensor("weight")->rank();
  changes["input"] = lacks_batch ? ib->Unsqueeze(x, 0) : x;
  changes["transposed"] = ib->has("output_padding");
  if (!ib->has("output_padding")) changes["output_padding"] = 0;
  const auto y = ib->Forward("aten.convolution.default", changes).front();
  return {lacks_batch ? ib->Squeeze(y, 0) : y};
}

NodePtrList PaddedByNumbers(const AtenBuilder* ib) { return ConvolvedImage(ib, ib->self(), {}); }

// Where "same" takes an odd amount, the greater half comes after.
NodePtrList PaddedByName(const AtenBuilder* ib) {
  NodePtr x = ib->self();
  if (ChoiceOf(ib, "padding", {"valid", "same"}) == "valid")
    return ConvolvedImage(ib, x, {{"padding", 0}});
  const Dims window = DimsFrom(ib->tensor("weight"), 2);
  const auto dilation = ib->attr<Dims>("dilation");
  Require(dilation.size() == window.size(), "dilation needs ", window.size(), " entries, but is ",
          dilation);
  Dims padding;
  for (int64_t i = 0; i < std::ssize(window); ++i) {
    const SymInt total = dilation[i] * (window[i] - 1);
    padding.push_back(FloorDiv(total, 2));
    x = PadAlong(ib, x, i - std::ssize(window), 0, Mod(total, 2), 0);
  }
  return ConvolvedImage(ib, x, {{"padding", padding}});
}

#define EXPANDER_CONVOLUTIONS(n, transposed_overload)                                 \
  REG_ATEN("conv" n "d" EXPANDER_FILTER(n) "SymInt[" n "] padding=0, SymInt[" n       \
                                           "] dilation=1, SymInt groups=1)")          \
      .SetBody(PaddedByNumbers);                                                      \
  REG_ATEN("conv" n "d.padding" EXPANDER_FILTER(n) "str padding=\"valid\", SymInt[" n \
                                                   "] dilation=1, SymInt groups=1)")  \
      .SetBody(PaddedByName);                                                         \
  REG_ATEN("conv_transpose" n "d" transposed_overload EXPANDER_FILTER(                \
               n) "SymInt[" n "] padding=0, SymInt[" n                                \
                  "] output_padding=0, SymInt groups=1, SymInt[" n "] dilation=1)")   \
      .SetBody(PaddedByNumbers)
#define EXPANDER_FILTER(n) \
  "(Tensor input, Tensor weight, Tensor? bias=None, SymInt[" n "] stride=1, "

EXPANDER_CONVOLUTIONS("1", "");
EXPANDER_CONVOLUTIONS("2", ".input");
EXPANDER_CONVOLUTIONS("3", ".input");

#undef EXPANDER_CONVOLUTIONS
#undef EXPANDER_FILTER

// Each window is a column, with the channel outermost.
REG_ATEN("im2col(Tensor self, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride)")
    .SetBody(ATEN_BODY(ib) {
      NodePtr x = ib->self();
      const auto entry = [&](std::string_view name, size_t i) {
        const auto pair = ib->attr<ShapeVector>(name);
        Require(pair.size() == 2, name, " needs 2 entries, but is ", pair);
        return pair[i];
      };
      const Dims batch = DimsBefore(x, -3);
      for (const int64_t i : {0, 1}) {
        x = PadAlong(ib, x, i - 2, entry("padding", i), entry("padding", i),
                     ib->Scalar(0, x->dtype()));
        x = ib->Unfold(x, i - 2, entry("kernel_size", i), entry("stride", i), entry("dilation", i));
      }
      const Dims matrix = {x->dim(-5) * x->dim(-3) * x->dim(-1), x->dim(-4) * x->dim(-2)};
      return {ib->Reshape(ib->MoveAxis(ib->MoveAxis(x, -2, -1), -4, -2), Joined({batch, matrix}))};
    });

// ---- Pools ----

AtenBody MaximaOnly(std::string op) {
  return
      [op = std::move(op)](const AtenBuilder* ib) { return NodePtrList{ib->Forward(op).front()}; };
}

#define EXPANDER_MAX_POOL(n)                                                                 \
  "(Tensor self, int[" n "] kernel_size, int[" n "] stride=[], int[" n "] padding=0, int[" n \
  "] dilation=1, bool ceil_mode=False)"

REG_ATEN("max_pool1d" EXPANDER_MAX_POOL("1"))
    .SetBody(MaximaOnly("aten.max_pool1d_with_indices.default"));
REG_ATEN("max_pool2d" EXPANDER_MAX_POOL("2"))
    .SetBody(MaximaOnly("aten.max_pool2d_with_indices.default"));
REG_ATEN("max_pool3d" EXPANDER_MAX_POOL("3"))
    .SetBody(MaximaOnly("aten.max_pool3d_with_indices.default"));

// As an image of one row.
REG_ATEN("max_pool1d_with_indices" EXPANDER_MAX_POOL("1")).SetBody(ATEN_BODY(ib) {
  AtenArguments changes = {{"self", ib->Unsqueeze(ib->self(), -2)}};
  for (const std::string name : {"kernel_size", "stride", "padding", "dilation"}) {
    const auto list = ib->attr<Dims>(name);
    if (!list.empty()) changes[name] = Joined({{name == "padding" ? 0 : 1}, list});
  }
  NodePtrList results = ib->Forward("aten.max_pool2d_with_indices.default", changes);
  for (NodePtr& y : results) y = ib->Squeeze(y, -2);
  return results;
});

#undef EXPANDER_MAX_POOL

REG_ATEN("adaptive_avg_pool2d(Tensor self, SymInt[2] output_size)")
    .SetBody(ForwardTo("aten._adaptive_avg_pool2d.default"));
REG_ATEN("adaptive_avg_pool3d(Tensor self, SymInt[3] output_size)")
    .SetBody(ForwardTo("aten._adaptive_avg_pool3d.default"));

NodePtrList AdaptiveMaxima(const AtenBuilder* ib) {
  return ib->Emit("AdaptiveMaxPool", ib->inputs(), {{"sizes", ib->attr("output_size")}});
}

REG_ATEN("adaptive_max_pool1d(Tensor self, int[1] output_size)").SetBody(AdaptiveMaxima);
REG_ATEN("adaptive_max_pool2d(Tensor self, int[2] output_size)").SetBody(AdaptiveMaxima);
REG_ATEN("adaptive_max_pool3d(Tensor self, int[3] output_size)").SetBody(AdaptiveMaxima);

// ---- Grids ----

REG_ATEN(
    "grid_sampler(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
    "bool align_corners)")
    .SetBody(ForwardTo("aten.grid_sampler_2d.default"));

REG_ATEN("affine_grid_generator(Tensor theta, SymInt[] size, bool align_corners)")
    .SetBody(ATEN_BODY(ib) {
      const auto size = ib->attr<Dims>("size");
      Require(size.size() == 4 || size.size() == 5, "size needs 4 or 5 entries, but is ", size);
      return ib->Emit(
          "AffineGrid", ib->inputs(),
          PassOn(ib, {"align_corners"}, {{"sizes", Dims(size.begin() + 2, size.end())}}));
    });

}  // namespace
}  // namespace expander
