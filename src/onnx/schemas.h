// What each version of a standard op takes: operands, results, their dtypes, and attributes.
#ifndef EXPANDER_ONNX_SCHEMAS_H_
#define EXPANDER_ONNX_SCHEMAS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "expander/attr.h"

namespace expander::onnx_io {

// An operand or a result.
struct Formal {
  bool Takes(DType dtype) const;

  // Formals of one variable have one dtype; 0 for none.
  char variable = 0;
  // By `DType`; the lowest bit is for what is not a tensor.
  uint64_t dtypes = 0;
  bool optional = false;
  bool variadic = false;
};

struct Schema {
  int64_t since = 0;
  std::vector<Formal> operands;
  std::vector<Formal> results;
  // With their defaults, or null.
  Attrs attrs;
};

// Oldest first. Empty for an op that is not a standard one.
const std::vector<Schema>& SchemasOf(std::string_view op);
// Null if the opset has no such op.
const Schema* SchemaOf(std::string_view op, int64_t opset);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_SCHEMAS_H_
