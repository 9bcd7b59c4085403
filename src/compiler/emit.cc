// `EmitKernels` and `PrintKernels`: a plan for a machine that need not be here.
#include "compiler/planner.h"
#include "runtime/devices.h"
#include "support/status.h"

namespace expander {

absl::StatusOr<EmittedFiles> EmitKernels(const Graph& graph, Backend backend,
                                         const CompileOptions& options) {
  return Catching([&] {
    const Machine machine = AssumedMachine(backend, options);
    ThrowUnlessOk(Verify(graph));
    return WriteManifest(MakePlan(graph, machine, options));
  });
}

absl::StatusOr<std::string> PrintKernels(const Graph& graph, Backend backend, IrLevel level,
                                         const CompileOptions& options) {
  return Catching([&] {
    const Machine machine = AssumedMachine(backend, options);
    ThrowUnlessOk(Verify(graph));
    Listing listing{level};
    MakePlan(graph, machine, options, &listing);
    return listing.text;
  });
}

}  // namespace expander
