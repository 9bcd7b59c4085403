// The literals of `.xir`: sizes, types and attribute values.
#ifndef EXPANDER_IR_XIR_LITERALS_H_
#define EXPANDER_IR_XIR_LITERALS_H_

#include <cstddef>
#include <optional>
#include <string>

#include "expander/attr.h"
#include "ir/xir_lexer.h"

namespace expander {

class LiteralParser {
 public:
  explicit LiteralParser(Lexer& lexer) : lexer_(lexer) {}

  TensorType ParseType();
  Attr ParseAttr(int depth = 0);

 private:
  std::optional<DType> AcceptDType();
  std::optional<Dims> ParseShape();
  Tensor ParseTensor(DType dtype);
  void ParseElement(Tensor& tensor, int64_t i);
  bool AtFloat() const;
  double ParseFloat(bool negative, DType dtype);
  uint64_t ParseMagnitude();
  // `negative` tells that a leading minus sign has been read.
  SymInt ParseSum(int depth, bool negative = false);
  SymInt ParseProduct(int depth, bool negative);
  SymInt ParseFactor(int depth, bool negative);

  Lexer& lexer_;
  size_t unnamed_sizes_ = 0;
};

// One attribute value, alone in `text`. Throws `Error`.
Attr ParseAttrText(std::string_view text);

}  // namespace expander

#endif  // EXPANDER_IR_XIR_LITERALS_H_
