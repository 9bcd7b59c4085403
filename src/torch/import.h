// A `Program` as an untyped `Graph` without side effects.
#ifndef EXPANDER_TORCH_IMPORT_H_
#define EXPANDER_TORCH_IMPORT_H_

#include <functional>
#include <string>

#include "expander/graph.h"
#include "torch/program.h"

namespace expander::torch_io {

// Gives a parameter, a buffer or a constant by its qualified name, or throws `Error`.
using TensorLoader = std::function<Tensor(const std::string& name)>;

// Loads only the tensors that the program uses.
Graph Import(const Program& program, const TensorLoader& load);

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_IMPORT_H_
