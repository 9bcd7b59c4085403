// Metal where there is none: clang compiles the unchanged kernel text for the CPU, between
// metal_stdlib.clcpp and threadgroups.clcpp.
#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <utility>

#include "metal_emulator_text.h"
#include "runtime/gpu_devices.h"
#include "runtime/host_memory.h"
#include "runtime/program.h"
#include "runtime/recent_kernels.h"
#include "runtime/thread_pool.h"
#include "runtime/toolchain/native_compiler.h"
#include "support/environment.h"
#include "support/strings.h"

namespace expander {
namespace {

constexpr char kName[] = "Metal, emulated on the CPU";
constexpr char kEntry[] = "run_threadgroups";
constexpr size_t kStackBytes = size_t{64} << 10;
// Less than this is not worth starting a thread for.
constexpr int64_t kWorkPerTask = int64_t{1} << 22;

struct EmulatedKernel : LoadedKernel {
  using Entry = void(void* const* buffers, const int64_t* grid, uint32_t threads, int64_t first,
                     int64_t end, std::byte* stacks);

  std::shared_ptr<void> entry;
  bool needs_fibers = false;
  // Threadgroup memory becomes the library's static data, so one threadgroup may run at a time.
  bool has_threadgroup_memory = false;
};

bool Mentions(std::string_view source, std::string_view word) {
  return source.find(word) != std::string_view::npos;
}

bool NeedsFibers(std::string_view source) {
  return Mentions(source, "threadgroup_barrier") || Mentions(source, "simd_");
}

// The attribute of each parameter, in order, as the argument for it.
std::string CallOf(std::string_view source) {
  std::vector<std::string_view> arguments;
  size_t at = source.find(Text("kernel void ", kMslEntryPoint, "("));
  const size_t body = source.find('{', at);
  while ((at = source.find("[[", at)) < body) {
    at += 2;
    arguments.push_back(source.substr(at, source.find("]]", at) - at));
  }
  return Text(kMslEntryPoint, "(", Join(arguments), ")");
}

// Does the kernel's #include by hand, so that no header has to lie on disk.
std::string TranslationUnitOf(std::string source) {
  const std::string settings =
      Text("#define KERNEL_CALL ", CallOf(source), "\n#define SIMD_WIDTH ", kAppleGpu.subgroup_size,
           "\n#define STACK_BYTES ", NeedsFibers(source) ? kStackBytes : 0, "\n");
  constexpr std::string_view kInclude = "#include <metal_stdlib>";
  if (const size_t at = source.find(kInclude); at != std::string::npos) {
    source.replace(at, kInclude.size(), kMetalStdlibText);
  }
  return Text(source, "\n", settings, kThreadgroupsText);
}

std::string FindClang() {
  if (const std::string chosen = Setting("EXPANDER_METAL_CLANG"); !chosen.empty()) {
    const std::optional<std::string> path = FindProgram({chosen});
    Require(path.has_value(), "EXPANDER_METAL_CLANG names ", Quoted(chosen),
            ", which is not a program");
    return *path;
  }
  const std::optional<std::string> path = FindProgram({"clang-19", "clang"});
  Require(path.has_value(),
          "Metal is emulated on this system, which needs clang 14 or later; install clang-19, or "
          "name one in EXPANDER_METAL_CLANG");
  return *path;
}

// Without the generic address space, a pointer must keep its own. Without fp64, `double` is
// refused.
std::vector<std::string> CompilerCommand(const std::string& clang) {
  return {clang,
          "-x",
          "clcpp",
          "-cl-std=clc++2021",
          "-cl-no-stdinc",
          "-cl-single-precision-constant",
          "-Xclang",
          ("-cl-ext=-__opencl_c_generic_address_space,-__opencl_c_pipes,-__opencl_c_device_enqueue,"
           "-__opencl_c_program_scope_global_variables,-cl_khr_fp64,-__opencl_c_fp64,"
           "+cl_khr_fp16"),
          "-nostdinc",
          "-w",
          "-O1",
          "-march=native",
          "-fPIC",
          "-shared",
          "-nostdlib"};
}

// Runs the threadgroups [first, end) on this thread.
void RunThreadgroups(const Dispatch& dispatch, const std::vector<void*>& arguments, int64_t first,
                     int64_t end) {
  const auto& kernel = static_cast<const EmulatedKernel&>(*dispatch.kernel);
  const int threads = dispatch.launch->workgroup[0];
  thread_local std::unique_ptr<std::byte, decltype(&std::free)> stacks(nullptr, std::free);
  if (kernel.needs_fibers && !stacks) {
    stacks.reset(static_cast<std::byte*>(
        std::aligned_alloc(kStackBytes, kStackBytes * kAppleGpu.max_threads)));
    if (!stacks) throw std::bad_alloc();
  }
  reinterpret_cast<EmulatedKernel::Entry*>(kernel.entry.get())(
      arguments.data(), dispatch.grid.data(), threads, first, end, stacks.get());
}

class EmulatedMetalDevice : public HostMemoryDevice {
 public:
  explicit EmulatedMetalDevice(int threads) : threads_(ThreadCount(threads)) {}

  std::string name() const override { return kName; }
  Machine machine() const override { return {Machine::Language::kMsl, kAppleGpu}; }

  KernelLoader NewLoader(KernelBinaries binaries) override {
    static auto* recent = new RecentKernels;
    const auto compiler = std::make_shared<NativeCompiler>(CompilerCommand(clang_));
    return recent->Remembering([compiler, text_of = std::move(binaries.of)](const Launch& launch) {
      const std::string text = text_of(launch);
      auto kernel = std::make_shared<EmulatedKernel>();
      kernel->entry = LoadFunction(compiler->Build(TranslationUnitOf(text), kEntry), kEntry);
      kernel->needs_fibers = NeedsFibers(text);
      kernel->has_threadgroup_memory = Mentions(text, "threadgroup ");
      return kernel;
    });
  }
  std::unique_ptr<Device> Share(int threads) const override {
    return std::make_unique<EmulatedMetalDevice>(threads);
  }

  std::optional<IndexFault> Run(Batch& batch, std::span<double> microseconds) override {
    FaultRecords faults(batch.dispatches, [this](size_t bytes) { return Allocate(bytes); });
    faults.Clear();
    for (size_t i = 0; i < batch.dispatches.size(); ++i) {
      const double time = MicrosecondsOf([&] { RunDispatch(batch.dispatches[i], faults, i); });
      if (!microseconds.empty()) microseconds[i] += time;
    }
    return faults.First();
  }

 private:
  void RunDispatch(const Dispatch& dispatch, const FaultRecords& faults, size_t position) const {
    const ArgumentSlots slots = SlotsOf(*dispatch.launch, /*push_constant_bytes=*/0);
    Require(std::cmp_less_equal(slots.count, kAppleGpu.max_buffers) &&
                dispatch.launch->workgroup[0] <= kAppleGpu.max_threads,
            "a kernel has more buffers or threads than Metal allows");
    std::vector<void*> arguments(slots.count);
    std::ranges::transform(dispatch.buffers, arguments.begin(), AddressOf);
    if (slots.fault) arguments[*slots.fault] = AddressOf(faults.RangeOf(position));
    std::vector<int32_t> sizes = PackSizes(dispatch.sizes);
    if (slots.sizes) arguments[*slots.sizes] = sizes.data();

    const int64_t groups = dispatch.grid[0] * dispatch.grid[1] * dispatch.grid[2];
    if (static_cast<const EmulatedKernel&>(*dispatch.kernel).has_threadgroup_memory) {
      static std::mutex threadgroup_memory;
      const std::scoped_lock lock(threadgroup_memory);
      return RunThreadgroups(dispatch, arguments, 0, groups);
    }
    const int64_t tasks = std::min({threads_, groups, dispatch.work / kWorkPerTask + 1});
    ForEachInParallel(tasks, [&](int64_t task) {
      RunThreadgroups(dispatch, arguments, groups * task / tasks, groups * (task + 1) / tasks);
    });
  }

  const std::string clang_ = FindClang();
  int64_t threads_;
};

}  // namespace

std::vector<DeviceInfo> ListMetalDevices() {
  return {{kName, Text("built by ", FindClang(), ", ", FeaturesText(kAppleGpu))}};
}

std::unique_ptr<Device> OpenMetalDevice(const CompileOptions& options) {
  ChooseDevice(ListMetalDevices(), options.device);
  return std::make_unique<EmulatedMetalDevice>(options.threads);
}

}  // namespace expander
