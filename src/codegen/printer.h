// The one printer behind C, GLSL and MSL: indented text, index arithmetic and size arguments.
#ifndef EXPANDER_CODEGEN_PRINTER_H_
#define EXPANDER_CODEGEN_PRINTER_H_

#include <map>
#include <string>
#include <vector>

#include "codegen/dialect.h"
#include "codegen/kernel.h"

namespace expander {

class Printer {
 public:
  // Axis k is printed as `ik`, the symbol of checked index n as `dn`, and size argument k as `sk`.
  // The source must define `floor_div`, `floor_mod`, `index_min` and `index_max` for its index
  // type.
  Printer(const Kernel& kernel, Dialect& dialect);

  template <typename... Parts>
  void Line(const Parts&... parts) {
    text_ += Text(std::string(2 * depth_, ' '), parts..., "\n");
  }
  // Prints `head {`, whatever `body` prints, and `}`.
  template <typename Body>
  void Nested(const std::string& head, const Body& body) {
    Line(head, head.empty() ? "{" : " {");
    ++depth_;
    body();
    --depth_;
    Line("}");
  }

  // Whatever does not depend on a loop index becomes a size argument, so no name from the model is
  // printed, and the host does that arithmetic.
  std::string Index(const SymInt& value);
  // The condition that every guard is at least 0.
  std::string Test(const Dims& guards);
  // Prints a further loop index of the schedule's own under `name`.
  void Name(const SymInt& symbol, std::string name) { names_[symbol.name()] = std::move(name); }

  // The expression of a `kApply`, given those of its operands.
  std::string Apply(const Instr& instr, std::vector<std::string> operands, int lanes);
  // One step of a reduction, scan or dot product: `total` combined with the operands.
  std::string Accumulate(const Instr& instr, const std::string& total,
                         std::vector<std::string> operands, int lanes);

  const std::string& text() const { return text_; }
  const Dims& sizes() const { return sizes_; }

 private:
  std::string Factor(const SymInt& value);

  const Kernel& kernel_;
  Dialect& dialect_;
  std::map<std::string, std::string> names_;
  Dims sizes_;
  std::string text_;
  size_t depth_ = 1;
};

}  // namespace expander

#endif  // EXPANDER_CODEGEN_PRINTER_H_
