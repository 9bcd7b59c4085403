// A sliding window as ONNX's attributes.
#ifndef EXPANDER_EXPANDERS_FORMS_WINDOW_ATTRS_H_
#define EXPANDER_EXPANDERS_FORMS_WINDOW_ATTRS_H_

#include <algorithm>
#include <optional>

#include "expanders/support/sliding_window.h"

namespace expander::onnx_forms {

// Nothing if a pad is symbolic or negative.
inline std::optional<Attrs> WindowAttrs(const SlidingWindow& window) {
  const Dims pads = Joined({window.before, window.after});
  const auto is_plain = [](const SymInt& n) { return n.is_constant() && n.constant() >= 0; };
  if (!std::ranges::all_of(pads, is_plain)) return {};
  Attrs attrs = {{"strides", window.strides}, {"pads", pads}};
  if (std::ranges::all_of(window.size, is_plain)) attrs["kernel_shape"] = window.size;
  if (std::ranges::count(window.dilations, 1) != window.rank())
    attrs["dilations"] = window.dilations;
  return attrs;
}

}  // namespace expander::onnx_forms

#endif  // EXPANDER_EXPANDERS_FORMS_WINDOW_ATTRS_H_
