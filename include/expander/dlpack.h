// Tensors from and to other libraries through DLPack, without a copy. Part of `expander::runtime`.
#ifndef EXPANDER_DLPACK_H_
#define EXPANDER_DLPACK_H_

#include "absl/status/statusor.h"
#include "expander/tensor.h"

// From <dlpack/dlpack.h>, in whichever version the host has.
struct DLManagedTensor;

namespace expander {

// Takes over `managed`, which must be in host memory and row-major, and calls its deleter when the
// last copy of the result goes. On failure it is still the caller's.
absl::StatusOr<Tensor> FromDLPack(DLManagedTensor* managed);

// Keeps the bytes alive until the caller calls the result's deleter. Treat them as read-only
// unless the tensor is yours alone: an output can be a weight of the model, or an input.
absl::StatusOr<DLManagedTensor*> ToDLPack(const Tensor& tensor);

}  // namespace expander

#endif  // EXPANDER_DLPACK_H_
