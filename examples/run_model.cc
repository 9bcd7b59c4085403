// Compiles a .xir model for the CPU, and compares it with the interpreter on random inputs.
#include <expander/runtime.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>
#include <random>
#include <sstream>

namespace {

using expander::Backend;
using expander::Tensor;

// Every symbolic size is given the value `size`.
std::vector<Tensor> RandomInputs(const expander::Graph& graph, int64_t size) {
  std::mt19937 bits;
  std::normal_distribution<double> normal(0, 0.3);
  std::vector<Tensor> inputs;
  for (const expander::ValueId id : graph.body.arguments) {
    expander::ShapeVector shape;
    for (const auto& dim : graph.type(id).shape.value()) {
      shape.push_back(dim.is_constant() ? dim.constant() : size);
    }
    Tensor& input = inputs.emplace_back(graph.type(id).dtype, shape);
    for (int64_t i = 0; i < input.size(); ++i) input.SetDouble(i, normal(bits));
  }
  return inputs;
}

// Relative to the largest expected value. NaN if either holds one.
double LargestDifference(const Tensor& actual, const Tensor& expected) {
  double difference = 0;
  double scale = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double here = std::abs(actual.GetDouble(i) - expected.GetDouble(i));
    if (std::isnan(here)) return here;
    difference = std::max(difference, here);
    scale = std::max(scale, std::abs(expected.GetDouble(i)));
  }
  return difference / scale;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: run_model MODEL.xir\n";
    return 2;
  }
  std::ostringstream text;
  text << std::ifstream(argv[1]).rdbuf();
  const expander::Graph graph = expander::ParseXir(text.str(), argv[1]).value();

  const expander::Executable reference = expander::Compile(graph, Backend::kInterp).value();
  const expander::Executable compiled = expander::Compile(graph, Backend::kCpu).value();
  bool agrees = true;
  for (const int64_t size : {3, 8}) {
    const std::vector<Tensor> inputs = RandomInputs(graph, size);
    const Tensor output = compiled.Run(inputs).value()[0];
    const double difference = LargestDifference(output, reference.Run(inputs).value()[0]);
    std::cout << output.type().ToString() << ": " << compiled.stats().kernels
              << " kernels, largest relative difference from the interpreter " << difference
              << '\n';
    agrees &= difference < 1e-5;
  }
  std::cout << "The kernels " << (agrees ? "agree" : "DISAGREE") << " with the interpreter.\n";
  return agrees ? 0 : 1;
} catch (const absl::BadStatusOrAccess& failure) {
  std::cerr << failure.status() << '\n';
  return 1;
}
