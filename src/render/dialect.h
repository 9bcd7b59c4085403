// What C-like languages spell differently. One object serves one kernel, and notes what it uses.
#ifndef EXPANDER_RENDER_DIALECT_H_
#define EXPANDER_RENDER_DIALECT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "expander/error.h"
#include "kernel/loop_ir.h"

namespace expander {

// The defaults suit C, GLSL and MSL alike, given the type names `f32`, `i64` and so on, and the
// functions `floor_div`, `floor_mod`, `index_min` and `index_max`. Size argument k is `sk`.
class Dialect {
 public:
  using Texts = std::vector<std::string>;
  // With `lanes` above 1, every operand is a vector.
  struct Operation {
    MetaOp op;
    DType result;
    // Of the last operand.
    DType dtype;
    Texts operands;
    int lanes = 1;
    // Whether the last operand is a constant other than NaN.
    bool last_is_number = false;
  };

  virtual ~Dialect() = default;

  virtual DType index_dtype() const { return DType::kI64; }
  virtual std::string Type(const ExprType& type);
  virtual std::string Number(DType dtype, uint64_t bits);
  // Of a vector or a matrix.
  virtual std::string Zero(const ExprType& type);
  virtual std::string Apply(const Operation& operation);
  virtual std::string ApplyToIndices(MetaOp op, const std::string& a, const std::string& b);
  // A `Select` by a scalar.
  virtual std::string Choose(const ExprType& type, const Texts& operands);
  // By default, a function of the intrinsic's name.
  virtual std::string Invoke(const Expr& call, const Texts& operands);
  // The bytes from `array[index]` on as a `type`, which can be assigned to.
  virtual std::string Reinterpret(const Variable& array, const ExprType& type,
                                  const std::string& index) = 0;
  // Of one element of a kernel's buffer. The second is a whole statement.
  virtual std::string Load(const Variable& buffer, const std::string& index);
  virtual std::string Store(const Variable& buffer, const std::string& index,
                            const std::string& value);
  // `value` may be empty.
  virtual std::string Declare(const Variable& variable, const std::string& value);
  // The line before a loop that is to be unrolled.
  virtual std::string Unroll(int count) = 0;
  // The whole text. `launch` has all but that.
  virtual std::string Source(const LoopKernel& kernel, const Launch& launch,
                             const std::string& body) = 0;
  // The infix operator, or null.
  static const char* SymbolOf(MetaOp op);

 protected:
  virtual std::string Convert(const ExprType& to, const std::string& value);
  // For ops that have no operator, `Bitcast` among them.
  virtual std::string Call(const Operation& operation) = 0;
};

// The one printer.
Launch Render(const LoopKernel& kernel, Dialect& dialect);

}  // namespace expander

#endif  // EXPANDER_RENDER_DIALECT_H_
