// What the reader of target files needs to know of the built-in targets.
#ifndef EXPANDER_EMITTER_TARGETS_BUILT_IN_TARGETS_H_
#define EXPANDER_EMITTER_TARGETS_BUILT_IN_TARGETS_H_

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "expander/target.h"

namespace expander {

// The text of a built-in target that is a file in `files/`.
std::optional<std::string_view> EmbeddedTargetFile(std::string_view name);

// Whether `name` is that of a built-in target, or is a bare word and no file lies at `as_file`.
bool MeansBuiltInTarget(const std::string& name, const std::filesystem::path& as_file);

}  // namespace expander

#endif  // EXPANDER_EMITTER_TARGETS_BUILT_IN_TARGETS_H_
