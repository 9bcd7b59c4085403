#include "emitter/targets/onnx_conventions.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>

namespace expander {
namespace {

constexpr std::string_view kPrefix = "onnx.";

// The operands from `first` to `last`.
struct FixedOperands {
  std::string_view op;
  size_t first;
  size_t last;
};

// clang-format off
constexpr auto kFixedOperands = std::to_array<FixedOperands>({
    {"AffineGrid", 1, 1},    {"CenterCropPad", 1, 1}, {"Col2Im", 1, 2},  {"ConstantOfShape", 0, 0},
    {"CumProd", 1, 1},       {"CumSum", 1, 1},        {"DFT", 1, 2},     {"Dropout", 2, 2},
    {"Expand", 1, 1},        {"GatherND", 1, 1},      {"GRU", 4, 4},     {"Loop", 0, 1},
    {"LSTM", 4, 4},          {"MaxUnpool", 2, 2},     {"OneHot", 1, 1},  {"NonMaxSuppression", 2, 4},
    {"Pad", 1, 1},           {"Pad", 3, 3},           {"Reshape", 1, 1}, {"Resize", 1, 3},
    {"ReverseSequence", 1, 1}, {"RNN", 4, 4},         {"RoiAlign", 2, 2}, {"ScatterND", 1, 1},
    {"Slice", 1, 4},         {"Split", 1, 1},         {"Squeeze", 1, 1}, {"STFT", 1, 1},
    {"STFT", 3, 3},          {"Tile", 1, 1},          {"TopK", 1, 1},    {"Trilu", 1, 1},
    {"Unsqueeze", 1, 1},     {"Upsample", 1, 1},
});
// clang-format on

ShapeVector AllAxes(int64_t rank) {
  ShapeVector axes(static_cast<size_t>(rank));
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

bool IsSet(const Call& call, std::string_view name, const Attr& value) {
  const auto found = call.attrs.find(name);
  return found != call.attrs.end() && found->second == value;
}

Attr ImpliedOfWindow(const Call& call, std::string_view name, size_t spatial) {
  if (name == "strides" || name == "dilations") return ShapeVector(spatial, 1);
  if (name == "output_padding") return ShapeVector(spatial, 0);
  if (name == "pads") {
    const bool same =
        IsSet(call, "auto_pad", "SAME_UPPER") || IsSet(call, "auto_pad", "SAME_LOWER");
    // Padding that the op works out for itself has no entries to hold a condition against.
    return same ? Attr("SAME") : Attr(ShapeVector(2 * spatial, 0));
  }
  const size_t weight = call.op == "onnx.QLinearConv" ? 3 : 1;
  if (name != "kernel_shape" || weight >= call.operands.size()) return {};
  const std::optional<Dims>& shape = call.operands[weight]->type().shape;
  return shape && shape->size() > 2 ? Attr(Dims(shape->begin() + 2, shape->end())) : Attr();
}

}  // namespace

bool HasFixedDType(std::string_view op, size_t operand) {
  if (!op.starts_with(kPrefix)) return false;
  op.remove_prefix(kPrefix.size());
  if (op.starts_with("Reduce")) return operand == 1;
  return std::ranges::any_of(kFixedOperands, [&](const FixedOperands& row) {
    return row.op == op && row.first <= operand && operand <= row.last;
  });
}

bool IsOptionalResult(std::string_view op, size_t result) {
  return result > 0 && (op == "onnx.MaxPool" || op == "onnx.LayerNormalization");
}

Attr ImpliedAttr(const Call& call, std::string_view name) {
  if (!call.op.starts_with(kPrefix) || call.operands.empty() || !call.operands[0]->type().shape) {
    return {};
  }
  const std::string_view op = std::string_view(call.op).substr(kPrefix.size());
  const int64_t rank = call.operands[0]->rank();
  const bool slides = op.find("Conv") != std::string_view::npos || op.ends_with("Pool");
  if (slides && rank > 2) return ImpliedOfWindow(call, name, static_cast<size_t>(rank - 2));
  if (name == "axis" && (op.ends_with("Softmax") || op == "Hardmax")) {
    const auto opset = call.attrs.find("opset");
    return opset != call.attrs.end() && opset->second.as<int64_t>() < 13 ? 1 : -1;
  }
  if (name == "axes" && op.starts_with("Reduce")) {
    return AllAxes(IsSet(call, "noop_with_empty_axes", 1) ? 0 : rank);
  }
  if (name == "axes" && (op == "Pad" || op == "Resize")) return AllAxes(rank);
  if (name == "perm" && op == "Transpose") {
    const ShapeVector axes = AllAxes(rank);
    return ShapeVector(axes.rbegin(), axes.rend());
  }
  if (name == "steps" && op == "Slice") return 1;
  if (name == "value" && op == "Pad") return 0;
  return {};
}

}  // namespace expander
