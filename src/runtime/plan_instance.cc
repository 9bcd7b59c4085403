// `PlanInstance`: one user's runs of a shared plan.
#include <algorithm>
#include <mutex>
#include <utility>

#include "runtime/compiled_plan.h"
#include "runtime/plan_runner.h"
#include "support/limits.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {

class PlanInstance::Impl {
 public:
  Impl(std::shared_ptr<const CompiledPlan::Impl> shared, const InstanceOptions& options)
      : shared_(std::move(shared)),
        device_(shared_->device->Share(options.threads)),
        runner_({shared_, &shared_->plan}, *device_, shared_->kernels, options.reserve) {
    Require(options.reserve >= 0 && options.reserve <= kMaxSize,
            "cannot reserve room for a length of ", options.reserve);
    runner_.UseWeights(shared_->weights);
  }

  template <typename Use>
  auto With(const Use& use) {
    return Catching([&] {
      const std::scoped_lock lock(mutex_);
      return use(runner_);
    });
  }

  // What the runner takes for these.
  std::vector<Tensor> Completed(std::vector<Tensor> inputs) {
    const std::vector<ValueInfo>& expected = shared_->info.inputs;
    if (inputs.size() != expected.size()) {
      std::vector<std::string> names;
      for (const ValueInfo& input : expected) names.push_back(input.name);
      Fail("expected ", names.size(), " inputs ", names, ", but found ", inputs.size());
    }
    if (shared_->plan.counts_runs) inputs.push_back(Tensor::FromInts(DType::kI64, {}, {runs_++}));
    return inputs;
  }

  size_t StateNamed(std::string_view name) const {
    std::vector<std::string> names;
    for (const StateInfo& state : shared_->info.states) names.push_back(state.input.name);
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) Fail("there is no state ", Quoted(name), DidYouMean(name, names));
    return found - names.begin();
  }

  ExecutableStats stats() const {
    ExecutableStats stats = runner_.stats();
    stats.device = device_->name();
    stats.kernels_loaded = shared_->kernels.size();
    stats.compile_ms = shared_->load_microseconds / 1000;
    return stats;
  }

 private:
  const std::shared_ptr<const CompiledPlan::Impl> shared_;
  const std::unique_ptr<Device> device_;
  std::mutex mutex_;
  PlanRunner runner_;
  int64_t runs_ = 0;
};

absl::StatusOr<PlanInstance> CompiledPlan::NewInstance(const InstanceOptions& options) const {
  return Catching(
      [&] { return PlanInstance(std::make_shared<PlanInstance::Impl>(impl_, options)); });
}

absl::StatusOr<std::vector<Tensor>> PlanInstance::Run(const std::vector<Tensor>& inputs) const {
  return impl_->With([&](PlanRunner& runner) { return runner.Run(impl_->Completed(inputs)); });
}

absl::StatusOr<std::vector<double>> PlanInstance::Time(const std::vector<Tensor>& inputs,
                                                       int runs) const {
  return impl_->With([&](PlanRunner& runner) {
    RequireRuns(runs);
    return runner.Time(impl_->Completed(inputs), runs);
  });
}

absl::StatusOr<std::vector<KernelProfile>> PlanInstance::Profile(const std::vector<Tensor>& inputs,
                                                                 int runs) const {
  return impl_->With([&](PlanRunner& runner) {
    RequireRuns(runs);
    return runner.Profile(impl_->Completed(inputs), runs);
  });
}

ExecutableStats PlanInstance::stats() const { return impl_->stats(); }

void PlanInstance::ResetState() const {
  impl_->With([](PlanRunner& runner) { runner.states().Reset(); }).IgnoreError();
}

absl::StatusOr<Tensor> PlanInstance::GetState(std::string_view name) const {
  return impl_->With(
      [&](PlanRunner& runner) { return runner.states().Get(impl_->StateNamed(name)); });
}

absl::Status PlanInstance::SetState(std::string_view name, const Tensor& value) const {
  return impl_->With(
      [&](PlanRunner& runner) { runner.states().Set(impl_->StateNamed(name), value); });
}

}  // namespace expander
