#include "kernel/lowering.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <utility>

#include "fusion/chains.h"
#include "fusion/in_place.h"
#include "ir/combiners.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "kernel/kernel_builder.h"
#include "llvm/ADT/STLExtras.h"

namespace expander {
namespace {

using enum MetaOp;

constexpr int64_t kLargestSharedCopy = 1 << 14;

// Builds one kernel.
class Lowering {
 public:
  Lowering(const Graph& graph, const Layouts& layouts, const Buffers& buffers)
      : graph_(graph), layouts_(layouts), buffers_(buffers) {}

  Kernel Nest(const Group& group) && {
    kernel_.axes = group.axes;
    chain_ = group.chain;
    for (const Operation* node : group.inlined) inlined_[node->results.front()] = node;
    for (const Group::Member& member : group.members) {
      const ValueId id = member.node->results.front();
      members_[id] = Compute(*member.node, {member.index}, member.inner);
      if (member.stored) Store(id, member.index, members_[id]);
    }
    return Finish();
  }

  // Copies `parts` into `to`, end to end along `axis` from `shift` on, and moves `shift` past them.
  // One loop nest, as long as the longest, does them side by side.
  Kernel Copy(std::span<const ValueId> parts, ValueId to, size_t axis, SymInt& shift) && {
    Dims shape = ShapeOf(parts.front());
    for (const ValueId part : parts) shape[axis] = Max(shape[axis], ShapeOf(part)[axis]);
    const Dims index = AddAxes(shape, false);
    for (const ValueId part : parts) {
      const SymInt& length = ShapeOf(part)[axis];
      Access at{index, length == shape[axis] ? Dims() : Dims{length - 1 - index[axis]}};
      const InstrId value = Read(part, at);
      at.index[axis] = at.index[axis] + std::exchange(shift, shift + length);
      Store(to, at.index, value, at.guards);
    }
    return Finish();
  }

  Kernel Copy(ValueId from, ValueId to) && {
    const Dims index = AddAxes(ShapeOf(from), false);
    Store(to, index, Read(from, {index}));
    return Finish();
  }

  Kernel Scan(const Operation& node) && {
    kernel_.ordered = true;
    const auto axis = AttrOf<size_t>(node, "axis");
    const ValueId id = node.results.front();
    Dims index;
    for (const SymInt& size : ShapeOf(id))
      index.push_back(AddAxes({size}, index.size() == axis).front());
    Store(id, index, Combine(Instr::Kind::kScan, node, Read(node.operands.front(), {index})));
    return Finish();
  }

  // The result holds a copy of the input by now.
  Kernel Update(const Operation& node) && {
    kernel_.ordered = true;
    const ValueId id = node.results.front();
    const Dims& shape = ShapeOf(id);
    Dims tuples = ShapeOf(node.operands[1]);
    const int64_t depth = tuples.back().constant();
    tuples.pop_back();
    const Dims tuple = AddAxes(tuples, true);
    const Dims slice = AddAxes(Dims(shape.begin() + depth, shape.end()), false);

    Access target;
    for (int64_t i = 0; i < depth; ++i) {
      Access at{tuple};
      at.index.emplace_back(i);
      target.index.push_back(builder_.CheckIndex(
          Read(node.operands[1], at), DTypeOf(node.operands[1]), {Describe(node), shape[i]}, {}));
      if (shape[i].min() < 1) target.guards.push_back(shape[i] - 1);
    }
    llvm::append_range(target.index, slice);
    Access source{tuple};
    llvm::append_range(source.index, slice);
    InstrId value = Read(node.operands[2], source);
    const MetaOp combiner = CombinerOf(*MetaOpNamed(node.op), node.attrs);
    if (combiner != Assign)
      value = builder_.Apply(combiner, DTypeOf(id), {Read(id, target), value});
    Store(id, target.index, value, target.guards);
    return Finish();
  }

 private:
  const Dims& ShapeOf(ValueId id) const { return *graph_.type(id).shape; }
  DType DTypeOf(ValueId id) const { return graph_.type(id).dtype; }

  Kernel Finish() {
    if (chain_) {
      Compact(kernel_, kernel_.Stores());
    } else {
      Tidy(kernel_);
    }
    return std::move(kernel_);
  }

  Dims AddAxes(const Dims& sizes, bool reduced) {
    return expander::AddAxes(kernel_.axes, sizes, reduced);
  }

  void Store(ValueId id, const Dims& index, InstrId value, const Dims& guards = {}) {
    const Buffer& buffer = buffers_[id];
    if (buffer.dtype != DTypeOf(id)) value = Saturated(value);
    builder_.Store(id, buffer.dtype, buffer.elements, layouts_.OffsetOf(id, index), value, guards);
  }

  // Masks are made of the lowest f32, and must stay finite when they are stored as f16.
  InstrId Saturated(InstrId value) {
    const auto limit = [&](double sign) {
      return builder_.Constant(Tensor::FromDoubles(DType::kF32, {}, {sign * kLargestF16}));
    };
    const InstrId clamped =
        builder_.Raw(Minimum, {builder_.Raw(Maximum, {value, limit(-1)}), limit(1)});
    return builder_.Raw(Select, {builder_.Raw(IsInf, {value}), value, clamped});
  }

  // A factor that a chain computes for itself is as narrow as it would have been in memory.
  InstrId AsStored(ValueId id, InstrId value) {
    if (buffers_[id].dtype == DTypeOf(id) || kernel_[value].kind == Instr::Kind::kLoad)
      return value;
    return builder_.Narrow(Saturated(value), buffers_[id].dtype);
  }

  InstrId Read(ValueId id, const Access& at) {
    if (const auto member = members_.find(id); member != members_.end()) return member->second;
    const Buffer& buffer = buffers_[id];
    if (buffer.tensor && buffer.elements == 1) return builder_.Constant(buffer.tensor.as<Tensor>());
    const auto inlined = inlined_.find(id);
    if (inlined == inlined_.end()) {
      if (buffer.elements == 0) return Zero(id);
      return builder_.Load(id, buffer.dtype, buffer.elements, layouts_.OffsetOf(id, at.index),
                           at.guards);
    }
    for (auto [earlier, end] = computed_.equal_range(id); earlier != end; ++earlier) {
      if (earlier->second.first == at) return earlier->second.second;
    }
    const Operation& node = *inlined->second;
    const InstrId value = Compute(node, at, chain_ ? InnerIndex(graph_, node, *chain_) : Dims());
    computed_.emplace(id, std::pair(at, value));
    return value;
  }

  InstrId Zero(ValueId like) { return builder_.Constant(Tensor(DTypeOf(like), {})); }

  InstrId Operand(const Operation& node, size_t operand, const Access& at, const Dims& inner = {}) {
    const std::optional<Access> access = OperandAccess(graph_, node, operand, at, inner);
    return access ? Read(node.operands[operand], *access) : Zero(node.operands[operand]);
  }

  // The operand where it has an element, and `otherwise` elsewhere.
  InstrId Overlay(const Operation& node, size_t operand, const Access& at, const Dims& inner,
                  std::optional<InstrId> otherwise) {
    const std::optional<Access> access = OperandAccess(graph_, node, operand, at, inner);
    if (!access) return otherwise.value_or(Zero(node.operands[operand]));
    const InstrId value = Read(node.operands[operand], *access);
    const Dims added(access->guards.begin() + std::ssize(at.guards), access->guards.end());
    const InstrId zero = Zero(node.operands[operand]);
    const Instr* source = &kernel_[value];
    if (source->kind == Instr::Kind::kApply && source->op == Cast)
      source = &kernel_[source->operands.front()];
    const bool loads_zero =
        otherwise == zero && source->kind == Instr::Kind::kLoad && source->guards == access->guards;
    if (added.empty() || !otherwise || loads_zero) return value;
    return builder_.Raw(Select, {builder_.Test(added), value, *otherwise});
  }

  InstrId Combine(Instr::Kind kind, const Operation& node, InstrId value) {
    const DType dtype = DTypeOf(node.results.front());
    const MetaOp combiner = CombinerOf(*MetaOpNamed(node.op), node.attrs);
    const Tensor identity = IdentityOf(combiner, dtype);
    const bool single = kind == Instr::Kind::kReduce && Product(InnerSizes(graph_, node)) == 1;
    if (single || kernel_.reduced_axes() == 0)
      return builder_.Apply(combiner, dtype, {builder_.Constant(identity), value});
    return builder_.Narrow(
        builder_.Add({kind, ValueTypeOf(dtype), combiner, {value}, BitsOf(identity)}), dtype);
  }

  InstrId Compute(const Operation& node, const Access& at, const Dims& inner) {
    const MetaOp op = *MetaOpNamed(node.op);
    const ValueId id = node.results.front();
    const DType dtype = DTypeOf(id);
    switch (op) {
      case Cast:
        return builder_.Cast(Operand(node, 0, at), DTypeOf(node.operands[0]), dtype);
      case Bitcast:
        return builder_.Bitcast(Operand(node, 0, at), DTypeOf(node.operands[0]), dtype);
      case Pad:
        return Overlay(node, 0, at, {}, Operand(node, 1, at));
      case Concat: {
        std::optional<InstrId> value;
        for (size_t i = node.operands.size(); i-- > 0;) value = Overlay(node, i, at, {}, value);
        return *value;
      }
      case Gather:
        return Gathered(node, at);
      case Iota:
        return builder_.Index(at.index.front());
      case Sizes:
        return builder_.Cast(SizeAt(node, Linearize(at.index, ShapeOf(id))), DType::kI64, dtype);
      case MatMul:
      case Conv: {
        InstrId a = Overlay(node, 0, at, inner, Zero(id));
        InstrId b = Operand(node, 1, at, inner);
        if (inlined_.contains(id)) a = AsStored(node.operands[0], a);
        if (chain_) b = AsStored(node.operands[1], b);
        if (kernel_.reduced_axes() == 0) return builder_.Apply(Mul, dtype, {a, b});
        Instr dot{Instr::Kind::kDot, ValueTypeOf(dtype), Add, {a, b}};
        if (inlined_.contains(id)) dot.symbol = inner.front();
        return builder_.Narrow(builder_.Add(std::move(dot)), dtype);
      }
      default:
        break;
    }
    const OpClass op_class = InfoOf(op).op_class;
    if (op_class == OpClass::kView) return Operand(node, 0, at);
    if (op_class == OpClass::kReduction)
      return Combine(Instr::Kind::kReduce, node, Operand(node, 0, at, inner));
    std::vector<InstrId> operands;
    for (size_t i = 0; i < node.operands.size(); ++i) operands.push_back(Operand(node, i, at));
    return builder_.Apply(op, DTypeOf(node.operands.back()), std::move(operands));
  }

  InstrId Gathered(const Operation& node, const Access& at) {
    const SymInt& size = ShapeOf(node.operands[0])[AttrOf<size_t>(node, "axis")];
    InstrId position = Operand(node, 1, at);
    DType dtype = DTypeOf(node.operands[1]);
    if (const Buffer& indices = buffers_[node.operands[1]];
        indices.tensor && indices.elements == 1 && !IsUnsigned(dtype)) {
      const int64_t fixed = indices.tensor.as<Tensor>().GetInt(0);
      if (fixed >= -size.min() && fixed < size.min())
        return Operand(node, 0, at, {fixed < 0 ? size + fixed : fixed});
      position = builder_.Index(fixed);
      dtype = DType::kI64;
    }
    // The check may be moved out of a loop that takes no step, and then must not report.
    Dims guards = at.guards;
    for (const SymInt& extent : ShapeOf(node.results.front())) {
      if (extent.min() < 1) guards.push_back(extent - 1);
    }
    const SymInt index = builder_.CheckIndex(position, dtype, {Describe(node), size}, guards);
    // The index must be checked also where the element does not depend on it.
    const InstrId value = Operand(node, 0, at, {index});
    const InstrId check = builder_.Index(index);
    const std::vector<InstrId> needed = Needed(kernel_, {value});
    if (std::ranges::binary_search(needed, kernel_[check].operands.front())) return value;
    return builder_.Raw(Select, {builder_.Test({index}), value, Zero(node.results.front())});
  }

  InstrId SizeAt(const Operation& node, const SymInt& position) {
    const auto sizes = AttrOf<Dims>(node, "values");
    InstrId value = builder_.Index(sizes.empty() ? 0 : sizes.front());
    for (int64_t i = 1; i < std::ssize(sizes); ++i) {
      value =
          builder_.Raw(Select, {builder_.Test({position - i}), builder_.Index(sizes[i]), value});
    }
    return value;
  }

  const Graph& graph_;
  const Layouts& layouts_;
  const Buffers& buffers_;
  std::optional<Group::Chain> chain_;
  Kernel kernel_;
  KernelBuilder builder_{kernel_};
  std::unordered_map<ValueId, InstrId> members_;
  std::unordered_map<ValueId, const Operation*> inlined_;
  std::unordered_multimap<ValueId, std::pair<Access, InstrId>> computed_;
};

}  // namespace

std::vector<Kernel> Lower(const Graph& graph, const Group& group, const Layouts& layouts,
                          const Buffers& buffers, const GroupLimits& limits) {
  const auto lowering = [&] { return Lowering(graph, layouts, buffers); };
  const Operation& root = *group.members.back().node;
  const ValueId result = root.results.front();
  if (!StandsAlone(root, limits)) return {lowering().Nest(group)};
  if (MetaOpNamed(root.op) == Cumulate) return {lowering().Scan(root)};
  if (MetaOpNamed(root.op) != Concat) {
    if (IsInPlace(root)) return {lowering().Update(root)};
    return {lowering().Copy(root.operands.front(), result), lowering().Update(root)};
  }
  std::vector<Kernel> kernels;
  const auto axis = AttrOf<size_t>(root, "axis");
  SymInt shift = IsInPlace(root) ? (*graph.type(root.operands.front()).shape)[axis] : 0;
  // A large part is worth a launch of its own, where the others cost it no tests.
  const auto is_large = [&](ValueId id) { return buffers[id].elements.min() > kLargestSharedCopy; };
  for (auto rest = std::span(root.operands).subspan(IsInPlace(root) ? 1 : 0); !rest.empty();) {
    const std::span most = rest.first(std::min(rest.size(), limits.tensors - 1));
    const size_t count = std::max<size_t>(std::ranges::find_if(most, is_large) - most.begin(), 1);
    kernels.push_back(lowering().Copy(rest.first(count), result, axis, shift));
    rest = rest.subspan(count);
  }
  return kernels;
}

}  // namespace expander
