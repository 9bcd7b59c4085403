// Everything needed to write an op under PyTorch's own name and schema:
//
//   REG_ATEN("leaky_relu(Tensor self, Scalar negative_slope=0.01)").SetBody(ATEN_BODY(ib) {
//     return ib->Emit("LeakyRelu", {ib->self()}, {{"alpha", ib->number("negative_slope")}});
//   });
//
// `docs/aten.md` says how a node holds the arguments. A body need not know.
#ifndef EXPANDER_EXPANDERS_ATEN_BUILDER_H_
#define EXPANDER_EXPANDERS_ATEN_BUILDER_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/aten/result_type.h"

namespace expander {

// None, unless one of the members is set.
struct AtenArgument {
  AtenArgument() = default;
  // An absent operand is None.
  AtenArgument(const NodePtr& x) : tensor(x && x->dtype() != DType::kNone ? x : nullptr) {}
  AtenArgument(NodePtrList list) : tensors(std::move(list)) {}
  template <typename T>
    requires(!std::is_same_v<T, NodePtrList> && std::is_constructible_v<Attr, const T&>)
  AtenArgument(const T& constant) : value(constant) {}

  NodePtr tensor;
  NodePtrList tensors;
  Attr value;
  // A Python number that only the run knows, as a tensor of rank 0.
  NodePtr number;
};

using AtenArguments = HashMap<std::string, AtenArgument>;

// `inputs()` are the schema's tensors in order, with lists spliced in and None as an absent
// operand. `attrs()` are its other arguments, with their defaults and without those that are None.
// A SymInt is there as a size, however the node gave it. Read a `Scalar` by `number`, `As` or
// `Fitted`.
class AtenBuilder : public DefaultIrBuilder {
 public:
  // Binds the operands and attributes of `node` to the schema of `op`.
  AtenBuilder(const DefaultIrBuilder& node, const std::string& op);
  AtenBuilder(const AtenBuilder&) = delete;
  AtenBuilder& operator=(const AtenBuilder&) = delete;

  // The first tensor.
  const NodePtr& self() const { return input(0); }
  const AtenArgument& argument(std::string_view name) const;
  // False for None, and for a name that the schema lacks.
  bool has(std::string_view name) const;
  // None is an absent operand, and a Python number a scalar of bool, i64 or f32.
  NodePtr tensor(std::string_view name) const;
  const NodePtrList& tensors(std::string_view name) const { return argument(name).tensors; }
  // A number, or null for None. An integer may be symbolic. A float from the run costs a
  // compilation for each value, so prefer `As`.
  Attr number(std::string_view name) const;
  // For an integer that counts through `names`.
  std::string Enumerator(std::string_view name,
                         std::initializer_list<std::string_view> names) const;
  // Whether the argument is known to be this number.
  bool Is(std::string_view name, double value) const;
  // A tensor or a number in `dtype`, as by `Cast`. None stays absent.
  NodePtr As(std::string_view name, DType dtype) const;
  // Likewise, but an error if a constant overflows an integer `dtype`. -255 to -1 wrap into u8.
  NodePtr Fitted(std::string_view name, DType dtype) const;

  // `torch.result_type` of those of the named tensors, lists and numbers that are given.
  DType ResultDType(std::initializer_list<std::string_view> names) const;
  // The argument "dtype", unless it is None.
  DType DTypeOr(DType fallback) const;

  // For an op that `Draws`.
  NodePtr random_key() const;

  // Emits another op of `REG_ATEN`. Each of its arguments is taken from `changes`, or else is this
  // op's argument of the same name, or else has its default.
  NodePtrList Forward(const std::string& op, const AtenArguments& changes = {}) const;

 private:
  AtenArguments arguments_;
  NodePtrList tensors_;
  Attrs constants_;
  NodePtr random_key_;
};

// An `ExpandFunc`, such as `SameAs("Relu")`, converts to this.
using AtenBody = std::function<NodePtrList(const AtenBuilder*)>;

// The body of an op that is `op` under another name; see `AtenBuilder::Forward`.
AtenBody ForwardTo(std::string op, AtenArguments changes = {});

class AtenRegistration {
 public:
  // `schema` is as PyTorch prints it, and may leave out "aten::", alias marks and the results. So
  // "add.Tensor(...)" registers `aten.add.Tensor`, and "mm(...)" `aten.mm.default`.
  explicit AtenRegistration(std::string_view schema);

  AtenRegistration& ComputeInF32();
  // The op draws random numbers, so each node of it is given a key.
  AtenRegistration& Draws();
  AtenRegistration& SetBody(AtenBody body);

 private:
  std::string op_;
  IrBuilderRegistry::RegHelper helper_;
};

// PyTorch lets an axis of a scalar be 0 or -1, as if it were a vector of one.
inline NodePtr AtLeastVector(const IrBuilder* ib, const NodePtr& x) {
  return x->rank() == 0 ? ib->Unsqueeze(x, 0) : x;
}

}  // namespace expander

#define REG_ATEN(schema)                                                           \
  [[maybe_unused]] static const ::expander::AtenRegistration EXPANDER_UNIQUE_NAME( \
      aten_registration_, __COUNTER__) = ::expander::AtenRegistration(schema)

#define ATEN_BODY(ib) \
  []([[maybe_unused]] const ::expander::AtenBuilder* ib) -> ::expander::NodePtrList

// The arguments with which the schema of an op that makes a tensor ends.
#define ATEN_TENSOR_OPTIONS \
  "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None"

#endif  // EXPANDER_EXPANDERS_ATEN_BUILDER_H_
