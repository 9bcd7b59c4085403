#include "schedule/gpu/chain_tiling.h"

#include <algorithm>
#include <array>

#include "schedule/schedule.h"

namespace expander {
namespace {

struct ChainShape {
  int rows;
  int keys;
  // Of rows, in one worker.
  int blocks = 1;
};
// The largest first. Shared memory decides how many workgroups run at once, so blocks of keys are
// short.
constexpr std::array kChainShapes = {ChainShape{128, 32, 2}, ChainShape{64, 32}, ChainShape{32, 32},
                                     ChainShape{16, 32}};
// Of the results, that pass through shared memory at a time.
constexpr int kResultColumns = 32;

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
  const int worker_threads = matrices ? features.subgroup_size : 1;
  // Two blocks of rows share each load of keys and values, if their sums fit the registers.
  const bool suits_two_blocks =
      worker_threads >= 2 * kMatrixSide &&
      depth + RoundedUp(kernel.axes[chain.columns], side) <= 128 &&
      rows * Typical(kernel.CountOf(chain.BatchAxes())) >= kBusyChainTiles * kChainShapes[0].rows;
  for (ChainShape shape : kChainShapes) {
    if (shape.blocks > 1 && !suits_two_blocks) continue;
    // Each member of a team needs whole blocks of keys.
    shape.keys = std::max(shape.keys, worker_threads);
    const std::array workers = {shape.rows / side / shape.blocks, matrices ? 1 : shape.keys / side};
    const int across = workers[1] * side;
    const int columns = RoundedUp(kernel.axes[chain.columns], across);
    scores_grid = {matrices, worker_threads, workers, {shape.blocks, shape.keys / across}};
    results_grid = {matrices, worker_threads, workers, {shape.blocks, columns / across}};

    queries = {matrices, shape.rows, depth};
    const int first = matrices ? 0 : queries.Vectors();
    keys = {matrices, shape.keys, depth,
            LiesAlongDepth(kernel, chain.key(), chain.depth, chain.keys), first};
    values = {matrices, columns, shape.keys,
              LiesAlongDepth(kernel, chain.value(), chain.keys, chain.columns), first};
    const int operands = first + std::max(keys.Vectors(), values.Vectors());
    scores = {matrices, shape.rows, shape.keys,
              true,     operands,   chain.ScoresAsUsed() == chain.scores};
    results = {matrices, shape.rows, std::min(columns, kResultColumns), true, 0, true};
    vectors = std::max({queries.Vectors(), operands + scores.Vectors(), results.Vectors()});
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
  const ChainShape least = kChainShapes.back();
  const int width =
      features.shared_memory_bytes / kWordBytes / (least.rows + least.keys) - least.rows;
  // One slot is left for sizes, unless kernels are too small to overflow the push constants.
  const size_t tensors = features.max_buffers - (features.max_buffers > 6 ? 1 : 0);
  return {std::min(tensors, GroupLimits().tensors),
          std::min<int64_t>(width / least.keys * least.keys, kWidestChain)};
}

}  // namespace expander
