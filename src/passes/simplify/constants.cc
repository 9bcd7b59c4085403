// Ops on weights, done once and for all.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "interpreter/evaluate.h"
#include "interpreter/interpreter.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/simplify/rules.h"
#include "support/limits.h"
#include "support/status.h"

namespace expander {
namespace {

double CountOf(const TensorType& type) {
  return static_cast<double>(Product(*type.shape).constant());
}

// Whether the results cost no more to store than the operands that they make needless.
bool IsWorthStoring(const Rewriter& r, const Operation& node) {
  double freed_bits = 0;
  double largest = kMaxKnownContents;
  int widest = 0;
  for (const ValueId id : node.operands) {
    if (id == kAbsent) continue;
    const TensorType& type = r.graph().type(id);
    const auto sharers = static_cast<double>(r.counts().uses(id));
    freed_bits += CountOf(type) * BitWidth(type.dtype) / sharers;
    largest = std::max(largest, CountOf(type));
    // Shapes and axes say nothing of how wide a weight is.
    if (widest == 0 || !r.Contents(id)) widest = std::max(widest, BitWidth(type.dtype));
  }
  double bits = 0;
  bool small = largest <= kMaxFoldedElements;
  for (const ValueId id : node.results) {
    const TensorType& type = r.graph().type(id);
    if (!IsNumeric(type.dtype) || !type.shape || !IsStatic(*type.shape)) return false;
    if (CountOf(type) > 1 && BitWidth(type.dtype) > widest) return false;
    bits += CountOf(type) * BitWidth(type.dtype);
    small &= CountOf(type) <= largest;
  }
  return small || bits <= freed_bits;
}

// The interpreter takes time in proportion to the weights for anything but these.
bool IsQuickToRun(const Graph& graph) {
  constexpr double kMostProducts = 1 << 28;
  return std::ranges::all_of(graph.body.nodes, [&](const Operation& node) {
    const std::optional<MetaOp> op = MetaOpNamed(node.op);
    if (!op || InfoOf(*op).op_class != OpClass::kContraction) return node.blocks.empty();
    // For a product of matrices, each of the three sizes occurs twice among the shapes.
    double square = 1;
    for (const ValueId id : {node.operands[0], node.operands[1], node.results[0]}) {
      if (!IsStatic(*graph.type(id).shape)) return false;
      square *= CountOf(graph.type(id));
    }
    return std::sqrt(square) <= kMostProducts;
  });
}

}  // namespace

bool FoldConstantOp(Rewriter& r, const Operation& node) {
  const auto is_known = [&](ValueId id) { return id == kAbsent || r.IsConstant(id); };
  if (node.operands.empty() || !std::ranges::all_of(node.operands, is_known) ||
      !IsWorthStoring(r, node) || !r.MeaningOf(node).pure || r.MeaningOf(node).dequantizes) {
    return false;
  }
  const auto value_of = [&](ValueId id) { return Attr(*r.ConstantOf(id)); };
  const auto excerpt = ExpandAlone(r.graph(), node, MetaOpTarget(r.target().processor),
                                   {.contents = value_of, .opset = r.opset()});
  if (!excerpt || !excerpt->inputs.empty() || !IsQuickToRun(excerpt->graph)) return false;
  // An index out of range is left for the run to report: the op may lie in a branch not taken.
  const auto tensors = Catching([&] { return Interpret(excerpt->graph, {}); });
  if (!tensors.ok()) return false;
  bool replaced = false;
  for (const auto& [id, tensor] : llvm::zip(node.results, *tensors)) {
    replaced |= r.Replace(id, r.Constant(tensor));
  }
  return replaced;
}

bool MoveQuantizedWeight(Rewriter& r, const Operation& node) {
  const std::optional<MetaOp> op = r.Hint(node.results.front());
  if (op != MetaOp::Transpose && op != MetaOp::Reshape) return false;
  const Reading move = r.Read(node);
  const Operation* source = move ? r.counts().producer(move.operand(0)) : nullptr;
  if (source == nullptr || source->operands.empty() || !r.IsConstant(source->operands[0]) ||
      !r.HasSoleUse(move.operand(0))) {
    return false;
  }
  // With its scale known, a front end's op has nothing more to do than dequantise.
  const auto parameters = [&](ValueId id) {
    return id != source->operands[0] && r.IsConstant(id) ? Attr(*r.ConstantOf(id)) : Attr();
  };
  const auto& dequantize = r.meanings().Of(r.graph(), *source, parameters).canonical;
  if (!dequantize || dequantize->op != "Dequantize") return false;

  const Dims from = r.shape(move.operand(0));
  std::vector<ValueId> operands;
  for (const auto& [position, constant] : dequantize->operands) {
    std::optional<Tensor> tensor = position   ? r.ConstantOf(source->operands[*position])
                                   : constant ? std::optional(constant.as<Tensor>())
                                              : std::nullopt;
    if (!tensor) return false;
    if (operands.empty() || tensor->size() != 1) {
      ShapeVector shape = tensor->shape();
      shape.insert(shape.begin(), from.size() - shape.size(), 1);
      if (op == MetaOp::Reshape && tensor->size() != Product(from)) return false;
      tensor = Evaluate(*op, {tensor->Reshaped(shape)}, move.canonical->attrs);
    }
    operands.push_back(r.Constant(*tensor));
  }
  return r.Replace(move.result(), r.Emit("Dequantize", operands), When::kFewerNodes);
}

}  // namespace expander
