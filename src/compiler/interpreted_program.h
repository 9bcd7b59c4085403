// The `interp` backend.
#ifndef EXPANDER_COMPILER_INTERPRETED_PROGRAM_H_
#define EXPANDER_COMPILER_INTERPRETED_PROGRAM_H_

#include <memory>

#include "runtime/program.h"

namespace expander {

std::unique_ptr<Program> MakeInterpretedProgram(const Graph& graph, const Bindings& bindings);

}  // namespace expander

#endif  // EXPANDER_COMPILER_INTERPRETED_PROGRAM_H_
