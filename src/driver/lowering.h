// One source op all the way to a host: by a template if there is one, else by trace and replay.
#ifndef EXPANDER_DRIVER_LOWERING_H_
#define EXPANDER_DRIVER_LOWERING_H_

#include "driver/template_cache.h"
#include "driver/tracer.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace expander {

// Sends `host` the steps of the trace that `roots` need, and empties it.
void Flush(Tracer& tracer, const NodePtrList& roots, Emitter& host);

// `call` is as for `TraceSourceOp`, and `inputs` as for `TemplateKey`. Where the op is traced,
// `finish` is given its results before the host sees anything, and may add steps or throw.
NodePtrList LowerToHost(Tracer& tracer, TemplateCache& templates, const Call& call,
                        const NodePtrList& inputs, Emitter& host,
                        llvm::function_ref<void(NodePtrList& results)> finish = nullptr);

}  // namespace expander

#endif  // EXPANDER_DRIVER_LOWERING_H_
