#include "runtime/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <chrono>

namespace expander {
namespace {

constexpr std::chrono::microseconds kSpinTime{500};

// Spins until `ready`, or for `kSpinTime`.
template <typename Ready>
bool SpinUntil(const Ready& ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!ready()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace

int AvailableCores() {
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
#endif
  return static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
}

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::Run(int64_t count, int64_t piece, Work work) {
  const int64_t threads = std::ssize(shares_);
  while (std::ssize(helpers_) + 1 < threads) {
    helpers_.emplace_back(&ThreadPool::Serve, this, static_cast<int>(helpers_.size() + 1));
  }
  for (int64_t i = 0; i < threads; ++i) {
    shares_[i].next.store(count * i / threads, std::memory_order_relaxed);
    shares_[i].end = count * (i + 1) / threads;
  }
  work_ = &work;
  piece_ = piece;
  ++phase_;
  if (sleeping_ > 0) {
    const std::scoped_lock lock(mutex_);
    wake_.notify_all();
  }
  Drain(0);
  ++phase_;
  while (!SpinUntil([&] { return working_ == 0; })) std::this_thread::yield();
}

void ThreadPool::Serve(int thread) {
  uint64_t served = 0;
  const auto called = [&] {
    const uint64_t phase = phase_;
    return stopping_ || (phase % 2 == 1 && phase != served);
  };
  while (!stopping_) {
    if (!SpinUntil(called)) {
      std::unique_lock lock(mutex_);
      ++sleeping_;
      // Any news will do: a job that is over by now is likely to be followed by another.
      wake_.wait(lock, [&, asleep_at = phase_.load()] { return called() || phase_ != asleep_at; });
      --sleeping_;
      continue;
    }
    // Announcing itself before it looks keeps the job from ending under this thread.
    ++working_;
    served = phase_;
    if (served % 2 == 1) Drain(thread);
    --working_;
  }
}

void ThreadPool::Drain(int thread) {
  for (size_t i = 0; i < shares_.size(); ++i) {
    Share& share = shares_[(thread + i) % shares_.size()];
    for (int64_t begin = 0;
         (begin = share.next.fetch_add(piece_, std::memory_order_relaxed)) < share.end;) {
      (*work_)(thread, begin, std::min(begin + piece_, share.end));
    }
  }
}

}  // namespace expander
