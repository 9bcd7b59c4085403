// Per-channel scales and shifts, folded into the weights and the bias of the layer before them.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "ir/shapes.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/simplify/rules.h"
#include "support/limits.h"

namespace expander {
namespace {

using enum MetaOp;
using Channels = std::vector<double>;

// A convolution or a product with constant weights, and its constant bias.
struct Layer {
  Reading op;
  // Of the channels in the result.
  int64_t axis = 0;
  int64_t channels = 0;
  // Empty if there is none.
  Channels bias;
  bool bias_is_apart = false;
};

// x scale + shift. An empty list changes nothing.
struct Affine {
  Channels scale;
  Channels shift;
};

bool IsProduct(const Reading& op) { return op.Is(MatMul) || op.Is("Gemm"); }

// A constant that holds one number, or one for each channel when it is broadcast to the result.
std::optional<Channels> PerChannel(const Rewriter& r, ValueId id, const Layer& layer) {
  const std::optional<Tensor> tensor = r.ConstantOf(id);
  const auto rank = std::ssize(r.shape(layer.op.result()));
  if (!tensor || std::ssize(tensor->shape()) > rank) return {};
  if (tensor->size() == 1) return Channels(layer.channels, tensor->GetDouble(0));
  const int64_t axis = layer.axis - (rank - std::ssize(tensor->shape()));
  const bool fits =
      axis >= 0 && tensor->shape()[axis] == layer.channels && tensor->size() == layer.channels;
  return fits ? std::optional(tensor->ToDoubles()) : std::nullopt;
}

// A constant list with a number for each channel; `absent` for each if the operand is.
std::optional<Channels> ChannelList(const Rewriter& r, ValueId id, const Layer& layer,
                                    double absent) {
  if (id == kAbsent) return Channels(layer.channels, absent);
  const std::optional<Tensor> tensor = r.ConstantOf(id);
  if (!tensor || tensor->size() != layer.channels) return {};
  return tensor->ToDoubles();
}

std::optional<Layer> BareLayer(Rewriter& r, ValueId id) {
  const std::optional<MetaOp> hint = r.Hint(id);
  if (!r.HasSoleUse(id) || (hint && hint != MatMul && hint != Conv)) return {};
  Layer layer{r.ReadProducer(id)};
  const Reading& op = layer.op;
  const bool convolves = op.Is(Conv) || op.Is("Convolution") || op.Is("TransposedConvolution");
  if (!(convolves || IsProduct(op)) || !r.IsConstant(op.operand(1)) ||
      !IsFloat(r.graph().type(id).dtype) || (IsProduct(op) && r.shape(op.operand(1)).size() != 2)) {
    return {};
  }
  layer.axis = convolves ? 1 : std::ssize(r.shape(id)) - 1;
  layer.channels = r.shape(id)[layer.axis].constant();
  if (op.operand(2) == kAbsent) return layer;
  auto bias =
      convolves ? ChannelList(r, op.operand(2), layer, 0) : PerChannel(r, op.operand(2), layer);
  if (!bias || (op.Is("Gemm") && op.attr<double>("beta") != 1)) return {};
  layer.bias = *std::move(bias);
  return layer;
}

// Extreme constants are there for how they round or saturate, which folding would undo.
bool IsOrdinary(const Channels& numbers) {
  return std::ranges::all_of(numbers, [](double x) { return std::abs(x) < 1024; });
}

// The bias may also be an Add of its own.
std::optional<Layer> LayerOf(Rewriter& r, ValueId id) {
  if (r.Hint(id) != Add) return BareLayer(r, id);
  const std::vector<ValueId>& operands = r.counts().producer(id)->operands;
  if (!r.HasSoleUse(id) || operands.size() != 2) return {};
  const size_t data = r.IsConstant(operands[0]) ? 1 : 0;
  std::optional<Layer> layer = BareLayer(r, operands[data]);
  if (!layer || !layer->bias.empty() || !r.ReadProducer(id).Is(Add)) return {};
  auto bias = PerChannel(r, operands[1 - data], *layer);
  if (!bias || !IsOrdinary(*bias)) return {};
  layer->bias = *std::move(bias);
  layer->bias_is_apart = true;
  return layer;
}

std::optional<Affine> OfBatchNorm(const Rewriter& r, const Reading& norm, const Layer& layer) {
  const auto rank = std::ssize(r.shape(norm.result()));
  auto scale = ChannelList(r, norm.operand(1), layer, 1);
  auto shift = ChannelList(r, norm.operand(2), layer, 0);
  const auto mean = ChannelList(r, norm.operand(3), layer, 0);
  const auto variance = ChannelList(r, norm.operand(4), layer, 1);
  if (NormalizeAxis(norm.attr<int64_t>("axis"), rank) != layer.axis || !scale || !shift || !mean ||
      !variance) {
    return {};
  }
  for (int64_t i = 0; i < layer.channels; ++i) {
    (*scale)[i] /= std::sqrt((*variance)[i] + norm.attr<double>("epsilon"));
    (*shift)[i] -= (*mean)[i] * (*scale)[i];
  }
  return Affine{*std::move(scale), *std::move(shift)};
}

// What `op` does to its operand `x`.
std::optional<Affine> AffineOf(const Rewriter& r, const Reading& op, ValueId x,
                               const Layer& layer) {
  const bool first = op.operand(0) == x;
  if (op.Is("BatchNorm")) return first ? OfBatchNorm(r, op, layer) : std::nullopt;
  auto numbers = PerChannel(r, op.operand(first ? 1 : 0), layer);
  if (!numbers || (!first && (op.Is(Sub) || op.Is(Div)))) return {};
  for (double& number : *numbers) number = op.Is(Sub) ? -number : op.Is(Div) ? 1 / number : number;
  if (!IsOrdinary(*numbers)) return {};
  if (op.Is(Mul) || op.Is(Div)) return Affine{.scale = *std::move(numbers)};
  if (op.Is(Add) || op.Is(Sub)) return Affine{.shift = *std::move(numbers)};
  return {};
}

// Empty if a weight would overflow, or if small ones would lose their digits.
std::optional<Tensor> Scaled(const Tensor& weights, const Layer& layer, const Channels& scale) {
  constexpr double kLeastHalfScale = 1.0 / 256;
  const auto shrinks = [](double factor) { return std::abs(factor) < kLeastHalfScale; };
  if (weights.size() == 0 ||
      (weights.dtype() == DType::kF16 && std::ranges::any_of(scale, shrinks))) {
    return {};
  }
  const Reading& op = layer.op;
  const ShapeVector& shape = weights.shape();
  const bool by_column =
      op.Is("TransposedConvolution") || (IsProduct(op) && !op.attr<bool>("transpose_b"));
  const int64_t row = weights.size() / shape[0];
  const int64_t rows_per_group = shape[0] / (by_column ? layer.channels / shape[1] : 1);
  Tensor scaled = Tensor::Uninitialized(weights.dtype(), shape);
  for (int64_t i = 0; i < weights.size(); ++i) {
    const int64_t channel =
        by_column ? i / row / rows_per_group * shape[1] + i % row / (row / shape[1]) : i / row;
    scaled.SetDouble(i, weights.GetDouble(i) * scale[channel]);
    if (!std::isfinite(scaled.GetDouble(i))) return {};
  }
  return scaled;
}

// The layer's own node where it has the operands in their canonical places, so that it keeps its
// name and attributes.
ValueId Rebuilt(Rewriter& r, const Reading& op, const std::vector<ValueId>& operands) {
  if (op.node->operands == op.operands) {
    const ValueId like = r.EmitLike(*op.node, operands);
    const Reading found = r.ReadProducer(like);
    if (found && found.operands == operands && found.canonical->attrs == op.canonical->attrs) {
      return like;
    }
  }
  return r.Emit(op.canonical->op, operands, op.canonical->attrs);
}

bool ReplaceByLayer(Rewriter& r, ValueId result, const Layer& layer, ValueId weights) {
  const Reading& op = layer.op;
  const auto replace = [&](ValueId by) { return r.Replace(result, by, When::kFewerNodes); };
  std::vector<ValueId> operands = {op.operand(0), weights};
  if (layer.bias.empty()) return replace(Rebuilt(r, op, operands));

  const Tensor bias =
      Tensor::FromDoubles(r.graph().type(result).dtype, {layer.channels}, layer.bias);
  if (!std::ranges::all_of(bias.ToDoubles(), [](double x) { return std::isfinite(x); }))
    return false;
  const std::vector<ValueId> with_bias = {op.operand(0), weights, r.Constant(bias)};
  if (!op.canonical->meta) {
    return (!op.Is("Gemm") || op.attr<double>("beta") == 1) && replace(Rebuilt(r, op, with_bias));
  }
  const auto rank = std::ssize(r.shape(result));
  if (op.Is(MatMul) && rank == 2 && replace(r.Emit("Gemm", with_bias, op.canonical->attrs))) {
    return true;
  }
  if (!layer.bias_is_apart) return false;
  ShapeVector shape(rank - layer.axis, 1);
  shape.front() = layer.channels;
  return replace(r.Emit("Add", {Rebuilt(r, op, operands), r.Constant(bias.Reshaped(shape))}));
}

}  // namespace

bool FoldIntoWeights(Rewriter& r, const Operation& node) {
  const std::optional<MetaOp> hint = r.Hint(node.results.front());
  const auto is_data = [&](ValueId id) { return id != kAbsent && !r.IsConstant(id); };
  if ((hint && hint != Add && hint != Sub && hint != Mul && hint != Div) ||
      node.operands.size() < 2 || std::ranges::count_if(node.operands, is_data) != 1) {
    return false;
  }
  const ValueId x = *std::ranges::find_if(node.operands, is_data);
  std::optional<Layer> layer = LayerOf(r, x);
  const Reading op = layer ? r.Read(node) : Reading();
  const std::optional<Affine> affine = op ? AffineOf(r, op, x, *layer) : std::nullopt;
  if (!affine) return false;

  ValueId weights = layer->op.operand(1);
  if (!affine->scale.empty()) {
    const Tensor old = *r.ConstantOf(weights);
    if (r.counts().uses(weights) > 1 && old.size() > kMaxFoldedElements) return false;
    const std::optional<Tensor> scaled = Scaled(old, *layer, affine->scale);
    if (!scaled) return false;
    weights = r.Constant(*scaled);
  }
  for (auto [bias, factor] : llvm::zip(layer->bias, affine->scale)) bias *= factor;
  if (!affine->shift.empty()) layer->bias.resize(layer->channels);
  for (auto [bias, shift] : llvm::zip(layer->bias, affine->shift)) bias += shift;
  return ReplaceByLayer(r, op.result(), *layer, weights);
}

bool FoldPadIntoConv(Rewriter& r, const Operation& node) {
  if (node.operands.empty() || r.Hint(node.operands.front()) != Pad) return false;
  const Reading conv = r.Read(node);
  if (!conv.Is(Conv) && !conv.Is("Convolution")) return false;
  const Reading pad = r.ReadProducer(conv.operand(0));
  const std::optional<Tensor> value = r.ConstantOf(pad.operand(1));
  if (!pad.Is(Pad) || !value || value->GetDouble(0) != 0) return false;
  Attrs attrs = conv.canonical->attrs;
  for (const std::string side : {"before", "after"}) {
    const auto added = pad.attr<Dims>(side);
    auto own = conv.attr<Dims>("pads_" + side);
    own.resize(added.size() - 2, SymInt(own.front()));
    if (added[0] != 0 || added[1] != 0) return false;
    for (auto [sum, more] : llvm::zip(own, llvm::drop_begin(added, 2))) {
      if (sum.min() < 0 || more.min() < 0) return false;
      sum = sum + more;
    }
    attrs["pads_" + side] = own;
  }
  std::vector<ValueId> operands = conv.operands;
  operands.front() = pad.operand(0);
  return r.Replace(conv.result(), r.Emit(conv.canonical->op, operands, attrs), When::kFewerNodes);
}

}  // namespace expander
