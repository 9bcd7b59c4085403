#include "runtime/shared_library.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "expander/error.h"
#include "support/file_writing.h"

namespace expander {
namespace {

constexpr int kLoadFlags = RTLD_NOW | RTLD_LOCAL;

// Null where the system does not allow it.
void* OpenFromMemory([[maybe_unused]] std::string_view library) {
#ifdef __linux__
  const int file = memfd_create("kernel", MFD_CLOEXEC);
  if (file < 0) return nullptr;
  const auto closer = absl::MakeCleanup([file] { close(file); });
  struct stat status{};
  if (write(file, library.data(), library.size()) != std::ssize(library) ||
      fstat(file, &status) != 0) {
    return nullptr;
  }
  // For a path that it has seen, the loader gives the earlier library, and descriptors are reused.
  // So the path also spells the file's own number, in steps that lead nowhere.
  std::string path = "/proc/self/fd/";
  for (ino_t bits = status.st_ino; bits != 0; bits >>= 1) path += (bits & 1) != 0 ? "./" : "/";
  return dlopen(Text(path, file).c_str(), kLoadFlags);
#else
  return nullptr;
#endif
}

void* OpenFromFile(std::string_view library) {
  const WorkFolder folder;
  const std::string path = folder.path() / "kernel.so";
  WriteFileAtomically(path, library);
  void* handle = dlopen(path.c_str(), kLoadFlags);
  if (handle == nullptr)
    Fail("cannot load a kernel: ", dlerror(), "; does TMPDIR allow running code?");
  return handle;
}

}  // namespace

std::shared_ptr<void> LoadFunction(std::string_view library, const char* symbol) {
  void* handle = OpenFromMemory(library);
  if (handle == nullptr) handle = OpenFromFile(library);
  const std::shared_ptr<void> owner(handle, dlclose);
  std::shared_ptr<void> function(owner, dlsym(handle, symbol));
  Require(function != nullptr, "a compiled kernel lacks the function ", symbol);
  return function;
}

WorkFolder::WorkFolder() {
  std::error_code error;
  const std::filesystem::path base = std::filesystem::temp_directory_path(error);
  std::string name = (error ? "/tmp" : base) / "expander-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    Fail("cannot make the temporary folder ", name, ": ", std::generic_category().message(errno),
         "; set TMPDIR");
  }
  path_ = name;
}

WorkFolder::~WorkFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace expander
