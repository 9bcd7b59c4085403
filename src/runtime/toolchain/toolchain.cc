#include "runtime/toolchain/toolchain.h"

#include <memory>
#include <sstream>
#include <vector>

#include "runtime/toolchain/native_compiler.h"
#include "support/environment.h"
#include "support/strings.h"

namespace expander {
namespace {

std::vector<std::string> CompilerCommand(const InstructionSet& isa) {
  const std::string chosen = Setting("EXPANDER_CC");
  const std::vector<std::string> names =
      chosen.empty() ? std::vector<std::string>{"cc", "gcc", "clang"} : std::vector{chosen};
  const std::optional<std::string> compiler = FindProgram(names);
  Require(compiler.has_value(), "the cpu backend needs a C compiler, but there is no ",
          Join(names, " or "), "; install one, name one in EXPANDER_CC, or use --backend interp");
  std::vector<std::string> command = {*compiler};
  const std::vector<std::string> flags = isa.CompilerFlags();
  command.insert(command.end(), flags.begin(), flags.end());
  std::istringstream words(Setting("EXPANDER_CFLAGS"));
  for (std::string word; words >> word;) command.push_back(word);
  return command;
}

}  // namespace

KernelBinaries ToolchainFor(const Machine& machine) {
  if (machine.language == Machine::Language::kC) {
    const auto compiler = std::make_shared<NativeCompiler>(CompilerCommand(machine.isa));
    return {machine,
            [compiler](const Launch& launch) { return compiler->Build(launch.source, "kernel"); }};
  }
#ifndef EXPANDER_WITHOUT_VULKAN
  if (machine.language == Machine::Language::kGlsl) {
    const KernelCache cache;
    return {machine, [cache](const Launch& launch) { return SpirvOf(launch.source, cache); },
            cache};
  }
#endif
  return {machine, [](const Launch& launch) { return launch.source; }};
}

}  // namespace expander
