// ONNX's sequences and optionals, resolved into tensors where they live only inside the graph.
#include "expanders/onnx/sequence.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/onnx/ragged_run.h"
#include "expanders/support/axes.h"
#include "expanders/support/guard.h"

namespace expander {
namespace {

constexpr const char* kFromOutside = "a sequence or optional from outside the graph cannot be read";

// The body of an op that reads the sequence in its first operand, given as its members.
ExpandFunc Reading(std::function<NodePtrList(const IrBuilder*, const NodePtrList&)> read) {
  return [read = std::move(read)](const DefaultIrBuilder* ib) {
    const auto& sequence = ib->input(0);
    Require(!IsMaybe(sequence), "expected a sequence, but found an optional");
    Require(sequence->dtype() == DType::kOpaque || IsSequence(sequence),
            "expected a sequence, but found ", sequence->type());
    if (!IsSequence(sequence)) return ib->Decline(kFromOutside);
    for (const NodePtr& operand : ib->inputs()) {
      if (IsSequence(operand) && std::ranges::any_of(*operand->members(), IsUnavailable))
        return ib->Decline("the loop reads the sequence that it collects");
    }
    return read(ib, *sequence->members());
  };
}

SymInt CountOf(const IrBuilder* ib, const NodePtrList& members) {
  SymInt count = 0;
  for (const NodePtr& member : members) {
    count = count + (IsRagged(member) ? member->members()->at(1) : AsStack(ib, member))->dim(0);
  }
  return count;
}

// The sequence as one ragged run, unless it can be taken apart at the position in operand `i`.
std::optional<RaggedRun> RaggedAt(const IrBuilder* ib, const NodePtrList& members, size_t i) {
  const std::optional<TensorType> common = CommonType(members);
  const bool settled =
      CountOf(ib, members).is_constant() && (!ib->has_input(i) || ib->WillBeConstant(ib->input(i)));
  return settled || !common ? std::nullopt : std::optional(RaggedRun::Of(ib, members, *common));
}

// Takes the runs apart, for which their lengths have to be real values.
NodePtrList Tensors(const IrBuilder* ib, const NodePtrList& members) {
  NodePtrList tensors;
  for (const NodePtr& member : members) {
    if (!IsSequence(member)) {
      tensors.push_back(member);
      continue;
    }
    const int64_t count = ib->StaticSize(CountOf(ib, {member}));
    constexpr int64_t kMostTensors = 1 << 18;
    Require(count <= kMostTensors, "cannot take apart a sequence of ", count,
            " tensors; the limit is ", kMostTensors);
    for (int64_t i = 0; i < count; ++i) {
      tensors.push_back(
          IsRagged(member)
              ? RaggedRun::Of(ib, {member}, *CommonType({member})).At(ib->Scalar(i, DType::kI64))
              : ib->Squeeze(ib->Slice(AsStack(ib, member), 0, i, i + 1), 0));
    }
  }
  return tensors;
}

// Operand `i` as a place in [0, last] of a sequence of `length`.
int64_t PlaceIn(const IrBuilder* ib, size_t i, int64_t length, int64_t last) {
  const int64_t position =
      ib->has_input(i) ? ib->IntsIn(AsScalar(ib, ib->input(i), "position"))[0] : last;
  Require(-length <= position && position <= last, "position ", position,
          " is out of range for a sequence of length ", length);
  return position < 0 ? position + length : position;
}

// The same when the graph runs, for `count` tensors and `spare` places past the last.
SymInt PlaceInRun(const IrBuilder* ib, size_t i, const SymInt& count, int64_t spare) {
  const NodePtr position = ib->has_input(i)
                               ? ib->Cast(AsScalar(ib, ib->input(i), "position"), DType::kI64)
                               : ib->Scalar(-1, DType::kI64);
  const NodePtr index = ib->Select(position < 0, position - spare, position);
  return Max(SizeIn(ib, ib->Gather(ib->Iota(count + spare), index, 0), "position"), 0);
}

// ---- Making sequences ----

REG_EXPANDER_FUNC("onnx.SequenceEmpty").Takes("; dtype?").SetBody(BODYFUNC(ib) {
  return {ib->Sequence({})};
});

REG_EXPANDER_FUNC("onnx.SequenceConstruct").Takes("x, rest...").SetBody(BODYFUNC(ib) {
  Require(std::ranges::none_of(ib->inputs(), IsSequence) && CheckAllDataTypeSame(ib),
          "expected tensors of one dtype");
  return {ib->Sequence(ib->inputs())};
});

// Parts of `size` along `axis`, but for a smaller last one.
NodePtrList Chunks(const IrBuilder* ib, const NodePtr& x, int64_t axis, const SymInt& size) {
  Require(size.max() > 0, "split must be positive, but is ", size);
  const SymInt& total = x->dim(axis);
  const SymInt count = FloorDiv(total, size);
  Dims shape = ShapeWith(x, axis, size);
  shape.insert(shape.begin() + axis, count);
  const NodePtr whole = ib->Reshape(ib->Slice(x, axis, 0, count * size), shape);
  NodePtrList members = {RunOf(ib, ib->MoveAxis(whole, axis, 0))};
  const SymInt left = Mod(total, size);
  if (left == 0) return members;
  // A run of one tensor, or of none.
  const NodePtr last = ib->Slice(x, axis, count * size, total);
  members.push_back(
      left.is_constant() ? last : RunOf(ib, ib->Slice(ib->Unsqueeze(last, 0), 0, 0, Min(left, 1))));
  return members;
}

REG_EXPANDER_FUNC("onnx.SplitToSequence")
    .Takes("x, split?; axis=0, keepdims=1")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), x->rank());
      if (!ib->has_input(1) && !ib->attr<bool>("keepdims")) {
        return {ib->Sequence({RunOf(ib, ib->MoveAxis(x, axis, 0))})};
      }
      const Dims sizes = ib->has_input(1) ? ib->SizesIn(ib->input(1)) : Dims{1};
      const bool lists_sizes = ib->has_input(1) && ib->input(1)->rank() > 0;
      return {ib->Sequence(lists_sizes ? ib->Emit("Split", {x}, {{"axis", axis}, {"sizes", sizes}})
                                       : Chunks(ib, x, axis, sizes[0]))};
    });

// ---- Changing them ----

NodePtrList Insert(const IrBuilder* ib, const NodePtrList& members) {
  if (const std::optional<RaggedRun> run = RaggedAt(ib, members, 2)) {
    const SymInt place = PlaceInRun(ib, 2, run->count(), 1);
    return {ib->Sequence(
        {run->Part(0, place).AsMember(), ib->input(1), run->Part(place, run->count()).AsMember()})};
  }
  NodePtrList tensors = Tensors(ib, members);
  const int64_t length = std::ssize(tensors);
  tensors.insert(tensors.begin() + PlaceIn(ib, 2, length, length), ib->input(1));
  return {ib->Sequence(tensors)};
}

// Appending does not read the sequence.
REG_EXPANDER_FUNC("onnx.SequenceInsert").Takes("sequence, x, position?").SetBody(BODYFUNC(ib) {
  Require(!IsSequence(ib->input(1)), "expected a tensor to insert, but found a sequence");
  if (ib->has_input(2) || !IsSequence(ib->input(0))) return Reading(Insert)(ib);
  NodePtrList members = *ib->input(0)->members();
  members.push_back(ib->input(1));
  return {ib->Sequence(members)};
});

NodePtrList Erase(const IrBuilder* ib, const NodePtrList& members) {
  if (const std::optional<RaggedRun> run = RaggedAt(ib, members, 1)) {
    const SymInt place = PlaceInRun(ib, 1, run->count(), 0);
    return {ib->Sequence(
        {run->Part(0, place).AsMember(), run->Part(place + 1, run->count()).AsMember()})};
  }
  NodePtrList tensors = Tensors(ib, members);
  const int64_t length = std::ssize(tensors);
  tensors.erase(tensors.begin() + PlaceIn(ib, 1, length, length - 1));
  return {ib->Sequence(tensors)};
}

REG_EXPANDER_FUNC("onnx.SequenceErase").Takes("sequence, position?").SetBody(Reading(Erase));

// Further operands are sequences of the same length, or tensors that every call receives.
NodePtrList Map(const IrBuilder* ib, const NodePtrList& members) {
  const auto body = ib->attr<Region>("body");
  std::vector<NodePtrList> calls(Tensors(ib, members).size());
  for (const NodePtr& operand : ib->inputs()) {
    const NodePtrList arguments =
        IsSequence(operand) ? Tensors(ib, *operand->members()) : NodePtrList(calls.size(), operand);
    Require(arguments.size() == calls.size(), "expected sequences of one length, but found ",
            calls.size(), " and ", arguments.size());
    for (size_t i = 0; i < calls.size(); ++i) calls[i].push_back(arguments[i]);
  }
  std::vector<NodePtrList> columns(body.num_results);
  for (const NodePtrList& arguments : calls) {
    const NodePtrList row = body.body(arguments);
    Require(std::ranges::none_of(row, IsSequence), "the body must give tensors, not sequences");
    for (size_t i = 0; i < columns.size(); ++i) columns[i].push_back(row[i]);
  }
  NodePtrList results;
  for (const NodePtrList& column : columns) results.push_back(ib->Sequence(column));
  return results;
}

REG_EXPANDER_FUNC("onnx.SequenceMap").Takes("sequence, rest...; body").SetBody(Reading(Map));

// ---- Reading them ----

NodePtrList Length(const IrBuilder* ib, const NodePtrList& members) {
  return {ib->Scalar(CountOf(ib, members), DType::kI64)};
}

REG_EXPANDER_FUNC("onnx.SequenceLength").Takes("sequence").SetBody(Reading(Length));

NodePtrList At(const IrBuilder* ib, const NodePtrList& members) {
  const NodePtr position = AsScalar(ib, ib->input(1), "position");
  const std::optional<TensorType> common = CommonType(members);
  const bool uniform = common && std::ranges::count(*common->shape, SymInt(kVaries)) == 0 &&
                       std::ranges::none_of(members, IsRagged);
  if (uniform && (!IsKnown(position) || std::ranges::any_of(members, IsSequence))) {
    NodePtrList stacks;
    for (const NodePtr& member : members) stacks.push_back(AsStack(ib, member));
    return {ib->Gather(ib->Concat(stacks, 0), position, 0)};
  }
  if (const std::optional<RaggedRun> run = RaggedAt(ib, members, 1)) return {run->At(position)};
  const NodePtrList tensors = Tensors(ib, members);
  return {tensors[PlaceIn(ib, 1, std::ssize(tensors), std::ssize(tensors) - 1)]};
}

REG_EXPANDER_FUNC("onnx.SequenceAt").Takes("sequence, position").SetBody(Reading(At));

// A run that turns out to hold no tensor need not have the sizes that Concat would ask of it.
bool MayDifferWhereEmpty(const IrBuilder* ib, const NodePtrList& members, Dims common) {
  if (!ib->attr<bool>("new_axis")) {
    common[NormalizeAxis(ib->attr<int64_t>("axis"), std::ssize(common))] = 0;
  }
  const auto may_be_empty = [&](const NodePtr& run) { return CountOf(ib, {run}).min() <= 0; };
  return std::ranges::count(common, SymInt(kVaries)) > 0 &&
         std::ranges::any_of(members, may_be_empty);
}

NodePtrList Join(const IrBuilder* ib, NodePtrList members) {
  Require(!members.empty(), "the sequence is empty");
  if (CountOf(ib, members) != 0) {
    std::erase_if(members, [&](const NodePtr& member) { return CountOf(ib, {member}) == 0; });
  }
  const bool new_axis = ib->attr<bool>("new_axis");
  const std::optional<TensorType> common = CommonType(members);
  if (std::ranges::any_of(members, IsRagged) ||
      (common && MayDifferWhereEmpty(ib, members, *common->shape))) {
    Require(common.has_value(), "expected tensors of one dtype and rank");
    const RaggedRun run = RaggedRun::Of(ib, members, *common);
    const auto axis = ib->attr<int64_t>("axis");
    return {new_axis ? run.Stacked(axis) : run.Concatenated(axis)};
  }
  NodePtrList parts;
  for (const NodePtr& member : members) {
    const NodePtr stack = AsStack(ib, member);
    const int64_t axis =
        NormalizeAxis(ib->attr<int64_t>("axis"), stack->rank() - (new_axis ? 0 : 1));
    const NodePtr part = ib->MoveAxis(stack, 0, axis);
    parts.push_back(new_axis ? part : IsSequence(member) ? MergeWithNext(ib, part, axis) : member);
  }
  return {ib->Concat(parts, ib->attr("axis"))};
}

REG_EXPANDER_FUNC("onnx.ConcatFromSequence")
    .Takes("sequence; axis, new_axis=0")
    .SetBody(Reading(Join));

// ---- Optionals ----

bool IsFromOutside(const NodePtr& x) { return x->dtype() == DType::kOpaque && !IsSequence(x); }

REG_EXPANDER_FUNC("onnx.Optional").Takes("x?; type?").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {ib->has_input(0) && !IsFromOutside(x) ? Maybe(ib, PresenceOf(ib, x), ElementOf(x)) : x};
});

REG_EXPANDER_FUNC("onnx.OptionalHasElement").Takes("x?").SetBody(BODYFUNC(ib) {
  if (IsFromOutside(ib->input(0))) return ib->Decline(kFromOutside);
  return {PresenceOf(ib, ib->input(0))};
});

REG_EXPANDER_FUNC("onnx.OptionalGetElement").Takes("x?").SetBody(BODYFUNC(ib) {
  if (IsFromOutside(ib->input(0))) return ib->Decline(kFromOutside);
  Require(ib->has_input(0), "the optional is empty");
  const NodePtr element = ElementOf(ib->input(0));
  const NodePtr present = PresenceOf(ib, ib->input(0));
  return {IsKnown(present) || IsSequence(element) ? element : Unless(ib, ~present, element)};
});

}  // namespace
}  // namespace expander
