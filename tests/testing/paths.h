// The ways by which an op can reach a result: each backend, and further expansion for poor targets.
#ifndef EXPANDER_TESTS_TESTING_PATHS_H_
#define EXPANDER_TESTS_TESTING_PATHS_H_

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/status.h"
#include "testing/files.h"
#include "testing/graphs.h"

namespace expander {

// For the settings that make a test longer.
inline int64_t NumberFromEnvironment(const char* name, int64_t fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoll(text) : fallback;
}

// Every meta-op but these.
inline Target TargetWithout(std::vector<MetaOp> missing) {
  return {"a poor target", "", [missing = std::move(missing)](const Call& call) {
            const auto op = MetaOpNamed(call.op);
            return op && std::ranges::count(missing, *op) == 0;
          }};
}

// What is expanded for these runs on the interpreter.
inline const std::map<std::string, Target>& PoorTargets() {
  static const auto* const targets = [] {
    using enum MetaOp;
    auto* made = new std::map<std::string, Target>{
        {"aicore", TargetFrom("aicore")},
        // A GPU whose fma rounds twice.
        {"unfused", TargetWithout({Exp, Log, Erf, Sin, Cos, Tanh, Sinh, Cosh, Rsqrt, Rem, Fma})},
        {"arithmetic",
         TargetWithout({Exp,     Log,     Erf,       Sin,          Cos,        Tanh,
                        Sinh,    Cosh,    Sqrt,      Rsqrt,        Rem,        Fma,
                        Bitcast, BitAnd,  BitOr,     BitXor,       Floor,      Round,
                        Abs,     Neg,     Maximum,   Minimum,      Reciprocal, IsNan,
                        IsInf,   Greater, LessEqual, GreaterEqual, ShiftLeft,  ShiftRight})}};
    if (const auto npu = SharedPath("npu.target"))
      made->emplace("npu", ValueOrThrow(LoadTarget(*npu)));
    return made;
  }();
  return *targets;
}

inline std::vector<std::string> TestPaths() {
  std::vector<std::string> paths = TestBackends();
  if (std::ranges::count(paths, "interp") > 0) {
    for (const auto& [name, target] : PoorTargets()) paths.push_back(name);
  }
  return paths;
}

// As `BackendTest`, on each of `TestPaths()`.
class PathTest : public testing::TestWithParam<std::string> {
 public:
  static bool IsBackend() { return !PoorTargets().contains(GetParam()); }
  static bool HasF64() { return GetParam() != "metal"; }

  static std::vector<Tensor> Evaluate(std::string_view xir, const std::vector<Tensor>& inputs) {
    if (IsBackend()) return RunOn(ValueOrThrow(BackendNamed(GetParam())), xir, inputs);
    return RunOn(Backend::kInterp, ValueOrThrow(Expand(Parse(xir), PoorTargets().at(GetParam()))),
                 inputs);
  }

  // The result of `call`, such as "Add(%a, %b)", in which the inputs are %a, %b and %c.
  static Tensor Apply(std::string_view call, const std::vector<Tensor>& inputs) {
    return ApplyEach({std::string(call)}, inputs).front();
  }

  // The same for several calls, in one graph, so that a backend starts its compiler once.
  static std::vector<Tensor> ApplyEach(const std::vector<std::string>& calls,
                                       const std::vector<Tensor>& inputs) {
    std::string nodes;
    std::string results;
    for (size_t i = 0; i < calls.size(); ++i) {
      nodes += Text("%y", i, " = ", calls[i], "\n");
      results += Text(i > 0 ? ", %y" : "return %y", i);
    }
    return Evaluate(GraphOf(nodes + results, inputs), inputs);
  }

  static std::string GraphOf(std::string_view body, const std::vector<Tensor>& inputs) {
    std::string arguments;
    for (size_t i = 0; i < inputs.size(); ++i) {
      arguments += Text(i > 0 ? ", %" : "%", static_cast<char>('a' + i), ": ", inputs[i].type());
    }
    return Text("graph @main(", arguments, ") { ", body, " }");
  }
};

#define EXPANDER_PATH_SUITE(suite)                                              \
  using suite = ::expander::PathTest;                                           \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(::expander::TestPaths()), \
                           [](const auto& path) { return path.param; })

}  // namespace expander

#endif  // EXPANDER_TESTS_TESTING_PATHS_H_
