// Which f32 buffers `CompileOptions::store_f16` may narrow.
#ifndef EXPANDER_COMPILER_F16_STORAGE_H_
#define EXPANDER_COMPILER_F16_STORAGE_H_

#include <vector>

#include "fusion/basic_blocks.h"
#include "plan/launch.h"

namespace expander {

// Those that only kernels read, since everything else expects a value's own dtype.
void StoreWeightsAsF16(const Graph& graph, Buffers& buffers);
void StoreIntermediatesAsF16(const BasicBlock& run, const std::vector<ValueId>& escaping,
                             Buffers& buffers);

}  // namespace expander

#endif  // EXPANDER_COMPILER_F16_STORAGE_H_
