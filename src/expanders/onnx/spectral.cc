// ONNX's signal ops.
#include <cmath>
#include <string_view>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

SymInt ExtentIn(const IrBuilder* ib, size_t operand, std::string_view name) {
  return ExtentsIn(ib, ib->input(operand), name, 1).front();
}

DType OutputType(const IrBuilder* ib) {
  const auto dtype = ib->attr<DType>("output_datatype");
  Require(IsFloat(dtype) || IsInteger(dtype), "output_datatype must name a number type, but is ",
          ib->attr("output_datatype"));
  return dtype;
}

REG_EXPANDER_FUNC("onnx.DFT")
    .Takes("input, dft_length?, axis?; axis=1, inverse=0, onesided=0")
    .SetBody(BODYFUNC(ib) {
      Attrs attrs = PassOn(ib, {"inverse", "onesided"});
      if (ib->has_input(1)) attrs["length"] = ExtentIn(ib, 1, "dft_length");
      if (Opset(ib) < 20) attrs["axis"] = ib->attr("axis");
      if (ib->has_input(2)) attrs["axis"] = Attr(ib->ConstantIn(ib->input(2))).as<int64_t>();
      return ib->Emit("Dft", {ib->input(0)}, attrs);
    });

REG_EXPANDER_FUNC("onnx.STFT")
    .Takes("signal, frame_step, window?, frame_length?; onesided=1")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      // Exporters leave out the last axis of a real signal.
      const auto signal =
          ib->input(0)->rank() == 2 ? ib->Unsqueeze(ib->input(0), -1) : ib->input(0);
      RequireRank(signal, "a signal", 3);
      const SymInt length = ib->has_input(2)   ? ib->input(2)->dim(0)
                            : ib->has_input(3) ? ExtentIn(ib, 3, "frame_length")
                                               : signal->dim(1);
      const auto step = Attr(ib->ConstantIn(ib->input(1))).as<int64_t>();
      auto frames = ib->Unfold(signal, 1, length, step, 1);
      if (ib->has_input(2)) {
        const SymInt stated = ib->has_input(3) ? ExtentIn(ib, 3, "frame_length") : length;
        const auto window = WithShape(ib, ib->input(2), "a window", {stated});
        frames = frames * ib->Reshape(window, {length, 1});
      }
      return ib->Emit("Dft", {frames}, PassOn(ib, {"onesided"}));
    });

NodePtrList Window(const IrBuilder* ib, const std::vector<double>& coefficients) {
  return ib->Emit("CosineWindow", {},
                  {{"size", ExtentIn(ib, 0, "size")},
                   {"coefficients", coefficients},
                   {"periodic", ib->attr<bool>("periodic")},
                   {"dtype", OutputType(ib)}});
}

constexpr const char* kWindowSignature = "size; periodic=1, output_datatype=1";
REG_EXPANDER_FUNC("onnx.HannWindow").Takes(kWindowSignature).SetBody(BODYFUNC(ib) {
  return Window(ib, {0.5, -0.5});
});
REG_EXPANDER_FUNC("onnx.HammingWindow")
    .Takes("size; periodic=1, output_datatype=1, alpha=0.54, beta=0.46")
    .SetBody(BODYFUNC(ib) {
      if (Opset(ib) >= 29)
        return Window(ib, {ib->attr<double>("alpha"), -ib->attr<double>("beta")});
      return Window(ib, {25.0 / 46, -21.0 / 46});
    });
REG_EXPANDER_FUNC("onnx.BlackmanWindow").Takes(kWindowSignature).SetBody(BODYFUNC(ib) {
  return Window(ib, {0.42, -0.5, 0.08});
});

// The edges are evenly spaced in log(700 + hertz). They are rounded down to whole bins, so they are
// worked out here in double, whatever the target can compute.
REG_EXPANDER_FUNC("onnx.MelWeightMatrix")
    .Takes(
        "num_mel_bins, dft_length, sample_rate, lower_edge_hertz, upper_edge_hertz; "
        "output_datatype=1")
    .SetBody(BODYFUNC(ib) {
      const auto number = [&](size_t i) { return Attr(ib->ConstantIn(ib->input(i))).as<double>(); };
      const double rate = number(2);
      const double low = number(3);
      const double high = number(4);
      Require(rate > 0 && low >= 0 && high >= low, "cannot make bands from ", low, " to ", high,
              " Hz at a sample rate of ", rate);
      const int64_t length = ib->StaticSize(ExtentIn(ib, 1, "dft_length"));
      constexpr int64_t kMaxBands = 1 << 20;
      const int64_t bands = ib->StaticSize(ExtentIn(ib, 0, "num_mel_bins"));
      Require(bands <= kMaxBands, "num_mel_bins is ", bands, ", past the limit of ", kMaxBands);
      Tensor edges(DType::kF32, {bands + 2});
      for (int64_t i = 0; i < edges.size(); ++i) {
        const double share = static_cast<double>(i) / static_cast<double>(edges.size());
        const double hertz = (700 + low) * std::pow((700 + high) / (700 + low), share) - 700;
        edges.SetDouble(i, std::floor((static_cast<double>(length) + 1) * hertz / rate));
      }
      const auto filters =
          ib->Apply("TriangularFilters", {ib->Value(edges)}, {{"bins", length / 2 + 1}});
      return {ib->Cast(filters, OutputType(ib))};
    });

}  // namespace
}  // namespace expander
