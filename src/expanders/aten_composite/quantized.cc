// The ops that PyTorch's quantisation of exported programs leaves in them.
#include <cstdint>
#include <string>

#include "expanders/aten/builder.h"
#include "expanders/support/channels.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// One number for the tensor, or one for each entry along "axis".
NodePtr QuantizationParameter(const AtenBuilder* ib, const std::string& name, DType dtype) {
  if (!ib->has("axis")) return AsScalar(ib, ib->As(name, dtype), name);
  const std::string names = name + "s";
  if (!ib->has(names)) return ib->None();
  return AlongChannels(ib, ib->As(names, dtype), ib->self(), ib->attr<int64_t>("axis"), names);
}

NodePtrList Quantized(const AtenBuilder* ib) {
  const auto dtype = ib->attr<DType>("dtype");
  const auto q =
      ib->Apply("Quantize",
                {ib->As("input", DType::kF32), QuantizationParameter(ib, "scale", DType::kF32),
                 QuantizationParameter(ib, "zero_point", dtype)},
                {{"dtype", dtype}});
  const int64_t lowest = IsUnsigned(dtype) ? 0 : -(int64_t{1} << (BitWidth(dtype) - 1));
  const bool is_whole_range =
      ib->Is("quant_min", static_cast<double>(lowest)) &&
      ib->Is("quant_max", TwoTo(BitWidth(dtype)) - 1 + static_cast<double>(lowest));
  if (is_whole_range || IsFloat(dtype)) return {q};
  return {ib->Clamp(q, ib->Fitted("quant_min", dtype), ib->Fitted("quant_max", dtype))};
}

NodePtrList Dequantized(const AtenBuilder* ib) {
  const auto y =
      ib->Apply("Dequantize", {ib->self(), QuantizationParameter(ib, "scale", DType::kF32),
                               QuantizationParameter(ib, "zero_point", ib->self()->dtype())});
  return {ib->has("out_dtype") ? ib->Cast(y, ib->attr<DType>("out_dtype")) : y};
}

#define EXPANDER_QUANTIZERS(name, parameters)                                                  \
  REG_ATEN("quantized_decomposed::quantize_" name "(Tensor input, " parameters                 \
           ", int quant_min, int quant_max, ScalarType dtype)")                                \
      .SetBody(Quantized);                                                                     \
  REG_ATEN("quantized_decomposed::dequantize_" name "(Tensor input, " parameters               \
           ", int quant_min, int quant_max, ScalarType dtype, *, ScalarType? out_dtype=None)") \
      .SetBody(Dequantized)

EXPANDER_QUANTIZERS("per_tensor", "float scale, int zero_point");
EXPANDER_QUANTIZERS("per_tensor.tensor", "Tensor scale, Tensor zero_point");
EXPANDER_QUANTIZERS("per_channel", "Tensor scales, Tensor? zero_points, int axis");

#undef EXPANDER_QUANTIZERS

}  // namespace
}  // namespace expander
