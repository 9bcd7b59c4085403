// What the host's process may do or suffer without the library taking it down.
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <optional>
#include <string>
#include <thread>

#include "expander/onnx.h"
#include "support/file_writing.h"
#include "support/status.h"
#include "testing/files.h"
#include "testing/graphs.h"

namespace expander {
namespace {

// Passes if `check` returns true, in time, in a forked child.
void ExpectInChild(const std::function<bool()>& check) {
  const auto run = [&] {
    alarm(120);
    _exit(check() ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

bool Mentions(const absl::Status& status, const std::string& text) {
  return std::string(status.message()).find(text) != std::string::npos;
}

// Adds weights of 1 MiB, which is more than a pipe holds.
Graph Adder(const Tensor& weights = RandomTensor(DType::kF32, {1 << 18}, 1)) {
  GraphBuilder builder;
  const ValueId x = builder.Input("x", DType::kF32, *weights.type().shape);
  builder.Output("y", builder.Op("Add", {x, builder.Constant(weights)}));
  return ValueOrThrow(builder.Build());
}

TEST(HostProcess, AForkedChildCanRunAndDropAnExecutable) {
  const Tensor weights = RandomTensor(DType::kF32, {1 << 22}, 1);
  const Tensor zeros(DType::kF32, weights.shape());
  CompileOptions options;
  options.threads = 2;
  std::optional executable = ValueOrThrow(Compile(Adder(weights), Backend::kCpu, options));
  const auto works = [&] { return ValueOrThrow(executable->Run({zeros}))[0] == weights; };
  ASSERT_TRUE(works());
  for (const bool runs : {true, false}) {
    ExpectInChild([&] {
      const bool worked = !runs || works();
      executable.reset();
      return worked;
    });
  }
}

TEST(HostProcess, AWritePastTheFileSizeLimitIsAnError) {
  const ScratchDir folder;
  ExpectInChild([&] {
    const rlimit limit = {1000, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
    return Mentions(SaveOnnx(Adder(), folder.Path("model.onnx")), "File too large");
  });
  EXPECT_TRUE(std::filesystem::is_empty(folder.Path()));
}

TEST(HostProcess, AWriteToAPipeThatNobodyReadsIsAnError) {
  const ScratchDir folder;
  const std::string pipe = folder.Path("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), S_IRWXU), 0);
  ExpectInChild([&] {
    std::signal(SIGPIPE, SIG_DFL);
    const auto reader = std::async(std::launch::async, [&] { std::ifstream(pipe).get(); });
    const absl::Status saved = SaveOnnx(Adder(), pipe);
    reader.wait();
    return Mentions(saved, "Broken pipe");
  });
}

TEST(HostProcess, ADraftOfAKilledProcessWithTheSameIdIsNoObstacle) {
  const ScratchDir folder;
  const std::string path = folder.Path("model.onnx");
  // The next drafts of this process are numbered from one past the one that is seen here.
  const std::string seen = Draft(path).path();
  const size_t dash = seen.rfind('-') + 1;
  std::ofstream(Text(seen.substr(0, dash), std::stoi(seen.substr(dash)) + 1)) << "left behind";
  EXPECT_TRUE(SaveOnnx(Adder(), path).ok());
}

TEST(HostProcess, AFileMayBeOverwrittenOnceItsModelIsLoaded) {
  const ScratchDir folder;
  const Tensor weights = RandomTensor(DType::kF32, {1 << 18}, 2);
  ThrowUnlessOk(SaveOnnx(Adder(weights), folder.Path("model.onnx")));
  const Graph graph = ValueOrThrow(LoadOnnx(folder.Path("model.onnx")));
  std::filesystem::resize_file(folder.Path("model.onnx"), 0);
  EXPECT_TRUE(RunOn(Backend::kInterp, graph, {Tensor(DType::kF32, weights.shape())})[0] == weights);
}

TEST(HostProcess, RunningOutOfMemoryHasItsOwnStatus) {
  const auto executable = ValueOrThrow(Compile(
      Parse(
          "graph @main(%x: f64[]) { %y = BroadcastTo(%x) {shape = [140737488355328]} return %y }"),
      Backend::kInterp));
  EXPECT_TRUE(absl::IsResourceExhausted(executable.Run({Tensor(DType::kF64, {})}).status()));
}

}  // namespace
}  // namespace expander
