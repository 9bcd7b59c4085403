// How a C-like language spells the kernel IR's types, constants and element-wise ops.
#ifndef EXPANDER_CODEGEN_DIALECT_H_
#define EXPANDER_CODEGEN_DIALECT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "codegen/kernel.h"

namespace expander {

// The defaults suit scalars in C, GLSL and MSL alike, given the type names `f32`, `i64` and so on.
class Dialect {
 public:
  // The spelling of one operation. With `lanes` above 1, every operand is a vector.
  struct Operation {
    MetaOp op;
    DType result;
    // Of the last operand.
    DType dtype;
    std::vector<std::string> operands;
    int lanes = 1;
    bool to_half = false;
    // Whether the last operand is a constant other than NaN.
    bool last_is_number = false;
  };

  virtual ~Dialect() = default;

  virtual std::string Type(DType dtype, int lanes);
  virtual std::string Literal(DType dtype, uint64_t bits);
  virtual std::string Apply(const Operation& operation);
  // A vector with `scalar` in every lane.
  virtual std::string Splat(DType dtype, int lanes, const std::string& scalar);

 protected:
  virtual std::string Convert(DType to, int lanes, const std::string& value);
  // For ops that have no operator, `Bitcast` and the rounding to f16 among them.
  virtual std::string Call(const Operation& operation) = 0;
  // The infix operator, or null.
  static const char* SymbolOf(MetaOp op);
};

}  // namespace expander

#endif  // EXPANDER_CODEGEN_DIALECT_H_
