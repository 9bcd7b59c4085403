// Ops other than meta-ops: kept where the target takes them, and else expanded.
#ifndef EXPANDER_DRIVER_COMPOSITES_H_
#define EXPANDER_DRIVER_COMPOSITES_H_

#include <cstddef>

#include "driver/tracer.h"

namespace expander {

NodePtrList TraceComposite(Tracer& tracer, const Call& call, size_t num_results);

// `IrBuilder::EmitInstead`, and `IrBuilder::EmitWhole` for a composite.
NodePtrList TraceForm(Tracer& tracer, Call call);
NodePtrList TraceWhole(Tracer& tracer, const Call& call);

// An op of the source, whose `result_types` are hints that also give their number. If there is no
// way, the op stays as it is, and is the last of the trace's stuck ops.
NodePtrList TraceSourceOp(Tracer& tracer, Call call);

}  // namespace expander

#endif  // EXPANDER_DRIVER_COMPOSITES_H_
