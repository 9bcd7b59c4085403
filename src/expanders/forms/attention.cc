// The ONNX form of attention.
#include "expanders/support/attention.h"

#include <cstdint>

#include "expanders/forms/onnx_form.h"
#include "expanders/support/conventions.h"

namespace expander::onnx_forms {
namespace {

// ONNX's op gives one stage of the scores at most, so a caller that needs one gets the
// definition's.
REG_EXPANDER_FUNC("Attention").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const auto& query = ib->input(0);
  if (ib->onnx_opset() < 23 || (query->dtype() != DType::kF32 && query->dtype() != DType::kF16)) {
    return ib->Decline(Text("this opset has no attention on ", query->dtype()));
  }
  if (ib->has_input(5) || (ib->has_input(3) && ib->has_input(4))) {
    return ib->Decline("onnx.Attention has no sink, and takes a mask or a bias but not both");
  }
  NodePtrList results = Attend(ib, /*rows_are_open=*/false);
  NodePtrList operands = {query, ib->input(1), ib->input(2)};
  if (query->dim(0) != operands[1]->dim(0)) return ib->Decline("the batch may be broadcast");
  if (ib->has_input(3) || ib->has_input(4)) {
    // The last axis of a mask would be padded and not broadcast, and runtimes want the one before.
    const auto& mask = ib->input(ib->has_input(3) ? 3 : 4);
    const Dims leading = mask->rank() > 2 ? DimsBefore(mask, -2) : Dims();
    operands.push_back(ib->BroadcastTo(mask, Joined({leading, DimsFrom(results[1], 2)})));
  }
  Attrs attrs;
  if (ib->attr("scale")) attrs["scale"] = ib->attr<double>("scale");
  if (ib->attr<double>("softcap") > 0) attrs["softcap"] = ib->attr<double>("softcap");
  if (ib->attr<bool>("causal")) attrs["is_causal"] = 1;
  // This declines unless the target takes the op, whose results are not those of the composite.
  ib->EmitInstead("onnx.Attention", operands, attrs);
  results[0] = ib->Apply("onnx.Attention", operands, attrs);
  return results;
});

}  // namespace
}  // namespace expander::onnx_forms
