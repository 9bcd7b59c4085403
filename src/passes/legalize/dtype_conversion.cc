#include "passes/legalize/dtype_conversion.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "emitter/targets/onnx_conventions.h"
#include "ir/meta_op_table.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/legalize/facts.h"
#include "passes/legalize/mask_arithmetic.h"
#include "passes/legalize/number_conversion.h"
#include "passes/legalize/type_converter.h"
#include "passes/passes.h"
#include "support/strings.h"

namespace expander {
namespace {

class DTypeConversion {
 public:
  DTypeConversion(const Graph& source, const Target& target, const ExpandOptions& options)
      : source_(source), options_(options), converter_(source, result_, target, options) {}

  Graph Run() && {
    result_.name = source_.name;
    result_.metadata = source_.metadata;
    result_.output_names = source_.output_names;
    for (const ValueId id : source_.body.arguments) AddInput(id);
    for (const Operation& node : source_.body.nodes) Convert(node);
    for (const auto& [name, id] : llvm::zip(source_.output_names, source_.body.results))
      result_.body.results.push_back(AtEdge(id, name));
    for (const auto& [input, value] : source_.updates) {
      result_.updates.push_back(
          {GraphWriter::IdOf(converter_.Held(input)), AtEdge(value, source_.value(input).name)});
    }
    return RemoveDeadCode(std::move(result_));
  }

 private:
  DType EdgeDType(ValueId id) const {
    return options_.retype_io ? converter_.Carrier(id) : converter_.DTypeOf(id);
  }

  // Ops that have no rule change only their floats.
  DType KeptDType(ValueId id) const {
    return IsFloat(converter_.DTypeOf(id)) ? converter_.Carrier(id) : converter_.DTypeOf(id);
  }

  NodePtr Declare(ValueId id, DType dtype) {
    ValueInfo info = source_.value(id);
    info.type.dtype = dtype;
    const NodePtr node = converter_.writer().NewValue(std::move(info));
    converter_.Hold(id, node);
    return node;
  }

  void NoteRetyped(std::string_view kind, const std::string& name, ValueId id) const {
    if (!options_.note || EdgeDType(id) == converter_.DTypeOf(id)) return;
    options_.note(Text(kind, " ", Quoted(name), " is now ", EdgeDType(id), " instead of ",
                       converter_.DTypeOf(id)));
  }

  void AddInput(ValueId id) {
    NoteRetyped("input", source_.value(id).name, id);
    result_.body.arguments.push_back(GraphWriter::IdOf(Declare(id, EdgeDType(id))));
  }

  ValueId AtEdge(ValueId id, const std::string& name) {
    NoteRetyped("output", name, id);
    converter_.Enter({.provenance = std::make_shared<Provenance>(name)});
    const DType dtype = EdgeDType(id);
    const NodePtr& held = converter_.Held(id);
    if (!Lacks(converter_.target(), dtype) || held->type() == source_.type(id))
      return GraphWriter::IdOf(converter_.Whole(id, dtype));
    // Only the cast may touch the output, so a broadcast comes before it.
    const bool is_held = !Lacks(converter_.target(), held->dtype());
    const NodePtr whole = converter_.Whole(id, is_held ? held->dtype() : converter_.Carrier(id));
    return GraphWriter::IdOf(converter_.builder()->Cast(whole, dtype));
  }

  void Convert(const Operation& node) {
    converter_.Enter(node);
    if (node.op == kConstantOp) {
      converter_.Hold(node.results.front(), converter_.writer().EmitValue(node.attrs.at("value")));
    } else if (const NodePtr result = ByRule(node)) {
      converter_.Hold(node.results.front(), result);
    } else {
      return Keep(node);
    }
    std::string& name =
        result_.values[GraphWriter::IdOf(converter_.Held(node.results.front()))].name;
    if (name.empty()) name = source_.value(node.results.front()).name;
  }

  // Null if there is no rule.
  NodePtr ByRule(const Operation& node) {
    const std::optional<MetaOp> op = MetaOpNamed(node.op);
    const auto is_typed = [&](ValueId id) { return id != kAbsent && source_.type(id).is_known(); };
    if (!op || !IsConvertible(*op) || !std::ranges::all_of(node.operands, is_typed) ||
        !is_typed(node.results.front())) {
      return nullptr;
    }
    if (NodePtr mask = masks_.Convert(*op, node)) return mask;
    if (NodePtr clipped = AsClip(*op, node)) return clipped;
    return ConvertNumbers(converter_, *op, node);
  }

  // Bodies clamp in two steps, and a device that lacks dtypes has an op for both as a rule.
  NodePtr AsClip(MetaOp op, const Operation& node) {
    const ValueId bound = node.operands.back();
    const bool is_number =
        IsFloat(converter_.DTypeOf(bound)) && converter_.ranges().ConstantOf(bound) &&
        source_.type(bound).shape->empty() && !converter_.ranges().Of(bound).expects_nan;
    if (op == MetaOp::Maximum && is_number) raised_[node.results.front()] = &node;
    const auto raised = raised_.find(node.operands.front());
    if (op != MetaOp::Minimum || !is_number || raised == raised_.end()) return nullptr;
    NodePtrList operands;
    for (const ValueId id : {raised->second->operands[0], raised->second->operands[1], bound})
      operands.push_back(converter_.Compact(id, converter_.Carrier(id)));
    return converter_.builder()->Apply("Clip", operands);
  }

  DType OperandDType(const Operation& node, size_t i) const {
    const ValueId id = node.operands[i];
    if (HasFixedDType(node.op, i)) return converter_.DTypeOf(id);
    return HasIndices(node.op) ? converter_.Carrier(id) : KeptDType(id);
  }

  void Keep(const Operation& node) {
    Operation kept{
        .op = node.op, .attrs = node.attrs, .provenance = node.provenance, .assigns = node.assigns};
    bool changed = false;
    for (const auto& [i, id] : llvm::enumerate(node.operands)) {
      if (id == kAbsent) {
        kept.operands.push_back(kAbsent);
        continue;
      }
      const NodePtr operand = converter_.Whole(id, OperandDType(node, i));
      changed |= operand->dtype() != converter_.DTypeOf(id);
      kept.operands.push_back(GraphWriter::IdOf(masks_.Guarded(node, operand)));
    }
    for (const Block& block : node.blocks) kept.blocks.push_back(Converted(block));
    converter_.Enter(node);
    for (const ValueId id : node.results) {
      const DType dtype = HasIndices(node.op) ? converter_.Carrier(id) : KeptDType(id);
      kept.results.push_back(GraphWriter::IdOf(Declare(id, dtype)));
    }
    converter_.writer().Append(std::move(kept));
    for (const ValueId id : node.results) {
      if (changed || KeptDType(id) != converter_.DTypeOf(id)) Pin(node, id);
    }
  }

  // An op may name its result's dtype in an attribute, so the one declared here is only a guess.
  // The next expansion drops this cast where the guess was right.
  void Pin(const Operation& node, ValueId id) {
    const NodePtr result = converter_.Held(id);
    if (!IsFloat(result->dtype()) || !result->type().is_known()) return;
    const NodePtr pinned = Declare(id, result->dtype());
    converter_.writer().Append({.op = std::string(MetaOpStr[MetaOp::Cast]),
                                .operands = {GraphWriter::IdOf(result)},
                                .results = {GraphWriter::IdOf(pinned)},
                                .attrs = {{"dst_type", result->dtype()}},
                                .provenance = node.provenance});
  }

  Block Converted(const Block& block) {
    Block converted{block.name};
    Block* const outer = converter_.writer().WriteTo(&converted);
    for (const ValueId id : block.arguments)
      converted.arguments.push_back(GraphWriter::IdOf(Declare(id, KeptDType(id))));
    for (const Operation& node : block.nodes) Convert(node);
    for (const ValueId id : block.results)
      converted.results.push_back(GraphWriter::IdOf(converter_.Whole(id, KeptDType(id))));
    converter_.writer().WriteTo(outer);
    return converted;
  }

  const Graph& source_;
  const ExpandOptions& options_;
  Graph result_;
  TypeConverter converter_;
  MaskArithmetic masks_{converter_};
  // The nodes that raise a value to a number, by their results.
  std::unordered_map<ValueId, const Operation*> raised_;
};

}  // namespace

Graph ConvertDTypes(const Graph& graph, const Target& target, const ExpandOptions& options) {
  return DTypeConversion(graph, target, options).Run();
}

bool IsConvertible(MetaOp op) {
  const OpClass kind = InfoOf(op).op_class;
  return op != MetaOp::Bitcast && op != MetaOp::ArgSort && kind != OpClass::kGenerator &&
         kind != OpClass::kEffect && kind != OpClass::kControlFlow;
}

bool HasIndices(std::string_view op) {
  return op == "Gather" || op == "Scatter" || op == "TensorScatterAdd" || op == "GatherElements" ||
         op == "ScatterElements";
}

}  // namespace expander
