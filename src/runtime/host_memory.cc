#include "runtime/host_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "support/status.h"

namespace expander {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

class OwnedMemory final : public Memory {
 public:
  explicit OwnedMemory(size_t bytes) : alignment_{bytes >= kHugePage ? kHugePage : kAlignment} {
    host_data = static_cast<std::byte*>(operator new(bytes, alignment_, std::nothrow));
    if (host_data == nullptr)
      throw OutOfMemory(Text("out of memory: cannot allocate ", bytes, " bytes"));
#ifdef MADV_HUGEPAGE
    if (bytes >= kHugePage) madvise(host_data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  }
  OwnedMemory(const OwnedMemory&) = delete;
  OwnedMemory& operator=(const OwnedMemory&) = delete;
  ~OwnedMemory() override { operator delete(host_data, alignment_); }

 private:
  std::align_val_t alignment_;
};

}  // namespace

std::shared_ptr<Memory> HostMemoryDevice::Allocate(size_t bytes) {
  return std::make_shared<OwnedMemory>(bytes);
}

void HostMemoryDevice::Upload(const std::byte* from, const MemoryRange& to) {
  std::copy_n(from, to.bytes, AddressOf(to));
}

void HostMemoryDevice::Download(const MemoryRange& from, std::byte* to) {
  std::copy_n(AddressOf(from), from.bytes, to);
}

void HostMemoryDevice::Copy(const MemoryRange& from, const MemoryRange& to) {
  Download(from, AddressOf(to));
}

}  // namespace expander
