// The kernels that a process loaded last, which spares its next executables the work.
#ifndef EXPANDER_RUNTIME_RECENT_KERNELS_H_
#define EXPANDER_RUNTIME_RECENT_KERNELS_H_

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "runtime/device.h"

namespace expander {

// Safe to use from several threads.
class RecentKernels {
 public:
  // A loader that calls `build` only for a source that is new.
  KernelLoader Remembering(KernelLoader build) {
    return [this, build = std::move(build)](const Launch& launch) { return Load(launch, build); };
  }

 private:
  using Loaded = std::shared_ptr<const LoadedKernel>;
  static constexpr size_t kCapacity = 512;

  Loaded Load(const Launch& launch, const KernelLoader& build) {
    std::unique_lock lock(mutex_);
    if (const auto found = by_source_.find(launch.source); found != by_source_.end())
      return found->second;
    lock.unlock();
    Loaded kernel = build(launch);
    lock.lock();
    const auto [entry, is_new] = by_source_.try_emplace(launch.source, kernel);
    if (is_new) oldest_first_.push_back(entry);
    if (oldest_first_.size() > kCapacity) {
      by_source_.erase(oldest_first_.front());
      oldest_first_.pop_front();
    }
    return kernel;
  }

  std::mutex mutex_;
  std::map<std::string, Loaded> by_source_;
  std::deque<std::map<std::string, Loaded>::iterator> oldest_first_;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_RECENT_KERNELS_H_
