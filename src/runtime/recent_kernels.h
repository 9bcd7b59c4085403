// The kernels that a process loaded last, which spares its next executables the work.
#ifndef EXPANDER_RUNTIME_RECENT_KERNELS_H_
#define EXPANDER_RUNTIME_RECENT_KERNELS_H_

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/device.h"
#include "runtime/thread_pool.h"

namespace expander {

// `Built` is a `LoadedKernel` that is cheap to copy. Safe to use from several threads.
template <typename Built>
class RecentKernels {
 public:
  using Launches = std::vector<const Launch*>;

  // As `Device::Load`. `build` gets the launches that are new, and calls `done` for those itself.
  std::vector<std::unique_ptr<LoadedKernel>> Load(
      const Launches& launches, const std::function<void()>& done,
      const std::function<std::vector<Built>(const Launches&)>& build) {
    std::vector<std::unique_ptr<LoadedKernel>> kernels;
    Launches missing;
    for (const Launch* launch : launches) {
      if (kernels.emplace_back(Recall(launch->source))) {
        done();
      } else {
        missing.push_back(launch);
      }
    }
    if (missing.empty()) return kernels;
    const std::vector<Built> built = build(missing);
    for (size_t i = 0, next = 0; i < launches.size(); ++i) {
      if (kernels[i]) continue;
      Remember(launches[i]->source, built[next]);
      kernels[i] = std::make_unique<Built>(built[next++]);
    }
    return kernels;
  }

  // A `build` that makes each kernel by itself, on every core.
  static std::vector<Built> BuildEach(const Launches& launches, const std::function<void()>& done,
                                      const std::function<Built(const Launch&)>& build) {
    std::vector<Built> built(launches.size());
    std::mutex reporting;
    ForEachInParallel(launches.size(), [&](size_t i) {
      built[i] = build(*launches[i]);
      const std::scoped_lock lock(reporting);
      done();
    });
    return built;
  }

 private:
  static constexpr size_t kCapacity = 512;
  using BySource = std::map<std::string, Built>;

  std::unique_ptr<Built> Recall(const std::string& source) {
    const std::scoped_lock lock(mutex_);
    const auto found = by_source_.find(source);
    return found != by_source_.end() ? std::make_unique<Built>(found->second) : nullptr;
  }

  void Remember(const std::string& source, const Built& kernel) {
    const std::scoped_lock lock(mutex_);
    const auto [entry, is_new] = by_source_.try_emplace(source, kernel);
    if (is_new) oldest_first_.push_back(entry);
    if (oldest_first_.size() <= kCapacity) return;
    by_source_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }

  std::mutex mutex_;
  BySource by_source_;
  std::deque<typename BySource::iterator> oldest_first_;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_RECENT_KERNELS_H_
