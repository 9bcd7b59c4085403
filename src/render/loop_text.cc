// The loop IR in its own words: the printer with a dialect that no compiler reads.
#include <array>
#include <string>

#include "kernel/kernel.h"
#include "render/dialect.h"
#include "render/render.h"
#include "support/strings.h"

namespace expander {
namespace {

class PlainDialect : public Dialect {
 public:
  std::string Type(const ExprType& type) override {
    if (type.is_matrix()) return Text(Dialect::Type(type), "x", type.lanes);
    return type.is_index() ? "index" : Dialect::Type(type);
  }
  std::string Number(DType dtype, uint64_t bits) override { return NumberText(dtype, bits); }
  std::string Unroll(int count) override { return Text("unroll ", count); }

  std::string Invoke(const Expr& call, const Texts& operands) override {
    Texts all = operands;
    if (call->intrinsic == Intrinsic::kReduceLanes) all.emplace_back(MetaOpStr[call->op]);
    return Dialect::Invoke(call, all);
  }

  std::string Reinterpret(const Variable& array, const ExprType& type,
                          const std::string& index) override {
    return Text(array.name, "<", Type(type), ">[", index, "]");
  }

  std::string Declare(const Variable& variable, const std::string& value) override {
    static constexpr std::array kSpaces = {"", "scratch ", "shared ", "global "};
    if (variable.is_view)
      return Text("view ", Type(variable.type), " ", variable.name, " = ", value);
    return kSpaces[static_cast<size_t>(variable.space)] + Dialect::Declare(variable, value);
  }

  std::string Source(const LoopKernel& kernel, const Launch& launch,
                     const std::string& body) override {
    std::string text = Text("grid ", launch.grid, " of ", launch.workgroup, "\n");
    for (const Expr& array : kernel.arguments) text += Declare(*array->variable, "") + "\n";
    for (const Expr& array : kernel.shared) text += Declare(*array->variable, "") + "\n";
    for (size_t i = 0; i < launch.sizes.size(); ++i)
      text += Text("size s", i, " = ", launch.sizes[i], "\n");
    return Text(text, "{\n", body, "}\n");
  }

 private:
  std::string Call(const Operation& operation) override {
    return Text(MetaOpStr[operation.op], "(", Join(operation.operands), ")");
  }
};

}  // namespace

std::string LoopText(const LoopKernel& kernel) {
  PlainDialect dialect;
  return Render(kernel, dialect).source;
}

}  // namespace expander
