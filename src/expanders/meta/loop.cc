// `Loop` and `If` for a target that lacks them.
#include <cstdint>

#include "expander/ir_builder.h"

namespace expander {
namespace {

constexpr int64_t kMaxTrips = 1024;

// A loop that carries a sequence is unrolled, so an empty one is added.
REG_EXPANDER_FUNC("Loop").SetBody(BODYFUNC(ib) {
  const int64_t trips = ib->IntsIn(ib->input(0)).front();
  if (trips < 0 || trips > kMaxTrips) return ib->Decline(Text("cannot unroll ", trips, " trips"));
  NodePtrList carried(ib->inputs().begin() + 2, ib->inputs().end());
  carried.insert(carried.begin(), ib->Sequence({}));
  NodePtrList results = ib->Loop(ib->input(0), ib->input(1), carried, [ib](NodePtrList state) {
    state.erase(state.begin() + 2);
    NodePtrList next = ib->attr<Region>("body").body(state);
    next.insert(next.begin() + 1, ib->Sequence({}));
    return next;
  });
  results.erase(results.begin());
  return results;
});

// Both branches run, so neither may rely on the condition to keep an index in range.
REG_EXPANDER_FUNC("If").AsPlain().SetBody(BODYFUNC(ib) {
  NodePtrList results = ib->attr<Region>("then_branch").body({});
  const NodePtrList others = ib->attr<Region>("else_branch").body({});
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i]->type() != others[i]->type()) return ib->Decline("the branches differ in shape");
    results[i] = ib->Select(ib->input(0), results[i], others[i]);
  }
  return results;
});

}  // namespace
}  // namespace expander
