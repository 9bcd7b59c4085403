// The ways in which a kernel's loops map onto a GPU's threads.
#ifndef EXPANDER_CODEGEN_GPU_SCHEDULES_H_
#define EXPANDER_CODEGEN_GPU_SCHEDULES_H_

#include <optional>
#include <vector>

#include "codegen/gpu/shader.h"
#include "plan/launch.h"

namespace expander {

// A row is one point of the parallel axes, with all the points of the reduced axes under it.

// A team of threads sweeps each row. Suits any kernel that is not `ordered`. `part` is the index of
// a parallel axis along which teams share a row, each taking other points of it.
Launch Sweep(Shader& shader, const std::optional<SymInt>& part);
// Whether neighbouring rows lie closer together in memory than the neighbours within a row do.
bool RowsInterleave(const Kernel& kernel);

struct Stage {
  Kernel kernel;
  // As for `Sweep`.
  std::optional<SymInt> part;
};
// If rows are too few and long to fill the device, the kernels that reduce them in parts.
// Otherwise the kernel as it is.
std::vector<Stage> SplitLongRows(Kernel kernel, Buffers& buffers, const GpuFeatures& features);

// Whether the kernel has a dot product whose operands are reused enough to repay tiles.
bool RepaysTiles(const Kernel& kernel);
Launch TiledProduct(Shader& shader);

// For scans and scatters.
Launch InOrder(Shader& shader);

}  // namespace expander

#endif  // EXPANDER_CODEGEN_GPU_SCHEDULES_H_
