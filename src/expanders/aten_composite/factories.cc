// PyTorch's ops that make tensors, or convert them.
#include <string>
#include <utility>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// ---- One value throughout. What PyTorch leaves unset is 0. ----

#define EXPANDER_OPTIONS ", *, " ATEN_TENSOR_OPTIONS ")"
#define EXPANDER_LIKE "(Tensor self, *, " ATEN_TENSOR_OPTIONS ", MemoryFormat? memory_format=None)"

AtenBody FullOf(double value) { return ForwardTo("aten.full.default", {{"fill_value", value}}); }
AtenBody FullLike(int value) {
  return ForwardTo("aten.full_like.default", {{"fill_value", value}});
}

// A null `value` takes the argument.
AtenBody NewFull(Attr value) {
  return [value = std::move(value)](const AtenBuilder* ib) {
    AtenArguments changes = {{"dtype", ib->DTypeOr(ib->self()->dtype())}};
    if (value) changes["fill_value"] = value;
    return ib->Forward("aten.full.default", changes);
  };
}

REG_ATEN("zeros(SymInt[] size" EXPANDER_OPTIONS).SetBody(FullOf(0));
REG_ATEN("ones(SymInt[] size" EXPANDER_OPTIONS).SetBody(FullOf(1));
REG_ATEN("empty_permuted(SymInt[] size, int[] physical_layout" EXPANDER_OPTIONS).SetBody(FullOf(0));
REG_ATEN("zeros_like" EXPANDER_LIKE).SetBody(FullLike(0));
REG_ATEN("ones_like" EXPANDER_LIKE).SetBody(FullLike(1));
REG_ATEN("empty_like" EXPANDER_LIKE).SetBody(FullLike(0));
REG_ATEN("zero(Tensor self)").SetBody(FullLike(0));
REG_ATEN("new_zeros(Tensor self, SymInt[] size" EXPANDER_OPTIONS).SetBody(NewFull(0));
REG_ATEN("new_ones(Tensor self, SymInt[] size" EXPANDER_OPTIONS).SetBody(NewFull(1));
REG_ATEN("new_empty(Tensor self, SymInt[] size" EXPANDER_OPTIONS).SetBody(NewFull(0));
REG_ATEN("new_empty_strided(Tensor self, SymInt[] size, SymInt[] stride" EXPANDER_OPTIONS)
    .SetBody(NewFull(0));
REG_ATEN("new_full(Tensor self, SymInt[] size, Scalar fill_value" EXPANDER_OPTIONS)
    .SetBody(NewFull({}));

REG_ATEN("fill.Tensor(Tensor self, Tensor value)").SetBody(ATEN_BODY(ib) {
  return {ib->BroadcastTo(AsScalar(ib, ib->As("value", ib->self()->dtype()), "the value"),
                          ib->self()->shape())};
});

// ---- Draws ----

AtenBody DrawnLike(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) {
    return ib->Forward(
        op, {{"size", ib->self()->shape()}, {"dtype", ib->DTypeOr(ib->self()->dtype())}});
  };
}

REG_ATEN("rand_like" EXPANDER_LIKE).Draws().SetBody(DrawnLike("aten.rand.default"));
REG_ATEN("randn_like" EXPANDER_LIKE).Draws().SetBody(DrawnLike("aten.randn.default"));

REG_ATEN("uniform(Tensor self, float from=0, float to=1, *, Generator? generator=None)")
    .Draws()
    .SetBody(ATEN_BODY(ib) {
      const auto from = ib->attr<double>("from");
      return {from +
              (ib->attr<double>("to") - from) * ib->Forward("aten.rand_like.default").front()};
    });

REG_ATEN("normal_functional(Tensor self, float mean=0, float std=1, *, Generator? generator=None)")
    .Draws()
    .SetBody(ATEN_BODY(ib) {
      const auto draws = ib->Forward("aten.randn_like.default").front();
      return {ib->attr<double>("mean") + ib->attr<double>("std") * draws};
    });

NodePtrList Tossed(const AtenBuilder* ib) {
  const auto& x = ib->self();
  const auto p = ib->BroadcastTo(ib->As(ib->has("p") ? "p" : "self", DType::kF32), x->shape());
  return {ib->Cast(ib->Apply("RandomBernoulli", {ib->random_key(), p}), x->dtype())};
}

REG_ATEN("bernoulli(Tensor self, *, Generator? generator=None)").Draws().SetBody(Tossed);
REG_ATEN("bernoulli.p(Tensor self, float p, *, Generator? generator=None)").Draws().SetBody(Tossed);

// ---- Ranges ----

REG_ATEN("arange(Scalar end" EXPANDER_OPTIONS)
    .SetBody(ForwardTo("aten.arange.start_step", {{"start", 0}}));
REG_ATEN("arange.start(Scalar start, Scalar end" EXPANDER_OPTIONS)
    .SetBody(ForwardTo("aten.arange.start_step"));

// Each half counts from its own end, so both ends are exact. Integers have whole ends.
REG_ATEN("linspace(Scalar start, Scalar end, int steps" EXPANDER_OPTIONS).SetBody(ATEN_BODY(ib) {
  const DType dtype = ib->DTypeOr(DType::kF32);
  const DType real = IsFloat(dtype) ? WorkingFloat(dtype) : DType::kF64;
  const auto start = ib->Cast(ib->As("start", dtype), real);
  const auto end = ib->Cast(ib->As("end", dtype), real);
  const auto steps = ib->attr<SymInt>("steps");
  const auto step = (end - start) / Max(steps - 1, 1);
  const auto i = ib->Iota(steps);
  const auto values = ib->Select(i < Max(FloorDiv(steps, 2), 1), start + step * ib->Cast(i, real),
                                 end - step * ib->Cast(steps - 1 - i, real));
  return {ib->Cast(values, dtype)};
});

NodePtrList HannWindow(const AtenBuilder* ib) {
  const Attrs attrs = {{"size", ib->attr("window_length")},
                       {"coefficients", std::vector{0.5, -0.5}},
                       {"dtype", ib->DTypeOr(DType::kF32)}};
  return ib->Emit("CosineWindow", {}, PassOn(ib, {"periodic"}, attrs));
}

REG_ATEN("hann_window(int window_length" EXPANDER_OPTIONS).SetBody(HannWindow);
REG_ATEN("hann_window.periodic(int window_length, bool periodic" EXPANDER_OPTIONS)
    .SetBody(HannWindow);

NodePtrList IdentityMatrix(const AtenBuilder* ib) {
  const auto rows = ib->Iota(ib->attr<SymInt>("n"));
  const auto columns = ib->has("m") ? ib->Iota(ib->attr<SymInt>("m")) : rows;
  return {ib->Cast(ib->Equal(ib->Unsqueeze(rows, 1), columns), ib->DTypeOr(DType::kF32))};
}

REG_ATEN("eye(SymInt n" EXPANDER_OPTIONS).SetBody(IdentityMatrix);
REG_ATEN("eye.m(SymInt n, SymInt m" EXPANDER_OPTIONS).SetBody(IdentityMatrix);

#undef EXPANDER_OPTIONS
#undef EXPANDER_LIKE

// ---- Conversions. A graph has neither devices nor layouts, and never needs a copy. ----

NodePtrList ConvertedAsAsked(const AtenBuilder* ib) {
  const DType dtype = ib->has("other") ? ib->tensor("other")->dtype() : ib->self()->dtype();
  return ib->Forward("aten._to_copy.default", {{"dtype", ib->DTypeOr(dtype)}});
}

#define EXPANDER_COPYING \
  ", bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None)"

REG_ATEN("to.dtype(Tensor self, ScalarType dtype" EXPANDER_COPYING).SetBody(ConvertedAsAsked);
REG_ATEN("to.device(Tensor self, Device device, ScalarType dtype" EXPANDER_COPYING)
    .SetBody(ConvertedAsAsked);
REG_ATEN("to.dtype_layout(Tensor self, *, " ATEN_TENSOR_OPTIONS EXPANDER_COPYING)
    .SetBody(ConvertedAsAsked);
REG_ATEN("to.other(Tensor self, Tensor other" EXPANDER_COPYING).SetBody(ConvertedAsAsked);
REG_ATEN("type_as(Tensor self, Tensor other)").SetBody(ConvertedAsAsked);

#undef EXPANDER_COPYING

NodePtrList Unchanged(const AtenBuilder* ib) { return {ib->self()}; }

REG_ATEN("contiguous(Tensor self, *, MemoryFormat memory_format=0)").SetBody(Unchanged);
REG_ATEN("conj(Tensor self)").SetBody(Unchanged);
REG_ATEN("real(Tensor self)").SetBody(Unchanged);
REG_ATEN("detach(Tensor self)").SetBody(Unchanged);
REG_ATEN("lift_fresh(Tensor self)").SetBody(Unchanged);
REG_ATEN("lift_fresh_copy(Tensor self)").SetBody(Unchanged);
REG_ATEN("positive(Tensor self)").SetBody(Unchanged);
REG_ATEN("resolve_conj(Tensor self)").SetBody(Unchanged);
REG_ATEN("resolve_neg(Tensor self)").SetBody(Unchanged);

REG_ATEN("item(Tensor self)").SetBody(ForwardTo("aten._local_scalar_dense.default"));

REG_ATEN("view.dtype(Tensor self, ScalarType dtype)").SetBody(ATEN_BODY(ib) {
  const auto dtype = ib->attr<DType>("dtype");
  if (ByteSize(dtype) != ByteSize(ib->self()->dtype()))
    return ib->Decline("a view as a dtype of another width is not supported");
  if (dtype == DType::kBool || ib->self()->dtype() == DType::kBool) return {ib->As("self", dtype)};
  return {ib->Bitcast(ib->self(), dtype)};
});

}  // namespace
}  // namespace expander
