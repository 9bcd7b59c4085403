#include "runtime/states.h"

#include <algorithm>
#include <utility>

#include "support/strings.h"

namespace expander {
namespace {

// So that a cache which starts empty is not moved at each of its first steps.
constexpr int64_t kLeastGrowth = 16;

size_t BytesIn(DType dtype, ShapeVector shape) {
  return Tensor(dtype, std::move(shape), nullptr, nullptr).byte_size();
}

}  // namespace

States::States(Workspace& workspace, int64_t reserved)
    : workspace_(workspace), reserved_(reserved), values_(workspace.plan.states.size()) {}

void States::Reset() {
  for (size_t state = 0; state < values_.size(); ++state) {
    values_[state] = {};
    workspace_.values[InputOf(state)] = {};
  }
}

void States::Set(size_t state, const Tensor& tensor) {
  values_[state] = Upload(state, tensor);
  values_[state].lasting = true;
}

Tensor States::Get(size_t state) {
  Value value = values_[state];
  if (!value.lasting) value = Upload(state, FirstValue(state, {}));
  if (const std::optional<size_t> axis = StateOf(state).axis)
    value = WithCapacity(state, value, value.shape[*axis]);
  Tensor tensor = Tensor::Uninitialized(workspace_.TypeOf(InputOf(state)).dtype, value.shape);
  if (tensor.size() > 0) workspace_.device.Download(value.holding.range, tensor.mutable_data());
  return tensor;
}

Tensor States::FirstValue(size_t state, const SizeBindings& sizes) const {
  if (StateOf(state).first_value) return StateOf(state).first_value.as<Tensor>();
  const Dims shape = Substitute(StateOf(state).first_shape, [&](const std::string& name) {
    const auto found = sizes.values().find(name);
    return std::optional<SymInt>(found != sizes.values().end() ? found->second : 0);
  });
  return {workspace_.TypeOf(InputOf(state)).dtype, StaticShape(shape)};
}

States::Value States::Upload(size_t state, const Tensor& tensor) {
  const TensorType declared = workspace_.TypeOf(InputOf(state));
  if (tensor.dtype() != declared.dtype || !MayBeSame(declared, tensor.type())) {
    Fail("state ", Quoted(workspace_.plan.input_names[StateOf(state).input]), ": expected ",
         declared, ", but found ", tensor.type());
  }
  Value value{workspace_.Upload(tensor), tensor.shape()};
  const std::optional<size_t> axis = StateOf(state).axis;
  if (!axis) return value;
  value.capacity = value.shape[*axis];
  return value.capacity < reserved_ ? WithCapacity(state, value, reserved_) : value;
}

States::Value States::WithCapacity(size_t state, const Value& value, int64_t capacity) const {
  const DType dtype = workspace_.TypeOf(InputOf(state)).dtype;
  const auto axis = value.shape.begin() + static_cast<ptrdiff_t>(*StateOf(state).axis);
  ShapeVector room = value.shape;
  room[*StateOf(state).axis] = capacity;
  const size_t bytes = BytesIn(dtype, room);
  Value moved{{{workspace_.device.Allocate(Aligned(bytes)), 0, bytes}},
              value.shape,
              capacity,
              value.lasting};
  const size_t step = BytesIn(dtype, {axis + 1, value.shape.end()});
  const size_t used = step * *axis;
  for (size_t row = 0; used > 0 && row * step * capacity < bytes; ++row) {
    workspace_.device.Copy({value.holding.range.memory, row * step * value.capacity, used},
                           {moved.holding.range.memory, row * step * capacity, used});
  }
  return moved;
}

std::vector<Tensor> States::AmongInputs(const std::vector<Tensor>& others) {
  if (values_.empty()) return others;
  const Plan& plan = workspace_.plan;
  std::vector<Tensor> inputs;
  SizeBindings sizes;
  auto other = others.begin();
  for (size_t input = 0; input < plan.main.arguments.size(); ++input) {
    const size_t state = std::ranges::find(plan.states, input, &State::input) - plan.states.begin();
    const Buffer& buffer = plan.buffers[plan.main.arguments[input]];
    if (state == values_.size()) {
      inputs.push_back(*other++);
    } else {
      inputs.emplace_back(buffer.dtype, values_[state].shape, nullptr, nullptr);
      if (!values_[state].lasting) continue;
    }
    if (inputs.back().shape().size() == buffer.shape->size())
      sizes.BindShape(*buffer.shape, inputs.back().shape());
  }
  for (size_t state = 0; state < values_.size(); ++state) {
    if (values_[state].lasting) continue;
    const Tensor first = FirstValue(state, sizes);
    values_[state] = Upload(state, first);
    inputs[StateOf(state).input] = first;
  }
  return inputs;
}

void States::Enter() {
  for (size_t state = 0; state < values_.size(); ++state) Enter(state);
}

void States::Enter(size_t state) {
  workspace_.values[InputOf(state)] = values_[state].holding;
  if (StateOf(state).axis)
    workspace_.sizes.Bind(StateOf(state).capacity.name(), values_[state].capacity);
}

// Doubling copies each element about once, however long the state becomes.
void States::MakeRoom(const Growth& growth) {
  Value& value = values_[growth.state];
  const int64_t length = workspace_.sizes.Evaluate(growth.length);
  if (length <= value.capacity) return;
  value = WithCapacity(growth.state, value, std::max({length, 2 * value.capacity, kLeastGrowth}));
  Enter(growth.state);
}

void States::Advance() {
  std::vector<Value> next = values_;
  for (size_t state = 0; state < next.size(); ++state) {
    const BufferId result = workspace_.plan.main.results[StateOf(state).result];
    Value& value = next[state];
    value.shape = workspace_.ShapeOf(result);
    value.lasting = true;
    if (StateOf(state).in_place) continue;
    value.holding = workspace_.Get(result);
    if (value.holding.lease) continue;
    // It may be the caller's memory.
    const MemoryRange borrowed = value.holding.range;
    value.holding = workspace_.pool.Acquire(borrowed.bytes);
    workspace_.device.Copy(borrowed, value.holding.range);
  }
  values_ = std::move(next);
}

bool States::IsResult(size_t position) const {
  return std::ranges::count(workspace_.plan.states, position, &State::result) > 0;
}

bool States::Holds(const Holding& holding) const {
  return std::ranges::any_of(values_, [&](const Value& value) {
    return value.holding.range.memory == holding.range.memory;
  });
}

}  // namespace expander
