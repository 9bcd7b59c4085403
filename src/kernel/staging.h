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

// Returns a kernel that writes the value `id` to a temporary, and makes `kernel` load it from
// there. The axis `inner` lies innermost; with a `width`, in panels that are padded with zeros.
Kernel Pack(Kernel& kernel, InstrId id, std::optional<size_t> inner, int64_t width,
            Buffers& buffers);

}  // namespace expander

#endif  // EXPANDER_KERNEL_STAGING_H_
