// Passes that hand values from one kernel to the next through temporaries.
#ifndef EXPANDER_KERNEL_STAGING_H_
#define EXPANDER_KERNEL_STAGING_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "kernel/kernel.h"

namespace expander {

// These three leave the kernel for `Tidy`. The load is for the caller to put in its place.
Instr LoadFrom(Kernel& kernel, const KernelBuffer& buffer, const SymInt& offset);
void AddStore(Kernel& kernel, InstrId value, const KernelBuffer& buffer, const SymInt& offset,
              const Dims& guards = {});
// Those for which `which` holds, or all.
void DropStores(Kernel& kernel, const std::function<bool(InstrId)>& which = {});

// The integer `id` at `count` values of `index` from `first` on, side by side in `width` bits.
InstrId JoinFields(Kernel& kernel, InstrId id, const SymInt& index, const SymInt& first, int count,
                   int width);

// Whether the value comes from constants alone, and has a fixed size.
bool IsConstant(const Kernel& kernel, InstrId value, const Buffers& buffers);

// How a value lies in a temporary: its parallel axes, then its reduced ones.
struct Packing {
  // This axis lies innermost instead; with a `width`, in panels that are padded.
  std::optional<size_t> inner;
  int64_t width = 0;
  // Axes along which the value is repeated, if it does not vary.
  AxisSet repeated = 0;
  // A dtype that holds every value. By default the value's own.
  std::optional<DType> storage;
  // So many neighbours along the kernel's last axis share an element, the first in the low bits.
  // The load then gives that whole element.
  int fields = 1;
};

// Returns a kernel that writes the value `id` to a temporary, and makes `kernel` load it from
// there.
Kernel Pack(Kernel& kernel, InstrId id, const Packing& packing, Buffers& buffers);

}  // namespace expander

#endif  // EXPANDER_KERNEL_STAGING_H_
