#include "cli/smallest_change.h"

#include <algorithm>
#include <cstddef>

namespace expander::cli {
namespace {

constexpr int kMostRounds = 6;
constexpr size_t kMostLinesPruned = 6;

// Lines can give the target what the expansions lack, or the stuck ops themselves.
enum class Cure { kCauses, kNodes };

// Whether it is new. A directive replaces an earlier one of its kind.
bool Add(const std::string& line, Lines& lines) {
  if (line.empty() || std::ranges::count(lines, line) > 0) return false;
  const std::string word = line.substr(0, line.find(' ') + 1);
  if (line.starts_with('@')) std::erase_if(lines, [&](auto& old) { return old.starts_with(word); });
  lines.push_back(line);
  return true;
}

bool AddCures(const std::vector<Obstacle>& obstacles, Cure cure, Lines& lines) {
  bool any = false;
  for (const Obstacle& obstacle : obstacles) {
    for (const Obstacle::Node& node : obstacle.nodes) {
      const bool by_node = (cure == Cure::kNodes && !node.line.empty()) || obstacle.line.empty();
      any |= Add(by_node ? node.line : obstacle.line, lines);
    }
  }
  return any;
}

// One cause may hide the next.
Lines Closure(std::vector<Obstacle> obstacles, Cure cure, const Trial& trial) {
  Lines lines;
  for (int round = 0; round < kMostRounds && AddCures(obstacles, cure, lines); ++round) {
    obstacles.clear();
    if (trial(lines, obstacles)) return lines;
  }
  return {};
}

// One line may make up for another, as Exp does for Tanh.
Lines Pruned(Lines lines, const Trial& trial) {
  for (size_t i = lines.size(); lines.size() > 1 && lines.size() <= kMostLinesPruned && i-- > 0;) {
    Lines fewer = lines;
    fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
    std::vector<Obstacle> ignored;
    if (trial(fewer, ignored)) lines = fewer;
  }
  return lines;
}

}  // namespace

Lines SmallestChange(const std::vector<Obstacle>& obstacles, const Trial& trial) {
  Lines by_causes = Pruned(Closure(obstacles, Cure::kCauses, trial), trial);
  Lines at_least;
  AddCures(obstacles, Cure::kNodes, at_least);
  if (!by_causes.empty() && by_causes.size() <= at_least.size()) return by_causes;
  Lines by_nodes = Pruned(Closure(obstacles, Cure::kNodes, trial), trial);
  const bool better =
      by_causes.empty() || (!by_nodes.empty() && by_nodes.size() < by_causes.size());
  return better ? by_nodes : by_causes;
}

}  // namespace expander::cli
