// The quantised ops of ExecuTorch's Vulkan backend.
#include <cstddef>
#include <string>
#include <string_view>

#include "expander/ir_builder.h"
#include "expanders/support/arguments.h"

namespace expander {
namespace {

// The attribute `name`, which defaults to `layout`.
std::string LayoutOf(const IrBuilder* ib, std::string_view name) {
  Require(ib->attr(name) || ib->attr("layout"), "packed operands need the attribute layout or ",
          name);
  return ib->attr<std::string>(ib->attr(name) ? name : "layout");
}

// Operands a and b in the layout of the result.
NodePtrList RepackOperands(const IrBuilder* ib) {
  const std::string a_layout = LayoutOf(ib, "a_layout");
  const std::string b_layout = LayoutOf(ib, "b_layout");
  Attrs attrs = {{"to", LayoutOf(ib, "out_layout")}};
  if (ib->attr("shape")) {
    attrs["shape"] = ib->attr("shape");
  } else if (a_layout != b_layout) {
    // At most one of the two is padded to blocks, so the smaller size is the true one.
    const auto shape_of = [&](size_t i, const std::string& layout) {
      return ib->Apply("PackedInt8Shape", {ib->input(i)}, {{"layout", layout}});
    };
    attrs["shape"] = ib->SizesIn(ib->Minimum(shape_of(0, a_layout), shape_of(1, b_layout)));
  }
  const auto repack = [&](size_t i, const std::string& layout) {
    attrs["from"] = layout;
    return ib->Apply("RepackInt8", {ib->input(i)}, attrs);
  };
  return {repack(0, a_layout), repack(1, b_layout)};
}

REG_EXPANDER_FUNC("et_vk.q8ta_add")
    .Takes(
        "a, b, a_scale, a_zero_point, b_scale, b_zero_point, out_scale, out_zero_point, alpha?; "
        "layout?, a_layout?, b_layout?, out_layout?, shape?")
    .SetBody(BODYFUNC(ib) {
      Attrs attrs;
      size_t next = 2;
      for (const char* name :
           {"a_scale", "a_zero_point", "b_scale", "b_zero_point", "scale", "zero_point"}) {
        attrs[name] = KnownInput(ib, next++);
      }
      if (ib->input(next)->GetValue().kind() != Attr::Kind::kString && ib->has_input(next)) {
        attrs["alpha"] = KnownInput(ib, next);
      }
      const bool plain =
          ib->input(0)->dtype() == DType::kI8 &&
          PassOn(ib, {"layout", "a_layout", "b_layout", "out_layout", "shape"}).empty();
      const NodePtrList operands =
          plain ? NodePtrList{ib->input(0), ib->input(1)} : RepackOperands(ib);
      return ib->Emit("QuantizedAdd", operands, attrs);
    });

}  // namespace
}  // namespace expander
