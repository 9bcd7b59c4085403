#include "testing/graphs.h"

#include <cmath>
#include <cstdlib>
#include <random>
#include <utility>

#include "absl/strings/str_split.h"
#include "support/status.h"
#include "testing/files.h"

namespace expander {
namespace {

void CollectOps(const Block& block, std::vector<std::string>& ops) {
  for (const Operation& node : block.nodes) {
    if (node.op != kConstantOp) ops.push_back(node.op);
    for (const Block& inner : node.blocks) CollectOps(inner, ops);
  }
}

absl::StatusOr<std::vector<Tensor>> TryRun(Backend backend, const Graph& graph,
                                           const std::vector<Tensor>& inputs) {
  const absl::StatusOr<Executable> executable = Compile(graph, backend);
  return executable.ok() ? executable->Run(inputs) : executable.status();
}

bool IsClose(double actual, double expected, double rtol, double atol) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= atol + rtol * std::abs(expected);
}

}  // namespace

Graph Parse(std::string_view xir) {
  const bool has_header = xir.find("xir 1") != std::string_view::npos;
  return ValueOrThrow(ParseXir(Text(has_header ? "" : "xir 1 ", xir)));
}

Target TargetFrom(std::string_view target) {
  const absl::StatusOr<Target> built_in = BuiltInTarget(target);
  return built_in.ok() ? *built_in : ValueOrThrow(ParseTarget(target, "test.target"));
}

Graph Expanded(std::string_view xir, std::string_view target, const ExpandOptions& options) {
  return ValueOrThrow(Expand(Parse(xir), TargetFrom(target), options));
}

std::string ExpandError(std::string_view xir, std::string_view target,
                        const ExpandOptions& options) {
  return std::string(Expand(Parse(xir), TargetFrom(target), options).status().message());
}

std::vector<std::string> OpsIn(const Graph& graph) {
  std::vector<std::string> ops;
  CollectOps(graph.body, ops);
  return ops;
}

Tensor F32(ShapeVector shape, const std::vector<double>& values) {
  return Tensor::FromDoubles(DType::kF32, std::move(shape), values);
}

Tensor I64(ShapeVector shape, const std::vector<int64_t>& values) {
  return Tensor::FromInts(DType::kI64, std::move(shape), values);
}

Tensor RandomTensor(DType dtype, ShapeVector shape, uint64_t seed, double low, double high) {
  std::mt19937_64 bits(seed);
  Tensor tensor(dtype, std::move(shape));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double unit = std::ldexp(static_cast<double>(bits() >> 11), -53);
    const double value = dtype == DType::kBool ? 2 * unit : low + (high - low) * unit;
    tensor.SetDouble(i, IsFloat(dtype) ? value : std::floor(value));
  }
  return tensor;
}

testing::AssertionResult AllClose(const Tensor& actual, const Tensor& expected, double rtol,
                                  double atol) {
  if (actual.type() != expected.type()) {
    return testing::AssertionFailure()
           << Text("expected ", expected.type(), ", but found ", actual.type());
  }
  for (int64_t i = 0; i < actual.size(); ++i) {
    if (IsFloat(actual.dtype()) ? !IsClose(actual.GetDouble(i), expected.GetDouble(i), rtol, atol)
                                : actual.GetInt(i) != expected.GetInt(i)) {
      return testing::AssertionFailure()
             << Text("element ", i, " of ", actual.type(), ": expected ", expected.GetDouble(i),
                     ", but found ", actual.GetDouble(i));
    }
  }
  return testing::AssertionSuccess();
}

std::vector<Tensor> RunOn(Backend backend, const Graph& graph, const std::vector<Tensor>& inputs) {
  return ValueOrThrow(TryRun(backend, graph, inputs));
}

std::vector<Tensor> RunOn(Backend backend, std::string_view xir,
                          const std::vector<Tensor>& inputs) {
  return RunOn(backend, Parse(xir), inputs);
}

std::string RunError(Backend backend, std::string_view xir, const std::vector<Tensor>& inputs) {
  return std::string(TryRun(backend, Parse(xir), inputs).status().message());
}

std::vector<std::string> TestBackends() {
  const char* chosen = std::getenv("EXPANDER_TEST_BACKENDS");
  const std::string names =
      chosen != nullptr ? chosen : ReadFile(ProjectPath("tests/backends.txt"));
  return absl::StrSplit(names, absl::ByAnyChar(", \n"), absl::SkipEmpty());
}

Backend BackendTest::backend() { return ValueOrThrow(BackendNamed(GetParam())); }

void PrintTo(const Tensor& tensor, std::ostream* out) { *out << Attr(tensor).ToString(); }
void PrintTo(const TensorType& type, std::ostream* out) { *out << type.ToString(); }
void PrintTo(const SymInt& size, std::ostream* out) { *out << size.ToString(); }

}  // namespace expander
