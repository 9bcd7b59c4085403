// Threads for kernels. Launches follow each other within microseconds, so idle threads spin for a
// while before they sleep, and a thread that is late is not waited for: the others take its share.
#ifndef EXPANDER_RUNTIME_THREAD_POOL_H_
#define EXPANDER_RUNTIME_THREAD_POOL_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "llvm/ADT/STLFunctionalExtras.h"

namespace expander {

// Those that this process may run on.
int AvailableCores();

class ThreadPool {
 public:
  // `work(thread, begin, end)` must not throw.
  using Work = llvm::function_ref<void(int, int64_t, int64_t)>;

  // The caller counts as one of the threads. The others start when they are first needed.
  explicit ThreadPool(int threads) : shares_(threads) {}
  ~ThreadPool();

  // Covers [0, count) in pieces of `piece`, and returns when all are done.
  void Run(int64_t count, int64_t piece, Work work);

 private:
  // Each thread starts on a contiguous share, which it is likely to have in its cache.
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  void Serve(int thread);
  void Drain(int thread);

  std::vector<Share> shares_;
  std::vector<std::thread> helpers_;
  const Work* work_ = nullptr;
  int64_t piece_ = 1;
  // Odd while a job is open.
  alignas(64) std::atomic<uint64_t> phase_ = 0;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<int> working_ = 0;
  std::atomic<int> sleeping_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_THREAD_POOL_H_
