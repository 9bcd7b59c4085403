// `expander._core`: the public headers, bound as they are. The package gives them their Python
// form.
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <string>
#include <vector>

#include "builder.h"
#include "conversions.h"
#include "errors.h"
#include "expander/obstacle.h"
#include "expander/onnx.h"
#include "expander/runtime.h"
#include "expander/torch.h"
#include "plans.h"

namespace expander::python {
namespace {

using Strings = std::vector<std::string>;

nb::tuple Describe(const Graph& graph, ValueId id) { return TupleOf(graph.value(id)); }

// The source node's name, then each op that was expanded on the way.
nb::object StepsOf(const Operation& node) {
  std::vector<Attr> steps;
  for (const Provenance* link = node.provenance.get(); link != nullptr; link = link->parent.get()) {
    steps.insert(steps.begin(), link->step);
  }
  return ObjectOf(steps);
}

void BindGraphs(nb::module_& module) {
  nb::class_<Operation>(module, "Operation")
      .def_prop_ro("op", [](const Operation& node) { return StringOf(node.op); })
      .def_ro("operands", &Operation::operands)
      .def_ro("results", &Operation::results)
      .def_prop_ro("attrs", [](const Operation& node) { return DictOf(node.attrs); })
      .def_ro("blocks", &Operation::blocks)
      .def_prop_ro("provenance", StepsOf);
  nb::class_<Block>(module, "Block")
      .def_ro("arguments", &Block::arguments)
      .def_ro("nodes", &Block::nodes)
      .def_ro("results", &Block::results);
  nb::class_<Graph>(module, "Graph")
      .def_ro("body", &Graph::body)
      .def_prop_ro("output_names", [](const Graph& graph) { return ObjectOf(graph.output_names); })
      .def("value", Describe)
      .def("text", [](const Graph& graph, bool elide_weights) {
        return StringOf(ValueFromLibrary([&]() -> absl::StatusOr<std::string> {
          return PrintXir(graph, {.elide_weights = elide_weights});
        }));
      });
  nb::class_<GraphBuilder>(module, "GraphBuilder")
      .def(nb::init())
      .def("input",
           [](GraphBuilder& builder, const std::string& name, nb::handle dtype, nb::handle shape) {
             return builder.Input(name, AttrOf(dtype).as<DType>(), AttrOf(shape).as<Dims>());
           })
      .def("op", [](GraphBuilder& builder, const std::string& op,
                    const std::vector<ValueId>& operands, const nb::dict& attrs,
                    size_t results) { return builder.Op(op, operands, AttrsOf(attrs), results); })
      .def("output", &GraphBuilder::Output)
      .def("build", [](const GraphBuilder& builder) {
        return ValueFromLibrary([&] { return builder.Build(); });
      });
  module.def("parse_xir", [](const nb::bytes& text, const nb::bytes& name) {
    return ValueFromLibrary([view = std::string_view(text.c_str(), text.size()),
                             file = PathOf(name)] { return ParseXir(view, file); });
  });
  module.def("load_onnx", [](const nb::bytes& path) {
    return ValueFromLibrary([file = PathOf(path)] { return LoadOnnx(file); });
  });
  module.def("load_pt2", [](const nb::bytes& path) {
    return ValueFromLibrary([file = PathOf(path)] { return LoadPt2(file); });
  });
  module.def("initial_state", [](const Graph& graph) {
    const std::map<std::string, Tensor> state = InitialState(graph);
    return DictOf({state.begin(), state.end()});
  });
  module.def("save_onnx", [](const Graph& graph, const nb::bytes& path) {
    CallLibrary([&, file = PathOf(path)] { return SaveOnnx(graph, file); });
  });
}

void BindTargets(nb::module_& module) {
  nb::class_<Target>(module, "Target")
      .def_prop_ro("name", [](const Target& target) { return StringOf(target.name); })
      .def_prop_ro("warnings", [](const Target& target) { return ObjectOf(target.warnings); })
      .def_ro("max_opset", &Target::max_opset)
      .def("with_formulas", [](Target target, bool plain) {
        target.formulas = plain ? Formulas::kPlain : Formulas::kGuarded;
        return target;
      });
  module.def("target_names", BuiltInTargetNames);
  module.def("load_target", [](const nb::bytes& name_or_path) {
    return ValueFromLibrary([name = PathOf(name_or_path)] { return LoadTarget(name); });
  });
  module.def("parse_target", [](const std::string& text, const std::string& name) {
    return ValueFromLibrary([&] { return ParseTarget(text, name); });
  });
  module.def("ops", [] {
    std::map<std::string, std::string> signatures;
    for (const OpInfo& op : ListOps()) signatures[op.name] = op.signature;
    return signatures;
  });
  module.def("load_plugin", [](const nb::bytes& path) {
    CallLibrary([file = PathOf(path)] { return LoadPlugin(file); });
  });
}

void BindOptions(nb::module_& module) {
  nb::class_<Bindings>(module, "Bindings")
      .def_rw("dims", &Bindings::dims)
      .def_rw("seed", &Bindings::seed)
      .def("fix", [](Bindings& bindings, const std::string& input, nb::handle array) {
        bindings.constants[input] = CopyOf(TensorOf(array));
      });
  nb::class_<ExpandOptions, Bindings>(module, "ExpandOptions")
      .def(nb::init())
      .def_rw("keep", &ExpandOptions::keep)
      .def_rw("partial", &ExpandOptions::partial)
      .def_rw("onnx_opset", &ExpandOptions::onnx_opset)
      .def_rw("retype_io", &ExpandOptions::retype_io);
  nb::class_<CompileOptions, Bindings>(module, "CompileOptions")
      .def(nb::init())
      .def_rw("threads", &CompileOptions::threads)
      .def_rw("device", &CompileOptions::device);
}

// Appends what the library tells to the two lists, whether or not it then fails.
Graph ExpandAndTell(const Graph& graph, const Target& target, ExpandOptions options, bool to_onnx,
                    nb::list notes, nb::list obstacles) {
  options.note = [&](std::string_view line) { CallPython([&] { notes.append(StringOf(line)); }); };
  options.obstacle = [&](const Obstacle& obstacle) {
    Strings nodes;
    for (const Obstacle::Node& node : obstacle.nodes) nodes.push_back(node.name);
    const std::vector<Attr> fields = {obstacle.cause, obstacle.example, nodes, obstacle.line};
    CallPython([&] { obstacles.append(ObjectOf(fields)); });
  };
  return ValueFromLibrary([&]() -> absl::StatusOr<Graph> {
    if (to_onnx) return ExpandToOnnx(graph, target, options);
    absl::StatusOr<Graph> result = Expand(graph, target, options);
    if (!result.ok() || options.partial) return result;
    if (const absl::Status status = CheckLegal(*result, target, options); !status.ok())
      return status;
    return result;
  });
}

struct Runner {
  Executable executable;
  Backend backend;

  nb::list Run(const nb::list& arrays) const {
    const std::vector<Tensor> inputs = TensorsOf(arrays);
    // The interpreter hands out its inputs and constants themselves.
    return OwnArraysOf(ValueFromLibrary([&] { return executable.Run(inputs); }),
                       /*copy_all=*/backend == Backend::kInterp);
  }

  // Waits for a run on another thread, which may need the GIL.
  ExecutableStats stats() const {
    const nb::gil_scoped_release unlocked;
    return executable.stats();
  }
};

void BindRuntime(nb::module_& module) {
  nb::class_<Runner>(module, "Executable")
      .def("run", &Runner::Run)
      .def_prop_ro("kernels", [](const Runner& runner) { return runner.stats().kernels; });
  module.def(
      "compile", [](const Graph& graph, const std::string& name, const CompileOptions& options) {
        const Backend backend = ValueFromLibrary([&] { return BackendNamed(name); });
        return Runner{ValueFromLibrary([&] { return Compile(graph, backend, options); }), backend};
      });
}

}  // namespace
}  // namespace expander::python

NB_MODULE(_core, module) {
  namespace python = expander::python;
  // Registered bodies live as long as the process.
  nanobind::set_leak_warnings(false);
  module.attr("version") = EXPANDER_VERSION;
  python::BindErrors(module);
  python::BindSizes(module);
  python::BindBuilder(module);
  python::BindGraphs(module);
  python::BindTargets(module);
  python::BindOptions(module);
  python::BindRuntime(module);
  python::BindPlans(module);
  module.def("expand", python::ExpandAndTell);
}
