#include "driver/call_stack.h"

#include <algorithm>
#include <utility>

#include "driver/trace_node.h"
#include "llvm/ADT/STLExtras.h"
#include "support/hash.h"
#include "support/limits.h"
#include "support/strings.h"

namespace expander {

size_t KeyOf(const Call& call, bool typing) {
  size_t key = MixHash(std::hash<std::string>()(call.op), static_cast<size_t>(typing));
  for (const NodePtr& operand : call.operands) {
    const TraceNode& node = Traced(operand);
    key = MixHash(key, static_cast<size_t>(node.dtype()));
    if (node.type().shape) {
      for (const SymInt& dim : node.shape()) key = MixHash(key, dim.Hash());
    }
    if (node.is_constant()) {
      // The elements only tell calls apart here, so no template depends on them.
      const bool was_read = node.was_read;
      key = MixHash(key, call.result_types.empty() ? Attr(*node.known().tensor).Hash() : 1);
      node.was_read = was_read;
    } else if (node.symbolic()) {
      // Spelling out an operand's sizes may well need the same op on smaller ones.
      for (const Fraction& size : *node.symbolic()) key = MixHash(key, size.numerator.Hash());
    }
  }
  for (const auto& [name, attr] : call.attrs) key = MixHash(key, attr.Hash());
  return key;
}

size_t KindOf(const Call& call) {
  size_t kind = std::hash<std::string>()(call.op);
  for (const TensorType& type : call.result_types)
    kind = MixHash(kind, static_cast<size_t>(type.dtype));
  return call.operands.empty() ? kind
                               : MixHash(kind, static_cast<size_t>(call.operands[0]->dtype()));
}

CallStack::CallStack() : frames_{&bottom_} {
  static const auto kSizes = std::make_shared<const Provenance>("sizes");
  bottom_.provenance = kSizes;
}

CallStack::Entry::Entry(CallStack& stack, const Call& call, size_t num_results, size_t key,
                        size_t kind)
    : stack_(stack),
      frame_{&call, std::make_shared<Provenance>(call.op, call.provenance), num_results, key,
             kind} {
  if (std::ssize(stack.frames_) > kMaxExpansionDepth) {
    throw LimitError(Text("node ", Quoted(call.provenance->source()), ": ", call.op,
                          ": expanders nest deeper than ", kMaxExpansionDepth));
  }
  stack.frames_.push_back(&frame_);
}

bool CallStack::HasKey(size_t key) const {
  return std::ranges::count(llvm::drop_begin(frames_, first_local_), key, &Frame::key) > 0;
}

bool CallStack::IsRunning(const Registration& way) const {
  return std::ranges::count(llvm::drop_begin(frames_, first_local_), &way, &Frame::way) > 0;
}

size_t CallStack::CountOfKind(size_t kind) const {
  return std::ranges::count(llvm::drop_begin(frames_, first_local_), kind, &Frame::kind);
}

bool CallStack::HasMetaOp() const {
  return std::ranges::any_of(frames_, [](const Frame* frame) { return frame->kind != 0; });
}

bool DeadEnds::RuleOut(size_t key, size_t kind, const CallStack& stack) {
  // Rules that lead to one another can do so with ever new shapes, so that no call repeats exactly.
  // A meta-op may come up once more inside itself, as a plain MatMul does in a transposed one.
  constexpr int kMostNested = 2;
  constexpr int kMostFailures = 4;
  if (!stack.HasMetaOp()) failed_kinds_.clear();
  if (const auto found = known_.find(key); found != known_.end()) {
    if (found->second) NoteCycle();
    return true;
  }
  const bool circles = stack.HasKey(key) || stack.CountOfKind(kind) >= kMostNested ||
                       std::ranges::count(failed_kinds_, kind) >= kMostFailures;
  if (circles) NoteCycle();
  return circles;
}

void DeadEnds::NoteSuccess(Mark mark) {
  for (; provisional_.size() > mark.provisional; provisional_.pop_back()) {
    known_.erase(provisional_.back());
  }
  failed_kinds_.resize(std::min(failed_kinds_.size(), mark.failed_kinds));
}

void DeadEnds::NoteFailure(Mark mark, size_t kind, std::optional<size_t> key) {
  failed_kinds_.push_back(kind);
  if (!key) return;
  const bool provisional = cycles_cut_ != mark.cycles_cut;
  known_[*key] = provisional;
  if (provisional) provisional_.push_back(*key);
}

}  // namespace expander
