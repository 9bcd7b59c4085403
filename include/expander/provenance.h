#ifndef EXPANDER_PROVENANCE_H_
#define EXPANDER_PROVENANCE_H_

#include <memory>
#include <string>

namespace expander {

// Where a node came from: the source node's name at the root, then one link per expander.
struct Provenance {
  std::string step;
  std::shared_ptr<const Provenance> parent;

  const std::string& source() const { return parent ? parent->source() : step; }
  // Such as "/encoder/Gelu > onnx.Gelu > Gelu".
  std::string ToString() const { return parent ? parent->ToString() + " > " + step : step; }
};

}  // namespace expander

#endif  // EXPANDER_PROVENANCE_H_
