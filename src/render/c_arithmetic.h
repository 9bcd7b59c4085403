// The types and the arithmetic of C with the vector extensions of GCC and Clang. The source
// includes no header, which would take longer to compile than the kernel, and defines only what it
// uses.
#ifndef EXPANDER_RENDER_C_ARITHMETIC_H_
#define EXPANDER_RENDER_C_ARITHMETIC_H_

#include <set>
#include <string>

#include "llvm/ADT/STLFunctionalExtras.h"
#include "plan/machine.h"
#include "render/dialect.h"

namespace expander {

// A vector of bools has an i32 of 0 or -1 in each lane, and an f16 is its bits.
class CArithmetic : public Dialect {
 public:
  explicit CArithmetic(const InstructionSet& isa) : isa_(isa) {}

  std::string Type(const ExprType& type) override;
  std::string Zero(const ExprType& type) override { return Text("(", Type(type), "){0}"); }
  std::string Apply(const Operation& operation) override;

 protected:
  std::string Convert(const ExprType& to, const std::string& value) override;
  std::string Splat(const ExprType& type, const std::string& scalar);
  // `(type){item(0), item(1), ...}`.
  std::string LaneList(const ExprType& type, llvm::function_ref<std::string(int)> item);
  // Adds `text` to the prelude, unless `name` is there.
  void Define(const std::string& name, llvm::function_ref<std::string()> text);
  // A call of `name`. `rest` gives the function's parameters and body.
  std::string Function(const std::string& result, const std::string& name, const Texts& operands,
                       llvm::function_ref<std::string()> rest);
  // The definitions that the text so far needs.
  std::string Prelude() const;

  const InstructionSet& isa_;

 private:
  std::string Call(const Operation& operation) override;
  std::string ScalarBody(const Operation& operation);
  std::string VectorBody(const Operation& operation);
  std::string X86Body(const Operation& operation);
  std::string NeonBody(const Operation& operation);
  std::string StorageCast(const ExprType& to, const ExprType& from, const std::string& value);

  std::set<std::string> defined_;
  std::string definitions_;
};

}  // namespace expander

#endif  // EXPANDER_RENDER_C_ARITHMETIC_H_
