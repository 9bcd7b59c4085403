#include "runtime/thread_pool.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "support/status.h"

namespace expander {
namespace {

constexpr std::chrono::microseconds kSpinTime{500};
constexpr int kMaxThreads = 1024;

// Spins until `ready`, or for `kSpinTime`.
template <typename Ready>
bool SpinUntil(const Ready& ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!ready()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

// Those that this process may run on.
int AvailableCores() {
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
#endif
  return static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
}

// Starts threads for `work(number)`, numbered from 1, as far as the system allows.
template <typename Work>
std::vector<std::thread> StartHelpers(int count, const Work& work) {
  std::vector<std::thread> helpers;
  Catching([&] {
    for (int number = 1; number <= count; ++number) helpers.emplace_back(work, number);
  }).IgnoreError();
  return helpers;
}

}  // namespace

int ThreadCount(int wanted) {
  Require(wanted >= 0 && wanted <= kMaxThreads, "the number of threads must be at most ",
          kMaxThreads, " and not negative, but is ", wanted);
  return wanted > 0 ? wanted : AvailableCores();
}

void ForEachInParallel(size_t count, llvm::function_ref<void(size_t)> work) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr first_error;
  const auto drain = [&](int /*thread*/) {
    try {
      for (size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      const std::scoped_lock lock(mutex);
      if (!first_error) first_error = std::current_exception();
    }
  };
  const auto threads = static_cast<int>(std::min<size_t>(count, AvailableCores()));
  std::vector<std::thread> helpers = StartHelpers(threads - 1, drain);
  drain(0);
  for (std::thread& helper : helpers) helper.join();
  if (first_error) std::rethrow_exception(first_error);
}

class ThreadPool::Crew {
 public:
  explicit Crew(int threads) : shares_(threads) {
    helpers_ = StartHelpers(threads - 1, [this](int thread) { Serve(thread); });
  }

  ~Crew() {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_all();
    for (std::thread& helper : helpers_) helper.join();
  }

  void Run(int64_t count, int64_t piece, Work work) {
    const int64_t threads = std::ssize(shares_);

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

 private:
  // Each thread starts on a contiguous share, which it is likely to have in its cache.
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  void Serve(int thread) {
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
        wake_.wait(lock,
                   [&, asleep_at = phase_.load()] { return called() || phase_ != asleep_at; });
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

  void Drain(int thread) {
    for (size_t i = 0; i < shares_.size(); ++i) {
      Share& share = shares_[(thread + i) % shares_.size()];
      for (int64_t begin = 0;
           (begin = share.next.fetch_add(piece_, std::memory_order_relaxed)) < share.end;) {
        (*work_)(thread, begin, std::min(begin + piece_, share.end));
      }
    }
  }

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

ThreadPool::ThreadPool(int threads) : threads_(threads) {}

ThreadPool::~ThreadPool() { AbandonCrewAfterFork(); }

void ThreadPool::Run(int64_t count, int64_t piece, Work work) {
  if (count <= piece) return work(0, 0, count);
  AbandonCrewAfterFork();
  if (!crew_) crew_ = std::make_unique<Crew>(threads_);
  crew_->Run(count, piece, work);
}

// A child has none of its parent's threads, and would wait for them for ever.
void ThreadPool::AbandonCrewAfterFork() {
  const pid_t process = getpid();
  if (std::exchange(process_, process) != process) std::ignore = crew_.release();
}

}  // namespace expander
