#include "plans.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include <string>
#include <vector>

#include "conversions.h"
#include "errors.h"
#include "expander/plan.h"

namespace expander::python {
namespace {

nb::list TuplesOf(const std::vector<ValueInfo>& values) {
  nb::list tuples;
  for (const ValueInfo& value : values) tuples.append(TupleOf(value));
  return tuples;
}

nb::list StatesOf(const CompiledPlan& plan) {
  nb::list tuples;
  for (const StateInfo& state : plan.info().states) tuples.append(TupleOf(state.input));
  return tuples;
}

void BindInstances(nb::module_& module) {
  nb::class_<PlanInstance>(module, "PlanInstance")
      .def("run",
           [](const PlanInstance& instance, const nb::list& arrays) {
             const std::vector<Tensor> inputs = TensorsOf(arrays);
             return OwnArraysOf(ValueFromLibrary([&] { return instance.Run(inputs); }), false);
           })
      .def("reset_state", &PlanInstance::ResetState, nb::call_guard<nb::gil_scoped_release>())
      .def("get_state",
           [](const PlanInstance& instance, const std::string& name) {
             return ArrayOf(ValueFromLibrary([&] { return instance.GetState(name); }), true);
           })
      .def("set_state",
           [](const PlanInstance& instance, const std::string& name, nb::handle array) {
             const Tensor value = TensorOf(array);
             CallLibrary([&] { return instance.SetState(name, value); });
           });
}

}  // namespace

void BindPlans(nb::module_& module) {
  BindInstances(module);
  nb::class_<PlanOptions, CompileOptions>(module, "PlanOptions")
      .def(nb::init())
      .def_rw("isa", &PlanOptions::isa)
      .def_rw("state", &PlanOptions::state)
      .def_rw("find_state", &PlanOptions::find_state);
  nb::class_<CompiledPlan>(module, "Plan")
      .def_prop_ro("inputs", [](const CompiledPlan& plan) { return TuplesOf(plan.info().inputs); })
      .def_prop_ro("outputs",
                   [](const CompiledPlan& plan) { return TuplesOf(plan.info().outputs); })
      .def_prop_ro("states", StatesOf)
      .def("instance", [](const CompiledPlan& plan, int threads, int64_t reserve) {
        return ValueFromLibrary([&] { return plan.NewInstance({threads, reserve}); });
      });
  module.def("compile_plan",
             [](const Graph& graph, const std::string& name, const PlanOptions& options) {
               const Backend backend = ValueFromLibrary([&] { return BackendNamed(name); });
               return ValueFromLibrary([&] { return CompilePlan(graph, backend, options); });
             });
  module.def("save_plan", [](const Graph& graph, const std::string& name, const nb::bytes& path,
                             const PlanOptions& options) {
    const Backend backend = ValueFromLibrary([&] { return BackendNamed(name); });
    CallLibrary(
        [&, file = PathOf(path)] { return SavePlan(graph, backend, file, options).status(); });
  });
  module.def("load_plan", [](const nb::bytes& path, const std::string& device, bool check_weights) {
    return ValueFromLibrary(
        [&, file = PathOf(path)] { return LoadPlan(file, {device, check_weights}); });
  });
}

}  // namespace expander::python
