// Random numbers as pure functions of a key: element i of a draw is a hash of key + i.
//
// The hash is Widynski's counter-based generator Squares (arXiv:2004.06278). It needs only sums,
// products and divisions of u64, so it also reaches a target that has no bit operations.
#include <cmath>
#include <cstdint>
#include <numbers>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

// The high half is that of Squares' four rounds. A fifth round is added to the low one.
NodePtr Hashed(const IrBuilder* ib, const NodePtr& counter) {
  // Odd, with no zero digit and none repeated within a half, as the generator asks.
  constexpr int64_t kMultiplier = 0x548c9decbce65297;
  constexpr int64_t kHalf = int64_t{1} << 32;
  const auto swapped = [](const NodePtr& x) { return x / kHalf + x * kHalf; };
  const NodePtr y = ib->Cast(counter, DType::kU64) * kMultiplier;
  const NodePtr z = y + kMultiplier;
  NodePtr x = swapped(y * y + y);
  x = swapped(x * x + z);
  x = swapped(x * x + y);
  const NodePtr fourth = x * x + z;
  x = swapped(fourth);
  return fourth + (x * x + y) / kHalf;
}

NodePtr AsWord(const IrBuilder* ib, const NodePtr& x) {
  Require(IsInteger(x->dtype()), "a key is made of integers, but found ", x->type());
  return ib->Cast(AsScalar(ib, x, "a key"), DType::kU64);
}

// A key for each list of integers. Lists that differ give unrelated draws.
REG_EXPANDER_FUNC("RandomKey").Takes("first, rest...").SetBody(BODYFUNC(ib) {
  NodePtr key = ib->Scalar(0, DType::kU64);
  for (const NodePtr& part : ib->inputs()) key = Hashed(ib, key + AsWord(ib, part));
  return {key};
});

NodePtr RandomWords(const IrBuilder* ib, const SymInt& count) {
  return Hashed(ib, AsWord(ib, ib->input(0)) + ib->Cast(ib->Iota(count), DType::kU64));
}

DType FloatResult(const IrBuilder* ib) {
  const auto dtype = ib->attr<DType>("dtype");
  Require(IsFloat(dtype) && !IsStorageOnly(dtype), "cannot draw random numbers of ", dtype);
  return dtype;
}

int SignificandBits(DType dtype) {
  if (BitWidth(dtype) == 16) return dtype == DType::kF16 ? 11 : 8;
  return dtype == DType::kF32 ? 24 : 53;
}

// In [0, 1), with no more bits than the dtype holds, so that none rounds up to 1.
REG_EXPANDER_FUNC("RandomUniform").Takes("key; shape, dtype=f32").SetBody(BODYFUNC(ib) {
  const auto shape = ib->attr<Dims>("shape");
  const DType dtype = FloatResult(ib);
  const int bits = SignificandBits(dtype);
  const NodePtr steps = RandomWords(ib, Product(shape)) / (int64_t{1} << (64 - bits));
  const NodePtr share = ib->Cast(steps, WorkingFloat(dtype)) * std::ldexp(1.0, -bits);
  return {ib->Reshape(ib->Cast(share, dtype), shape)};
});

// Of mean 0 and variance 1, by the Box-Muller transform.
REG_EXPANDER_FUNC("RandomNormal").Takes("key; shape, dtype=f32").SetBody(BODYFUNC(ib) {
  const DType dtype = FloatResult(ib);
  const auto uniform = [&](int64_t stream) {
    const NodePtr key = ib->Apply("RandomKey", {ib->input(0), ib->Scalar(stream, DType::kI64)});
    return ib->Apply("RandomUniform", {key},
                     PassOn(ib, {"shape"}, {{"dtype", WorkingFloat(dtype)}}));
  };
  const NodePtr radius = ib->Sqrt(-2 * ib->Log(1 - uniform(0)));
  return {ib->Cast(radius * ib->Cos(2 * std::numbers::pi * uniform(1)), dtype)};
});

// True with the probability `p`.
REG_EXPANDER_FUNC("RandomBernoulli").Takes("key, p").SetBody(BODYFUNC(ib) {
  const NodePtr p = ib->Cast(ib->input(1), WorkingFloat(ib->input(1)->dtype()));
  return {ib->Apply("RandomUniform", {ib->input(0)},
                    {{"shape", p->shape()}, {"dtype", p->dtype()}}) < p};
});

// Zeroes the share `ratio` of x, and scales the rest to keep the mean. Also gives what it kept.
REG_EXPANDER_FUNC("RandomDropout").Takes("key, x, ratio").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(1);
  const NodePtr ratio = ib->Cast(ib->input(2), WorkingFloat(x->dtype()));
  const NodePtr kept =
      ~ib->Apply("RandomBernoulli", {ib->input(0), ib->BroadcastTo(ratio, x->shape())});
  const NodePtr scaled = ib->Cast(x, ratio->dtype()) * ib->Select(ratio < 1, 1 / (1 - ratio), 0);
  return {ib->Cast(scaled * ib->Cast(kept, ratio->dtype()), x->dtype()), kept};
});

// The i64 values 0 to `size` - 1, shuffled. Among 64-bit draws, a tie is too rare to matter.
REG_EXPANDER_FUNC("RandomPermutation").Takes("key; size").SetBody(BODYFUNC(ib) {
  return {ib->ArgSort(RandomWords(ib, ib->attr<SymInt>("size")), 0, false)};
});

// For each row of `logits`, `count` classes as i64: each is where a uniform draw falls among the
// running totals of the weights.
REG_EXPANDER_FUNC("RandomCategorical").Takes("key, logits; count").SetBody(BODYFUNC(ib) {
  RequireRank(ib->input(1), "logits", 2);
  const NodePtr logits = ib->Cast(ib->input(1), WorkingFloat(ib->input(1)->dtype()));
  const NodePtr totals =
      ib->Unsqueeze(ib->Cumulate(ib->Exp(logits - ib->ReduceMax(logits, 1, true)), 1, "add"), 1);
  const Dims shape = {logits->dim(0), ib->attr<SymInt>("count"), 1};
  const NodePtr share =
      ib->Apply("RandomUniform", {ib->input(0)}, {{"shape", shape}, {"dtype", logits->dtype()}});
  const NodePtr passed = totals <= share * ib->ReduceMax(totals, 2, true);
  return {ib->ReduceSum(ib->Cast(passed, DType::kI64), 2, false)};
});

}  // namespace
}  // namespace expander
