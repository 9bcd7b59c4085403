// A factor of a product on its way through a workgroup's shared memory.
#ifndef EXPANDER_SCHEDULE_GPU_SLAB_H_
#define EXPANDER_SCHEDULE_GPU_SLAB_H_

#include <vector>

#include "schedule/gpu/thread_builder.h"

namespace expander {

// Products go block by block. A block is a cooperative matrix, or a quad by a quad.
inline constexpr int kMatrixSide = 16;
inline constexpr int kQuad = 4;
inline int BlockSide(bool matrices) { return matrices ? kMatrixSide : kQuad; }

// What shared memory is an array of.
inline constexpr ExprType kVector(DType::kU32, kVectorBytes / kWordBytes);

// Whether a value is exactly an f16.
bool HoldsHalves(const Kernel& kernel, InstrId id);
// Whether a factor's neighbours in memory lie along `depth` rather than along `across`.
bool LiesAlongDepth(const Kernel& kernel, InstrId factor, size_t depth, size_t across);

// `depth` terms for each of `across` points, as lines of vectors. They are padded, so that threads
// that read down a slab meet different banks. For matrices its elements are f16, else of 32 bits.
struct Slab {
  bool matrices;
  int across;
  int depth;
  // Whether a line runs along the sum.
  bool along_depth = true;
  // Its first vector.
  int first = 0;
  // Whether it takes the room of 32-bit elements anyway. A matrix then fills the first half of its.
  bool wide = false;
  // Whether each element is four unsigned bytes, and the other factor's four signed ones.
  bool unsigned_bytes = false;

  // Elements in a vector.
  int Run() const { return kVectorBytes / (matrices && !wide ? 2 : kWordBytes); }
  int Lines() const { return along_depth ? across : depth; }
  int LineVectors() const { return (along_depth ? depth : across) / Run(); }
  int LinesPerPad() const { return matrices ? 1 : kQuad; }
  int Vectors() const { return Lines() * LineVectors() + Lines() / LinesPerPad(); }
  Expr Index(const Expr& line, const Expr& vector) const {
    return first + line * LineVectors() + line / LinesPerPad() + vector;
  }
};

// Points from the position `first` on, among those of `axes`, which tiles of `cover` are laid over.
struct TileSpan {
  AxisSet axes;
  Expr first;
  int cover;
};
// Runs `body` at the span's first point, if there is such a point.
void AtPoint(ThreadBuilder& builder, const TileSpan& span, LoopBuilder::Body body);
// Calls `body` to compute `roots` for `run` points of the span: all at once if they are lanes of
// one axis, else in a loop over the lanes. Skips points outside.
void ForRun(ThreadBuilder& builder, const TileSpan& span, int run,
            const std::vector<InstrId>& roots, llvm::function_ref<void(const Lanes&)> body);

// Fetches slabs of a value into registers, to be written to shared memory later.
class SlabFeed {
 public:
  SlabFeed(ThreadBuilder& builder, InstrId value, const Slab& slab, int threads);

  // Points outside the spans are 0.
  void Fetch(TileSpan across, TileSpan depth);
  void Commit(const Expr& shared);

 private:
  // `body` gets the line and the place in it of each vector of this thread's, and its register.
  void ForVectors(llvm::function_ref<void(const Expr&, const Expr&, const Expr&)> body);

  ThreadBuilder& builder_;
  InstrId value_;
  Slab slab_;
  int threads_;
  int fetches_;
  Expr next_;
};

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_GPU_SLAB_H_
