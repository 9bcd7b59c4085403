// The runtime's threads. Where the system has none to give, the caller's does all the work.
#ifndef EXPANDER_RUNTIME_THREAD_POOL_H_
#define EXPANDER_RUNTIME_THREAD_POOL_H_

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>

#include "llvm/ADT/STLFunctionalExtras.h"

namespace expander {

// What `CompileOptions::threads` comes to.
int ThreadCount(int wanted);

// Calls `work` for each index below `count` on every core, then throws the first error, if any.
void ForEachInParallel(size_t count, llvm::function_ref<void(size_t)> work);

// Threads for kernels. Launches follow each other within microseconds, so idle threads spin for a
// while before they sleep, and a thread that is late is not waited for: the others take its share.
class ThreadPool {
 public:
  // `work(thread, begin, end)` must not throw.
  using Work = llvm::function_ref<void(int, int64_t, int64_t)>;

  // The caller counts as one of the threads. The others start when they are first needed.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  // Covers [0, count) in pieces of `piece`, and returns when all are done.
  void Run(int64_t count, int64_t piece, Work work);

 private:
  class Crew;

  void AbandonCrewAfterFork();

  int threads_;
  std::unique_ptr<Crew> crew_;
  pid_t process_ = 0;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_THREAD_POOL_H_
