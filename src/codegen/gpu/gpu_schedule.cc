#include "codegen/gpu/gpu_schedule.h"

#include <utility>

#include "codegen/gpu/schedules.h"
#include "support/status.h"

namespace expander {
namespace {

class GpuSchedule : public Schedule {
 public:
  using MakeDialect = std::unique_ptr<GpuDialect> (*)(const GpuFeatures&);

  GpuSchedule(const char* target, MakeDialect make_dialect, const GpuFeatures& features)
      : target_(target), make_dialect_(make_dialect), features_(features) {}

  Target target() const override { return ValueOrThrow(BuiltInTarget(target_)); }

  std::vector<Launch> Print(Kernel kernel, Buffers& buffers) const override {
    if (kernel.CountOf(kernel.all_axes() & ~kernel.reduced_axes()) == 0) return {};
    if (kernel.ordered) return {PrintWith(InOrder, kernel)};
    if (RepaysTiles(kernel)) return {PrintWith(TiledProduct, kernel)};
    std::vector<Launch> launches;
    for (const Stage& stage : SplitLongRows(std::move(kernel), buffers, features_)) {
      launches.push_back(
          PrintWith([&](Shader& shader) { return Sweep(shader, stage.part); }, stage.kernel));
    }
    return launches;
  }

 private:
  Launch PrintWith(const std::function<Launch(Shader&)>& arrange, const Kernel& kernel) const {
    const std::unique_ptr<GpuDialect> dialect = make_dialect_(features_);
    Shader shader(kernel, *dialect);
    Launch launch = arrange(shader);
    const size_t slots = SlotsOf(launch, features_.push_constant_bytes).count;
    if (std::cmp_greater(slots, features_.max_buffers)) {
      throw Unsupported(Text("the kernel needs ", slots, " buffers, but the device binds only ",
                             features_.max_buffers));
    }
    return launch;
  }

  const char* target_;
  MakeDialect make_dialect_;
  GpuFeatures features_;
};

}  // namespace

std::unique_ptr<Schedule> MakeGlslSchedule(const GpuFeatures& features) {
  return std::make_unique<GpuSchedule>("vulkan", MakeGlslDialect, features);
}

std::unique_ptr<Schedule> MakeMslSchedule(const GpuFeatures& features) {
  GpuFeatures metal = features;
  metal.push_constant_bytes = 0;
  metal.float64 = metal.software = metal.cooperative_matrices = false;
  return std::make_unique<GpuSchedule>("metal", MakeMslDialect, metal);
}

}  // namespace expander
