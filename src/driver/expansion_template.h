// The winning steps of one expansion, with numbered slots in place of values, so that a like op has
// only to fill them in.
#ifndef EXPANDER_DRIVER_EXPANSION_TEMPLATE_H_
#define EXPANDER_DRIVER_EXPANSION_TEMPLATE_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "driver/trace.h"

namespace expander {

class ExpansionTemplate {
 public:
  // `steps` are marked, and compute `results` from `inputs`. Nothing, if they hold a sub-graph, an
  // effect or a large constant.
  static std::optional<ExpansionTemplate> Record(std::span<const Step> steps,
                                                 const NodePtrList& inputs,
                                                 const NodePtrList& results,
                                                 const Provenance* source);

  // Sends `host` the steps on other inputs, and returns their results as nodes of `tracer`.
  NodePtrList Instantiate(const NodePtrList& inputs,
                          const std::shared_ptr<const Provenance>& source, Emitter& tracer,
                          Emitter& host);

  size_t size() const { return ops_.size(); }
  // A host may expand more ops while it is given these.
  bool is_busy() const { return busy_; }

 private:
  class Recorder;

  // The first slots are the inputs, and the first link is the source.
  struct Slot {
    // For a slot that is neither an input nor a step's result, one of these is set.
    std::optional<Attr> constant;
    NodePtr captured;
  };
  struct Link {
    std::string step;
    size_t parent = 0;
    // One that does not lead to the source is the same in each instance.
    std::shared_ptr<const Provenance> fixed;
  };
  struct Op {
    // Its operands and provenance are filled in for each instance.
    Call call;
    std::vector<size_t> operands;
    size_t first_result = 0;
    size_t link = 0;
  };
  struct Result {
    // Unset for a constant or sizes, which no host has seen yet.
    std::optional<size_t> slot;
    // The first result that is the same node.
    size_t first = 0;
    TensorType type;
    Known known;
    Facts facts = 0;
  };

  void SetSource(const std::shared_ptr<const Provenance>& source);

  // The one to which the provenances of the ops lead at present.
  std::shared_ptr<const Provenance> source_;
  std::vector<Slot> slots_;
  std::vector<Link> links_;
  std::vector<Op> ops_;
  std::vector<Result> results_;
  bool busy_ = false;
};

}  // namespace expander

#endif  // EXPANDER_DRIVER_EXPANSION_TEMPLATE_H_
