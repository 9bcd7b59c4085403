// Programs of `torch.export` in. PyTorch itself is not needed, and nothing is ever unpickled.
#ifndef EXPANDER_TORCH_H_
#define EXPANDER_TORCH_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "expander/expander.h"

namespace expander {

// An untyped graph of `aten.*` ops, from what `torch.export.save` writes. Files of 16 MiB or more
// are mapped and the weights stay in them, so while a graph or executable lives, replace such a
// file only by a rename.
absl::StatusOr<Graph> LoadPt2(const std::string& path);
// The weights stay in `bytes`, which `owner` keeps alive.
absl::StatusOr<Graph> ParsePt2(std::string_view bytes, std::shared_ptr<const void> owner);

// A buffer that the program updates is an input, after the program's own. These are their stored
// values, by the name of the input.
std::map<std::string, Tensor> InitialState(const Graph& graph);

}  // namespace expander

#endif  // EXPANDER_TORCH_H_
