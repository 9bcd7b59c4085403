// Feeds bytes to the reader that EXPANDER_FUZZ_READER names. An error status is fine; a crash, a
// hang, or text that does not survive printing is a fault.
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>

#include "cli/npy.h"
#include "expander/onnx.h"
#include "expander/torch.h"
#include "plan/plan_index.h"
#include "runtime/compiled_plan.h"
#include "runtime/devices.h"
#include "runtime/plan_runner.h"
#include "support/files.h"
#include "support/status.h"
#include "torch/import.h"

namespace expander {
namespace {

// A path that holds `bytes` until the next call.
std::string FileWith(std::string_view bytes) {
  static const int kFile = fileno(std::tmpfile());
  Require(ftruncate(kFile, 0) == 0 && lseek(kFile, 0, SEEK_SET) == 0 &&
              pwrite(kFile, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
          "cannot write the input");
  return Text("/dev/fd/", kFile);
}

void UseGraph(const absl::StatusOr<Graph>& graph) {
  if (!graph.ok()) return;
  const std::string text = PrintXir(*graph);
  const std::string again = PrintXir(ValueOrThrow(ParseXir(text)));
  Require(again == text, "printing is not stable:\n", text, again);
  const absl::StatusOr<Graph> expanded = Expand(*graph, *BuiltInTarget("primitives"));
  if (expanded.ok()) ThrowUnlessOk(Verify(*expanded));
}

// Every stored tensor is a vector of 3.
Graph ProgramIn(std::string_view json) {
  return torch_io::Import(torch_io::ParseProgram(json),
                          [](const std::string& /*name*/) { return Tensor(DType::kF32, {3}); });
}

void UseTarget(const absl::StatusOr<Target>& target) {
  static const Graph kGraph = ValueOrThrow(
      ParseXir("xir 1 graph @main(%x: f32[n, 4]) { %y = Softmax(%x) %z = Sqrt(%y) return %z }"));
  if (target.ok()) Expand(kGraph, *target).IgnoreError();
}

// Reads every element, so that a sanitizer sees a tensor that is larger than its bytes.
void UseTensor(const absl::StatusOr<Tensor>& tensor) {
  if (tensor.ok()) tensor->ToDoubles();
}

// A checksum would stop every mutation of a whole file, so other bytes are taken as an index alone.
// No kernel is loaded: a plan's machine code is trusted.
BuiltPlan ReadPlan(std::string_view bytes) {
  static const std::string kData(1 << 20, '\0');
  std::vector<StoredBytes> stored;
  if (!bytes.starts_with('{')) {
    return ReadPlanFile({bytes}, [](size_t count, llvm::function_ref<void(size_t)> work) {
      for (size_t i = 0; i < count; ++i) work(i);
    });
  }
  BuiltPlan built = ReadIndex(bytes, {kData}, stored);
  CheckReferences(built);
  return built;
}

void UsePlan(absl::StatusOr<BuiltPlan> built) {
  if (!built.ok()) return;
  static const std::unique_ptr<Device> kDevice = OpenDevice(Backend::kCpu, {});
  InfoOf(*built);
  Catching([&] {
    RequireFit(*built, {built->plan.machine.language}, "a device");
    const LoadedKernels none;
    PlanRunner(std::make_shared<Plan>(std::move(built->plan)), *kDevice, none).stats();
  }).IgnoreError();
}

using Reader = void (*)(std::string_view bytes);

Reader ChosenReader() {
  using Bytes = std::string_view;
  const std::map<std::string, Reader> readers = {
      {"xir", [](Bytes bytes) { UseGraph(ParseXir(bytes)); }},
      {"onnx", [](Bytes bytes) { UseGraph(LoadOnnx(FileWith(bytes))); }},
      {"pt2", [](Bytes bytes) { UseGraph(ParsePt2(bytes, nullptr)); }},
      // A change inside an archive would only break a checksum.
      {"pt2-json", [](Bytes bytes) { UseGraph(Catching([&] { return ProgramIn(bytes); })); }},
      {"target", [](Bytes bytes) { UseTarget(ParseTarget(bytes, "input")); }},
      {"pb", [](Bytes bytes) { UseTensor(LoadOnnxTensor(FileWith(bytes))); }},
      {"xplan", [](Bytes bytes) { UsePlan(Catching([&] { return ReadPlan(bytes); })); }},
      {"npy", [](Bytes bytes) {
         UseTensor(Catching([&] { return cli::ParseNpy({bytes}, "input", DType::kBF16); }));
       }}};
  const char* name = std::getenv("EXPANDER_FUZZ_READER");
  Require(name != nullptr && readers.contains(name),
          "set EXPANDER_FUZZ_READER to xir, onnx, pt2, pt2-json, target, xplan, pb or npy");
  return readers.at(name);
}

void Feed(std::string_view bytes) {
  static const Reader kReader = ChosenReader();
  kReader(bytes);
}

}  // namespace
}  // namespace expander

#ifdef EXPANDER_REPLAY_ONLY
int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) expander::Feed(expander::LoadFile(argv[i]).bytes);
}
#else
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  expander::Feed({reinterpret_cast<const char*>(data), size});
  return 0;
}
#endif
