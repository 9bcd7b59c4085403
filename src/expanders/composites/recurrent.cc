// Recurrent layers, one direction each. x is [steps, batch, features], w is [gates * hidden,
// features], r is [gates * hidden, hidden], and a state is [batch, hidden]. Each gives every step's
// output, then its last states. Past its length, a sequence keeps its state and outputs zeros.
#include <functional>
#include <string>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"
#include "expanders/support/conventions.h"

// An activation is a list: the name of an op, then the names and values of its attributes.
#define EXPANDER_LAYER_OPERANDS "x, w, r, w_bias?, r_bias?, lengths?, h?"
#define EXPANDER_LAYER_ATTRS "reverse=false, clip?, activations="

namespace expander {
namespace {

constexpr size_t kProjection = 9;

class Layer {
 public:
  // Maps a step's share of x * w, and the states, to the new states. The first is the output.
  using Cell = std::function<NodePtrList(const NodePtr&, const NodePtrList&)>;

  Layer(const IrBuilder* ib, int64_t gates, size_t activations)
      : ib_(ib), gates_(gates), activations_(ib->attr<std::vector<Attr>>("activations")) {
    RequireRank(ib->input(0), "an input", 3);
    RequireRank(ib->input(2), "recurrent weights", 2);
    Require(activations_.size() == activations, "expected ", activations, " activations");
    width_ = ib->input(2)->dim(1);
    hidden_ = ib->has_input(kProjection) ? ib->input(kProjection)->dim(-1) : width_;
  }

  // The i-th part of the last axis.
  NodePtr Gate(const NodePtr& all, int64_t i) const {
    return ib_->Slice(all, -1, i * hidden_, (i + 1) * hidden_);
  }

  // h * r + r_bias, for the gates from `first` up to `last`.
  NodePtr Recurrence(const NodePtr& h, int64_t first, int64_t last) const {
    const auto rows = [&](const NodePtr& all) {
      return ib_->Slice(all, 0, first * hidden_, last * hidden_);
    };
    const auto product = ib_->MatMul(Factor(h), rows(Weights(2, width_)), false, true);
    return ib_->has_input(4) ? product + rows(Bias(4)) : product;
  }

  NodePtr Activate(size_t i, const NodePtr& x) const {
    const auto words = activations_[i].as<std::vector<Attr>>();
    Require(words.size() % 2 == 1, "cannot read the activation ", activations_[i]);
    Attrs attrs;
    for (size_t k = 1; k < words.size(); k += 2) attrs[words[k].as<std::string>()] = words[k + 1];
    return ApplyActivation(ib_, words[0].as<std::string>(), x, attrs);
  }

  NodePtr ActivateClipped(size_t i, const NodePtr& x) const {
    if (!ib_->attr("clip")) return Activate(i, x);
    const auto clip = ib_->attr<double>("clip");
    Require(clip > 0, "clip must be positive, but is ", clip);
    return Activate(i, ib_->Clamp(x, -clip, clip));
  }

  NodePtrList Run(size_t num_states, const Cell& cell) const {
    const auto& x = ib_->input(0);
    const SymInt steps = x->dim(0);
    NodePtrList initial;
    for (size_t i = 6; i < 6 + num_states; ++i) {
      const Dims state_shape = {x->dim(1), initial.empty() ? width_ : hidden_};
      initial.push_back(ib_->has_input(i) ? WithShape(ib_, ib_->input(i), "a state", state_shape)
                                          : ib_->Full(state_shape, 0, x->dtype()));
    }
    // The inputs' share needs no state, so it is one large product ahead of the loop.
    auto fed = ib_->MatMul(Factor(x), Weights(1, x->dim(2)), false, true);
    if (ib_->has_input(3)) fed = fed + Bias(3);
    const bool reverse = ib_->attr<bool>("reverse");
    const auto step = [&](const NodePtrList& args) {
      const auto t = reverse ? steps - 1 - args[0] : args[0];
      const NodePtrList states(args.begin() + 2, args.end());
      const NodePtrList next = cell(ib_->Gather(fed, t, 0), states);
      NodePtrList results = {args[1]};
      for (size_t i = 0; i < num_states; ++i) results.push_back(WhileLive(t, next[i], states[i]));
      results.push_back(WhileLive(t, next[0], 0));
      return results;
    };
    auto results =
        ib_->Loop(ib_->Scalar(steps, DType::kI64), ib_->Scalar(true, DType::kBool), initial, step);
    auto outputs = ib_->Reshape(results.back(), {steps, x->dim(1), width_});
    if (reverse) outputs = Reversed(ib_, outputs, 0);
    results.pop_back();
    results.insert(results.begin(), outputs);
    return results;
  }

 private:
  // With `quantize_factors`, whatever meets the weights is first rounded to 8 bits over its range.
  NodePtr Factor(const NodePtr& x) const {
    if (!ib_->attr("quantize_factors") || !ib_->attr<bool>("quantize_factors")) return x;
    return ib_->Apply("Dequantize", ib_->Emit("QuantizeToOwnRange", {x}));
  }
  NodePtr Weights(size_t operand, const SymInt& columns) const {
    return WithShape(ib_, ib_->input(operand), "weights", {gates_ * hidden_, columns});
  }
  NodePtr Bias(size_t operand) const {
    return WithShape(ib_, ib_->input(operand), "a bias", {gates_ * hidden_});
  }
  NodePtr WhileLive(const NodePtr& t, const NodePtr& live, const Operand& ended) const {
    if (!ib_->has_input(5)) return live;
    const auto lengths = WithShape(ib_, ib_->input(5), "lengths", {ib_->input(0)->dim(1)});
    return ib_->Select(t < ib_->Unsqueeze(ib_->Cast(lengths, DType::kI64), 1), live, ended);
  }

  const IrBuilder* ib_;
  int64_t gates_;
  std::vector<Attr> activations_;
  SymInt hidden_;
  // Of the output, which a projection may narrow.
  SymInt width_;
};

REG_EXPANDER_FUNC("RnnLayer")
    .Takes(EXPANDER_LAYER_OPERANDS "; " EXPANDER_LAYER_ATTRS R"(["Tanh"])")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const Layer layer(ib, 1, 1);
      return layer.Run(1, [&](const NodePtr& fed, const NodePtrList& states) -> NodePtrList {
        return {layer.ActivateClipped(0, fed + layer.Recurrence(states[0], 0, 1))};
      });
    });

// The gates are update, reset and candidate.
REG_EXPANDER_FUNC("GruLayer")
    .Takes(EXPANDER_LAYER_OPERANDS "; linear_before_reset=false, " EXPANDER_LAYER_ATTRS
                                   R"(["Sigmoid", "Tanh"])")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const Layer layer(ib, 3, 2);
      return layer.Run(1, [&](const NodePtr& fed, const NodePtrList& states) -> NodePtrList {
        const auto& h = states[0];
        const auto gates = layer.Recurrence(h, 0, 2);
        const auto update = layer.ActivateClipped(0, layer.Gate(fed, 0) + layer.Gate(gates, 0));
        const auto reset = layer.ActivateClipped(0, layer.Gate(fed, 1) + layer.Gate(gates, 1));
        const auto recalled = ib->attr<bool>("linear_before_reset")
                                  ? reset * layer.Recurrence(h, 2, 3)
                                  : layer.Recurrence(reset * h, 2, 3);
        const auto candidate = layer.ActivateClipped(1, layer.Gate(fed, 2) + recalled);
        return {(1 - update) * candidate + update * h};
      });
    });

// The gates are input, output, forget and candidate; the first three may have peepholes. The
// output is multiplied by any `projection` [width, hidden], and `r` and `h` then have that width.
REG_EXPANDER_FUNC("LstmLayer")
    .Takes(EXPANDER_LAYER_OPERANDS
           ", c?, peepholes?, projection?; input_forget=false, "
           "quantize_factors=false, " EXPANDER_LAYER_ATTRS R"(["Sigmoid", "Tanh", "Tanh"])")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const Layer layer(ib, 4, 3);
      return layer.Run(2, [&](const NodePtr& fed, const NodePtrList& states) -> NodePtrList {
        const auto sums = fed + layer.Recurrence(states[0], 0, 4);
        const auto gate = [&](int64_t i, const NodePtr& c) {
          if (!ib->has_input(8)) return layer.ActivateClipped(0, layer.Gate(sums, i));
          const auto peepholes = WithShape(ib, ib->input(8), "peepholes", {3 * c->dim(1)});
          return layer.ActivateClipped(0, layer.Gate(sums, i) + layer.Gate(peepholes, i) * c);
        };
        const auto input = gate(0, states[1]);
        const auto forget = ib->attr<bool>("input_forget") ? 1 - input : gate(2, states[1]);
        const auto c = forget * states[1] + input * layer.ActivateClipped(1, layer.Gate(sums, 3));
        const auto h = gate(1, c) * layer.Activate(2, c);
        return {ib->has_input(kProjection) ? ib->MatMul(h, ib->input(kProjection), false, true) : h,
                c};
      });
    });

// Two activations that only recurrent layers use.
REG_EXPANDER_FUNC("Affine").Takes("x; alpha=1.0, beta=0.0").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->attr<double>("alpha") * ib->input(0) + ib->attr<double>("beta")};
});

REG_EXPANDER_FUNC("ScaledTanh")
    .Takes("x; alpha=1.0, beta=1.0")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      return {ib->attr<double>("alpha") * ib->Tanh(ib->attr<double>("beta") * ib->input(0))};
    });

}  // namespace
}  // namespace expander
