// The process-wide table of expanders. Include `ir_builder.h` to use it.
#ifndef EXPANDER_REGISTRY_H_
#define EXPANDER_REGISTRY_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "expander/emitter.h"

namespace expander {

class DefaultIrBuilder;
class IrBuilder;
struct Registration;

using ExpandFunc = std::function<NodePtrList(const DefaultIrBuilder*)>;

// Safe to use from several threads.
class IrBuilderRegistry {
 public:
  using CreatorFunc = std::function<std::unique_ptr<IrBuilder>()>;
  // A user's registration outranks a built-in one, whichever runs first. `kBuiltIn` is for the
  // library's own build.
  enum class Origin { kUser, kBuiltIn };

  static IrBuilderRegistry& Instance();

  bool HasOp(std::string_view name) const;
  // A new builder for the op's definition, or null.
  std::unique_ptr<IrBuilder> GetOp(std::string_view name) const;

  // Registers an op's definition, and replaces an earlier one. `SetBody` comes last.
  class RegHelper {
   public:
    explicit RegHelper(std::string name, Origin origin = Origin::kUser);
    RegHelper(std::string name, CreatorFunc creator, Origin origin = Origin::kUser);

    // Operands, then attributes: "x, scale?, rest...; axis=-1, required, optional?". The driver
    // checks calls against it, fills in defaults, and pads absent operands with `None`.
    RegHelper& Takes(std::string signature);
    // f16 and bf16 operands are widened to f32. If the first float operand is such, f32 results are
    // rounded to its dtype.
    RegHelper& ComputeInF32();
    // For this processor only.
    RegHelper& ForProcessor(std::string processor);
    // Adds a way to write the op, tried after the definition.
    RegHelper& AsAlternative(std::string label);
    // Adds the op's form in another op set, tried before the definition.
    RegHelper& AsForm(std::string label);
    // Adds the op's plain formula: it comes before the definition under `Formulas::kPlain`, and is
    // otherwise the last resort.
    RegHelper& AsPlain();
    // Adds a way in which exporters spell the op out. It is never expanded: nodes that match it are
    // raised to the op. Its own `Takes` may narrow the op's. `shapes` are those of sample operands,
    // for a body that cannot take operands of one shape and rank 4.
    RegHelper& AsSpelling(std::string label, std::vector<ShapeVector> shapes = {});
    // Among an op's forms, or its alternatives, the lowest order is tried first. The default is 0.
    RegHelper& SetOrder(int order);
    // Which of the returned nodes are results; the rest exist for their `Assign`.
    RegHelper& SetRealOutputIndices(std::vector<size_t> indices);
    RegHelper& SetBody(ExpandFunc func);

   private:
    // Once there is a body, puts a copy of the registration in the table, in place of the last one.
    RegHelper& Publish();

    std::shared_ptr<Registration> registration_;
    std::shared_ptr<const Registration> published_;
  };

 private:
  IrBuilderRegistry() = default;
};

}  // namespace expander

#ifndef EXPANDER_REGISTRATION_ORIGIN
#define EXPANDER_REGISTRATION_ORIGIN ::expander::IrBuilderRegistry::Origin::kUser
#endif

#define EXPANDER_JOIN(x, y) x##y
#define EXPANDER_UNIQUE_NAME(prefix, counter) EXPANDER_JOIN(prefix, counter)
// The spellings of MindSpore's expander interface, where the host has not taken them.
#ifndef JOIN
#define JOIN(x, y) x##y
#endif
#ifndef UNIQUE_NAME
#define UNIQUE_NAME(prefix, counter) EXPANDER_JOIN(prefix, counter)
#endif

#define REG_EXPANDER_FUNC(name)                                                                \
  [[maybe_unused]] static const ::expander::IrBuilderRegistry::RegHelper EXPANDER_UNIQUE_NAME( \
      expander_registration_, __COUNTER__) =                                                   \
      ::expander::IrBuilderRegistry::RegHelper(name, EXPANDER_REGISTRATION_ORIGIN)

#define REG_EXPANDER_CLASS(name, cls)                                                          \
  [[maybe_unused]] static const ::expander::IrBuilderRegistry::RegHelper EXPANDER_UNIQUE_NAME( \
      expander_registration_, __COUNTER__)(                                                    \
      name, [] { return std::unique_ptr<::expander::IrBuilder>(std::make_unique<cls>()); },    \
      EXPANDER_REGISTRATION_ORIGIN)

#endif  // EXPANDER_REGISTRY_H_
