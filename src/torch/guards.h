// The conditions under which PyTorch traced a program, as Python text: "L['x'].size()[0] % 2 == 0".
// It is parsed, and never run.
#ifndef EXPANDER_TORCH_GUARDS_H_
#define EXPANDER_TORCH_GUARDS_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "ir/size_rules.h"

namespace expander::torch_io {

// `shapes` are those of the inputs, by name. Nothing for a guard on anything but their sizes, such
// as a stride, or with more than integer arithmetic.
std::optional<SizeRule> ParseGuard(std::string_view text,
                                   const std::map<std::string, Dims>& shapes);

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_GUARDS_H_
