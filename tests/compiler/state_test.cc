// Plans with state, against the interpreter with the state passed round by hand.
#include <algorithm>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "compiler/planner.h"
#include "expander/plan.h"
#include "runtime/devices.h"
#include "support/status.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::HasSubstr;

std::vector<std::string> BackendsWithKernels() {
  std::vector<std::string> backends = TestBackends();
  std::erase(backends, "interp");
  return backends;
}

// Metal's emulator is slow to build kernels, and they differ from Vulkan's only in their spelling.
std::vector<std::string> QuickBackends() {
  std::vector<std::string> backends = BackendsWithKernels();
  if (backends.size() > 1) std::erase(backends, "metal");
  return backends;
}

class KeptState : public BackendTest {
 protected:
  // With no bindings, the state is found.
  static CompiledPlan PlanOf(std::string_view xir, std::map<std::string, std::string> state = {}) {
    PlanOptions options;
    options.find_state = state.empty();
    options.state = std::move(state);
    return ValueOrThrow(CompilePlan(Parse(xir), backend(), options));
  }

  // The graph's states are its last inputs and its last outputs, and start as `states`.
  static void ExpectSameSteps(std::string_view xir, const CompiledPlan& plan,
                              std::vector<Tensor> states,
                              const std::vector<std::vector<Tensor>>& steps) {
    const PlanInstance instance = ValueOrThrow(plan.NewInstance());
    const Executable reference = ValueOrThrow(Compile(Parse(xir), Backend::kInterp));
    for (std::vector<Tensor> inputs : steps) {
      std::vector<Tensor> actual = ValueOrThrow(instance.Run(inputs));
      for (const StateInfo& state : plan.info().states)
        actual.push_back(ValueOrThrow(instance.GetState(state.input.name)));
      inputs.insert(inputs.end(), states.begin(), states.end());
      const std::vector<Tensor> expected = ValueOrThrow(reference.Run(inputs));
      ASSERT_EQ(actual.size(), expected.size());
      for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(AllClose(actual[i], expected[i])) << i;
      states.assign(expected.end() - std::ssize(states), expected.end());
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, KeptState, testing::ValuesIn(QuickBackends()),
                         [](const auto& backend) { return backend.param; });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(KeptState);

// The keys grow along their last axis, and the values name a batch of their own.
constexpr char kCaches[] = R"(
  graph @main(%x: f32[batch, 3, n, 4], %keys: f32[batch, 3, 4, past], %values: f32[b, 3, old, 4]) {
    %turned = Transpose(%x) {perm = [0, 1, 3, 2]}
    %all_keys = Concat(%keys, %turned) {axis = 3}
    %all_values = Concat(%values, %x) {axis = 2}
    %scores = MatMul(%x, %all_keys)
    %weights = Softmax(%scores)
    %y = MatMul(%weights, %all_values)
    return %y, %all_keys, %all_values })";

Tensor Tokens(int64_t batch, int64_t count, uint64_t seed) {
  return RandomTensor(DType::kF32, {batch, 3, count, 4}, seed, -1, 1);
}

TEST_P(KeptState, CachesGrowInPlaceAlongAnyAxis) {
  const CompiledPlan plan = PlanOf(kCaches);
  ASSERT_EQ(plan.info().states.size(), 2);
  EXPECT_TRUE(std::ranges::all_of(plan.info().states, &StateInfo::in_place));
  std::vector<std::vector<Tensor>> steps;
  for (const int64_t count : {5, 1, 0, 10, 1, 40, 1})
    steps.push_back({Tokens(2, count, steps.size())});
  ExpectSameSteps(kCaches, plan,
                  {Tensor(DType::kF32, {2, 3, 4, 0}), Tensor(DType::kF32, {2, 3, 0, 4})}, steps);
}

TEST_P(KeptState, AStepWritesNothingAsLongAsTheCache) {
  const Graph graph = Parse(R"(
    graph @main(%x: f32[batch, 3, n, 4], %cache: f32[batch, 3, past, 4]) {
      %all = Concat(%cache, %x) {axis = 2}
      %y = ReduceMax(%all) {axis = [2]}
      return %y, %all })");
  const Plan plan = MakePlan(graph, AssumedMachine(backend(), {}), {}, nullptr, {.find = true});
  const SymInt past = SymInt::Symbol("past");
  int appends = 0;
  for (const Launch& launch : plan.main.segments.at(0).launches) {
    for (const KernelBuffer& buffer : launch.buffers) {
      const bool is_append = buffer.written && buffer.id == plan.main.arguments[1];
      appends += is_append ? 1 : 0;
      EXPECT_FALSE(buffer.written && plan.buffers[buffer.id].elements.Uses(past));
      EXPECT_FALSE(is_append && (launch.grid[0].Uses(past) || launch.flops.Uses(past)));
    }
  }
  EXPECT_EQ(appends, 1);
}

TEST_P(KeptState, CanBeSetAndResetAndOutlastsAFailedRun) {
  const PlanInstance instance = ValueOrThrow(PlanOf(kCaches).NewInstance({.reserve = 7}));
  const auto values = [&] { return ValueOrThrow(instance.GetState("values")); };
  const Tensor first = ValueOrThrow(instance.Run({Tokens(2, 3, 0)})).at(0);
  EXPECT_THAT(std::string(instance.Run({Tokens(1, 9, 1)}).status().message()), HasSubstr("batch"));
  ThrowUnlessOk(instance.Time({Tokens(2, 1, 2)}, 1).status());
  EXPECT_EQ(values(), Tokens(2, 3, 0));

  const Tensor keys = ValueOrThrow(instance.GetState("keys"));
  const Tensor second = ValueOrThrow(instance.Run({Tokens(2, 1, 3)})).at(0);
  ThrowUnlessOk(instance.SetState("keys", keys));
  ThrowUnlessOk(instance.SetState("values", Tokens(2, 3, 0)));
  EXPECT_EQ(ValueOrThrow(instance.Run({Tokens(2, 1, 3)})).at(0), second);
  EXPECT_FALSE(instance.SetState("values", F32({2}, {1, 2})).ok());
  EXPECT_THAT(std::string(instance.GetState("value").status().message()), HasSubstr("mean values"));

  instance.ResetState();
  ThrowUnlessOk(instance.Run({Tokens(1, 2, 4)}).status());
  EXPECT_EQ(values(), Tokens(1, 2, 4));
  instance.ResetState();
  EXPECT_EQ(ValueOrThrow(instance.Run({Tokens(2, 3, 0)})).at(0), first);
}

TEST_P(KeptState, GroupQueryAttentionWritesEachSequenceAtItsOwnLength) {
  constexpr char kXir[] = R"(
    graph @main(%q: f32[batch, n, 16], %kv: f32[batch, n, 8], %last: i32[batch], %total: i32[],
                %past_k: f32[batch, 2, past, 4], %past_v: f32[batch, 2, past, 4]) {
      %y, %present_k, %present_v = com.microsoft.GroupQueryAttention(
          %q, %kv, %kv, %past_k, %past_v, %last, %total) {num_heads = 4, kv_num_heads = 2}
      return %y, %present_k, %present_v })";
  const CompiledPlan plan = PlanOf(kXir, {{"past_*", "present_*"}});
  EXPECT_TRUE(plan.info().states.at(0).in_place && plan.info().states.at(1).in_place);
  const auto step = [](int64_t count, int64_t longer, int64_t shorter) -> std::vector<Tensor> {
    return {RandomTensor(DType::kF32, {2, count, 16}, longer),
            RandomTensor(DType::kF32, {2, count, 8}, longer + 100),
            Tensor::FromInts(DType::kI32, {2}, {longer - 1, shorter - 1}),
            Tensor::FromInts(DType::kI32, {}, {longer})};
  };
  ExpectSameSteps(kXir, plan, std::vector(2, Tensor(DType::kF32, {2, 2, 0, 4})),
                  {step(15, 15, 14), step(1, 16, 15), step(1, 17, 16), step(1, 18, 17)});
}

TEST_P(KeptState, IsWrittenInPlaceOnlyWhereNothingElseNeedsIt) {
  constexpr char kXir[] = R"(
    graph @main(%x: f32[1, 2], %at: i64[1, 1], %alone: f32[3, 2], %read: f32[3, 2],
                %sorted: f32[n, 2], %previous: f32[1, 2], %sum: f32[1, 2]) {
      %alone2 = Scatter(%alone, %at, %x) {combine = "add"}
      %read2 = Scatter(%read, %at, %x) {combine = "assign"}
      %change = Sub(%read2, %read)
      %sorted2 = Concat(%sorted, %x) {axis = 0}
      %order = ArgSort(%sorted2) {axis = 0}
      %sum2 = Add(%sum, %previous)
      return %change, %order, %alone2, %read2, %sorted2, %x as "previous2", %sum2 })";
  std::map<std::string, std::string> state;
  for (const std::string name : {"alone", "read", "sorted", "previous", "sum"})
    state[name] = name + "2";
  const CompiledPlan plan = PlanOf(kXir, state);
  for (const StateInfo& each : plan.info().states)
    EXPECT_EQ(each.in_place, each.input.name == "alone");
  const auto zeros = [](int64_t rows) { return Tensor(DType::kF32, {rows, 2}); };
  std::vector<std::vector<Tensor>> steps;
  for (const int64_t at : {1, 0, 1, -1})
    steps.push_back({RandomTensor(DType::kF32, {1, 2}, steps.size()), I64({1, 1}, {at})});
  ExpectSameSteps(kXir, plan, {zeros(3), zeros(3), zeros(0), zeros(1), zeros(1)}, steps);
}

TEST_P(KeptState, SharesNoMemoryWithTheCaller) {
  const PlanInstance instance = ValueOrThrow(PlanOf(R"(
    graph @main(%x: f32[2], %last: f32[2], %total: f32[2]) {
      %next = Add(%total, %last)
      update %last = %x
      update %total = %next
      return %next })")
                                                 .NewInstance());
  Tensor x = F32({2}, {1, 2});
  ThrowUnlessOk(instance.Run({x}).status());
  x.SetDouble(0, 10);
  Tensor y = ValueOrThrow(instance.Run({x})).at(0);
  EXPECT_EQ(y, F32({2}, {1, 2}));
  y.SetDouble(1, 100);
  EXPECT_EQ(ValueOrThrow(instance.Run({x})).at(0), F32({2}, {11, 4}));
}

TEST_P(KeptState, AFaultAmongConstantsFailsOnlyTheRunsThatReachIt) {
  const CompiledPlan plan = ValueOrThrow(CompilePlan(Parse(R"(
    graph @main(%take: bool[], %x: f32[]) {
      %y = If(%take)
        ^then_branch() {
          %at = Iota() {size = 20000}
          %far = Gather(f32[2](1, 2), %at) {axis = 0}
          %sum = ReduceSum(%far)
          return %sum
        }
        ^else_branch() { return %x }
      return %y })"),
                                                     backend()));
  const PlanInstance instance = ValueOrThrow(plan.NewInstance());
  const auto run = [&](int64_t take) {
    return instance.Run({Tensor::FromInts(DType::kBool, {}, {take}), F32({}, {3})});
  };
  EXPECT_THAT(std::string(run(1).status().message()), HasSubstr("out of range"));
  EXPECT_EQ(ValueOrThrow(run(0)).at(0), F32({}, {3}));
}

class ThreadsWithState : public KeptState {};
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(ThreadsWithState);
INSTANTIATE_TEST_SUITE_P(, ThreadsWithState, testing::ValuesIn(BackendsWithKernels()),
                         [](const auto& backend) { return backend.param; });

TEST_P(ThreadsWithState, ShareOnePlan) {
  const CompiledPlan plan = PlanOf(R"(
    graph @main(%x: f32[1, 2], %history: f32[n, 2]) {
      %scaled = Mul(%x, f32[2](2, 3))
      %longer = Concat(%history, %scaled) {axis = 0}
      %sum = ReduceSum(%longer) {axis = [0]}
      return %sum, %longer })");
  std::vector<std::thread> threads;
  for (const double own : {1, 2, 3, 4}) {
    threads.emplace_back([&plan, own] {
      const PlanInstance instance = ValueOrThrow(plan.NewInstance({.threads = 1}));
      for (int step = 1; step <= 20; ++step) {
        EXPECT_EQ(ValueOrThrow(instance.Run({F32({1, 2}, {own, 1})})).at(0),
                  F32({2}, {2 * own * step, 3.0 * step}));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace expander
