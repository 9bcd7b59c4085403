// Something that is ready to run on one backend. Methods throw `Error`.
#ifndef EXPANDER_RUNTIME_PROGRAM_H_
#define EXPANDER_RUNTIME_PROGRAM_H_

#include <chrono>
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
  // Leaves out the device and what compiling took.
  virtual ExecutableStats stats() const = 0;
};

inline void RequireRuns(int runs) {
  Require(runs > 0, "the number of runs must be positive, but is ", runs);
}

template <typename Work>
double MicrosecondsOf(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace expander

#endif  // EXPANDER_RUNTIME_PROGRAM_H_
