#include "passes/obstacles.h"

#include <algorithm>
#include <map>
#include <utility>

#include "support/strings.h"

namespace expander {
namespace {

// Such as "12 nodes have this cause: 8 onnx.Erf, 4 onnx.Gelu".
std::string CountText(const std::vector<Obstacle::Node>& nodes) {
  std::map<std::string, size_t> counts;
  for (const Obstacle::Node& node : nodes) ++counts[node.op];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [op, count] : counts) parts.push_back(Text(count, " ", QuotedUnlessPlain(op)));
  return Text(nodes.size(), " nodes have this cause: ", Join(parts));
}

std::string RemedyText(const Obstacle& obstacle) {
  std::vector<std::string> remedies;
  if (!obstacle.line.empty()) remedies.push_back(Text("add \"", obstacle.line, "\" to the target"));
  if (!obstacle.flags.empty()) remedies.push_back(Text("pass ", Join(obstacle.flags, ", or ")));
  return Join(remedies, ", or ");
}

// The ops to keep go into one list, since all of them are needed.
void AddFlag(const std::string& flag, std::vector<std::string>& flags) {
  const auto keeps = [](const std::string& text) { return text.starts_with(kKeepFlag); };
  const auto list = std::ranges::find_if(flags, keeps);
  if (!keeps(flag) || list == flags.end()) {
    if (std::ranges::count(flags, flag) == 0) flags.push_back(flag);
    return;
  }
  const std::string op = flag.substr(kKeepFlag.size());
  if (Text(",", list->substr(kKeepFlag.size()), ",").find(Text(",", op, ",")) ==
      std::string::npos) {
    *list += "," + op;
  }
}

}  // namespace

std::optional<Obstacle> TensorObstacle(const Target& target, const TensorType& type,
                                       bool any_dtype) {
  std::vector<DType> dtypes = target.dtypes;
  const auto line = [&](std::optional<int64_t> max_rank) {
    return Text("@tensors", dtypes.empty() ? "" : " ", Join(dtypes, " "),
                max_rank ? Text(" rank<=", *max_rank) : "");
  };
  if (!any_dtype && !dtypes.empty() && type.dtype != DType::kUnknown &&
      type.dtype != DType::kNone && std::ranges::count(dtypes, type.dtype) == 0) {
    dtypes.push_back(type.dtype);
    const bool can_be_listed = DTypeNamed(NameOf(type.dtype)).has_value();
    return Obstacle{.cause = Text("the target has no tensors of ", type.dtype),
                    .line = can_be_listed ? line(target.max_rank) : ""};
  }
  if (!type.shape || !target.max_rank || std::ssize(*type.shape) <= *target.max_rank) return {};
  return Obstacle{.cause = Text("the target has no tensors of rank ", type.shape->size()),
                  .line = line(std::ssize(*type.shape))};
}

void Obstacles::Add(Obstacle obstacle) {
  const auto [entry, is_new] =
      positions_.try_emplace(Text(obstacle.cause, "\n", obstacle.line), all_.size());
  if (is_new) return all_.push_back(std::move(obstacle));
  Obstacle& known = all_[entry->second];
  known.nodes.insert(known.nodes.end(), obstacle.nodes.begin(), obstacle.nodes.end());
  for (const std::string& flag : obstacle.flags) AddFlag(flag, known.flags);
}

void Obstacles::Send(const std::function<void(const Obstacle&)>& receive) const {
  if (receive) std::ranges::for_each(all_, receive);
}

std::string Obstacles::ToString() const {
  constexpr size_t kMostShown = 20;
  std::vector<std::string> lines;
  for (size_t i = 0; i < std::min(all_.size(), kMostShown); ++i) {
    lines.push_back(all_[i].example);
    if (all_[i].nodes.size() > 1) lines.push_back("  " + CountText(all_[i].nodes));
    if (const std::string remedy = RemedyText(all_[i]); !remedy.empty()) {
      lines.push_back("  " + remedy);
    }
  }
  if (all_.size() > kMostShown)
    lines.push_back(Text("and ", all_.size() - kMostShown, " more causes"));
  return Join(lines, "\n");
}

}  // namespace expander
