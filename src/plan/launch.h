// One call of a kernel, and the memory that it reads and writes.
#ifndef EXPANDER_PLAN_LAUNCH_H_
#define EXPANDER_PLAN_LAUNCH_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "expander/attr.h"
#include "expander/types.h"

namespace expander {

// An index into `Buffers`: first one for each value of the graph that was compiled, under its
// `ValueId`, then temporaries.
using BufferId = int32_t;

inline constexpr double kLargestF16 = 65504;

// Every buffer starts at a multiple of this, on a device and in a file.
inline constexpr size_t kAlignment = 256;
// The room to set aside for `bytes`. It is never 0.
constexpr size_t Aligned(size_t bytes) {
  return (bytes / kAlignment + (bytes % kAlignment != 0 || bytes == 0 ? 1 : 0)) * kAlignment;
}

struct Buffer {
  // The value's own, except that `CompileOptions::store_f16` makes f32 into f16.
  DType dtype;
  SymInt elements;
  // A temporary has none.
  std::optional<Dims> shape;
  // Of a weight: its tensor, which may still have to be converted to `dtype`.
  Attr tensor;
  // Whether it has a tensor, or is computed from those alone, once.
  bool constant = false;

  SymInt bytes() const { return elements * static_cast<int64_t>(ByteSize(dtype)); }
};
using Buffers = std::vector<Buffer>;

struct KernelBuffer {
  BufferId id;
  // Bool (a byte), i8, u8, i16, u16, f16, or a dtype that values have.
  DType dtype;
  SymInt elements;
  bool written = false;
};

inline KernelBuffer AddTemporary(Buffers& buffers, DType dtype, const SymInt& elements) {
  buffers.push_back({dtype, elements});
  return {static_cast<BufferId>(buffers.size() - 1), dtype, elements};
}

// An index read from data, for the message when it is out of range.
struct IndexCheck {
  std::string node;
  SymInt size;
};

// A bound that a kernel relies on.
struct SizeLimit {
  SymInt size;
  int64_t largest;
  // What the size counts, in the plural.
  std::string what;

  // Throws `Unsupported` if a value of the size is past the bound.
  void Check(int64_t value) const;
};

struct Launch {
  // Holds no text from the model. Launches with equal sources share one compiled kernel.
  std::string source;
  // The kernel's arguments, in order.
  std::vector<KernelBuffer> buffers;
  Dims sizes;
  std::vector<SizeLimit> limits;
  // Workgroups on a GPU, and in the first entry work items on the CPU. Any 0 skips the launch.
  std::array<SymInt, 3> grid = {1, 1, 1};
  std::array<int, 3> workgroup = {1, 1, 1};
  // Memory that each CPU thread needs for itself.
  SymInt scratch_bytes;
  // By fault number.
  std::vector<IndexCheck> checks;
  // Arithmetic operations, for profiles and for deciding whether threads pay.
  SymInt flops;

  // The planner fills in the rest.
  std::vector<std::string> source_nodes;
  // Reads only constants, so it runs once.
  bool constant = false;
};

// Such as "kernel_3fa85f64c2d1", for profiles and file names.
std::string KernelName(const std::string& source);

}  // namespace expander

#endif  // EXPANDER_PLAN_LAUNCH_H_
