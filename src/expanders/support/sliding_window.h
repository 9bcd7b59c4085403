// The geometry that convolution and pooling share.
#ifndef EXPANDER_EXPANDERS_SUPPORT_SLIDING_WINDOW_H_
#define EXPANDER_EXPANDERS_SUPPORT_SLIDING_WINDOW_H_

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "expander/ir_builder.h"

// The attributes that `SlidingWindow::Read` reads. A single number stands for every axis.
#define EXPANDER_WINDOW_ATTRS "strides=1, dilations=1, pads_before=0, pads_after=0"

namespace expander {

// Each list has one entry per sliding axis. Those are a tensor's last axes.
struct SlidingWindow {
  Dims size;
  ShapeVector strides;
  ShapeVector dilations;
  Dims before;
  Dims after;

  static SlidingWindow Read(const IrBuilder* ib, const Dims& size) {
    const auto per_axis = [&]<typename List>(std::string_view name, List list) {
      list = ib->attr<List>(name);
      if (list.size() == 1) list = List(size.size(), list.front());
      return list;
    };
    SlidingWindow window{size, per_axis("strides", ShapeVector{}),
                         per_axis("dilations", ShapeVector{}), per_axis("pads_before", Dims{}),
                         per_axis("pads_after", Dims{})};
    window.Check();
    return window;
  }

  void Check() const {
    const auto check = [&](std::string_view name, const auto& list, bool positive) {
      Require(list.size() == size.size(), name, " needs ", size.size(), " entries, but is ", list);
      for (const auto& entry : list) {
        Require(!positive || SymInt(entry).max() > 0, name, " must be positive, but is ", list);
      }
    };
    Require(!size.empty(), "a window needs at least one axis");
    check("the window", size, true);
    check("strides", strides, true);
    check("dilations", dilations, true);
    check("pads_before", before, false);
    check("pads_after", after, false);
  }

  // The inverse of `Read`.
  Attrs ToAttrs(Attrs more = {}) const {
    more.insert({{"strides", strides},
                 {"dilations", dilations},
                 {"pads_before", before},
                 {"pads_after", after}});
    return more;
  }

  int64_t rank() const { return std::ssize(size); }
  // From a window's first element to its last.
  SymInt Span(int64_t i) const { return (size[i] - 1) * dilations[i] + 1; }
  // How many windows fit along an axis of this length.
  SymInt Count(int64_t i, const SymInt& length) const {
    return FloorDiv(before[i] + length + after[i] - Span(i), strides[i]) + 1;
  }
  // The least length along which `count` windows fit.
  SymInt Length(int64_t i, const SymInt& count) const {
    return (count - 1) * strides[i] + Span(i) - before[i] - after[i];
  }
};

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_SLIDING_WINDOW_H_
