#include "driver/lowering.h"

#include <optional>
#include <utility>
#include <vector>

#include "driver/composites.h"
#include "driver/replay.h"

namespace expander {
namespace {

void NoteLastResorts(const std::vector<Step>& steps, const Tracer::Note& note) {
  for (const Step& step : steps) {
    if (!step.live) continue;
    if (step.plain_op) {
      note(Text(*step.plain_op,
                " takes its plain formula, since no guarded one reaches the target"));
    }
    for (const TraceBlock& block : step.blocks) NoteLastResorts(block.steps, note);
  }
}

}  // namespace

void Flush(Tracer& tracer, const NodePtrList& roots, Emitter& host) {
  std::vector<Step> steps = std::exchange(tracer.trace().steps(), {});
  MarkLive(steps, roots);
  if (tracer.options().note) NoteLastResorts(steps, tracer.options().note);
  Replay(steps, host);
}

NodePtrList LowerToHost(Tracer& tracer, TemplateCache& templates, const Call& call,
                        const NodePtrList& inputs, Emitter& host,
                        llvm::function_ref<void(NodePtrList& results)> finish) {
  Trace& trace = tracer.trace();
  std::optional<TemplateKey> key;
  if (tracer.target().is_pure() && !tracer.options().explain) {
    key = TemplateKey::Of(call, inputs, trace.symbols());
  }
  if (const auto found = key ? templates.Find(*key, inputs) : nullptr) {
    return found->Instantiate(inputs, call.provenance, tracer, host);
  }

  for (const NodePtr& input : inputs) Traced(input).was_read = false;
  trace.repeatable = true;
  const Trace::Mark mark = trace.mark();
  const size_t fresh_symbols = trace.symbols().fresh_count();
  NodePtrList results = TraceSourceOp(tracer, call);
  if (trace.StuckSince(mark)) key.reset();
  if (finish) finish(results);

  if (key && trace.repeatable && trace.symbols().fresh_count() == fresh_symbols) {
    MarkLive(trace.steps(), results);
    if (auto made =
            ExpansionTemplate::Record(trace.steps(), inputs, results, call.provenance.get())) {
      templates.Add(*std::move(key), inputs, *std::move(made));
    }
  }
  Flush(tracer, results, host);
  return results;
}

}  // namespace expander
