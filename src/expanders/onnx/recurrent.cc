// ONNX's RNN, GRU and LSTM: their directions, layouts and activation lists.
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

#define EXPANDER_RNN_OPERANDS "X, W, R, B?, sequence_lens?, initial_h?"
#define EXPANDER_RNN_ATTRS                                                \
  R"(direction="forward", layout=0, hidden_size?, clip?, activations?, )" \
  "activation_alpha?, activation_beta?, output_sequence?"

namespace expander {
namespace {

struct Activation {
  const char* op;
  std::vector<std::pair<const char*, double>> defaults = {};
};

const Activation& ActivationNamed(const std::string& name) {
  static const auto* const table =
      new std::vector<Activation>{{"Relu"},
                                  {"Tanh"},
                                  {"Sigmoid"},
                                  {"Softsign"},
                                  {"Softplus"},
                                  {"Elu", {{"alpha", 1}}},
                                  {"LeakyRelu", {{"alpha", 0.01}}},
                                  {"onnx.ThresholdedRelu", {{"alpha", 1}}},
                                  {"Affine", {{"alpha", 1}, {"beta", 0}}},
                                  {"ScaledTanh", {{"alpha", 1}, {"beta", 1}}},
                                  {"HardSigmoid", {{"alpha", 0.2}, {"beta", 0.5}}}};
  for (const Activation& activation : *table) {
    if (absl::EqualsIgnoreCase(name, absl::StripPrefix(activation.op, "onnx."))) return activation;
  }
  Fail("there is no activation \"", name, "\"");
}

// In the layers' spelling. Each alpha and beta goes to the next activation that takes one.
std::vector<Attr> Activations(const IrBuilder* ib) {
  std::vector<Attr> activations;
  HashMap<std::string, size_t> used;
  for (const auto& name : ib->attr<std::vector<std::string>>("activations")) {
    const Activation& activation = ActivationNamed(name);
    std::vector<Attr> words = {activation.op};
    for (const auto& [parameter, fallback] : activation.defaults) {
      const Attr list = ib->attr(Text("activation_", parameter));
      const auto values = list ? list.as<std::vector<double>>() : std::vector<double>();
      const size_t i = used[parameter]++;
      words.insert(words.end(), {parameter, i < values.size() ? values[i] : fallback});
    }
    activations.emplace_back(words);
  }
  return activations;
}

// One direction's operands, in the layers' order.
NodePtrList LayerOperands(const IrBuilder* ib, const NodePtrList& given, int64_t direction,
                          int64_t directions) {
  const bool batch_first = ib->attr<bool>("layout");
  const auto share = [&](size_t operand, int64_t rank, int64_t axis) {
    if (!ib->has_input(operand)) return ib->None();
    RequireRank(given[operand], Text("operand ", operand), rank);
    Dims shape = given[operand]->shape();
    shape[axis] = directions;
    const auto all = WithShape(ib, given[operand], Text("operand ", operand), shape);
    return ib->Squeeze(ib->Slice(all, axis, direction, direction + 1), axis);
  };
  RequireRank(ib->input(0), "X", 3);
  NodePtrList operands = {batch_first ? ib->MoveAxis(ib->input(0), 0, 1) : ib->input(0),
                          share(1, 3, 0),
                          share(2, 3, 0),
                          ib->None(),
                          ib->None(),
                          ib->input(4)};
  if (ib->has_input(3)) {
    const SymInt half = operands[1]->dim(0);
    const auto bias = WithShape(ib, share(3, 2, 0), "each direction's B", {2 * half});
    operands[3] = ib->Slice(bias, 0, 0, half);
    operands[4] = ib->Slice(bias, 0, half, 2 * half);
  }
  for (size_t i = 5; i < given.size(); ++i) {
    operands.push_back(i < 7 ? share(i, 3, batch_first ? 1 : 0) : share(i, 2, 0));
  }
  return operands;
}

NodePtrList Recurrent(const IrBuilder* ib, const NodePtrList& operands, const std::string& layer,
                      int64_t num_activations, Attrs attrs) {
  const auto direction = ChoiceOf(ib, "direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  Require(!ib->attr("hidden_size") ||
              !ProvablyDifferent(ib->attr<SymInt>("hidden_size"), operands[2]->dim(-1)),
          "hidden_size does not agree with R, which is ", ib->input(2)->type());
  std::vector<NodePtrList> parts;
  for (int64_t d = 0; d < directions; ++d) {
    attrs["reverse"] = direction == "reverse" || d == 1;
    if (ib->attr("activations")) {
      const auto all = Activations(ib);
      Require(std::ssize(all) >= directions * num_activations, "expected ",
              directions * num_activations, " activations, but found ", all.size());
      const auto first = all.begin() + d * num_activations;
      attrs["activations"] = std::vector<Attr>(first, first + num_activations);
    }
    const auto results =
        ib->Emit(layer, LayerOperands(ib, operands, d, directions), PassOn(ib, {"clip"}, attrs));
    parts.resize(results.size());
    for (size_t i = 0; i < results.size(); ++i) parts[i].push_back(ib->Unsqueeze(results[i], -3));
  }
  NodePtrList results;
  for (const NodePtrList& part : parts) {
    const auto joined = ib->Concat(part, -3);
    results.push_back(ib->attr<bool>("layout") ? ib->MoveAxis(joined, -2, 0) : joined);
  }
  return results;
}

REG_EXPANDER_FUNC("onnx.RNN")
    .Takes(EXPANDER_RNN_OPERANDS "; " EXPANDER_RNN_ATTRS)
    .SetBody(BODYFUNC(ib) { return Recurrent(ib, ib->inputs(), "RnnLayer", 1, {}); });

REG_EXPANDER_FUNC("onnx.GRU")
    .Takes(EXPANDER_RNN_OPERANDS "; linear_before_reset=0, " EXPANDER_RNN_ATTRS)
    .SetBody(BODYFUNC(ib) {
      return Recurrent(ib, ib->inputs(), "GruLayer", 2, PassOn(ib, {"linear_before_reset"}));
    });

REG_EXPANDER_FUNC("onnx.LSTM")
    .Takes(EXPANDER_RNN_OPERANDS ", initial_c?, P?; input_forget=0, " EXPANDER_RNN_ATTRS)
    .SetBody(BODYFUNC(ib) {
      return Recurrent(ib, ib->inputs(), "LstmLayer", 3, PassOn(ib, {"input_forget"}));
    });

// W and R are transposed, and have a scale and a zero point for each direction or each column.
REG_EXPANDER_FUNC("com.microsoft.DynamicQuantizeLSTM")
    .Takes(EXPANDER_RNN_OPERANDS
           ", initial_c?, P?, W_scale, W_zero_point, R_scale, R_zero_point; "
           "input_forget=0, " EXPANDER_RNN_ATTRS)
    .SetBody(BODYFUNC(ib) {
      NodePtrList operands(ib->inputs().begin(), ib->inputs().begin() + 8);
      for (const size_t i : {1, 2}) {
        const auto parameter = [&](size_t operand) {
          return ib->Reshape(ib->input(operand), {operands[i]->dim(0), -1, 1});
        };
        operands[i] = ib->Apply("Dequantize", {ib->MoveAxis(operands[i], 2, 1),
                                               parameter(6 + 2 * i), parameter(7 + 2 * i)});
      }
      return Recurrent(ib, operands, "LstmLayer", 3,
                       PassOn(ib, {"input_forget"}, {{"quantize_factors", true}}));
    });

}  // namespace
}  // namespace expander
