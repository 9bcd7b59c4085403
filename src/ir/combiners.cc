#include "ir/combiners.h"

#include <array>
#include <limits>
#include <string>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "support/strings.h"

namespace expander {

MetaOp CombinerNamed(std::string_view name) {
  using enum MetaOp;
  static constexpr auto kCombiners = std::to_array<std::pair<std::string_view, MetaOp>>(
      {{"assign", Assign}, {"add", Add}, {"mul", Mul}, {"max", Maximum}, {"min", Minimum}});
  for (const auto& [known, combiner] : kCombiners) {
    if (name == known) return combiner;
  }
  Fail("combine must be one of ", Join(llvm::make_first_range(kCombiners)), ", but is ", name);
}

MetaOp CombinerOf(MetaOp op, const Attrs& attrs) {
  if (op == MetaOp::ReduceProd) return MetaOp::Mul;
  if (op == MetaOp::ReduceMax) return MetaOp::Maximum;
  if (op == MetaOp::ReduceMin) return MetaOp::Minimum;
  const auto found = attrs.find("combine");
  return found != attrs.end() ? CombinerNamed(found->second.as<std::string>()) : MetaOp::Add;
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
