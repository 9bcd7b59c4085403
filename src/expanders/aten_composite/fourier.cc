// PyTorch's Fourier transforms. A complex tensor is one of floats with a last axis of 2.
#include <cstdint>
#include <string>

#include "expanders/aten/builder.h"
#include "expanders/support/arguments.h"

namespace expander {
namespace {

NodePtrList Paired(const AtenBuilder* ib, const NodePtr& real, const NodePtr& imaginary) {
  const NodePtrList parts =
      ib->Forward("aten.broadcast_tensors.default", {{"tensors", NodePtrList{real, imaginary}}});
  return ib->Forward("aten.stack.default", {{"tensors", parts}, {"dim", -1}});
}

REG_ATEN("complex(Tensor real, Tensor imag)").SetBody(ATEN_BODY(ib) {
  return Paired(ib, ib->input(0), ib->input(1));
});

REG_ATEN("polar(Tensor abs, Tensor angle)").SetBody(ATEN_BODY(ib) {
  return Paired(ib, ib->input(0) * ib->Cos(ib->input(1)), ib->input(0) * ib->Sin(ib->input(1)));
});

// Of a real signal, the last of the axes has half of its spectrum.
AtenBody Transform(bool real_signal, bool inverse) {
  return [=](const AtenBuilder* ib) -> NodePtrList {
    const auto given = ib->As("self", RealDType(ib->self()->dtype()));
    NodePtr y = real_signal && !inverse ? ib->Unsqueeze(given, -1) : ComplexOperand(ib, given);
    const int64_t rank = y->rank() - 1;
    const char* length_name = ib->has("n") ? "n" : "s";
    Dims lengths = ib->has(length_name) ? ib->attr<Dims>(length_name) : Dims();
    const ShapeVector axes =
        ib->has("dim") ? ib->attr<ShapeVector>("dim")
                       : AxesBetween(lengths.empty() ? 0 : rank - std::ssize(lengths), rank);
    if (lengths.empty()) lengths.resize(axes.size(), -1);
    Require(lengths.size() == axes.size(), "expected a length for each of the axes ", axes);

    SymInt count = 1;
    for (size_t step = 0; step < axes.size(); ++step) {
      const size_t i = inverse ? step : axes.size() - 1 - step;
      const int64_t axis = NormalizeAxis(axes[i], rank);
      const bool onesided = real_signal && i + 1 == axes.size();
      const SymInt natural = onesided && inverse ? 2 * (y->dim(axis) - 1) : y->dim(axis);
      const SymInt length = lengths[i] == -1 ? natural : lengths[i];
      y = ib->Apply(
          "Dft", {y},
          {{"axis", axis}, {"length", length}, {"inverse", inverse}, {"onesided", onesided}});
      count = count * length;
    }
    if (real_signal && inverse) y = ib->Squeeze(y, -1);
    // `Dft` divides by the length on the way back.
    const auto norm =
        ib->has("norm") ? ChoiceOf(ib, "norm", {"backward", "ortho", "forward"}) : "backward";
    if (norm == "backward") return {y};
    const auto size = CountAs(ib, count, y->dtype());
    const auto factor = norm == "ortho" ? ib->Sqrt(size) : size;
    return {inverse ? y * factor : y / factor};
  };
}

#define EXPANDER_TRANSFORMS(name, real_signal, inverse)                                  \
  REG_ATEN(name "(Tensor self, SymInt? n=None, int dim=-1, str? norm=None)")             \
      .SetBody(Transform(real_signal, inverse));                                         \
  REG_ATEN(name "2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2,-1], str? norm=None)") \
      .SetBody(Transform(real_signal, inverse));                                         \
  REG_ATEN(name "n(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None)")   \
      .SetBody(Transform(real_signal, inverse))

EXPANDER_TRANSFORMS("fft_fft", false, false);
EXPANDER_TRANSFORMS("fft_ifft", false, true);
EXPANDER_TRANSFORMS("fft_rfft", true, false);
EXPANDER_TRANSFORMS("fft_irfft", true, true);

#undef EXPANDER_TRANSFORMS

// Of a real signal. It gives pairs whether or not those are to be seen as complex.
REG_ATEN(
    "stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, "
    "bool normalized=False, bool? onesided=None, bool? return_complex=None, "
    "bool? align_to_window=None)")
    .SetBody(ATEN_BODY(ib) {
      if (ib->Is("align_to_window", 1)) return ib->Decline("align_to_window is not supported");
      const auto& x = ib->self();
      const int64_t size = PositiveAttr(ib, "n_fft");
      const int64_t hop = ib->has("hop_length") ? PositiveAttr(ib, "hop_length") : size / 4;
      const int64_t width = ib->has("win_length") ? PositiveAttr(ib, "win_length") : size;
      const auto window = ib->has("window")
                              ? WithShape(ib, ib->tensor("window"), "a window", {width})
                              : ib->Full({width}, 1, x->dtype());
      const auto frames = ib->Unfold(x, -1, size, hop, 1) *
                          PadAlong(ib, window, 0, (size - width) / 2, (size - width + 1) / 2, 0);
      const auto spectra =
          ib->Apply("Dft", {ib->Unsqueeze(frames, -1)}, {{"onesided", !ib->Is("onesided", 0)}});
      const auto y = ib->MoveAxis(spectra, -2, -3);
      return {ib->attr<bool>("normalized") ? y / ib->Sqrt(CountAs(ib, size, x->dtype())) : y};
    });

}  // namespace
}  // namespace expander
