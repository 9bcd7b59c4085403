// Which template serves which op. An expansion is a function of the op, its attributes, what is
// known of its operands, and the elements of those constants that were read.
#ifndef EXPANDER_DRIVER_TEMPLATE_CACHE_H_
#define EXPANDER_DRIVER_TEMPLATE_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "driver/expansion_template.h"

namespace expander {

// All but the elements of constants.
class TemplateKey {
 public:
  // `inputs` are the operands, and any other values that sizes are read from. Nothing, for an op
  // that no template can serve.
  static std::optional<TemplateKey> Of(const Call& call, const NodePtrList& inputs,
                                       const SymbolTable& symbols);

  size_t hash() const { return hash_; }
  friend bool operator==(const TemplateKey&, const TemplateKey&) = default;

 private:
  struct Input {
    TensorType type;
    std::string format;
    std::optional<std::vector<Fraction>> symbolic;
    bool is_constant = false;
    bool computed = false;
    // The first input that is the same node.
    size_t first = 0;
    // A bit for each axis from which a symbol is read.
    uint64_t source_axes = 0;
    Facts facts = 0;

    friend bool operator==(const Input&, const Input&) = default;
  };

  size_t hash_ = 0;
  // The op, and the expanders that made the source node.
  std::string chain_;
  Attrs attrs_;
  size_t num_operands_ = 0;
  size_t num_results_ = 0;
  std::vector<Input> inputs_;
};

class TemplateCache {
 public:
  // Null if there is none.
  std::shared_ptr<ExpansionTemplate> Find(const TemplateKey& key, const NodePtrList& inputs);
  // The inputs tell which of them the expansion has read.
  void Add(TemplateKey key, const NodePtrList& inputs, ExpansionTemplate made);

 private:
  using Contents = std::vector<Attr>;
  struct Hash {
    size_t operator()(const TemplateKey& key) const { return key.hash(); }
    size_t operator()(const Contents& contents) const;
  };
  // The templates of one key.
  struct Family {
    // The positions of the constants that any of them depends on.
    std::vector<size_t> read;
    std::unordered_map<Contents, std::shared_ptr<ExpansionTemplate>, Hash> by_contents;

    Contents ContentsOf(const NodePtrList& inputs) const;
  };

  std::unordered_map<TemplateKey, Family, Hash> families_;
  size_t steps_ = 0;
  uint64_t registry_version_ = 0;
};

}  // namespace expander

#endif  // EXPANDER_DRIVER_TEMPLATE_CACHE_H_
