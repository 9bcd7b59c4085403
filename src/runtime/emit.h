// A launch plan as files, from which another runtime can run it. docs/manifest.md has the format.
#ifndef EXPANDER_RUNTIME_EMIT_H_
#define EXPANDER_RUNTIME_EMIT_H_

#include <map>
#include <string>

#include "codegen/cpu/cpu_schedule.h"
#include "codegen/gpu/gpu_schedule.h"

namespace expander {

// Contents by name.
using EmittedFiles = std::map<std::string, std::string>;

EmittedFiles EmitC(const Graph& graph, const CompileOptions& options, const InstructionSet& isa,
                   int threads);
EmittedFiles EmitGlsl(const Graph& graph, const CompileOptions& options,
                      const GpuFeatures& features);
EmittedFiles EmitMsl(const Graph& graph, const CompileOptions& options,
                     const GpuFeatures& features);

}  // namespace expander

#endif  // EXPANDER_RUNTIME_EMIT_H_
