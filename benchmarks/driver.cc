// Prints the microseconds that `Driver` takes for each further call of an op, on a host that only
// makes nodes. It uses nothing that the first release lacks, so it can be built against any.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "expander/target.h"

namespace {

using expander::NodePtr;
using expander::NodePtrList;

class Value : public expander::Node {
 public:
  Value(expander::Emitter* host, expander::TensorType type, expander::Attr constant = {})
      : Node(host), type_(std::move(type)), constant_(std::move(constant)) {}
  const expander::TensorType& type() const override { return type_; }
  expander::ValuePtr GetValue() const override { return constant_; }

 private:
  expander::TensorType type_;
  expander::Attr constant_;
};

class Host : public expander::Emitter {
 public:
  NodePtr EmitValue(const expander::ValuePtr& value) override {
    const bool is_tensor = value.kind() == expander::Attr::Kind::kTensor;
    return std::make_shared<Value>(
        this, is_tensor ? value.as<expander::Tensor>().type() : expander::TensorType(), value);
  }

 private:
  NodePtr EmitOp(expander::MetaOp /*op*/, const NodePtrList& /*args*/,
                 const expander::NodePtrDict& /*kargs*/) override {
    return std::make_shared<Value>(this, current_call().result_types.front());
  }
};

}  // namespace

int main() {
  constexpr int kRounds = 20;
  constexpr int kCalls = 200;
  const auto target = expander::BuiltInTarget("primitives");
  if (!target.ok()) return 1;
  Host host;
  const auto input = [&](const expander::Dims& shape) -> NodePtr {
    return std::make_shared<Value>(&host, expander::TensorType{expander::DType::kF32, shape});
  };
  const NodePtr x = input({expander::SymInt::Symbol("batch"), 64});
  const std::vector<std::pair<std::string, NodePtrList>> calls = {
      {"onnx.LayerNormalization", {x, input({64}), input({64})}},
      {"onnx.Gelu", {x}},
      {"onnx.Softmax", {x}}};
  for (const auto& [op, operands] : calls) {
    expander::Driver driver(host, *target);
    double best = std::numeric_limits<double>::infinity();
    for (int round = 0; round < kRounds; ++round) {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < kCalls; ++i) {
        if (!driver.Expand(op, operands).ok()) return 1;
      }
      const std::chrono::duration<double, std::micro> time =
          std::chrono::steady_clock::now() - start;
      best = std::min(best, time.count() / kCalls);
    }
    std::printf("%s %.2f\n", op.c_str(), best);
  }
}
