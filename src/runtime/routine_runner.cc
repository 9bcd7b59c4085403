#include "runtime/routine_runner.h"

#include <algorithm>
#include <atomic>
#include <new>
#include <utility>
#include <vector>

#include "ir/arg_sort.h"
#include "llvm/ADT/STLExtras.h"

namespace expander {

RoutineRunner::RoutineRunner(Workspace& workspace, States& states)
    : workspace_(workspace), states_(states) {
  ForEachSegment(workspace.plan.main, [&](const Segment& segment) {
    segments_.try_emplace(&segment, segment, workspace);
  });
}

void RoutineRunner::Run(const Routine& routine) {
  for (const Segment& segment : routine.segments) {
    for (const Growth& growth : segment.growths) states_.MakeRoom(growth);
    segments_.at(&segment).Run();
    if (segment.then) RunStep(*segment.then);
  }
}

Tensor RoutineRunner::Read(BufferId id) {
  const Attr& constant = workspace_.plan.buffers[id].tensor;
  return constant ? constant.as<Tensor>() : workspace_.Download(id);
}

void RoutineRunner::Give(BufferId id, Passed value) {
  workspace_.sizes.BindShape(*workspace_.plan.buffers[id].shape, value.shape);
  workspace_.values[id] = std::move(value.holding);
}

void RoutineRunner::RunStep(const HostStep& step) {
  if (step.op == MetaOp::If) return RunIf(step);
  if (step.op == MetaOp::Loop) return RunLoop(step);
  if (step.op == MetaOp::ArgSort) return RunSort(step);
  workspace_.sizes.BindContents(step.symbols, Read(step.operands.front()));
}

void RoutineRunner::RunSort(const HostStep& step) {
  const BufferId id = step.operands.front();
  Holding& order = workspace_.values[step.results.front()];
  ThreadPool* threads = workspace_.device.host_threads();
  if (threads == nullptr) {
    order = workspace_.Upload(ArgSort(Read(id), step.axis, step.descending, step.needed));
    return;
  }
  // Copies would take longer than finding a few positions does.
  const MemoryRange& range = workspace_.Get(id).range;
  const Tensor x(workspace_.plan.buffers[id].dtype, workspace_.ShapeOf(id),
                 range.memory->host_data + range.offset, range.memory);
  order = workspace_.pool.Acquire(x.size() * sizeof(int64_t));
  if (x.size() == 0) return;
  auto* positions = reinterpret_cast<int64_t*>(order.range.memory->host_data + order.range.offset);
  // About what it takes to repay waking a thread.
  constexpr int64_t kElementsPerPiece = 8192;
  const int64_t length = x.shape()[step.axis];
  std::atomic<bool> out_of_memory = false;
  threads->Run(x.size() / length, std::max<int64_t>(kElementsPerPiece / length, 1),
               [&](int /*thread*/, int64_t begin, int64_t end) {
                 try {
                   ArgSortLines(x, step.axis, step.descending, step.needed, begin, end, positions);
                 } catch (const std::bad_alloc&) {
                   out_of_memory = true;
                 }
               });
  if (out_of_memory) throw std::bad_alloc();
}

void RoutineRunner::RunIf(const HostStep& step) {
  const char* name = Read(step.operands[0]).GetInt(0) != 0 ? "then_branch" : "else_branch";
  const Routine& taken = *std::ranges::find(step.routines, name, &Routine::name);
  Run(taken);
  for (const auto& [to, from] : llvm::zip(step.results, taken.results)) Give(to, Take(from));
}

void RoutineRunner::RunLoop(const HostStep& step) {
  const Routine& body = step.routines.front();
  const int64_t limit = Read(step.operands[0]).GetInt(0);
  std::vector<Passed> carried;
  for (const BufferId id : llvm::drop_begin(step.operands, 2)) carried.push_back(Take(id));
  std::vector<Passed> stacks(step.results.size() - carried.size());

  bool go_on = Read(step.operands[1]).GetInt(0) != 0;
  for (int64_t trip = 0; trip < limit && go_on; ++trip) {
    if (workspace_.uses[body.arguments[0]] > 0) {
      workspace_.values[body.arguments[0]] = {};
      workspace_.values[body.arguments[0]] =
          workspace_.Upload(Tensor::FromInts(DType::kI64, {}, {trip}));
    }
    for (size_t i = 0; i < carried.size(); ++i) Give(body.arguments[i + 2], std::move(carried[i]));
    Run(body);
    go_on = Read(body.results[0]).GetInt(0) != 0;
    for (size_t i = 0; i < carried.size(); ++i) carried[i] = Take(body.results[i + 1]);
    for (size_t i = 0; i < stacks.size(); ++i)
      Push(stacks[i], Take(body.results[i + 1 + carried.size()]), step);
  }

  for (size_t i = 0; i < carried.size(); ++i) Give(step.results[i], std::move(carried[i]));
  for (size_t i = 0; i < stacks.size(); ++i) {
    const BufferId id = step.results[carried.size() + i];
    const Buffer& buffer = workspace_.plan.buffers[id];
    Passed& stack = stacks[i];
    if (stack.shape.empty())
      stack = {workspace_.pool.Acquire(0), workspace_.sizes.EmptyStackShape(*buffer.shape)};
    stack.holding.range.bytes =
        Product(Dims(stack.shape.begin(), stack.shape.end())).constant() * ByteSize(buffer.dtype);
    Give(id, std::move(stack));
  }
}

// While a stack grows, its range has the room that is set aside for it.
void RoutineRunner::Push(Passed& stack, const Passed& slice, const HostStep& loop) {
  if (stack.shape.empty()) {
    stack = {workspace_.pool.Acquire(slice.holding.range.bytes), slice.shape};
    stack.shape.insert(stack.shape.begin(), 0);
  }
  if (!std::ranges::equal(llvm::drop_begin(stack.shape), slice.shape)) {
    Fail(loop.node, ": a scanned value must keep its shape, but is ", slice.shape,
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

}  // namespace expander
