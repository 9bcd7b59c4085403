// PyTorch's reductions, scans and searches above Core ATen.
#include <string>
#include <utility>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// ---- Other names ----

REG_ATEN("sum(Tensor self, *, ScalarType? dtype=None)").SetBody(ForwardTo("aten.sum.dim_IntList"));
REG_ATEN("max(Tensor self)").SetBody(ForwardTo("aten.amax.default"));
REG_ATEN("min(Tensor self)").SetBody(ForwardTo("aten.amin.default"));

REG_ATEN("aminmax(Tensor self, *, int? dim=None, bool keepdim=False)").SetBody(ATEN_BODY(ib) {
  return {ib->Forward("aten.amin.default").front(), ib->Forward("aten.amax.default").front()};
});

// Like `any`, these give u8 for u8.
AtenBody NoneFails(std::string any) {
  return [any = std::move(any)](const AtenBuilder* ib) -> NodePtrList {
    const auto holds = ~ib->Forward(any, {{"self", ~ib->As("self", DType::kBool)}}).front();
    return {ib->self()->dtype() == DType::kU8 ? ib->Cast(holds, DType::kU8) : holds};
  };
}

REG_ATEN("all(Tensor self)").SetBody(NoneFails("aten.any.default"));
REG_ATEN("all.dim(Tensor self, int dim, bool keepdim=False)").SetBody(NoneFails("aten.any.dim"));
REG_ATEN("all.dims(Tensor self, int[]? dim=None, bool keepdim=False)")
    .SetBody(NoneFails("aten.any.dims"));

REG_ATEN("_is_all_true(Tensor self)").SetBody(NoneFails("aten.any.default"));
REG_ATEN("_is_any_true(Tensor self)").SetBody(ForwardTo("aten.any.default"));

NodePtrList CountOfNonZeros(const AtenBuilder* ib) {
  return ib->Forward("aten.sum.dim_IntList", {{"self", ib->As("self", DType::kBool)}});
}

REG_ATEN("count_nonzero(Tensor self, int? dim=None)").SetBody(CountOfNonZeros);
REG_ATEN("count_nonzero.dim_IntList(Tensor self, int[] dim)").SetBody(CountOfNonZeros);

// ---- Spread ----

enum class Spread { kVariance, kDeviation };

AtenBody SpreadOf(Spread spread, bool with_mean) {
  return [=](const AtenBuilder* ib) {
    const DType dtype = ib->self()->dtype();
    AtenArguments changes = {{"self", ib->As("self", WideDType(dtype))}};
    if (ib->has("unbiased")) changes["correction"] = ib->attr<bool>("unbiased") ? 1 : 0;
    const auto variance = ib->Forward("aten.var.correction", changes).front();
    NodePtrList results = {
        ib->Cast(spread == Spread::kVariance ? variance : ib->Sqrt(variance), dtype)};
    if (with_mean) results.push_back(ib->Forward("aten.mean.dim").front());
    return results;
  };
}

#define EXPANDER_OVER_ALL "(Tensor self, bool unbiased=True)"
#define EXPANDER_OVER_DIM ".dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False)"
#define EXPANDER_CORRECTED \
  ".correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False)"

REG_ATEN("var" EXPANDER_OVER_ALL).SetBody(SpreadOf(Spread::kVariance, false));
REG_ATEN("std" EXPANDER_OVER_ALL).SetBody(SpreadOf(Spread::kDeviation, false));
REG_ATEN("std" EXPANDER_OVER_DIM).SetBody(SpreadOf(Spread::kDeviation, false));
REG_ATEN("std" EXPANDER_CORRECTED).SetBody(SpreadOf(Spread::kDeviation, false));
REG_ATEN("var_mean" EXPANDER_OVER_ALL).SetBody(SpreadOf(Spread::kVariance, true));
REG_ATEN("var_mean" EXPANDER_OVER_DIM).SetBody(SpreadOf(Spread::kVariance, true));
REG_ATEN("var_mean" EXPANDER_CORRECTED).SetBody(SpreadOf(Spread::kVariance, true));
REG_ATEN("std_mean" EXPANDER_OVER_ALL).SetBody(SpreadOf(Spread::kDeviation, true));
REG_ATEN("std_mean" EXPANDER_OVER_DIM).SetBody(SpreadOf(Spread::kDeviation, true));
REG_ATEN("std_mean" EXPANDER_CORRECTED).SetBody(SpreadOf(Spread::kDeviation, true));

#undef EXPANDER_OVER_ALL
#undef EXPANDER_OVER_DIM
#undef EXPANDER_CORRECTED

// ---- Norms ----

NodePtr ReducedByDim(const AtenBuilder* ib, const std::string& op, const NodePtr& x,
                     Attrs attrs = {}) {
  attrs["axis"] = ib->has("dim") ? ib->attr<ShapeVector>("dim") : ShapeVector();
  attrs["keepdims"] = ib->attr<bool>("keepdim") && x->rank() > 0;
  return ib->Apply(op, {AtLeastVector(ib, x)}, attrs);
}

REG_ATEN("logsumexp(Tensor self, int[1] dim, bool keepdim=False)").SetBody(ATEN_BODY(ib) {
  return {ReducedByDim(ib, "ReduceLogSumExp", ib->As("self", RealDType(ib->self()->dtype())))};
});

// A negative order is a positive one of the reciprocals.
REG_ATEN(
    "linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, *, "
    "ScalarType? dtype=None)")
    .SetBody(ATEN_BODY(ib) {
      const DType dtype = ib->DTypeOr(ib->self()->dtype());
      const auto x = ib->As("self", dtype);
      RequireFloat(x);
      const auto p = ib->number("ord").as<double>();
      if (p == 0) return {ReducedByDim(ib, "ReduceSum", ib->Cast(ib->NotEqual(x, 0), dtype))};
      if (p == 2) return {ReducedByDim(ib, "ReduceL2", x)};
      if (p == kInfinity) return {ReducedByDim(ib, "ReduceMax", ib->Abs(x))};
      if (p == -kInfinity) return {ReducedByDim(ib, "ReduceMin", ib->Abs(x))};
      if (p > 0) return {ReducedByDim(ib, "LpNorm", x, {{"p", p}})};
      const auto reciprocals = ib->Reciprocal(ib->Cast(x, WideDType(dtype)));
      return {
          ib->Cast(ib->Reciprocal(ReducedByDim(ib, "LpNorm", reciprocals, {{"p", -p}})), dtype)};
    });

NodePtrList NormOfOrderP(const AtenBuilder* ib) {
  return ib->Forward("aten.linalg_vector_norm.default", {{"ord", ib->argument("p")}});
}

REG_ATEN("norm.Scalar(Tensor self, Scalar p=2)").SetBody(NormOfOrderP);
REG_ATEN("norm.ScalarOpt_dim(Tensor self, Scalar? p, int[1] dim, bool keepdim=False)")
    .SetBody(NormOfOrderP);

REG_ATEN(
    "linalg_norm(Tensor self, Scalar? ord=None, int[1]? dim=None, bool keepdim=False, *, "
    "ScalarType? dtype=None)")
    .SetBody(ATEN_BODY(ib) {
      const size_t axes =
          ib->has("dim") ? ib->attr<ShapeVector>("dim").size() : ib->self()->shape().size();
      if (ib->has("ord") && axes != 1) return ib->Decline("norms of matrices are not supported");
      return ib->Forward("aten.linalg_vector_norm.default");
    });

REG_ATEN("cdist(Tensor x1, Tensor x2, float p=2, int? compute_mode=None)")
    .SetBody(ForwardTo("aten._cdist_forward.default"));

// ---- Along an axis ----

REG_ATEN("cumprod(Tensor self, int dim, *, ScalarType? dtype=None)").SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  const DType dtype = ib->DTypeOr(IsFloat(x->dtype()) ? x->dtype() : DType::kI64);
  const auto factors = ib->Cast(AtLeastVector(ib, ib->Cast(x, dtype)), WideDType(dtype));
  const auto products = ib->Cumulate(factors, ib->attr<int64_t>("dim"), "mul");
  return {ib->Reshape(ib->Cast(products, dtype), x->shape())};
});

REG_ATEN("diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None)")
    .SetBody(ATEN_BODY(ib) {
      const auto order = ib->attr<int64_t>("n");
      Require(order >= 0, "n must not be negative, but is ", order);
      if (order == 0) return {ib->self()};
      NodePtrList parts;
      for (const char* name : {"prepend", "self", "append"}) {
        if (ib->has(name)) parts.push_back(ib->tensor(name));
      }
      NodePtr x = ib->Forward("aten.cat.default", {{"tensors", parts}}).front();
      const auto dim = ib->attr<int64_t>("dim");
      for (int64_t i = 0; i < order && x->dim(dim) != 0; ++i) {
        const auto later = ib->Slice(x, dim, 1, x->dim(dim));
        const auto earlier = ib->Slice(x, dim, 0, later->dim(dim));
        const auto aligned = WithSize(ib, earlier, dim, later->dim(dim));
        x = x->dtype() == DType::kBool ? ib->NotEqual(later, aligned) : later - aligned;
      }
      return {x};
    });

// ---- Counts ----

NodePtr Tallied(const IrBuilder* ib, const NodePtr& bins, const NodePtr& weights,
                const SymInt& count) {
  return ib->TensorScatterAdd(ib->Full({count}, 0, weights->dtype()), ib->Unsqueeze(bins, 1),
                              ib->BroadcastTo(weights, bins->shape()));
}

REG_ATEN("bincount(Tensor self, Tensor? weights=None, SymInt minlength=0)").SetBody(ATEN_BODY(ib) {
  RequireRank(ib->self(), "self", 1);
  const auto bins = ib->Apply("RequireNonNegativeIndex", {ib->As("self", DType::kI64)});
  const SymInt seen = ib->SizesIn(ib->Maximum(ib->ReduceMax(bins, 0, true), -1) + 1).front();
  auto weights = ib->Scalar(1, DType::kI64);
  if (ib->has("weights"))
    weights = ib->As("weights", ib->input(1)->dtype() == DType::kF32 ? DType::kF32 : DType::kF64);
  return {Tallied(ib, bins, weights, Max(seen, ib->attr<SymInt>("minlength")))};
});

// Equal bounds stand for the range of the data, and an empty range is widened by 1 each way.
REG_ATEN("histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0)").SetBody(ATEN_BODY(ib) {
  const int64_t count = PositiveAttr(ib, "bins");
  const DType real = WorkingFloat(ib->self()->dtype());
  const auto x = Flattened(ib, ib->As("self", real));
  auto low = ib->As("min", real);
  auto high = ib->As("max", real);
  if (ib->number("min").as<double>() == ib->number("max").as<double>()) {
    const auto margin =
        ib->Cast(ib->Equal(ib->ReduceMin(x, 0, false), ib->ReduceMax(x, 0, false)), real);
    low = ib->ReduceMin(x, 0, false) - margin;
    high = ib->ReduceMax(x, 0, false) + margin;
  }
  const auto inside = (x >= low) & (x <= high);
  const auto bins = ib->Cast(ib->Select(inside, (x - low) * count / (high - low), 0), DType::kI64);
  return {ib->Cast(Tallied(ib, ib->Minimum(bins, count - 1), ib->Cast(inside, real), count),
                   ib->self()->dtype())};
});

// The results that are not asked for are empty.
REG_ATEN(
    "_unique2(Tensor self, bool sorted=True, bool return_inverse=False, bool return_counts=False)")
    .SetBody(ATEN_BODY(ib) {
      const NodePtrList unique = ib->Emit("Unique", {Flattened(ib, ib->self())});
      const auto nothing = ib->Full({0}, 0, DType::kI64);
      const bool counts = ib->attr<bool>("return_counts");
      const bool inverse = counts || ib->attr<bool>("return_inverse");
      return {unique[0], inverse ? ib->Reshape(unique[2], ib->self()->shape()) : nothing,
              counts ? unique[3] : nothing};
    });

// ---- Order. Every sort is stable. ----

NodePtrList SortingOrder(const AtenBuilder* ib) {
  return {ib->Forward("aten.sort.default").back()};
}

REG_ATEN("sort.stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False)")
    .SetBody(ForwardTo("aten.sort.default"));
REG_ATEN("argsort(Tensor self, int dim=-1, bool descending=False)").SetBody(SortingOrder);
REG_ATEN("argsort.stable(Tensor self, *, bool stable, int dim=-1, bool descending=False)")
    .SetBody(SortingOrder);

// The order of the sequence does not matter to a count, so `sorter` has no effect.
NodePtrList PlacesAmong(const AtenBuilder* ib, std::string_view sequence) {
  const DType dtype = ib->ResultDType({sequence, "self"});
  const bool right = ib->attr<bool>("right") ||
                     (ib->has("side") && ChoiceOf(ib, "side", {"left", "right"}) == "right");
  const auto places = ib->Apply("SearchSorted", {ib->As(sequence, dtype), ib->As("self", dtype)},
                                {{"right", right}});
  return {ib->attr<bool>("out_int32") ? ib->Cast(places, DType::kI32) : places};
}

REG_ATEN(
    "bucketize.Tensor(Tensor self, Tensor boundaries, *, bool out_int32=False, bool right=False)")
    .SetBody(ATEN_BODY(ib) { return PlacesAmong(ib, "boundaries"); });

REG_ATEN(
    "searchsorted.Tensor(Tensor sorted_sequence, Tensor self, *, bool out_int32=False, "
    "bool right=False, str? side=None, Tensor? sorter=None)")
    .SetBody(ATEN_BODY(ib) { return PlacesAmong(ib, "sorted_sequence"); });

REG_ATEN(
    "isin.Tensor_Tensor(Tensor elements, Tensor test_elements, *, bool assume_unique=False, "
    "bool invert=False)")
    .SetBody(ATEN_BODY(ib) {
      const DType dtype = ib->ResultDType({"elements", "test_elements"});
      const auto matches = ib->Equal(ib->Unsqueeze(ib->As("elements", dtype), -1),
                                     Flattened(ib, ib->As("test_elements", dtype)));
      const auto found = ib->Forward("aten.any.dim", {{"self", matches}, {"dim", -1}}).front();
      return {ib->attr<bool>("invert") ? ~found : found};
    });

}  // namespace
}  // namespace expander
