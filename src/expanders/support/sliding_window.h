// The geometry that convolution and pooling share.
#ifndef EXPANDER_EXPANDERS_SUPPORT_SLIDING_WINDOW_H_
#define EXPANDER_EXPANDERS_SUPPORT_SLIDING_WINDOW_H_

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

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

  // One that takes each element as it is.
  static SlidingWindow Pointwise(int64_t rank) {
    return {Dims(rank, 1), ShapeVector(rank, 1), ShapeVector(rank, 1), Dims(rank, 0),
            Dims(rank, 0)};
  }

  // With one more axis in front, along which it is pointwise; or with one less.
  SlidingWindow WithLeadingAxis() const {
    const auto with = [](auto list, int64_t first) {
      list.insert(list.begin(), first);
      return list;
    };
    return {with(size, 1), with(strides, 1), with(dilations, 1), with(before, 0), with(after, 0)};
  }
  SlidingWindow WithoutLeadingAxis() const {
    const auto rest = []<typename List>(const List& list) {
      return List(list.begin() + 1, list.end());
    };
    return {rest(size), rest(strides), rest(dilations), rest(before), rest(after)};
  }

  bool IsPadded() const { return before != Dims(size.size(), 0) || after != before; }
  // `x` with the padding written out, and the window over that.
  NodePtr Padded(const IrBuilder* ib, const NodePtr& x, const Operand& value) const {
    const Dims none(x->rank() - rank(), 0);
    return ib->Pad(x, Joined({none, before}), Joined({none, after}), value);
  }
  SlidingWindow Unpadded() const {
    return {size, strides, dilations, Dims(size.size(), 0), Dims(size.size(), 0)};
  }
  // The padding after an axis when sizes are rounded up. That admits a window that overhangs, but
  // none that starts past the input.
  SymInt Overhang(int64_t i) const { return Min(after[i] + strides[i], Span(i)) - 1; }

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
