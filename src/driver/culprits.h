// Puts an error inside a body in the terms of the op that the user wrote.
#ifndef EXPANDER_DRIVER_CULPRITS_H_
#define EXPANDER_DRIVER_CULPRITS_H_

#include <span>
#include <string>

#include "driver/trace.h"

namespace expander {

// A line such as "it comes from LayerNorm's scale: f32[7]", with the operands of `outer` from which
// `steps` computed those of `inner`. Empty if there is none.
std::string Culprits(const Call& inner, const Call& outer, std::span<const Step> steps);

}  // namespace expander

#endif  // EXPANDER_DRIVER_CULPRITS_H_
