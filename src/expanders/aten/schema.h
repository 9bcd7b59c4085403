// An op's arguments, as PyTorch declares them.
#ifndef EXPANDER_EXPANDERS_ATEN_SCHEMA_H_
#define EXPANDER_EXPANDERS_ATEN_SCHEMA_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "expander/attr.h"

namespace expander {

struct AtenParameter {
  enum class Type {
    kTensor,
    kScalar,
    kInteger,  // Also `SymInt` and `bool`.
    kFloat,
    kString,
    kDType,
    kPlacement,  // A layout, device, memory format or generator, none of which changes a value.
  };

  std::string name;
  Type type = Type::kTensor;
  bool is_list = false;
  // The 2 of `int[2]`, to which a lone number is repeated; else 0.
  size_t length = 0;
  bool takes_none = false;
  Attr fallback;
};

using AtenSchema = std::vector<AtenParameter>;

// `text` is such as "(Tensor self, *, Scalar alpha=1)".
AtenSchema ParseAtenSchema(std::string_view text);

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_ATEN_SCHEMA_H_
