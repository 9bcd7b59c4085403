// What to tell a user about the ops that cannot be made legal.
#ifndef EXPANDER_PASSES_STUCK_REPORT_H_
#define EXPANDER_PASSES_STUCK_REPORT_H_

#include <functional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "driver/failure.h"
#include "passes/passes.h"

namespace expander {

// Which input or size each bit of `Facts` stands for.
class FactNames {
 public:
  using Names = NeedsBindings::Names;
  static constexpr int kSharedBit = 62;

  // There may be more facts than bits. The last bit serves the rest, and those unlikely to be
  // needed.
  Facts AddInput(std::string name, bool likely) {
    return Add({&Names::constants, std::move(name)}, likely);
  }
  Facts AddSize(std::string name) { return Add({&Names::dims, std::move(name)}, true); }
  Facts AddShape(std::string input) { return Add({&Names::shapes, std::move(input)}, true); }

  Names NamesOf(Facts facts) const;

 private:
  struct Fact {
    std::set<std::string> Names::* kind;
    std::string name;
  };

  Facts Add(Fact fact, bool likely);

  std::vector<std::pair<Facts, Fact>> facts_;
  int bits_used_ = 0;
};

// Whoever runs a graph has not chosen the target, and can neither add to it nor keep an op.
enum class Purpose { kExpand, kRun };

// Throws `Unsupported` or `NeedsBindings` if any of `stuck_ops` is in `graph`. Before that,
// `receive` gets each cause.
void ReportStuckOps(const Graph& graph, std::span<const Stuck> stuck_ops, const FactNames& facts,
                    const Target& target, Purpose purpose,
                    const std::function<void(const Obstacle&)>& receive);

}  // namespace expander

#endif  // EXPANDER_PASSES_STUCK_REPORT_H_
