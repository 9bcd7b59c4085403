// The fewest bits from which a kernel can compute a value again, such as the 4-bit codes and the
// scales of a quantised weight.
#ifndef EXPANDER_KERNEL_NARROW_PARTS_H_
#define EXPANDER_KERNEL_NARROW_PARTS_H_

#include <vector>

#include "kernel/kernel.h"

namespace expander {

// A value, and the least that holds it exactly: `bits` of an element of `storage`.
struct NarrowPart {
  InstrId id;
  DType storage;
  int bits;

  // How many values share an element.
  int fields() const { return BitWidth(storage) / bits; }
  friend bool operator==(const NarrowPart&, const NarrowPart&) = default;
};

// The parts to store, the last instruction first, so that element-wise ops give `root` from them
// and from what does not vary along `lane`. At most one varies along `run`, and only that one may
// have less than a byte. It is `root` alone if nothing is narrower.
std::vector<NarrowPart> NarrowPartsOf(const Kernel& kernel, InstrId root, AxisSet lane,
                                      AxisSet run);

}  // namespace expander

#endif  // EXPANDER_KERNEL_NARROW_PARTS_H_
