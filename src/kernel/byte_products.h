// Dot products of unsigned bytes by signed ones, which machines take four terms at a time.
#ifndef EXPANDER_KERNEL_BYTE_PRODUCTS_H_
#define EXPANDER_KERNEL_BYTE_PRODUCTS_H_

#include <vector>

#include "kernel/kernel.h"

namespace expander {

inline constexpr int kBytesInWord = 4;

// Whether the kernel's dot product is of a widened load of u8 by a load of i8.
bool MultipliesBytes(const Kernel& kernel);
// Makes the load itself the first operand of such a product.
void DropWidening(Kernel& kernel);
// Makes both its operands words, of four neighbours along the last axis. Returns the kernels that
// must run first, to pack a constant whose bytes lie otherwise.
std::vector<Kernel> MultiplyWords(Kernel& kernel, Buffers& buffers);

}  // namespace expander

#endif  // EXPANDER_KERNEL_BYTE_PRODUCTS_H_
