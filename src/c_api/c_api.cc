#include "expander/c_api.h"

#include <array>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "expander/plan.h"
#include "support/limits.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

thread_local std::string last_error;

template <typename Work>
expander_status Reporting(const Work& work) {
  const absl::Status status = Catching(work);
  if (status.ok()) return EXPANDER_OK;
  last_error = std::string(status.message());
  if (absl::IsInvalidArgument(status)) return EXPANDER_INVALID;
  if (absl::IsUnimplemented(status)) return EXPANDER_UNSUPPORTED;
  return absl::IsResourceExhausted(status) ? EXPANDER_OUT_OF_MEMORY : EXPANDER_INTERNAL;
}

template <typename T>
T* NotNull(T* pointer, const char* name) {
  Require(pointer != nullptr, name, " is NULL");
  return pointer;
}

Tensor Borrowed(const expander_tensor& given, std::string_view role, std::string_view name) {
  try {
    Require(expander_dtype_bytes(given.dtype) > 0, "there is no numeric dtype ", given.dtype);
    Require(given.rank >= 0 && std::cmp_less_equal(given.rank, kMaxRank), "its rank is ",
            given.rank);
    Require(given.rank == 0 || given.shape != nullptr, "its shape is NULL");
    Tensor tensor(static_cast<DType>(given.dtype), {given.shape, given.shape + given.rank},
                  given.data, nullptr);
    Require(tensor.size() == 0 || given.data != nullptr, "its data is NULL");
    return tensor;
  } catch (const Error&) {
    RethrowWithin(Text(role, " ", Quoted(name)));
  }
}

expander_tensor ViewOf(const Tensor& tensor) {
  return {static_cast<int32_t>(tensor.dtype()), static_cast<int32_t>(tensor.shape().size()),
          tensor.shape().data(), tensor.data()};
}

// An `expander_value_info`, with what it points to.
class Description {
 public:
  explicit Description(const ValueInfo& value) {
    for (const SymInt& size : *value.type.shape) {
      shape_.push_back(size.is_constant() ? size.constant() : -1);
      texts_.push_back(size.kind() == SymInt::Kind::kSymbol ? size.name() : size.ToString());
    }
    for (const std::string& text : texts_) sizes_.push_back(text.c_str());
    info_ = {value.name.c_str(), static_cast<int32_t>(value.type.dtype),
             static_cast<int32_t>(shape_.size()), shape_.data(), sizes_.data()};
  }
  Description(const Description&) = delete;

  const expander_value_info* info() const { return &info_; }

 private:
  ShapeVector shape_;
  std::vector<std::string> texts_;
  std::vector<const char*> sizes_;
  expander_value_info info_{};
};

}  // namespace
}  // namespace expander

using expander::NotNull;
using expander::Reporting;
using expander::Require;
using expander::ValueOrThrow;

// NOLINTBEGIN(readability-identifier-naming): the names are those of C.
struct expander_plan {
  explicit expander_plan(expander::CompiledPlan loaded) : compiled(std::move(loaded)) {
    const expander::PlanInfo& info = compiled.info();
    for (const auto& input : info.inputs) by_role[EXPANDER_INPUTS].emplace_back(input);
    for (const auto& output : info.outputs) by_role[EXPANDER_OUTPUTS].emplace_back(output);
    for (const auto& state : info.states) by_role[EXPANDER_STATES].emplace_back(state.input);
  }

  expander::CompiledPlan compiled;
  std::array<std::deque<expander::Description>, 3> by_role;
};

struct expander_instance {
  expander::CompiledPlan plan;
  expander::PlanInstance instance;
  std::vector<expander::Tensor> outputs;
  expander::Tensor state;
};

const char* expander_last_error() { return expander::last_error.c_str(); }

size_t expander_dtype_bytes(int32_t dtype) {
  if (dtype < 0 || dtype > static_cast<int32_t>(expander::kLastOnnxDType)) return 0;
  const auto known = static_cast<expander::DType>(dtype);
  return IsNumeric(known) ? ByteSize(known) : 0;
}

expander_status expander_plan_open(const char* path, const char* device, uint32_t flags,
                                   expander_plan** plan) {
  return Reporting([&] {
    *NotNull(plan, "plan") = nullptr;
    Require(flags <= EXPANDER_TRUST_WEIGHTS, "the flags ", flags, " are not known");
    *plan = new expander_plan(ValueOrThrow(
        expander::LoadPlan(NotNull(path, "path"), {device != nullptr ? device : "", flags == 0})));
  });
}

void expander_plan_close(expander_plan* plan) { delete plan; }

size_t expander_plan_count(const expander_plan* plan, expander_role role) {
  const auto index = static_cast<size_t>(role);
  return plan != nullptr && index < plan->by_role.size() ? plan->by_role[index].size() : 0;
}

const expander_value_info* expander_plan_value(const expander_plan* plan, expander_role role,
                                               size_t index) {
  return index < expander_plan_count(plan, role) ? plan->by_role[role][index].info() : nullptr;
}

expander_status expander_instance_create(const expander_plan* plan, int32_t threads,
                                         int64_t reserve, expander_instance** instance) {
  return Reporting([&] {
    *NotNull(instance, "instance") = nullptr;
    auto made = ValueOrThrow(NotNull(plan, "plan")->compiled.NewInstance({threads, reserve}));
    *instance = new expander_instance{plan->compiled, std::move(made)};
  });
}

void expander_instance_destroy(expander_instance* instance) { delete instance; }

expander_status expander_run(expander_instance* instance, const expander_tensor* inputs,
                             size_t input_count, expander_tensor* outputs, size_t output_count) {
  return Reporting([&] {
    const expander::PlanInfo& info = NotNull(instance, "instance")->plan.info();
    Require(input_count == info.inputs.size() && output_count == info.outputs.size(),
            "the plan takes ", info.inputs.size(), " inputs and gives ", info.outputs.size(),
            " outputs, not ", input_count, " and ", output_count);
    if (output_count > 0) NotNull(outputs, "outputs");
    std::vector<expander::Tensor> given;
    for (size_t i = 0; i < input_count; ++i)
      given.push_back(
          expander::Borrowed(NotNull(inputs, "inputs")[i], "input", info.inputs[i].name));
    instance->outputs = ValueOrThrow(instance->instance.Run(given));
    for (size_t i = 0; i < output_count; ++i) outputs[i] = expander::ViewOf(instance->outputs[i]);
  });
}

void expander_reset_state(expander_instance* instance) {
  if (instance != nullptr) instance->instance.ResetState();
}

expander_status expander_get_state(expander_instance* instance, const char* name,
                                   expander_tensor* value) {
  return Reporting([&] {
    NotNull(value, "value");
    auto state = NotNull(instance, "instance")->instance.GetState(NotNull(name, "name"));
    instance->state = ValueOrThrow(std::move(state));
    *value = expander::ViewOf(instance->state);
  });
}

expander_status expander_set_state(expander_instance* instance, const char* name,
                                   const expander_tensor* value) {
  return Reporting([&] {
    const auto tensor =
        expander::Borrowed(*NotNull(value, "value"), "state", NotNull(name, "name"));
    expander::ThrowUnlessOk(NotNull(instance, "instance")->instance.SetState(name, tensor));
  });
}
// NOLINTEND(readability-identifier-naming)
