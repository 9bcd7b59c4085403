#include "support/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <system_error>

#include "expander/error.h"
#include "llvm/ADT/ScopeExit.h"

namespace expander {
namespace {

[[noreturn]] void FailWithErrno(const std::string& path, std::string_view action) {
  Fail(path, ": cannot ", action, ": ", std::generic_category().message(errno));
}

// The live mappings, from start to length. Dropping pages of any other memory would lose data.
struct Mappings {
  std::mutex mutex;
  std::map<const char*, size_t> lengths;

  static Mappings& Get() {
    static auto* mappings = new Mappings;
    return *mappings;
  }
};

FileBytes Map(int fd, size_t size, const std::string& path) {
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (address == MAP_FAILED) FailWithErrno(path, "map");
  const char* start = static_cast<const char*>(address);
  const std::lock_guard lock(Mappings::Get().mutex);
  Mappings::Get().lengths[start] = size;
  const auto unmap = [start, size](void* mapped) {
    const std::lock_guard unmap_lock(Mappings::Get().mutex);
    Mappings::Get().lengths.erase(start);
    munmap(mapped, size);
  };
  return {{start, size}, std::shared_ptr<void>(address, unmap)};
}

FileBytes ReadToEnd(int fd, const std::string& path) {
  auto text = std::make_shared<std::string>();
  std::array<char, 1 << 16> chunk{};
  while (const ssize_t count = read(fd, chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) FailWithErrno(path, "read");
    if (count > 0) text->append(chunk.data(), static_cast<size_t>(count));
  }
  return {*text, text};
}

void WriteAll(int fd, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) FailWithErrno(path, "write");
    if (count > 0) bytes.remove_prefix(static_cast<size_t>(count));
  }
}

}  // namespace

FileBytes MapFile(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) FailWithErrno(path, "open");
  const auto closer = llvm::make_scope_exit([fd] { close(fd); });
  struct stat info{};
  if (fstat(fd, &info) != 0) FailWithErrno(path, "read");
  const bool mappable = S_ISREG(info.st_mode) && info.st_size > 0;
  return mappable ? Map(fd, static_cast<size_t>(info.st_size), path) : ReadToEnd(fd, path);
}

void ReleaseMappedPages(std::string_view bytes) {
  const std::lock_guard lock(Mappings::Get().mutex);
  const auto& lengths = Mappings::Get().lengths;
  auto mapping = lengths.upper_bound(bytes.data());
  if (mapping == lengths.begin()) return;
  --mapping;
  if (bytes.data() + bytes.size() > mapping->first + mapping->second) return;
  const size_t slack = static_cast<size_t>(bytes.data() - mapping->first) % getpagesize();
  madvise(const_cast<char*>(bytes.data() - slack), bytes.size() + slack, MADV_DONTNEED);
}

void WriteFileAtomically(const std::string& path,
                         const std::function<void(const ByteSink&)>& produce) {
  struct stat info{};
  const bool exists = stat(path.c_str(), &info) == 0;
  // A device or a pipe cannot be replaced, and a link's target is what the user means.
  const bool in_place = exists && !S_ISREG(info.st_mode);
  const std::string target = exists && !in_place ? std::filesystem::canonical(path).string() : path;
  static std::atomic<uint64_t> serial;
  const std::string draft = in_place ? path : Text(target, ".tmp", getpid(), "-", serial++);

  const int flags = O_WRONLY | O_CLOEXEC | (in_place ? 0 : O_CREAT | O_EXCL);
  int fd = open(draft.c_str(), flags, exists ? info.st_mode & 0777 : 0666);
  if (fd < 0) FailWithErrno(path, "write");
  auto discard = llvm::make_scope_exit([&] {
    if (fd >= 0) close(fd);
    if (!in_place) unlink(draft.c_str());
  });
  produce([&](std::string_view bytes) { WriteAll(fd, bytes, path); });
  if (close(std::exchange(fd, -1)) != 0) FailWithErrno(path, "write");
  if (!in_place && rename(draft.c_str(), target.c_str()) != 0) FailWithErrno(path, "write");
  discard.release();
}

void WriteFileAtomically(const std::string& path, std::string_view contents) {
  WriteFileAtomically(path, [&](const ByteSink& sink) { sink(contents); });
}

}  // namespace expander
