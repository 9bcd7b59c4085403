// A plan as files, from which another runtime can run it. docs/manifest.md has the format.
#ifndef EXPANDER_PLAN_MANIFEST_H_
#define EXPANDER_PLAN_MANIFEST_H_

#include <map>
#include <string>

#include "plan/plan.h"

namespace expander {

// Contents by name.
using EmittedFiles = std::map<std::string, std::string>;

EmittedFiles WriteManifest(const Plan& plan);

}  // namespace expander

#endif  // EXPANDER_PLAN_MANIFEST_H_
