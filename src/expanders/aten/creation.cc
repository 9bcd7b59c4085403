// Core ATen's ops that make a tensor from numbers, or a number from a tensor.
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "expanders/aten/builder.h"

namespace expander {
namespace {

// ---- Filling ----

NodePtrList FilledWith(const AtenBuilder* ib, std::string_view name, const Dims& shape,
                       DType default_dtype) {
  return {ib->BroadcastTo(ib->Fitted(name, ib->DTypeOr(default_dtype)), shape)};
}

REG_ATEN("full(SymInt[] size, Scalar fill_value, *, " ATEN_TENSOR_OPTIONS ")")
    .SetBody(ATEN_BODY(ib) {
      return FilledWith(ib, "fill_value", ib->attr<Dims>("size"), ib->ResultDType({"fill_value"}));
    });

REG_ATEN("full_like(Tensor self, Scalar fill_value, *, " ATEN_TENSOR_OPTIONS
         ", MemoryFormat? memory_format=None)")
    .SetBody(ATEN_BODY(ib) {
      return FilledWith(ib, "fill_value", ib->self()->shape(), ib->self()->dtype());
    });

REG_ATEN("fill.Scalar(Tensor self, Scalar value)").SetBody(ATEN_BODY(ib) {
  return FilledWith(ib, "value", ib->self()->shape(), ib->self()->dtype());
});

REG_ATEN("scalar_tensor(Scalar s, *, " ATEN_TENSOR_OPTIONS ")").SetBody(ATEN_BODY(ib) {
  return FilledWith(ib, "s", {}, DType::kF32);
});

NodePtrList Zeroed(const AtenBuilder* ib) {
  return {ib->Full(ib->attr<Dims>("size"), 0, ib->DTypeOr(DType::kF32))};
}

REG_ATEN("empty.memory_format(SymInt[] size, *, " ATEN_TENSOR_OPTIONS
         ", MemoryFormat? memory_format=None)")
    .SetBody(Zeroed);
REG_ATEN("empty_strided(SymInt[] size, SymInt[] stride, *, " ATEN_TENSOR_OPTIONS ")")
    .SetBody(Zeroed);

// ---- Ranges ----

constexpr char kStepRule[] =
    "step must lead from start to end in a finite number of steps, but is ";

NodePtr IntegerRange(const IrBuilder* ib, const SymInt& start, const SymInt& end, int64_t step) {
  const SymInt distance = step > 0 ? end - start : start - end;
  Require(step != 0 && distance.max() >= 0, kStepRule, step);
  return ib->Iota(CeilDiv(Max(distance, 0), step > 0 ? SymInt(step) : -SymInt(step))) * step +
         start;
}

// PyTorch computes in f64, which some devices lack, so the parts that f32 drops are added back.
// For an integer dtype it truncates the start and the step, though not to count the steps.
NodePtr RealRange(const IrBuilder* ib, double start, double end, double step, DType dtype) {
  const double steps = (end - start) / step;
  Require(steps >= 0 && steps < 0x1p62 && std::isfinite(step), kStepRule, step);
  const auto counter = ib->Iota(static_cast<int64_t>(std::ceil(steps)));
  if (!IsFloat(dtype)) return counter * std::trunc(step) + std::trunc(start);
  const auto i = ib->Cast(counter, WorkingFloat(dtype));
  if (dtype == DType::kF64) return i * step + start;
  const auto dropped = [](double value) { return value - static_cast<float>(value); };
  return ib->Fma(i, step, start) + ib->Fma(i, dropped(step), dropped(start));
}

// A whole float counts as an integer here, so that a symbolic end stays symbolic beside it.
bool IsWhole(const Attr& number) {
  if (number.kind() != Attr::Kind::kFloat) return true;
  const auto value = number.as<double>();
  return value == std::trunc(value) && std::abs(value) < 0x1p53;
}

REG_ATEN("arange.start_step(Scalar start, Scalar end, Scalar step=1, *, " ATEN_TENSOR_OPTIONS ")")
    .SetBody(ATEN_BODY(ib) {
      const Attr start = ib->number("start");
      const Attr end = ib->number("end");
      const Attr step = ib->number("step");
      const bool real = IsFloat(ib->ResultDType({"start", "end", "step"}));
      const DType dtype = ib->DTypeOr(real ? DType::kF32 : DType::kI64);
      if (IsWhole(start) && IsWhole(end) && IsWhole(step)) {
        const int64_t stride = ib->StaticSize(step.as<SymInt>());
        return {ib->Cast(IntegerRange(ib, start.as<SymInt>(), end.as<SymInt>(), stride), dtype)};
      }
      const auto value = [&](const Attr& number) {
        return number.kind() == Attr::Kind::kFloat
                   ? number.as<double>()
                   : static_cast<double>(ib->StaticSize(number.as<SymInt>()));
      };

      return {ib->Cast(RealRange(ib, value(start), value(end), value(step), dtype), dtype)};
    });

// ---- Random numbers. They have PyTorch's distributions, but not its generator. ----

AtenBody Drawing(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) {
    return ib->Emit(op, {ib->random_key()},
                    {{"shape", ib->attr("size")}, {"dtype", ib->DTypeOr(DType::kF32)}});
  };
}

REG_ATEN("rand(SymInt[] size, *, " ATEN_TENSOR_OPTIONS ")")
    .Draws()
    .SetBody(Drawing("RandomUniform"));
REG_ATEN("randn(SymInt[] size, *, " ATEN_TENSOR_OPTIONS ")")
    .Draws()
    .SetBody(Drawing("RandomNormal"));

REG_ATEN(
    "randperm(SymInt n, *, ScalarType? dtype=4, Layout? layout=None, Device? device=None, "
    "bool? pin_memory=None)")
    .Draws()
    .SetBody(ATEN_BODY(ib) {
      const auto order =
          ib->Apply("RandomPermutation", {ib->random_key()}, {{"size", ib->attr("n")}});
      return {ib->Cast(order, ib->DTypeOr(DType::kI64))};
    });

REG_ATEN("native_dropout(Tensor input, float p, bool? train)").Draws().SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  const auto p = ib->attr<double>("p");
  Require(0 <= p && p <= 1, "p must lie between 0 and 1, but is ", p);
  if (p == 0 || ib->Is("train", 0)) return {x, ib->Full(x->shape(), true, DType::kBool)};
  RequireFloat(x);
  return ib->Emit("RandomDropout", {ib->random_key(), x, ib->Scalar(p, WorkingFloat(x->dtype()))});
});

// ---- Python numbers. Every tensor is contiguous, and starts its own storage. ----

NodePtrList SizeResult(const IrBuilder* ib, const SymInt& size) {
  return {ib->Scalar(size, DType::kI64)};
}

REG_ATEN("sym_size.int(Tensor self, int dim)").SetBody(ATEN_BODY(ib) {
  return SizeResult(ib, ib->self()->dim(ib->attr<int64_t>("dim")));
});

REG_ATEN("sym_numel(Tensor self)").SetBody(ATEN_BODY(ib) {
  return SizeResult(ib, Product(ib->self()->shape()));
});

REG_ATEN("sym_stride.int(Tensor self, int dim)").SetBody(ATEN_BODY(ib) {
  const int64_t axis = NormalizeAxis(ib->attr<int64_t>("dim"), ib->self()->rank());
  SymInt stride = 1;
  for (const SymInt& size : DimsFrom(ib->self(), axis + 1)) stride = stride * Max(size, 1);
  return SizeResult(ib, stride);
});

REG_ATEN("sym_storage_offset(Tensor self)").SetBody(ATEN_BODY(ib) { return SizeResult(ib, 0); });

REG_ATEN("sym_is_contiguous(Tensor self, MemoryFormat memory_format=0)").SetBody(ATEN_BODY(ib) {
  return {ib->Scalar(true, DType::kBool)};
});

REG_ATEN("_local_scalar_dense(Tensor self)").SetBody(ATEN_BODY(ib) {
  const auto x = AsScalar(ib, ib->self(), "self");
  if (x->dtype() == DType::kBool) return {x};
  return {ib->Cast(x, IsFloat(x->dtype()) ? DType::kF64 : DType::kI64)};
});

}  // namespace
}  // namespace expander
