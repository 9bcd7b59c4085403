// A graph that has been expanded and compiled for one backend. Methods throw `Error`.
#ifndef EXPANDER_RUNTIME_PROGRAM_H_
#define EXPANDER_RUNTIME_PROGRAM_H_

#include <chrono>
#include <memory>
#include <vector>

#include "expander/runtime.h"

namespace expander {

// `Executable` documents each method.
class Program {
 public:
  virtual ~Program() = default;
  virtual std::vector<Tensor> Run(const std::vector<Tensor>& inputs) = 0;
  virtual std::vector<double> Time(const std::vector<Tensor>& inputs, int runs) = 0;
  virtual std::vector<KernelProfile> Profile(const std::vector<Tensor>& inputs, int runs) = 0;
  // As expanded.
  virtual const Graph& graph() const = 0;
  virtual size_t kernels() const = 0;
  virtual std::vector<std::string> host_ops() const = 0;
};

// Makes the programs of one executable, which share its device and kernels.
class Compiler {
 public:
  virtual ~Compiler() = default;
  virtual std::unique_ptr<Program> Compile(const Graph& graph, const Bindings& bindings) = 0;
  // Leaves out what `Program` reports.
  virtual ExecutableStats stats() const = 0;
};

std::unique_ptr<Compiler> MakeInterpreter();
class Device;
std::unique_ptr<Compiler> MakeDeviceCompiler(std::unique_ptr<Device> device,
                                             const CompileOptions& options);
// Throws `Error` if the backend cannot be used on this machine.
std::unique_ptr<Compiler> MakeCompiler(Backend backend, const CompileOptions& options);

template <typename Work>
double MicrosecondsOf(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace expander

#endif  // EXPANDER_RUNTIME_PROGRAM_H_
