#include "onnx/writability.h"

#include <algorithm>
#include <string_view>

#include "expander/expander.h"
#include "ir/graph_walk.h"
#include "onnx/opset_fit.h"
#include "onnx/opsets.h"

namespace expander::onnx_io {
namespace {

// It becomes an initializer, which any target takes and whose data is streamed.
bool IsNumericConstant(std::string_view op, const Attrs& attrs) {
  return op == "onnx.Constant" && std::ranges::count(attrs, Attr::Kind::kTensor, [](auto& entry) {
                                    return entry.second.kind();
                                  }) > 0;
}

bool IsOutdated(const Operation& node, int64_t opset) {
  return !KeepsItsMeaning(node.op, ValueOr(node.attrs, kOpsetAttr, opset), opset);
}

}  // namespace

Writability::Writability(const Graph& source, int64_t opset)
    : opset_(opset), domains_(ValueOr<std::vector<std::string>>(source.metadata, "domains")) {
  for (const OpInfo& op : ListOps()) {
    (op.signature.starts_with('(') ? overloads_ : expandable_).insert(op.name);
  }
  ForEachNode(source.body, [&](const Operation& call) {
    if (std::ranges::count(call.blocks, kFunctionBlock, &Block::name) == 0) return;
    const bool stored = source.metadata.contains("functions");
    ForEachNode(BlockNamed(call, kFunctionBlock), [&](const Operation& node) {
      if (!stored || IsOutdated(node, opset) || outdated_functions_.contains(node.op)) {
        outdated_functions_.insert(call.op);
      }
    });
  });
}

// Without the source's word, an op counts as one of a custom domain if its domain has a dot, as in
// com.microsoft, or if nothing here expands it.
bool Writability::IsOnnxOp(const std::string& op) const {
  const auto holds = [&](const std::string& domain) { return op.starts_with(domain + '.'); };
  if (overloads_.contains(op)) return false;
  return InOnnxDomain(op) || std::ranges::any_of(domains_, holds) ||
         std::ranges::count(op, '.') > (expandable_.contains(op) ? 1 : 0);
}

bool Writability::IsWritable(const Block& block) const {
  return std::ranges::all_of(block.nodes, [&](const Operation& node) {
    if (node.op == kConstantOp) return true;
    return IsOnnxOp(node.op) && !IsOutdated(node, opset_) &&
           !outdated_functions_.contains(node.op) && !IsNumericConstant(node.op, node.attrs) &&
           std::ranges::all_of(node.blocks, [&](const Block& nested) {
             return nested.name == kFunctionBlock || IsWritable(nested);
           });
  });
}

std::string Writability::Lacking(const Call& call) const {
  return outdated_functions_.contains(call.op) ? Text("the ops of the function ", call.op)
                                               : LackingIn(opset_, call);
}

bool Writability::MustExpand(const Call& call) const {
  // Nothing stands in for Bitcast, so an expander that has a way without it must take that.
  if (call.op == MetaOpStr[MetaOp::Bitcast])
    return !KeepsItsMeaning("onnx.BitCast", opset_, opset_);
  return overloads_.contains(call.op) || !Lacking(call).empty() ||
         IsNumericConstant(call.op, call.attrs);
}

Target Writability::Within(const Target& target, const std::vector<std::string>& kept) const {
  const auto wanted = [is_legal = target.is_legal, kept](const Call& call) {
    return is_legal(call) || std::ranges::count(kept, call.op) > 0;
  };
  Target within = target.WithPredicate(
      [this, wanted](const Call& call) { return wanted(call) && !MustExpand(call); });
  within.why_not = [this, wanted, why_not = target.why_not](const Call& call) {
    if (const std::string lacking = Lacking(call); !lacking.empty() && wanted(call)) {
      return Text("opset ", opset_, " does not have ", lacking);
    }
    return why_not ? why_not(call) : Text("the target does not take ", call.op);
  };
  // No line helps where the opset is what stands in the way.
  within.line_for = [this, line_for = target.line_for](const Call& call) {
    return MustExpand(call) ? "" : line_for ? line_for(call) : call.op;
  };
  return within;
}

Target Writability::AnyOnnxOp(const Target& target) const {
  Target any = target;
  any.name = Text("ONNX opset ", opset_);
  any.processor.clear();
  any.is_legal = PurePredicate{[this](const Call& call) { return IsOnnxOp(call.op); }};
  any.why_not = any.line_for = nullptr;
  any.cost = nullptr;
  return Within(any, {});
}

}  // namespace expander::onnx_io
