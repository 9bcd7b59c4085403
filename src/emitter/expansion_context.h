// What a builder may ask of whoever runs it.
#ifndef EXPANDER_EMITTER_EXPANSION_CONTEXT_H_
#define EXPANDER_EMITTER_EXPANSION_CONTEXT_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "emitter/dialects.h"
#include "expander/emitter.h"
#include "support/status.h"

namespace expander {

// A set of things that are known only when a graph runs: values and sizes of its inputs.
using Facts = uint64_t;
// What changes from one trip of a loop to the next. The lower bits stand for inputs and sizes.
inline constexpr Facts kTripFact = Facts{1} << 63;

// Abandons the running expander as if it had returned nothing.
class Declined : public Unsupported {
 public:
  explicit Declined(const std::string& reason, Facts needs = 0)
      : Unsupported(reason), needs_(needs) {}
  // Knowing these would let the expander go on.
  Facts needs() const { return needs_; }

 private:
  Facts needs_;
};

// `IrBuilder` documents each method. These defaults serve a builder on a bare emitter, and the
// driver overrides them.
class ExpansionContext {
 public:
  virtual ~ExpansionContext() = default;

  virtual size_t num_results() const { return 0; }
  virtual const Dialects& dialects() const;
  virtual bool TargetHolds(DType /*dtype*/) const { return true; }
  virtual void NoteDecline(const std::string& /*reason*/) {}
  virtual Dims SizesIn(const NodePtr& node);
  virtual Tensor ConstantIn(const NodePtr& node);
  virtual bool WillBeConstant(const NodePtr& node) const {
    return static_cast<bool>(node->GetValue());
  }
  virtual int64_t StaticSize(const SymInt& size) { return size.constant(); }
  virtual NodePtr ReadSymbol(const SymInt& symbol);
  virtual NodePtrList EmitInstead(Call call);
  virtual NodePtrList EmitWhole(Call call);
  virtual NodePtr Sequence(NodePtrList members);
  virtual NodePtr Unavailable(TensorType type, const std::string& reason);
};

// A handle that does not own `emitter`.
inline EmitterPtr Borrow(Emitter* emitter) { return {EmitterPtr(), emitter}; }

// A bool, a number or a list of them as a tensor, or nothing for any other value.
std::optional<Tensor> TensorOf(const Attr& value);

// The dtype that an op computes in: that of its first operand, but for a choice that of the cases.
std::optional<DType> WorkingDType(const Call& call);

// Moves the static parameters that follow a meta-op's operands into its attributes. `read` gives
// the value of such a node, as sizes where the parameter may be symbolic.
void TakeParameters(MetaOp op, Call& call,
                    const std::function<Attr(const NodePtr&, bool as_sizes)>& read);

// Also puts the attributes into canonical form. Returns `Typing::assumes`.
bool InferResultType(MetaOp op, Call& call);

}  // namespace expander

#endif  // EXPANDER_EMITTER_EXPANSION_CONTEXT_H_
