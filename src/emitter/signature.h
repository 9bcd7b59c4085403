// The operands and attributes that an op takes, parsed from the text given to `Takes`.
#ifndef EXPANDER_EMITTER_SIGNATURE_H_
#define EXPANDER_EMITTER_SIGNATURE_H_

#include <cstddef>
#include <string>
#include <vector>

#include "expander/emitter.h"

namespace expander {

class Signature {
 public:
  // Throws `Error` if `text` is malformed.
  explicit Signature(std::string text);

  // Checks `call`, fills in its defaults, and pads it with absent operands from `emitter`.
  void Complete(Call& call, Emitter& emitter) const;

  // Those before a variadic one.
  std::vector<std::string> operand_names() const { return NamesOf(operands_); }
  std::vector<std::string> attribute_names() const { return NamesOf(attrs_); }
  bool is_variadic() const { return variadic_; }

 private:
  struct Entry {
    std::string name;
    bool optional = false;
    Attr fallback;
  };

  static std::vector<std::string> NamesOf(const std::vector<Entry>& entries);

  std::string text_;
  // Without a variadic one.
  std::vector<Entry> operands_;
  bool variadic_ = false;
  // Required operands that follow the variadic one.
  size_t trailing_ = 0;
  std::vector<Entry> attrs_;
};

}  // namespace expander

#endif  // EXPANDER_EMITTER_SIGNATURE_H_
