// The memory of devices that compute on the host.
#ifndef EXPANDER_RUNTIME_HOST_MEMORY_H_
#define EXPANDER_RUNTIME_HOST_MEMORY_H_

#include "runtime/device.h"

namespace expander {

class HostMemoryDevice : public Device {
 public:
  std::shared_ptr<Memory> Allocate(size_t bytes) override;
  void Upload(const std::byte* from, const MemoryRange& to) override;
  void Download(const MemoryRange& from, std::byte* to) override;
  void Copy(const MemoryRange& from, const MemoryRange& to) override;
};

inline std::byte* AddressOf(const MemoryRange& range) {
  return range.memory->host_data + range.offset;
}

}  // namespace expander

#endif  // EXPANDER_RUNTIME_HOST_MEMORY_H_
