#include "runtime/toolchain/native_compiler.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>
#include <utility>

#include "support/environment.h"
#include "support/file_writing.h"
#include "support/files.h"
#include "support/strings.h"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): not on every system.

namespace expander {
namespace {

namespace fs = std::filesystem;

std::string Reason(int code) { return std::generic_category().message(code); }

const std::string& ProcessorDescription() {
  static const std::string description = [] {
    std::ifstream file("/proc/cpuinfo");
    std::string text;
    for (std::string line; std::getline(file, line) && !line.empty();) {
      if (line.starts_with("model name") || line.starts_with("flags") ||
          line.starts_with("Features"))
        text += line;
    }
    return text;
  }();
  return description;
}

void RunCompiler(std::vector<std::string> command, const std::string& source,
                 const std::string& library) {
  const std::string log = library + ".log";
  command.insert(command.end(), {source, "-o", library, "-lm"});
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  Require(error == 0, "cannot run ", command.front(), ": ", Reason(error));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  // A host that reaps its own children leaves no status to read.
  if (status == 0 && fs::exists(library)) return;
  Fail(command.front(), " could not compile a kernel",
       WIFSIGNALED(status) ? Text(": it was killed by signal ", WTERMSIG(status)) : "", ":\n",
       LoadFile(log).bytes.substr(0, 2000));
}

}  // namespace

std::optional<std::string> FindProgram(const std::vector<std::string>& names) {
  const std::string path = Setting("PATH");
  for (const std::string& name : names) {
    const bool is_path = name.find('/') != std::string::npos;
    std::istringstream folders(is_path ? ":" : path);
    for (std::string folder; std::getline(folders, folder, ':');) {
      const fs::path file = fs::path(folder) / name;
      std::error_code ignored;
      if ((is_path || !folder.empty()) && fs::is_regular_file(file, ignored) &&
          access(file.c_str(), X_OK) == 0)
        return file.string();
    }
  }
  return {};
}

NativeCompiler::NativeCompiler(std::vector<std::string> command) : command_(std::move(command)) {
  std::error_code ignored;
  const fs::path program = fs::canonical(command_.front(), ignored);
  fingerprint_ =
      Text(program.string(), " ", fs::file_size(program, ignored), " ",
           static_cast<int64_t>(fs::last_write_time(program, ignored).time_since_epoch().count()),
           "\n", Join(command_, " "), "\n", ProcessorDescription(), "\n");
}

std::string NativeCompiler::NewStem() {
  const std::scoped_lock lock(mutex_);
  if (!folder_) folder_.emplace();
  return (folder_->path() / Text("kernel", stems_++)).string();
}

std::string NativeCompiler::Build(const std::string& source, const char* symbol) {
  const std::string key = fingerprint_ + source;
  if (std::optional<std::string> cached = cache_.Find(key)) return *std::move(cached);
  const std::string stem = NewStem();
  WriteFileAtomically(stem + ".c", source);
  RunCompiler(command_, stem + ".c", stem + ".so");
  std::string library(LoadFile(stem + ".so").bytes);
  // A compiler that fails without saying so must not spoil the cache.
  LoadFunction(library, symbol);
  cache_.Insert(key, library);
  return library;
}

}  // namespace expander
