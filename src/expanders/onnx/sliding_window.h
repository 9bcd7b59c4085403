// ONNX's attributes for a sliding window.
#ifndef EXPANDER_EXPANDERS_ONNX_SLIDING_WINDOW_H_
#define EXPANDER_EXPANDERS_ONNX_SLIDING_WINDOW_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"
#include "expanders/support/sliding_window.h"

#define EXPANDER_ONNX_WINDOW_ATTRS R"(auto_pad="NOTSET", dilations?, pads?, strides?)"
#define EXPANDER_ONNX_CONV_ATTRS EXPANDER_ONNX_WINDOW_ATTRS ", group=1, kernel_shape?"

namespace expander {

inline ShapeVector ListOr(const IrBuilder* ib, std::string_view name, size_t count, int64_t fill) {
  auto list = ib->attr(name) ? ib->attr<ShapeVector>(name) : ShapeVector();
  if (list.empty()) list.assign(count, fill);
  Require(list.size() == count, name, " needs ", count, " entries, but is ", list);
  return list;
}

inline std::string AutoPad(const IrBuilder* ib) {
  if (!ib->attr("auto_pad") || ib->attr<std::string>("auto_pad").empty()) return "NOTSET";
  return ChoiceOf(ib, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

// The window with the pads that are written out.
inline SlidingWindow ExplicitWindow(const IrBuilder* ib, const Dims& size) {
  const ShapeVector pads = ListOr(ib, "pads", 2 * size.size(), 0);
  for (const int64_t pad : pads) {
    Require(pad >= 0, "pads must not be negative, but are ", pads);
    Require(pad == 0 || AutoPad(ib) == "NOTSET", "pads and auto_pad cannot both be set");
  }
  const auto middle = pads.begin() + std::ssize(size);
  SlidingWindow window{size, ListOr(ib, "strides", size.size(), 1),
                       ListOr(ib, "dilations", size.size(), 1), Dims(pads.begin(), middle),
                       Dims(middle, pads.end())};
  window.Check();
  return window;
}

// Shares `total` between the ends of axis `i`. The odd one goes last only for SAME_UPPER.
inline void SharePadding(const IrBuilder* ib, SlidingWindow& window, int64_t i,
                         const SymInt& total) {
  window.before[i] = FloorDiv(AutoPad(ib) == "SAME_UPPER" ? total : total + 1, 2);
  window.after[i] = total - window.before[i];
}

// The window over the first operand, [N, C, spatial...], with `auto_pad` worked out.
inline SlidingWindow OnnxWindow(const IrBuilder* ib, const Dims& size) {
  const auto& x = ib->input(0);
  RequireRank(x, Text("for a window of ", size, " an input"), std::ssize(size) + 2);
  SlidingWindow window = ExplicitWindow(ib, size);
  if (!AutoPad(ib).starts_with("SAME")) return window;
  for (int64_t i = 0; i < window.rank(); ++i) {
    const SymInt needed = window.Length(i, CeilDiv(x->dim(2 + i), window.strides[i]));
    SharePadding(ib, window, i, Max(needed - x->dim(2 + i), 0));
    // Padding that no window reaches does no harm, and leaves the result's size free of the choice.
    if (!window.after[i].is_constant()) window.after[i] = window.Span(i) - 1 - window.before[i];
  }
  return window;
}

inline Dims KernelShape(const IrBuilder* ib, const NodePtr& w) {
  RequireRankAtLeast(w, "weights", 3);
  if (!ib->attr("kernel_shape")) return DimsFrom(w, 2);
  auto kernel = ib->attr<Dims>("kernel_shape");
  Require(std::ranges::equal(kernel, DimsFrom(w, 2), std::not_fn(ProvablyDifferent)),
          "kernel_shape is ", kernel, ", but the weights are ", w->type());
  return kernel;
}

inline NodePtr Convolve(const IrBuilder* ib, const NodePtrList& operands) {
  const SlidingWindow window = OnnxWindow(ib, KernelShape(ib, operands[1]));
  return ib->Apply("Convolution", operands, window.ToAttrs({{"groups", ib->attr("group")}}));
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_ONNX_SLIDING_WINDOW_H_
