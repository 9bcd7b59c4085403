#include "runtime/memory_plan.h"

#include <algorithm>
#include <atomic>
#include <map>

namespace expander {

size_t PlanArena(std::vector<Lifetime>& values) {
  // By offset. Taking the lowest gap that fits keeps the arena small and warm.
  std::map<size_t, const Lifetime*> live;
  size_t size = 0;
  for (Lifetime& value : values) {
    std::erase_if(live, [&](const auto& entry) { return entry.second->last < value.first; });
    const size_t needed = Aligned(value.bytes);
    value.offset = 0;
    for (const auto& [offset, other] : live) {
      if (value.offset + needed <= offset) break;
      value.offset = offset + Aligned(other->bytes);
    }
    live.emplace(value.offset, &value);
    size = std::max(size, value.offset + needed);
  }
  return size;
}

Holding MemoryPool::Acquire(size_t bytes) {
  const size_t needed = Aligned(bytes);
  auto found = std::ranges::find_if(blocks_, [&](const std::shared_ptr<Block>& block) {
    return block.use_count() == 1 && block->capacity >= needed && block->capacity / 2 <= needed;
  });
  // Whoever dropped the last lease, on any thread, is done with the bytes.
  std::atomic_thread_fence(std::memory_order_acquire);
  if (found == blocks_.end()) {
    // A tensor that grows in a loop leaves a trail of blocks that are too small.
    std::erase_if(blocks_, [&](const std::shared_ptr<Block>& block) {
      return block.use_count() == 1 && block->last_run == run_ && block->capacity < needed &&
             block->capacity > needed / 2;
    });
    found =
        blocks_.insert(blocks_.end(), std::make_shared<Block>(device_.Allocate(needed), needed));
  }
  (*found)->last_run = run_;
  return {{(*found)->memory, 0, bytes}, *found};
}

void MemoryPool::EndRun() {
  std::erase_if(blocks_,
                [&](const std::shared_ptr<Block>& block) { return block->last_run + 1 < run_; });
  ++run_;
}

}  // namespace expander
