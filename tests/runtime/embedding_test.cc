// What a host program relies on: use from several threads, and tensors that are not copied.
#include <dlpack/dlpack.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <future>
#include <latch>
#include <string>
#include <vector>

#include "expander/dlpack.h"
#include "expander/ir_builder.h"
#include "expander/onnx.h"
#include "support/status.h"
#include "testing/files.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr int kThreads = 6;
constexpr char kSoftmaxOfRows[] = "graph @main(%x: f32[n, 3]) { %y = Softmax(%x) return %y }";

// Starts the threads together. What one of them throws is thrown again here.
void OnEachThread(const std::function<void(int thread)>& work) {
  std::latch start(kThreads);
  std::array<std::future<void>, kThreads> threads;
  for (int i = 0; i < kThreads; ++i) {
    threads[i] = std::async(std::launch::async, [&, i] {
      start.arrive_and_wait();
      work(i);
    });
  }
  for (std::future<void>& thread : threads) thread.get();
}

// Each thread has its own size and values, so that a mix-up between threads shows.
void ExpectSoftmax(const Executable& executable, int thread) {
  const int64_t rows = 1 + 500 * thread;
  std::vector<double> logits;
  std::vector<double> expected;
  for (int64_t row = 0; row < rows; ++row) {
    for (const double weight : {1, 2, 3 + thread}) {
      logits.push_back(std::log(weight));
      expected.push_back(weight / (6 + thread));
    }
  }
  const auto outputs = ValueOrThrow(executable.Run({F32({rows, 3}, logits)}));
  EXPECT_TRUE(AllClose(outputs[0], F32({rows, 3}, expected)));
}

TEST(Threads, ExpandOneGraphAtOnce) {
  const Graph graph = Parse(ReadFile(ProjectPath("examples/transformer.xir")));
  const Target target = TargetFrom("aicore");
  std::array<std::string, kThreads> texts;
  OnEachThread([&](int thread) { texts[thread] = PrintXir(ValueOrThrow(Expand(graph, target))); });
  EXPECT_THAT(texts, testing::Each(PrintXir(ValueOrThrow(Expand(graph, target)))));
}

TEST(Threads, RegisterWhileOthersExpand) {
  OnEachThread([](int thread) {
    for (int round = 0; round < 20; ++round) {
      const std::string op = Text("test.AddsThreadNumber", thread);
      IrBuilderRegistry::RegHelper(op).SetBody(
          [round](const DefaultIrBuilder* ib) { return NodePtrList{ib->input(0) + round}; });
      const std::string xir = Text("graph @main(%x: f32[]) { %y = ", op, "(%x) return %y }");
      EXPECT_THAT(RunOn(Backend::kInterp, xir, {F32({}, {1})}),
                  ElementsAre(F32({}, {1.0 + round})));
    }
  });
}

TEST(Threads, SaveAndLoadOneFileAtOnce) {
  const ScratchDir folder;
  const Graph graph = Expanded(kSoftmaxOfRows);
  OnEachThread([&](int thread) {
    ThrowUnlessOk(SaveOnnx(graph, folder.Path("model.onnx")));
    const Graph loaded = ValueOrThrow(LoadOnnx(folder.Path("model.onnx")));
    ExpectSoftmax(ValueOrThrow(Compile(loaded, Backend::kInterp)), thread);
  });
}

EXPANDER_BACKEND_SUITE(ThreadsOnBackend);

TEST_P(ThreadsOnBackend, CompileAndRunAtOnce) {
  const Graph graph = Parse(kSoftmaxOfRows);
  const Backend chosen = backend();
  OnEachThread([&](int thread) { ExpectSoftmax(ValueOrThrow(Compile(graph, chosen)), thread); });
}

TEST_P(ThreadsOnBackend, ShareOneExecutable) {
  const Executable executable = ValueOrThrow(Compile(Parse(kSoftmaxOfRows), backend()));
  OnEachThread([&](int thread) {
    for (int run = 0; run < 3; ++run) ExpectSoftmax(executable, thread);
    EXPECT_FALSE(executable.stats().device.empty());
  });
}

// A 2 x 3 matrix of another library, which counts the calls of its deleter.
struct HostMatrix {
  std::array<float, 7> values = {99, 1, 2, 3, 4, 5, 6};
  std::array<int64_t, 2> shape = {2, 3};
  std::array<int64_t, 2> strides = {3, 1};
  int deletions = 0;
  DLManagedTensor managed{
      {values.data(),
       {kDLCPU, 0},
       2,
       {kDLFloat, 32, 1},
       shape.data(),
       strides.data(),
       sizeof(float)},
      this,
      [](DLManagedTensor* self) { ++static_cast<HostMatrix*>(self->manager_ctx)->deletions; }};
};

TEST(DLPack, ImportSharesTheBytesUntilTheLastCopyGoes) {
  HostMatrix matrix;
  Tensor copy;
  {
    const Tensor tensor = ValueOrThrow(FromDLPack(&matrix.managed));
    EXPECT_EQ(static_cast<const void*>(tensor.data()), &matrix.values[1]);
    copy = tensor;
  }
  EXPECT_EQ(matrix.deletions, 0);
  EXPECT_EQ(copy, F32({2, 3}, {1, 2, 3, 4, 5, 6}));
  copy = {};
  EXPECT_EQ(matrix.deletions, 1);
}

TEST(DLPack, ARefusedTensorStaysWithItsOwner) {
  const auto error_after = [](void (*change)(DLTensor&)) {
    HostMatrix matrix;
    change(matrix.managed.dl_tensor);
    std::string message(FromDLPack(&matrix.managed).status().message());
    EXPECT_EQ(matrix.deletions, 0);
    return message;
  };
  EXPECT_THAT(error_after([](DLTensor& t) { t.strides[0] = 1; }), HasSubstr("contiguous"));
  EXPECT_THAT(error_after([](DLTensor& t) { t.device.device_type = kDLCUDA; }), HasSubstr("host"));
  EXPECT_THAT(error_after([](DLTensor& t) { t.dtype.lanes = 4; }), HasSubstr("4 lanes"));
  EXPECT_THAT(error_after([](DLTensor& t) { t.shape[0] = -2; }), HasSubstr("negative"));
  EXPECT_THAT(error_after([](DLTensor& t) { t.data = nullptr; }), HasSubstr("no data"));
  EXPECT_FALSE(FromDLPack(nullptr).ok());
}

TEST(DLPack, ExportOutlivesItsTensor) {
  DLManagedTensor* managed = ValueOrThrow(ToDLPack(I64({2, 2}, {1, 2, 3, 4})));
  const DLTensor& tensor = managed->dl_tensor;
  EXPECT_EQ(tensor.dtype.code, kDLInt);
  EXPECT_EQ(tensor.dtype.bits, 64);
  EXPECT_THAT(ShapeVector(tensor.strides, tensor.strides + tensor.ndim), ElementsAre(2, 1));
  EXPECT_EQ(static_cast<const int64_t*>(tensor.data)[3], 4);
  managed->deleter(managed);
}

TEST(DLPack, EveryComputableDTypeGoesOutAndBack) {
  for (const DType dtype : {DType::kBool, DType::kU8, DType::kI8, DType::kU16, DType::kI32,
                            DType::kU64, DType::kF16, DType::kBF16, DType::kF32, DType::kF64}) {
    const Tensor tensor = RandomTensor(dtype, {2, 1, 3}, 1);
    const Tensor back = ValueOrThrow(FromDLPack(ValueOrThrow(ToDLPack(tensor))));
    EXPECT_EQ(back.type(), tensor.type());
    EXPECT_EQ(back.data(), tensor.data());
  }
  EXPECT_THAT(std::string(ToDLPack(Tensor(DType::kI4, {2})).status().message()), HasSubstr("i4"));
}

EXPANDER_BACKEND_SUITE(DLPackOnBackend);

TEST_P(DLPackOnBackend, ARunReadsTheHostsBytesAndLetsGoOfThem) {
  HostMatrix matrix;
  const auto outputs = RunOn(backend(), "graph @main(%x: f32[2, 3]) { %y = Neg(%x) return %y }",
                             {ValueOrThrow(FromDLPack(&matrix.managed))});
  EXPECT_THAT(outputs, ElementsAre(F32({2, 3}, {-1, -2, -3, -4, -5, -6})));
  EXPECT_EQ(matrix.deletions, 1);
}

}  // namespace
}  // namespace expander
