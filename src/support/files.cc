#include "support/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <mutex>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "expander/error.h"
#include "support/mapped_file.h"

namespace expander {
namespace {

// A mapping follows whatever is written to its file later, and a copy does not.
constexpr size_t kMinMappedBytes = 16 << 20;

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

FileBytes ReadToEnd(int fd, size_t likely_size, const std::string& path) {
  auto text = std::make_shared<std::string>();
  text->reserve(likely_size);
  std::array<char, 1 << 14> chunk{};
  while (const ssize_t count = read(fd, chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) FailWithErrno(path, "read");
    if (count > 0) text->append(chunk.data(), static_cast<size_t>(count));
  }
  return {*text, text};
}

template <typename Use>
FileBytes WithOpenFile(const std::string& path, int flags, const Use& use) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | flags);
  if (fd < 0) FailWithErrno(path, "open");
  const auto closer = absl::MakeCleanup([fd] { close(fd); });
  struct stat info{};
  if (fstat(fd, &info) != 0) FailWithErrno(path, "read");
  return use(fd, static_cast<size_t>(info.st_size), S_ISREG(info.st_mode));
}

}  // namespace

void FailWithErrno(const std::string& path, std::string_view action) {
  Fail(path, ": cannot ", action, ": ", std::generic_category().message(errno));
}

FileBytes LoadFile(const std::string& path) {
  return WithOpenFile(path, 0, [&](int fd, size_t size, bool regular) {
    return regular && size >= kMinMappedBytes ? Map(fd, size, path) : ReadToEnd(fd, size, path);
  });
}

FileBytes MapFile(const std::string& path) {
  return WithOpenFile(path, O_NONBLOCK, [&](int fd, size_t size, bool regular) {
    Require(regular, path, ": cannot map: it is not a regular file");
    return size == 0 ? FileBytes() : Map(fd, size, path);
  });
}

void ReleaseMappedPages(std::string_view bytes) {
  const std::lock_guard lock(Mappings::Get().mutex);
  const auto& lengths = Mappings::Get().lengths;
  auto mapping = lengths.upper_bound(bytes.data());
  if (mapping == lengths.begin()) return;
  --mapping;
  if (bytes.data() + bytes.size() > mapping->first + mapping->second) return;
  // A fault maps the pages around it too, which may have been released before.
  constexpr size_t kAround = 64 << 10;
  const auto start = static_cast<size_t>(bytes.data() - mapping->first);
  const size_t begin = (start - std::min(start, kAround)) / getpagesize() * getpagesize();
  const size_t end = std::min(start + bytes.size() + kAround, mapping->second);
  madvise(const_cast<char*>(mapping->first + begin), end - begin, MADV_DONTNEED);
}

}  // namespace expander
