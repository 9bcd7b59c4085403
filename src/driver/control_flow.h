// `If` and `Loop`: their types, and when they are inlined or unrolled instead.
#ifndef EXPANDER_DRIVER_CONTROL_FLOW_H_
#define EXPANDER_DRIVER_CONTROL_FLOW_H_

#include <string>

#include "driver/tracer.h"

namespace expander {

// Runs the region's body in a block of its own, on arguments that depend on `facts`.
TraceBlock TraceRegion(Tracer& tracer, const std::string& name, const Region& region, Facts facts);

NodePtrList TraceIf(Tracer& tracer, Call call);
NodePtrList TraceLoop(Tracer& tracer, Call call);

}  // namespace expander

#endif  // EXPANDER_DRIVER_CONTROL_FLOW_H_
