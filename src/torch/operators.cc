// Calls of PyTorch's operators, made free of side effects. `docs/aten.md` has the convention by
// which a node holds the arguments.
#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>

#include "ir/shapes.h"
#include "llvm/ADT/STLExtras.h"
#include "support/status.h"
#include "torch/complex.h"
#include "torch/op_names.h"
#include "torch/scope.h"

namespace expander::torch_io {
namespace {

constexpr char kNextOperand[] = "%";

class OperatorCall {
 public:
  OperatorCall(Scope& scope, const FxNode& node)
      : scope_(scope), writer_(scope.writer()), node_(node), call_{.op = node.target} {}

  void Translate() {
    const auto is_none = [](const Argument& x) { return x.kind == Argument::Kind::kNone; };
    if (std::ranges::all_of(node_.outputs, is_none)) return TranslateEffect();
    if (IsIdleDropout()) return scope_.Define(node_.outputs.front(), scope_.ValueOf(node_.At(0)));
    if (const Argument* out = node_.Find("out"); out != nullptr && WithoutOut(call_.op)) {
      call_.op = *WithoutOut(call_.op);
      return TranslateWrite(scope_.TensorOf(*out), out);
    }
    if (std::optional<std::string> op = WithoutInPlace(call_.op)) {
      call_.op = *std::move(op);
      if (!ChangesOnlyLayout()) return TranslateWrite(scope_.TensorOf(node_.At(0)));
    }
    AddArguments();
    if (UpdatesStatistics()) return TranslateTrainingNorm();
    if (!node_.inputs.empty() && node_.At(0).kind == Argument::Kind::kTensor)
      viewed_ = &scope_.TensorOf(node_.At(0));
    if (AtenNameOf(call_.op) == "as_strided" && viewed_ != nullptr) AddressWholeStorage();
    DefineOutputs(Emit(node_.outputs));
  }

 private:
  // ---- Arguments ----

  void AddArguments(const Argument* left_out = nullptr) {
    for (const auto& [name, argument] : node_.inputs) {
      if (&argument == left_out || argument.kind == Argument::Kind::kPlacement) continue;
      if (const Attr attr = AddArgument(argument)) call_.attrs[name] = attr;
    }
    while (!call_.operands.empty() && call_.operands.back() == kAbsent) call_.operands.pop_back();
    const auto is_complex = [&](const Argument& x) {
      return x.kind == Argument::Kind::kTensor && scope_.graph().tensor(x.name).is_complex;
    };
    const bool gives_complex = std::ranges::any_of(node_.outputs, is_complex);
    if (gives_complex || std::ranges::count(complex_operands_, true) > 0)
      RestateOnPairs(writer_, call_, complex_operands_, gives_complex);
  }

  // Appends its operands, and returns its attribute, if any.
  Attr AddArgument(const Argument& argument) {
    if (argument.kind == Argument::Kind::kList) {
      std::vector<Attr> items;
      for (const Argument& item : argument.items) items.push_back(AddArgument(item));
      const bool holds_tensors = std::ranges::count(items, Attr()) > 0;
      return holds_tensors ? Attr(items.size()) : Attr(items);
    }
    const Value value = scope_.ValueOf(argument);
    const bool is_open_truth =
        value.dtype == DType::kBool && value.known.kind() == Attr::Kind::kInt;
    if (value.known && !is_open_truth) return value.known;
    const ValueId operand = scope_.translation().Read(value);
    complex_operands_.push_back(value.tensor != nullptr && value.tensor->meta().is_complex);
    call_.operands.push_back(value.tensor != nullptr ? Autocast(operand, value.tensor->meta())
                                                     : operand);
    return value.tensor != nullptr || operand == kAbsent ? Attr() : Attr(kNextOperand);
  }

  // The casts of `torch.autocast` are not recorded, but the result's dtype shows them.
  ValueId Autocast(ValueId operand, const TensorMeta& meta) {
    const Argument& output = node_.outputs.front();
    if (!scope_.translation().autocasts || output.kind != Argument::Kind::kTensor ||
        call_.op != node_.target || node_.Find("dtype") != nullptr) {
      return operand;
    }
    const DType dtype = scope_.graph().tensor(output.name).dtype;
    // These keep their parameters in f32 beside a narrow input.
    const bool mixes = IsOneOf(AtenNameOf(call_.op), {"batch_norm", "group_norm", "layer_norm"}) &&
                       !call_.operands.empty();
    if (mixes || meta.sizes.empty() || meta.dtype == dtype || !IsFloat(meta.dtype) ||
        !IsFloat(dtype))
      return operand;
    return writer_.Apply("Cast", {operand}, {{"dst_type", dtype}});
  }

  // The strides count in the memory of the base, in whatever order its axes lie there.
  void AddressWholeStorage() {
    Alias& base = viewed_->base();
    const std::optional<ShapeVector> order = MemoryOrder(base.meta());
    const Symbols& symbols = scope_.translation().symbols;
    const std::optional<Dims> offsets =
        symbols.Resolve({viewed_->meta().offset, base.meta().offset});
    const auto [given, is_own] = call_.attrs.try_emplace("storage_offset");
    if (!order || !offsets || (given->second == kNextOperand && offsets->back() != 0))
      throw Unsupported("the place of the operand in its memory is not known");
    if (given->second != kNextOperand)
      given->second = (is_own ? offsets->front() : given->second.as<SymInt>()) - offsets->back();

    Operation sorting{.op = "aten.permute.default",
                      .operands = {base.Read(writer_)},
                      .attrs = {{"dims", *order}}};
    sorting.results = writer_.Emit(sorting, {ValueInfo()});
    call_.operands.front() = sorting.results.front();
    viewed_ = &scope_.translation().aliases.emplace_back(
        sorting.results.front(), TensorMeta{base.meta().dtype}, base,
        View{std::make_shared<Operation>(sorting)});
  }

  // ---- Results ----

  ValueIds Emit(const std::vector<Argument>& outputs) {
    std::vector<ValueInfo> results;
    results.reserve(outputs.size());
    for (const Argument& output : outputs) results.push_back(scope_.InfoOf(output));
    return call_.results = writer_.Emit(call_, results);
  }

  void DefineOutputs(const ValueIds& results) {
    std::shared_ptr<const Operation> call;
    for (size_t i = 0; i < results.size(); ++i) {
      const Argument& output = node_.outputs[i];
      const TensorMeta* meta = output.kind == Argument::Kind::kTensor && viewed_ != nullptr
                                   ? &scope_.graph().tensor(output.name)
                                   : nullptr;
      if (meta == nullptr || call_.operands.empty() || !GivesView(call_, viewed_->meta(), *meta)) {
        scope_.Define(output, results[i]);
        continue;
      }
      if (!call) call = std::make_shared<Operation>(call_);
      Alias& view = scope_.translation().aliases.emplace_back(WithProvenShape(results[i], *meta),
                                                              *meta, *viewed_, View{call, i});
      scope_.Define(output, Value{.tensor = &view, .dtype = meta->dtype});
    }
  }

  // From the ranges of its symbols PyTorch knows that `table[:seq]` has `seq` rows, and not
  // `min(seq, 512)`. Unless that is passed on, every later use has to broadcast one against the
  // other.
  ValueId WithProvenShape(ValueId result, const TensorMeta& meta) {
    if (AtenNameOf(call_.op) != "slice" || meta.sizes == viewed_->meta().sizes) return result;
    const std::optional<Dims> shape = scope_.translation().symbols.Resolve(meta.sizes);
    if (!shape || IsStatic(*shape)) return result;
    Dims sizes = *shape;
    for (SymInt& size : sizes) size = Max(size, 0);
    return writer_.Apply("Reshape", {result}, {{"shape", sizes}});
  }

  // ---- Side effects ----

  // It returns its very operand. As a node, it would make the graph one that draws random numbers.
  bool IsIdleDropout() const {
    const Argument* train = node_.Find("train");
    const Argument* p = node_.Find("p");
    return node_.outputs.size() == 1 && AtenNameOf(call_.op).find("dropout") != std::string::npos &&
           train != nullptr && p != nullptr && (train->constant == false || p->constant == 0.0);
  }

  // Later nodes use the result in place of the operand, so such an op is just its view.
  bool ChangesOnlyLayout() const {
    return IsOneOf(AtenNameOf(call_.op), {"as_strided", "detach", "squeeze", "swapaxes", "swapdims",
                                          "t", "transpose", "unsqueeze"});
  }

  void TranslateWrite(Alias& written, const Argument* out = nullptr) {
    if (node_.outputs.size() != 1 || node_.outputs.front().kind != Argument::Kind::kTensor ||
        IsOneOf(AtenNameOf(call_.op), {"resize", "resize_as", "set"})) {
      throw Unsupported("this way of writing to a tensor is not supported");
    }
    AddArguments(out);
    const DType dtype = written.meta().dtype;
    const ValueId result = Emit(node_.outputs).front();
    written.Write(writer_, writer_.Apply("Cast", {result}, {{"dst_type", dtype}}));
    scope_.Define(node_.outputs.front(), Value{.tensor = &written, .dtype = dtype});
  }

  // Their names do not tell that these write to the running statistics.
  bool UpdatesStatistics() const {
    const Argument* mean = node_.Find("running_mean");
    const Argument* training = node_.Find("training");
    return IsOneOf(AtenNameOf(call_.op),
                   {"batch_norm", "native_batch_norm", "_native_batch_norm_legit"}) &&
           mean != nullptr && mean->kind == Argument::Kind::kTensor && training != nullptr &&
           training->constant == true;
  }

  // The functional form gives the result, the batch's two statistics, and the two running ones.
  void TranslateTrainingNorm() {
    call_.op = "aten._native_batch_norm_legit_functional.default";
    call_.attrs.erase("cudnn_enabled");
    std::vector<Argument> outputs = node_.outputs;
    outputs.resize(5);
    const ValueIds results = Emit(outputs);
    for (const auto& [output, result] : llvm::zip(outputs, results)) scope_.Define(output, result);
    for (const size_t i : {3, 4}) scope_.TensorOf(node_.At(i)).Write(writer_, results[i]);
  }

  // A call without results is there for what it checks or changes, and so cannot just be dropped.
  void TranslateEffect() {
    const std::string_view name = AtenNameOf(call_.op);
    // Types are checked anyway, and an assertion follows each range.
    if (IsOneOf(name, {"_assert_tensor_metadata", "sym_constrain_range",
                       "sym_constrain_range_for_size", "_print"})) {
      return;
    }
    if (name != "_assert_scalar" && name != "_assert_async")
      throw Unsupported("the op has no result, and what else it does is not known");
    const Argument* text = node_.Find("assert_msg");
    const std::string message = text != nullptr ? text->constant.as<std::string>() : "an assertion";
    const Value condition = scope_.ValueOf(node_.At(0));
    if (condition.known && !writer_.in_sub_graph()) {
      const auto holds = condition.known.as<SymInt>();
      if (scope_.translation().symbols.AddRule({holds, AssertedText(message)})) return;
    }
    writer_.Assert(scope_.translation().Read(condition), message);
  }

  // The heart of "Runtime assertion failed for expression Eq(Mod(s0, 2), 0) on node 'eq'".
  static std::string AssertedText(std::string_view message) {
    const std::string_view prefix = "Runtime assertion failed for expression ";
    if (!message.starts_with(prefix)) return Text("it passes the assertion \"", message, "\"");
    message.remove_prefix(prefix.size());
    return std::string(message.substr(0, message.rfind(" on node ")));
  }

  Scope& scope_;
  GraphWriter& writer_;
  const FxNode& node_;
  Operation call_;
  std::vector<bool> complex_operands_;
  // The first operand, of which the results may be views.
  Alias* viewed_ = nullptr;
};

}  // namespace

void TranslateOperator(Scope& scope, const FxNode& node) { OperatorCall(scope, node).Translate(); }

}  // namespace expander::torch_io
