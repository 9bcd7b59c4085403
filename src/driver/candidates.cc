#include "driver/candidates.h"

#include <algorithm>
#include <tuple>

namespace expander {
namespace {

using Role = Registration::Role;

// Starting an op takes a device about as long as moving this many elements.
constexpr double kElementsPerLaunch = 65'536;
constexpr double kAssumedSymbolicSize = 64;
// An op in a loop, or in a branch, counts this many times.
constexpr double kAssumedTrips = 16;

double ElementsOf(const NodePtrList& nodes) {
  double total = 0;
  for (const NodePtr& node : nodes) {
    if (!node->type().shape) continue;
    double count = 1;
    for (const SymInt& dim : node->shape()) {
      count *= dim.is_constant() ? static_cast<double>(dim.constant()) : kAssumedSymbolicSize;
    }
    total += count;
  }
  return total;
}

void AddLiveSteps(std::span<const Step> steps, const Target& target, double times, Cost& cost) {
  for (const Step& step : steps) {
    if (!step.live || step.silent) continue;
    ++cost.steps;
    cost.has_last_resort |= step.plain_op != nullptr;
    if (target.cost) {
      const double elements = ElementsOf(step.call.operands) + ElementsOf(step.results);
      const double weight = times * target.cost(step.call);
      cost.weight += weight;
      cost.total += weight * (1 + elements / kElementsPerLaunch);
    }
    for (const TraceBlock& block : step.blocks)
      AddLiveSteps(block.steps, target, times * kAssumedTrips, cost);
  }
}

}  // namespace

std::vector<Candidate> CandidatesFor(const Call& call, const Expanders& expanders,
                                     const Target& target, bool typing) {
  const bool plain = target.formulas == Formulas::kPlain && !typing;
  const bool has_f32 = target.dtypes.empty() || std::ranges::count(target.dtypes, DType::kF32) > 0;
  std::vector<Candidate> candidates;
  for (const auto& way : expanders.ways) {
    if (typing && way->role == Role::kForm) continue;
    const bool last_resort = way->role == Role::kPlain && !plain;
    const auto add = [&](bool widen, bool second_try) {
      const bool built_in = way->origin == IrBuilderRegistry::Origin::kBuiltIn;
      const int tier = (last_resort ? 4 : 0) + (second_try ? 2 : 0) + (built_in ? 1 : 0);
      candidates.push_back({way.get(), widen, tier, last_resort, candidates.size()});
    };
    const bool widen = way->Widens(call) && (has_f32 || typing);
    add(widen, /*second_try=*/false);
    if (widen && !typing) add(/*widen=*/false, /*second_try=*/true);
  }
  std::ranges::sort(candidates, {}, [](const Candidate& x) {
    return std::tuple(x.tier, x.way->role != Role::kForm, x.way->role != Role::kPlain, x.position);
  });
  return candidates;
}

bool Cost::Beats(const Cost& earlier) const {
  constexpr double kNearTie = 0.99;
  if (has_last_resort != earlier.has_last_resort) return earlier.has_last_resort;
  return total < kNearTie * earlier.total;
}

bool Cost::IsBeatable() const {
  // One op of the usual weight is as good as it gets, whatever its size.
  return has_last_resort || weight > 1;
}

Cost CostOf(std::span<Step> steps, const NodePtrList& results, const Target& target) {
  MarkLive(steps, results);
  Cost cost;
  AddLiveSteps(steps, target, 1, cost);
  return cost;
}

}  // namespace expander
