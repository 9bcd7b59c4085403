#include "driver/failure.h"

#include <new>

#include "ir/graph_walk.h"
#include "support/strings.h"

namespace expander {

std::string Stuck::Report(std::string_view target) const {
  return Text("node ", Quoted(provenance->source()), ": cannot make ", op, "(", Join(operand_types),
              ") legal for ", target, "\n  ", failure->explanation);
}

std::string ChainOf(const Call& call) { return ChainOf(call.provenance.get(), call.op); }

void RethrowAt(const Provenance& provenance, const std::string& op,
               llvm::function_ref<std::string()> sequel) {
  const auto placed = [&](std::string_view what) {
    return PlacedError(Text("node ", Quoted(provenance.source()), ": ", ChainOf(&provenance, op),
                            ": ", what, sequel()));
  };
  try {
    throw;
  } catch (const PlacedError&) {
    throw;
  } catch (const Unsupported&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw placed(error.what());
  } catch (...) {
    throw placed("the expander threw something that is not an exception");
  }
}

FailurePtr CurrentDecline(const Call& call) {
  try {
    throw;
  } catch (const PlacedDecline& decline) {
    return std::make_shared<Failure>(decline.what(), "", decline.needs());
  } catch (const Declined& decline) {
    return std::make_shared<Failure>(Text(ChainOf(call), ": ", decline.what()), "",
                                     decline.needs());
  } catch (const Unsupported& error) {
    return std::make_shared<Failure>(Text(ChainOf(call), ": ", error.what()));
  }
}

}  // namespace expander
