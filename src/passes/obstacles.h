// Gathers illegal nodes by cause, and words the report.
#ifndef EXPANDER_PASSES_OBSTACLES_H_
#define EXPANDER_PASSES_OBSTACLES_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "expander/obstacle.h"

namespace expander {

// Followed by ops.
inline constexpr std::string_view kKeepFlag = "--keep ";

// The cause and the line, if the target has no tensors of this dtype or rank.
std::optional<Obstacle> TensorObstacle(const Target& target, const TensorType& type,
                                       bool any_dtype = false);

class Obstacles {
 public:
  // Joins it with an earlier one that has the same cause and the same line.
  void Add(Obstacle obstacle);
  bool empty() const { return all_.empty(); }

  // Passes each to `receive`, unless that is null.
  void Send(const std::function<void(const Obstacle&)>& receive) const;
  // A paragraph for each, in the order in which they were met.
  std::string ToString() const;

 private:
  std::vector<Obstacle> all_;
  std::unordered_map<std::string, size_t> positions_;
};

}  // namespace expander

#endif  // EXPANDER_PASSES_OBSTACLES_H_
