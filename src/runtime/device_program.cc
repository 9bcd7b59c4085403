// The compiled backends: inputs and outputs, and the control flow between segments.
#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "interpreter/evaluate.h"
#include "ir/graph_walk.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "runtime/program.h"
#include "runtime/segment_runner.h"

namespace expander {
namespace {

class DeviceProgram final : public Program {
 public:
  DeviceProgram(std::unique_ptr<LaunchPlan> plan, Device& device, const LoadedKernels& kernels)
      : plan_(std::move(plan)),
        graph_(plan_->graph),
        roots_(Roots(graph_)),
        workspace_(*plan_, device, kernels) {
    ForEachSegment(plan_->segments, [&](const Segment& segment) {
      runners_.try_emplace(&segment, segment, workspace_);
    });
  }

  std::vector<Tensor> Run(const std::vector<Tensor>& inputs) override {
    SetInputs(inputs);
    const auto clean_up = llvm::make_scope_exit([&] { EndRun(); });
    RunSegments(plan_->segments);
    std::vector<Tensor> outputs;
    outputs.reserve(roots_.size());
    for (const ValueId root : roots_) {
      const Holding& value = workspace_.Get(root);
      std::byte* data = value.lease ? value.range.memory->host_data() : nullptr;
      outputs.push_back(data != nullptr
                            ? Tensor(graph_.type(root).dtype, ShapeOf(root), data, value.lease)
                            : Download(root));
    }
    return outputs;
  }

  std::vector<double> Time(const std::vector<Tensor>& inputs, int runs) override {
    SetInputs(inputs);
    RunOnDevice();
    for (double busy = 0; busy < workspace_.device.warm_up_microseconds();)
      busy += MicrosecondsOf([&] { RunOnDevice(); });
    const bool one_batch = plan_->segments.size() == 1 && kernels() > 0;
    std::vector<double> times(runs);
    for (double& time : times) {
      time = MicrosecondsOf([&] { RunOnDevice(); });
      if (one_batch) time = workspace_.device.last_microseconds().value_or(time);
    }
    return times;
  }

  std::vector<KernelProfile> Profile(const std::vector<Tensor>& inputs, int runs) override {
    SetInputs(inputs);
    RunOnDevice();
    std::vector<std::pair<const Launch*, KernelProfile>> totals;
    workspace_.profile = &totals;
    const auto stop = llvm::make_scope_exit([&] { workspace_.profile = nullptr; });
    for (int run = 0; run < runs; ++run) RunOnDevice();
    std::vector<KernelProfile> means;
    for (auto& [launch, total] : totals) {
      for (double* sum : {&total.microseconds, &total.bytes, &total.flops}) *sum /= runs;
      means.push_back(std::move(total));
    }
    return means;
  }

  const Graph& graph() const override { return graph_; }
  size_t kernels() const override {
    size_t count = 0;
    ForEachSegment(plan_->segments, [&](const Segment& segment) {
      count += std::ranges::count_if(segment.launches, [](const Launch& launch) {
        return !launch.constant && !launch.alternative;
      });
    });
    return count;
  }

  std::vector<std::string> host_ops() const override {
    std::vector<std::string> ops;
    ForEachNode(graph_.body, [&](const Operation& node) {
      if (MetaOpNamed(node.op) == MetaOp::ArgSort) ops.push_back(Describe(node));
    });
    return ops;
  }

 private:
  // A value on its way from one block to another, where its sizes may have other names.
  struct Passed {
    Holding holding;
    ShapeVector shape;
  };

  ShapeVector ShapeOf(ValueId id) const {
    return workspace_.sizes.Evaluate(*graph_.type(id).shape);
  }

  void SetInputs(const std::vector<Tensor>& inputs) {
    const auto same_type = [](const Tensor& tensor, const auto& type) {
      return tensor.dtype() == type.first && tensor.shape() == type.second;
    };
    if (inputs.empty() || !std::ranges::equal(inputs, input_types_, same_type)) {
      input_types_.clear();
      workspace_.sizes.BindInputs(graph_, inputs);
      for (const Tensor& input : inputs) input_types_.emplace_back(input.dtype(), input.shape());
    }
    for (const auto& [id, input] : llvm::zip(graph_.body.arguments, inputs)) {
      Holding& value = workspace_.values[id];
      if (workspace_.uses[id] == 0) continue;
      const bool borrowed =
          value.range.memory && !value.lease && value.range.memory->host_data() == input.data();
      value = {
          {borrowed ? value.range.memory : workspace_.device.Borrow(input), 0, input.byte_size()}};
      if (!value.range.memory) value = workspace_.Upload(input);
    }
  }

  void RunOnDevice() {
    const auto clean_up = llvm::make_scope_exit([&] { EndRun(); });
    RunSegments(plan_->segments);
  }

  // Gives back all that the run has held, but for the inputs.
  void EndRun() {
    const auto drop = [&](const std::vector<ValueId>& ids) {
      for (const ValueId id : ids) {
        if (!plan_->buffers[id].constant) workspace_.values[id] = {};
      }
    };
    ForEachSegment(plan_->segments, [&](const Segment& segment) {
      drop(segment.escaping);
      if (segment.barrier == nullptr) return;
      drop(segment.barrier->results);
      for (const Block& block : segment.barrier->blocks) drop(block.arguments);
    });
    workspace_.pool.EndRun();
  }

  Tensor Download(ValueId id) {
    if (const Attr& constant = plan_->buffers[id].tensor;
        constant && std::ranges::count(roots_, id) == 0)
      return constant.as<Tensor>();
    Tensor tensor = Tensor::Uninitialized(graph_.type(id).dtype, ShapeOf(id));
    if (tensor.size() > 0)
      workspace_.device.Download(workspace_.Get(id).range, tensor.mutable_data());
    return tensor;
  }

  Passed Take(ValueId id) { return {workspace_.Get(id), ShapeOf(id)}; }

  void Give(ValueId id, Passed value) {
    workspace_.sizes.BindShape(graph_.type(id), value.shape);
    workspace_.values[id] = std::move(value.holding);
  }

  void RunSegments(const std::vector<Segment>& segments) {
    for (const Segment& segment : segments) {
      runners_.at(&segment).Run();
      if (segment.barrier == nullptr) continue;
      const Operation& node = *segment.barrier;
      const MetaOp op = *MetaOpNamed(node.op);
      if (op == MetaOp::If) {
        RunIf(segment);
      } else if (op == MetaOp::Loop) {
        RunLoop(segment);
      } else if (op == MetaOp::ReadSizes) {
        const Tensor sizes = Download(node.operands.front());
        int64_t i = 0;
        for (const SymInt& symbol : AttrOf<Dims>(node, "symbols"))
          workspace_.sizes.Bind(symbol.name(), sizes.GetInt(i++));
      } else {
        workspace_.values[node.results.front()] =
            workspace_.Upload(Evaluate(op, {Download(node.operands.front())}, node.attrs));
      }
    }
  }

  void RunIf(const Segment& segment) {
    const Operation& node = *segment.barrier;
    const Block& taken =
        BlockNamed(node, Download(node.operands[0]).GetInt(0) != 0 ? "then_branch" : "else_branch");
    RunSegments(segment.blocks[&taken - node.blocks.data()]);
    for (const auto& [to, from] : llvm::zip(node.results, taken.results)) Give(to, Take(from));
  }

  void RunLoop(const Segment& segment) {
    const Operation& node = *segment.barrier;
    const Block& body = node.blocks.front();
    const int64_t limit = Download(node.operands[0]).GetInt(0);
    std::vector<Passed> carried;
    for (const ValueId id : llvm::drop_begin(node.operands, 2)) carried.push_back(Take(id));
    std::vector<Passed> stacks(node.results.size() - carried.size());

    bool go_on = Download(node.operands[1]).GetInt(0) != 0;
    for (int64_t trip = 0; trip < limit && go_on; ++trip) {
      if (workspace_.uses[body.arguments[0]] > 0) {
        workspace_.values[body.arguments[0]] = {};
        workspace_.values[body.arguments[0]] =
            workspace_.Upload(Tensor::FromInts(DType::kI64, {}, {trip}));
      }
      for (size_t i = 0; i < carried.size(); ++i)
        Give(body.arguments[i + 2], std::move(carried[i]));
      RunSegments(segment.blocks.front());
      go_on = Download(body.results[0]).GetInt(0) != 0;
      for (size_t i = 0; i < carried.size(); ++i) carried[i] = Take(body.results[i + 1]);
      for (size_t i = 0; i < stacks.size(); ++i)
        Push(stacks[i], Take(body.results[i + 1 + carried.size()]), node);
    }

    for (size_t i = 0; i < carried.size(); ++i) Give(node.results[i], std::move(carried[i]));
    for (size_t i = 0; i < stacks.size(); ++i) {
      const ValueId id = node.results[carried.size() + i];
      Passed& stack = stacks[i];
      if (stack.shape.empty())
        stack = {workspace_.pool.Acquire(0), workspace_.sizes.EmptyStackShape(graph_.type(id))};
      stack.holding.range.bytes = Product(Dims(stack.shape.begin(), stack.shape.end())).constant() *
                                  ByteSize(graph_.type(id).dtype);
      Give(id, std::move(stack));
    }
  }

  // While a stack grows, its range has the room that is set aside for it.
  void Push(Passed& stack, const Passed& slice, const Operation& loop) {
    if (stack.shape.empty()) {
      stack = {workspace_.pool.Acquire(slice.holding.range.bytes), slice.shape};
      stack.shape.insert(stack.shape.begin(), 0);
    }
    if (!std::ranges::equal(llvm::drop_begin(stack.shape), slice.shape)) {
      Fail(Describe(loop), ": a scanned value must keep its shape, but is ", slice.shape,
           " after a stack of ", stack.shape);
    }
    const size_t bytes = slice.holding.range.bytes;
    const size_t used = bytes * stack.shape.front()++;
    if (bytes == 0) return;
    if (used == stack.holding.range.bytes) {
      Holding larger = workspace_.pool.Acquire(4 * used);
      workspace_.device.Copy(stack.holding.range, {larger.range.memory, 0, used});
      stack.holding = std::move(larger);
    }
    workspace_.device.Copy(slice.holding.range, {stack.holding.range.memory, used, bytes});
  }

  const std::unique_ptr<LaunchPlan> plan_;
  const Graph& graph_;
  const std::vector<ValueId> roots_;
  Workspace workspace_;
  std::unordered_map<const Segment*, SegmentRunner> runners_;
  // Those for which the sizes are bound.
  std::vector<std::pair<DType, ShapeVector>> input_types_;
};

class DeviceCompiler final : public Compiler {
 public:
  DeviceCompiler(std::unique_ptr<Device> device, CompileOptions options)
      : device_(std::move(device)), options_(std::move(options)) {}

  std::unique_ptr<Program> Compile(const Graph& graph, const Bindings& bindings) override {
    std::unique_ptr<LaunchPlan> plan;
    microseconds_ += MicrosecondsOf([&] {
      plan = PlanLaunches(graph, bindings, device_->schedule(), options_.store_f16);
      LoadKernels(*plan);
    });
    return std::make_unique<DeviceProgram>(std::move(plan), *device_, kernels_);
  }

  ExecutableStats stats() const override {
    return {.device = device_->name(),
            .kernels_loaded = kernels_.size(),
            .compile_ms = microseconds_ / 1000};
  }

 private:
  void LoadKernels(const LaunchPlan& plan) {
    std::vector<const Launch*> missing;
    std::set<std::string_view> seen;
    ForEachSegment(plan.segments, [&](const Segment& segment) {
      for (const Launch& launch : segment.launches) {
        if (!kernels_.contains(launch.source) && seen.insert(launch.source).second)
          missing.push_back(&launch);
      }
    });
    size_t done = 0;
    auto loaded = device_->Load(missing, [&] {
      if (options_.progress) options_.progress(++done, missing.size());
    });
    for (auto [launch, kernel] : llvm::zip(missing, loaded))
      kernels_.emplace(launch->source, std::move(kernel));
  }

  const std::unique_ptr<Device> device_;
  const CompileOptions options_;
  LoadedKernels kernels_;
  double microseconds_ = 0;
};

}  // namespace

std::unique_ptr<Compiler> MakeDeviceCompiler(std::unique_ptr<Device> device,
                                             const CompileOptions& options) {
  return std::make_unique<DeviceCompiler>(std::move(device), options);
}

}  // namespace expander
