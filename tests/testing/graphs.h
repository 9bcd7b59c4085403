// Short ways to parse, expand and run a graph. A step that fails throws, which fails the test.
#ifndef EXPANDER_TESTS_TESTING_GRAPHS_H_
#define EXPANDER_TESTS_TESTING_GRAPHS_H_

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "expander/expander.h"
#include "expander/runtime.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace expander {

// `.xir` text, in which the header "xir 1" may be left out.
Graph Parse(std::string_view xir);
// `target` is the name of a built-in target, or the text of a target file.
Target TargetFrom(std::string_view target);
Graph Expanded(std::string_view xir, std::string_view target = "primitives",
               const ExpandOptions& options = {});
// The message with which expansion fails; empty if it does not.
std::string ExpandError(std::string_view xir, std::string_view target = "primitives",
                        const ExpandOptions& options = {});
// The ops in order, those of sub-graphs included and constants left out.
std::vector<std::string> OpsIn(const Graph& graph);

Tensor F32(ShapeVector shape, const std::vector<double>& values);
Tensor I64(ShapeVector shape, const std::vector<int64_t>& values);
// Uniform in [low, high), and the same for the same seed on every machine.
Tensor RandomTensor(DType dtype, ShapeVector shape, uint64_t seed, double low = -2,
                    double high = 2);
// The same type, and |actual - expected| <= atol + rtol * |expected|. NaN matches only NaN.
testing::AssertionResult AllClose(const Tensor& actual, const Tensor& expected, double rtol = 1e-5,
                                  double atol = 1e-6);

std::vector<Tensor> RunOn(Backend backend, const Graph& graph, const std::vector<Tensor>& inputs);
std::vector<Tensor> RunOn(Backend backend, std::string_view xir, const std::vector<Tensor>& inputs);
// The message with which compiling or running fails; empty if neither does.
std::string RunError(Backend backend, std::string_view xir, const std::vector<Tensor>& inputs);

// The names in tests/backends.txt, or those in the variable EXPANDER_TEST_BACKENDS.
std::vector<std::string> TestBackends();

// A suite that runs on each of `TestBackends()`:
//
//   EXPANDER_BACKEND_SUITE(Softmax);
//   TEST_P(Softmax, SumsToOne) { ... RunOn(backend(), "graph @main(...) {...}", {x}) ... }
class BackendTest : public testing::TestWithParam<std::string> {
 protected:
  static Backend backend();
};

#define EXPANDER_BACKEND_SUITE(suite)                                              \
  using suite = ::expander::BackendTest;                                           \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(::expander::TestBackends()), \
                           [](const auto& backend) { return backend.param; })

// How GoogleTest shows these.
void PrintTo(const Tensor& tensor, std::ostream* out);
void PrintTo(const TensorType& type, std::ostream* out);
void PrintTo(const SymInt& size, std::ostream* out);

}  // namespace expander

#endif  // EXPANDER_TESTS_TESTING_GRAPHS_H_
