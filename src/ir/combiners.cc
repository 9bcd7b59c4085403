#include "ir/combiners.h"

#include <limits>
#include <string>

namespace expander {

MetaOp CombinerOf(MetaOp op, const Attrs& attrs) {
  const auto found = attrs.find("combine");
  const std::string name = found != attrs.end() ? found->second.as<std::string>() : "";
  if (op == MetaOp::ReduceProd || name == "mul") return MetaOp::Mul;
  if (op == MetaOp::ReduceMax || name == "max") return MetaOp::Maximum;
  if (op == MetaOp::ReduceMin || name == "min") return MetaOp::Minimum;
  return name == "assign" ? MetaOp::Assign : MetaOp::Add;
}

Tensor IdentityOf(MetaOp combiner, DType dtype) {
  if (combiner == MetaOp::Add || combiner == MetaOp::Mul) {
    return Tensor::FromInts(dtype, {}, {combiner == MetaOp::Mul ? 1 : 0});
  }
  // Integers saturate.
  const double infinity = std::numeric_limits<double>::infinity();
  return Tensor::FromDoubles(dtype, {}, {combiner == MetaOp::Maximum ? -infinity : infinity});
}

}  // namespace expander
