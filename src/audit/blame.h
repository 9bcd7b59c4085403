// Finds the node that is at fault for an error.
#ifndef EXPANDER_AUDIT_BLAME_H_
#define EXPANDER_AUDIT_BLAME_H_

#include <cstddef>

#include "expander/audit.h"

namespace expander {

// Fills in `lost_in` and `shows_in`. `graph` is `Retypable`, and `finding` is about its `output`.
void Blame(const Graph& graph, size_t output, Backend backend, const CompileOptions& options,
           AuditFinding& finding);

}  // namespace expander

#endif  // EXPANDER_AUDIT_BLAME_H_
