// Memory for a program's values: offsets in an arena for those of one segment, and a pool for those
// that outlive it.
#ifndef EXPANDER_RUNTIME_MEMORY_PLAN_H_
#define EXPANDER_RUNTIME_MEMORY_PLAN_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "runtime/device.h"

namespace expander {

struct Lifetime {
  size_t bytes;
  // The first and the last launch that touch the value.
  size_t first;
  size_t last;
  size_t offset = 0;
};

// Sets the offsets, so that values that live at the same time do not overlap, and returns the
// arena's size. `values` are in the order of their first launches.
size_t PlanArena(std::vector<Lifetime>& values);

// A range that is not handed out again while a copy of `lease` exists.
struct Holding {
  MemoryRange range;
  // Null for memory that is not the pool's.
  std::shared_ptr<const void> lease;
};

class MemoryPool {
 public:
  explicit MemoryPool(Device& device) : device_(device) {}

  Holding Acquire(size_t bytes);
  // Frees what the last two runs have not used.
  void EndRun();

 private:
  struct Block {
    std::shared_ptr<Memory> memory;
    size_t capacity;
    size_t last_run = 0;
  };

  Device& device_;
  std::vector<std::shared_ptr<Block>> blocks_;
  size_t run_ = 0;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_MEMORY_PLAN_H_
