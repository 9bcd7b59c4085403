// Core ATen's reductions, scans and sorts.
#include <cstdint>
#include <string>
#include <utility>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// `op` over the argument "dim", for which None and [] mean every axis.
NodePtr ReducedBy(const AtenBuilder* ib, const std::string& op, const NodePtr& x,
                  Attrs attrs = {}) {
  attrs["axis"] = ib->has("dim") ? ib->attr<ShapeVector>("dim") : ShapeVector();
  attrs["keepdims"] = x->rank() > 0 && ib->has("keepdim") && ib->attr<bool>("keepdim");
  return ib->Apply(op, {AtLeastVector(ib, x)}, std::move(attrs));
}

// ---- Sums, products and moments ----

// Integers and bools are totalled as i64.
DType TotalDType(const AtenBuilder* ib) {
  return ib->DTypeOr(IsFloat(ib->self()->dtype()) ? ib->self()->dtype() : DType::kI64);
}

AtenBody Totalling(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) -> NodePtrList {
    const DType dtype = TotalDType(ib);
    return {
        ib->Cast(ReducedBy(ib, op, ib->Cast(ib->As("self", dtype), NumberDType(dtype))), dtype)};
  };
}

REG_ATEN("sum.dim_IntList(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None)")
    .SetBody(Totalling("ReduceSum"));
REG_ATEN("prod(Tensor self, *, ScalarType? dtype=None)").SetBody(Totalling("ReduceProd"));
REG_ATEN("prod.dim_int(Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None)")
    .SetBody(Totalling("ReduceProd"));

REG_ATEN("cumsum(Tensor self, int dim, *, ScalarType? dtype=None)").SetBody(ATEN_BODY(ib) {
  const DType dtype = TotalDType(ib);
  const auto terms = ib->Cast(ib->As("self", dtype), WideDType(NumberDType(dtype)));
  const auto sums = ib->Cumulate(AtLeastVector(ib, terms), ib->attr<int64_t>("dim"), "add");
  return {ib->Reshape(ib->Cast(sums, dtype), terms->shape())};
});

NodePtrList Averaging(const AtenBuilder* ib) {
  const DType dtype = ib->DTypeOr(ib->self()->dtype());
  Require(IsFloat(dtype), "expected a float operand or dtype, but found ", dtype);
  const auto terms = ib->As("self", dtype == ib->self()->dtype() ? dtype : WideDType(dtype));
  return {ib->Cast(ReducedBy(ib, "ReduceMean", terms), dtype)};
}

REG_ATEN("mean(Tensor self, *, ScalarType? dtype=None)").SetBody(Averaging);
REG_ATEN("mean.dim(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None)")
    .SetBody(Averaging);

REG_ATEN(
    "var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False)")
    .SetBody(ATEN_BODY(ib) {
      const Attr correction = ib->has("correction") ? ib->number("correction") : 1;
      return {ReducedBy(ib, "Variance", ib->self(), {{"correction", correction}})};
    });

REG_ATEN("var.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False)")
    .SetBody(ATEN_BODY(ib) {
      return {
          ReducedBy(ib, "Variance", ib->self(), {{"correction", ib->attr<int64_t>("unbiased")}})};
    });

// ---- Extremes ----

NodePtr Comparable(const AtenBuilder* ib) {
  return ib->As("self", NumberDType(ib->self()->dtype()));
}

NodePtr ExtremeBy(const AtenBuilder* ib, const std::string& op) {
  const auto x = AtLeastVector(ib, ib->self());
  for (const int64_t axis : NormalizeAxes(ib->attr<ShapeVector>("dim"), x->rank())) {
    Require(x->dim(axis) != 0, "axis ", axis, " of ", x->type(), " is empty");
  }
  return ib->Cast(ReducedBy(ib, op, Comparable(ib)), x->dtype());
}

// Without "dim", the position counts through all elements.
NodePtr PositionBy(const AtenBuilder* ib, const std::string& op) {
  const auto& x = ib->self();
  if (ib->has("dim")) return ReducedBy(ib, op, x);
  const auto position = ib->Apply(op, {Flattened(ib, x)}, {{"axis", 0}});
  return ib->Reshape(position, Dims(ib->attr<bool>("keepdim") ? x->rank() : 0, 1));
}

REG_ATEN("amax(Tensor self, int[1] dim=[], bool keepdim=False)").SetBody(ATEN_BODY(ib) {
  return {ExtremeBy(ib, "ReduceMax")};
});

REG_ATEN("amin(Tensor self, int[1] dim=[], bool keepdim=False)").SetBody(ATEN_BODY(ib) {
  return {ExtremeBy(ib, "ReduceMin")};
});

REG_ATEN("argmax(Tensor self, int? dim=None, bool keepdim=False)").SetBody(ATEN_BODY(ib) {
  return {PositionBy(ib, "ArgMax")};
});

REG_ATEN("argmin(Tensor self, int? dim=None, bool keepdim=False)").SetBody(ATEN_BODY(ib) {
  return {PositionBy(ib, "ArgMin")};
});

REG_ATEN("max.dim(Tensor self, int dim, bool keepdim=False)").SetBody(ATEN_BODY(ib) {
  return {ExtremeBy(ib, "ReduceMax"), PositionBy(ib, "ArgMax")};
});

REG_ATEN("min.dim(Tensor self, int dim, bool keepdim=False)").SetBody(ATEN_BODY(ib) {
  return {ExtremeBy(ib, "ReduceMin"), PositionBy(ib, "ArgMin")};
});

// Here alone [] means no axis. u8 stays u8.
NodePtrList AnyTrue(const AtenBuilder* ib) {
  NodePtr truth = ib->As("self", DType::kBool);
  if (ib->attr("dim") != Attr(ShapeVector()))
    truth = ReducedBy(ib, "ReduceMax", ib->Cast(truth, DType::kI32)) > 0;
  return {ib->self()->dtype() == DType::kU8 ? ib->Cast(truth, DType::kU8) : truth};
}

REG_ATEN("any(Tensor self)").SetBody(AnyTrue);
REG_ATEN("any.dim(Tensor self, int dim, bool keepdim=False)").SetBody(AnyTrue);
REG_ATEN("any.dims(Tensor self, int[]? dim=None, bool keepdim=False)").SetBody(AnyTrue);

// ---- Sorts. They are stable, which PyTorch allows but does not promise. ----

NodePtrList Leading(const AtenBuilder* ib, const SymInt& count, bool largest) {
  const auto& x = ib->self();
  NodePtrList top = ib->Emit("TopK", {AtLeastVector(ib, Comparable(ib))},
                             {{"k", count}, {"axis", ib->attr("dim")}, {"largest", largest}});
  top[0] = ib->Cast(top[0], x->dtype());
  if (x->rank() > 0) return top;
  return {ib->Reshape(top[0], Dims{}), ib->Reshape(top[1], Dims{})};
}

REG_ATEN("sort(Tensor self, int dim=-1, bool descending=False)").SetBody(ATEN_BODY(ib) {
  const SymInt count = AtLeastVector(ib, ib->self())->dim(ib->attr<int64_t>("dim"));
  return Leading(ib, count, ib->attr<bool>("descending"));
});

REG_ATEN("topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True)")
    .SetBody(ATEN_BODY(ib) {
      return Leading(ib, ib->attr<SymInt>("k"), ib->attr<bool>("largest"));
    });

}  // namespace
}  // namespace expander
