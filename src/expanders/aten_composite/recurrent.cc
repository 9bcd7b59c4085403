// PyTorch's recurrent layers and cells.
#include <cstdint>
#include <string>
#include <vector>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

struct CellKind {
  std::string op;
  // For each gate of the composite, its place among PyTorch's.
  ShapeVector gates;
  Attrs attrs;
};

CellKind Lstm() { return {"LstmLayer", {0, 3, 1, 2}}; }
CellKind Gru() { return {"GruLayer", {1, 0, 2}, {{"linear_before_reset", true}}}; }
CellKind Rnn(const char* activation) {
  return {"RnnLayer", {0}, {{"activations", std::vector<Attr>{activation}}}};
}

NodePtr InGateOrder(const IrBuilder* ib, const CellKind& kind, const NodePtr& x) {
  if (x->dtype() == DType::kNone || kind.gates.size() == 1) return x;
  const SymInt hidden = FloorDiv(x->dim(0), std::ssize(kind.gates));
  NodePtrList gates;
  for (const int64_t i : kind.gates) gates.push_back(ib->Slice(x, 0, i * hidden, (i + 1) * hidden));
  return ib->Concat(gates, 0);
}

// `weights` are the two matrices and any two biases, then any projection. Gives the outputs, then
// the last states.
NodePtrList RunDirection(const IrBuilder* ib, const CellKind& kind, const NodePtr& x,
                         NodePtrList weights, const NodePtrList& states, bool reverse) {
  const NodePtr projection = weights.size() % 2 == 1 ? weights.back() : nullptr;
  if (projection) weights.pop_back();
  weights.resize(4, ib->None());
  NodePtrList operands = {x};
  for (const NodePtr& w : weights) operands.push_back(InGateOrder(ib, kind, w));
  operands.push_back(ib->None());
  operands.insert(operands.end(), states.begin(), states.end());
  if (projection) operands.insert(operands.end(), {ib->None(), projection});
  Attrs attrs = kind.attrs;
  attrs["reverse"] = reverse;
  return ib->Emit(kind.op, operands, attrs);
}

NodePtrList StatesOf(const AtenBuilder* ib) {
  return ib->tensors("hx").empty() ? NodePtrList{ib->tensor("hx")} : ib->tensors("hx");
}

// A state is [layers * directions, batch, hidden], and `params` go through both in that order.
NodePtrList RunLayers(const AtenBuilder* ib, const CellKind& kind) {
  const int64_t layers = PositiveAttr(ib, "num_layers");
  if (ib->attr<bool>("train") && !ib->Is("dropout", 0) && layers > 1)
    return ib->Decline("dropout between the layers is not supported");
  const NodePtrList initial = StatesOf(ib);
  const bool projects = initial.front()->dim(-1) != initial.back()->dim(-1);
  const int64_t directions = ib->attr<bool>("bidirectional") ? 2 : 1;
  const int64_t each = (ib->attr<bool>("has_biases") ? 4 : 2) + (projects ? 1 : 0);
  const NodePtrList& params = ib->tensors("params");
  Require(SymInt(layers) * directions * each == std::ssize(params), "expected ", each,
          " params for each layer and direction, but found ", params.size());
  RequireRank(ib->self(), "an input", 3);
  const int64_t time = ib->attr<bool>("batch_first") ? 1 : 0;

  NodePtr x = ib->MoveAxis(ib->self(), time, 0);
  std::vector<NodePtrList> last(initial.size());
  for (int64_t layer = 0; layer < layers; ++layer) {
    NodePtrList outputs;
    for (int64_t direction = 0; direction < directions; ++direction) {
      const int64_t i = layer * directions + direction;
      NodePtrList states;
      for (const NodePtr& all : initial)
        states.push_back(ib->Squeeze(ib->Slice(all, 0, i, i + 1), 0));
      const auto first = params.begin() + i * each;
      const NodePtrList results =
          RunDirection(ib, kind, x, {first, first + each}, states, direction == 1);
      outputs.push_back(results.front());
      for (size_t k = 0; k < last.size(); ++k)
        last[k].push_back(ib->Unsqueeze(results.at(k + 1), 0));
    }
    x = ib->Concat(outputs, -1);
  }
  NodePtrList results = {ib->MoveAxis(x, 0, time)};
  for (const NodePtrList& states : last) results.push_back(ib->Concat(states, 0));
  return results;
}

NodePtrList RunCell(const AtenBuilder* ib, const CellKind& kind) {
  const NodePtrList weights(ib->inputs().end() - 4, ib->inputs().end());
  const NodePtrList results =
      RunDirection(ib, kind, ib->Unsqueeze(ib->self(), 0), weights, StatesOf(ib), false);
  return {results.begin() + 1, results.end()};
}

#define EXPANDER_LAYERS                                                                \
  " hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, " \
  "bool bidirectional, bool batch_first)"
#define EXPANDER_CELL " hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None)"

REG_ATEN("lstm.input(Tensor input, Tensor[]" EXPANDER_LAYERS).SetBody(ATEN_BODY(ib) {
  return RunLayers(ib, Lstm());
});
REG_ATEN("gru.input(Tensor input, Tensor" EXPANDER_LAYERS).SetBody(ATEN_BODY(ib) {
  return RunLayers(ib, Gru());
});
REG_ATEN("rnn_tanh.input(Tensor input, Tensor" EXPANDER_LAYERS).SetBody(ATEN_BODY(ib) {
  return RunLayers(ib, Rnn("Tanh"));
});
REG_ATEN("rnn_relu.input(Tensor input, Tensor" EXPANDER_LAYERS).SetBody(ATEN_BODY(ib) {
  return RunLayers(ib, Rnn("Relu"));
});

REG_ATEN("lstm_cell(Tensor input, Tensor[]" EXPANDER_CELL).SetBody(ATEN_BODY(ib) {
  return RunCell(ib, Lstm());
});
REG_ATEN("gru_cell(Tensor input, Tensor" EXPANDER_CELL).SetBody(ATEN_BODY(ib) {
  return RunCell(ib, Gru());
});
REG_ATEN("rnn_tanh_cell(Tensor input, Tensor" EXPANDER_CELL).SetBody(ATEN_BODY(ib) {
  return RunCell(ib, Rnn("Tanh"));
});
REG_ATEN("rnn_relu_cell(Tensor input, Tensor" EXPANDER_CELL).SetBody(ATEN_BODY(ib) {
  return RunCell(ib, Rnn("Relu"));
});

#undef EXPANDER_LAYERS
#undef EXPANDER_CELL

}  // namespace
}  // namespace expander
