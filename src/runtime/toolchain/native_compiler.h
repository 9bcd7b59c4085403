// Builds source text with a compiler of the system.
#ifndef EXPANDER_RUNTIME_TOOLCHAIN_NATIVE_COMPILER_H_
#define EXPANDER_RUNTIME_TOOLCHAIN_NATIVE_COMPILER_H_

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/kernel_cache.h"
#include "runtime/shared_library.h"

namespace expander {

// The first of `names` that is an executable file, or is one on the PATH.
std::optional<std::string> FindProgram(const std::vector<std::string>& names);

class NativeCompiler {
 public:
  // `command` is a program's path and its flags, such that adding `SOURCE -o LIBRARY -lm` builds a
  // shared library. It is run directly, never by a shell.
  explicit NativeCompiler(std::vector<std::string> command);

  // The bytes of a library that defines `symbol`. Safe to call from several threads.
  std::string Build(const std::string& source, const char* symbol);

 private:
  // A new path in the work folder.
  std::string NewStem();

  std::vector<std::string> command_;
  // Identifies the compiler, its flags and this processor.
  std::string fingerprint_;
  KernelCache cache_;
  std::mutex mutex_;
  // Made at the first need, and only once, since removing a folder can take milliseconds.
  std::optional<WorkFolder> folder_;
  int stems_ = 0;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_TOOLCHAIN_NATIVE_COMPILER_H_
