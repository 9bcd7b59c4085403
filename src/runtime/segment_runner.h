// Runs the kernels of one segment, and keeps what can be reused while its sizes stay the same.
#ifndef EXPANDER_RUNTIME_SEGMENT_RUNNER_H_
#define EXPANDER_RUNTIME_SEGMENT_RUNNER_H_

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/workspace.h"

namespace expander {

class SegmentRunner {
 public:
  SegmentRunner(const Segment& segment, Workspace& workspace);

  void Run();

 private:
  void ComputeConstants();
  bool SizesChanged();
  void CheckShapes() const;
  void Bind();
  std::optional<Dispatch> DispatchOf(const Launch& launch);
  int64_t Evaluate(const SymInt& size);
  size_t BytesOf(BufferId id);
  void Submit(Batch& batch, bool profiled) const;

  const Segment& segment_;
  Workspace& workspace_;
  // Launches that `ComputeConstants` is done with.
  size_t constants_done_ = 0;
  // The symbols that anything here depends on, and the values for which the rest is valid.
  std::map<std::string, int64_t> symbols_;
  bool bound_ = false;
  // The layers of a model repeat the same few sizes.
  std::unordered_map<SymInt, int64_t, SizeHash> evaluated_;
  Batch batch_;
  std::vector<std::pair<BufferId, size_t>> escaping_bytes_;
  std::unordered_map<BufferId, Lifetime> in_arena_;
  size_t arena_bytes_ = 0;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_SEGMENT_RUNNER_H_
