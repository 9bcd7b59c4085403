#include "runtime/native_library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <mutex>
#include <sstream>
#include <system_error>
#include <thread>
#include <utility>

#include "llvm/ADT/ScopeExit.h"
#include "runtime/thread_pool.h"
#include "support/environment.h"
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

fs::path MakeWorkFolder() {
  std::error_code error;
  const fs::path base = fs::temp_directory_path(error);
  std::string name = ((error ? fs::path("/tmp") : base) / "expander-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr)
    Fail("cannot make the temporary folder ", name, ": ", Reason(errno), "; set TMPDIR");
  return name;
}

void WritePlainly(const std::string& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents << std::flush;
  Require(file.good(), "cannot write ", path, ": ", Reason(errno));
}

void RunCompiler(std::vector<std::string> command, const std::string& log) {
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
  if (status != 0)
    Fail(command.front(), " could not compile a kernel:\n", MapFile(log).bytes.substr(0, 2000));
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

void ForEachInParallel(size_t count, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr first_error;
  const auto drain = [&] {
    try {
      for (size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      const std::scoped_lock lock(mutex);
      if (!first_error) first_error = std::current_exception();
    }
  };
  std::vector<std::thread> helpers;
  while (helpers.size() + 1 < std::min<size_t>(count, AvailableCores()))
    helpers.emplace_back(drain);
  drain();
  for (std::thread& helper : helpers) helper.join();
  if (first_error) std::rethrow_exception(first_error);
}

NativeCompiler::NativeCompiler(std::vector<std::string> command) : command_(std::move(command)) {
  std::error_code ignored;
  const fs::path program = fs::canonical(command_.front(), ignored);
  fingerprint_ =
      Text(program.string(), " ", fs::file_size(program, ignored), " ",
           static_cast<int64_t>(fs::last_write_time(program, ignored).time_since_epoch().count()),
           "\n", Join(command_, " "), "\n", ProcessorDescription(), "\n");
}

std::vector<std::shared_ptr<void>> NativeCompiler::Load(const std::vector<std::string>& sources,
                                                        const char* symbol,
                                                        const std::function<void()>& done) const {
  std::vector<std::shared_ptr<void>> functions(sources.size());
  if (sources.empty()) return functions;
  // Libraries are loaded from private copies, so nothing that happens to the cache can reach them.
  const fs::path folder = MakeWorkFolder();
  const auto clean_up = llvm::make_scope_exit([&] {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  });
  std::mutex reporting;
  ForEachInParallel(sources.size(), [&](size_t i) {
    const std::string key = fingerprint_ + sources[i];
    const std::string stem = (folder / Text("kernel", i)).string();
    const std::string library = stem + ".so";
    if (const std::optional<std::string> cached = cache_.Find(key)) {
      WritePlainly(library, *cached);
    } else {
      WritePlainly(stem + ".c", sources[i]);
      std::vector<std::string> command = command_;
      command.insert(command.end(), {stem + ".c", "-o", library, "-lm"});
      RunCompiler(std::move(command), stem + ".log");
      cache_.Insert(key, MapFile(library).bytes);
    }
    void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the message is the thread's own.
    if (handle == nullptr)
      Fail("cannot load a kernel: ", dlerror(), "; TMPDIR must allow running code");
    const std::shared_ptr<void> owner(handle, dlclose);
    functions[i] = {owner, dlsym(handle, symbol)};
    Require(functions[i] != nullptr, "a compiled kernel lacks the function ", symbol);
    const std::scoped_lock lock(reporting);
    done();
  });
  cache_.Trim();
  return functions;
}

}  // namespace expander
