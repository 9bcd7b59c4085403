#include "schedule/gpu/chain_tiling.h"

#include <algorithm>
#include <array>
#include <span>

#include "schedule/schedule.h"

namespace expander {
namespace {

struct ChainShape {
  int rows;
  int keys;
};
// The largest first.
constexpr std::array kMatrixChainShapes = {ChainShape{64, 32}, ChainShape{32, 32},
                                           ChainShape{16, 32}};
constexpr std::array kQuadChainShapes = {ChainShape{64, 32}, ChainShape{32, 32},
                                         ChainShape{16, 32}};

int RoundedUp(const Axis& axis, int multiple) {
  return static_cast<int>(CeilDiv(axis.extent, multiple).constant()) * multiple;
}

// An exponential of at most 1 may be rounded to f16 if the result is: that costs it about as much.
bool SuitsMatrices(const Chain& chain) {
  const Kernel& kernel = chain.kernel;
  const auto is_half = [&](InstrId id) { return HoldsHalves(kernel, id); };
  const auto stores_half = [&](InstrId id) {
    return kernel.buffers[kernel[id].buffer].dtype == DType::kF16;
  };
  const bool may_round = chain.rescaling && chain.weights() == chain.rescaling->power &&
                         std::ranges::all_of(kernel.Stores(), stores_half);
  return is_half(chain.query()) && is_half(chain.key()) && is_half(chain.value()) &&
         (may_round || is_half(chain.weights()));
}

}  // namespace

ChainTiling::ChainTiling(const Chain& chain, const GpuFeatures& features)
    : matrices(features.cooperative_matrices && features.subgroup_size >= kMatrixSide &&
               SuitsMatrices(chain)) {
  const Kernel& kernel = chain.kernel;
  const int side = BlockSide(matrices);
  const int depth = RoundedUp(kernel.axes[chain.depth], side);
  const int64_t rows = Typical(kernel.CountOf(chain.RowAxes()));
  for (ChainShape shape :
       matrices ? std::span<const ChainShape>(kMatrixChainShapes) : kQuadChainShapes) {
    const int worker_threads = matrices ? features.subgroup_size : 1;
    // Each member of a team needs whole blocks of keys.
    shape.keys = std::max(shape.keys, worker_threads);
    const std::array workers = {shape.rows / side, matrices ? 1 : shape.keys / side};
    const int across = workers[1] * side;
    const int columns = RoundedUp(kernel.axes[chain.columns], across);
    scores_grid = {matrices, worker_threads, workers, {1, shape.keys / across}};
    results_grid = {matrices, worker_threads, workers, {1, columns / across}};

    queries = {matrices, shape.rows, depth};
    keys = {matrices, shape.keys, depth,
            LiesAlongDepth(kernel, chain.key(), chain.depth, chain.keys), queries.Vectors()};
    values = {matrices, columns, shape.keys,
              LiesAlongDepth(kernel, chain.value(), chain.keys, chain.columns), queries.Vectors()};
    const int operands = queries.Vectors() + std::max(keys.Vectors(), values.Vectors());
    scores = {matrices, shape.rows, shape.keys, true, operands, true};
    results = {matrices, shape.rows, columns, true, 0, true};
    vectors = std::max(operands + scores.Vectors(), results.Vectors());
    // There is also a word for each row's factor, and for each thread to exchange.
    const int bytes = vectors * kVectorBytes + (Rows() + Threads()) * kWordBytes;
    if (Threads() <= features.max_threads && bytes <= features.shared_memory_bytes &&
        rows * 2 > shape.rows) {
      break;
    }
  }
}

GroupLimits GroupLimitsOn(const GpuFeatures& features) {
  // The smallest tile has a line of f32 for each row and each key, and room is needed for the
  // scores.
  const ChainShape least = kQuadChainShapes.back();
  const int width =
      features.shared_memory_bytes / kWordBytes / (least.rows + least.keys) - least.rows;
  // One slot is left for sizes, unless kernels are too small to overflow the push constants.
  const size_t tensors = features.max_buffers - (features.max_buffers > 6 ? 1 : 0);
  return {std::min(tensors, GroupLimits().tensors),
          std::min<int64_t>(width / least.keys * least.keys, kWidestChain)};
}

}  // namespace expander
