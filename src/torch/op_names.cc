#include "torch/op_names.h"

#include <map>

#include "expander/error.h"
#include "expander/registry.h"

namespace expander::torch_io {
namespace {

constexpr std::string_view kAtenPrefix = "aten.";

// Those whose names do not follow from a rule.
std::optional<std::string> IrregularCounterpart(std::string_view op) {
  static const std::map<std::string_view, std::string_view> kCounterparts = {
      {"bernoulli_.float", "bernoulli.p"},
      {"floor_divide_.Tensor", "floor_divide.default"},
      {"normal_.default", "normal_functional.default"},
      {"pow_.Scalar", "pow.Tensor_Scalar"},
      {"pow_.Tensor", "pow.Tensor_Tensor"},
      {"transpose_.default", "transpose.int"},
      {"div.out_mode", "div.Tensor_mode"},
      {"mean.out", "mean.dim"},
      {"sum.IntList_out", "sum.dim_IntList"}};
  const auto found = kCounterparts.find(op.substr(kAtenPrefix.size()));
  if (found == kCounterparts.end()) return std::nullopt;
  return Text(kAtenPrefix, found->second);
}

std::string_view OverloadOf(std::string_view op) { return op.substr(op.rfind('.') + 1); }

}  // namespace

std::string_view AtenNameOf(std::string_view op) {
  if (!op.starts_with(kAtenPrefix)) return {};
  op.remove_prefix(kAtenPrefix.size());
  return op.substr(0, op.find('.'));
}

std::optional<std::string> WithoutInPlace(std::string_view op) {
  const std::string_view name = AtenNameOf(op);
  if (name.starts_with("__i")) return Text(kAtenPrefix, "__", name.substr(3), ".", OverloadOf(op));
  if (!name.ends_with('_') || name.ends_with("__")) return std::nullopt;
  return IrregularCounterpart(op).value_or(
      Text(kAtenPrefix, name.substr(0, name.size() - 1), ".", OverloadOf(op)));
}

std::optional<std::string> WithoutOut(std::string_view op) {
  if (AtenNameOf(op).empty()) return std::nullopt;
  if (std::optional<std::string> counterpart = IrregularCounterpart(op)) return counterpart;
  const std::string_view overload = OverloadOf(op);
  for (const std::string_view candidate :
       {overload.substr(0, overload.rfind("_out")), {"default"}, {"Tensor"}}) {
    std::string counterpart = Text(kAtenPrefix, AtenNameOf(op), ".", candidate);
    if (candidate != overload && IrBuilderRegistry::Instance().HasOp(counterpart))
      return counterpart;
  }
  return std::nullopt;
}

}  // namespace expander::torch_io
