#include "expanders/aten/builder.h"

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <span>
#include <vector>

#include "expanders/aten/schema.h"

namespace expander {
namespace {

// In an attribute, it stands for the next operand.
constexpr char kFromOperand[] = "%";
// With this attribute, the last operand is a key; see `passes/random_keys.h`.
constexpr char kRandomKey[] = "random_key";
// A list may end in absent operands that the node leaves out: at most one for each axis.
constexpr int64_t kMostAbsentIndices = 64;

// Parsed on first use, since an error must not be thrown while the library loads.
struct DeclaredSchema {
  std::string text;
  bool draws = false;
  std::once_flag once;
  AtenSchema parsed;
};

// Written only while the library loads.
HashMap<std::string, DeclaredSchema>& DeclaredSchemas() {
  static HashMap<std::string, DeclaredSchema> schemas;
  return schemas;
}

const DeclaredSchema& SchemaOf(std::string_view op) {
  const auto found = DeclaredSchemas().find(op);
  Require(found != DeclaredSchemas().end(), "there is no schema for ", op);
  DeclaredSchema& schema = found->second;
  std::call_once(schema.once, [&] { schema.parsed = ParseAtenSchema(schema.text); });
  return schema;
}

std::string OpNameIn(std::string_view schema) {
  std::string_view name = schema.substr(0, schema.find('('));
  std::string_view space = "aten";
  if (const size_t colons = name.find("::"); colons != std::string_view::npos) {
    space = name.substr(0, colons);
    name.remove_prefix(colons + 2);
  }
  return Text(space, ".", name, name.find('.') == std::string_view::npos ? ".default" : "");
}

Attr NumberIn(const IrBuilder& ib, const NodePtr& x) {
  if (IsFloat(x->dtype())) return ib.ConstantIn(x).GetDouble(0);
  if (x->dtype() == DType::kBool) return ib.ConstantIn(x).GetInt(0) != 0;
  return ib.SizesIn(x).front();
}

// Deals a node's operands out to the parameters of its schema, in order.
class ArgumentBinder {
 public:
  ArgumentBinder(const IrBuilder& node, const DeclaredSchema& schema)
      : node_(node), schema_(schema), operands_(node.inputs()) {
    if (!schema.draws || !node.attr(kRandomKey) || operands_.empty()) return;
    random_key_ = operands_.back();
    operands_ = operands_.first(operands_.size() - 1);
  }

  const NodePtr& random_key() const { return random_key_; }

  AtenArguments Bind() {
    const AtenSchema& parameters = schema_.parsed;
    for (const auto& [name, value] : node_.attrs()) {
      const bool known = std::ranges::count(parameters, name, &AtenParameter::name) > 0;
      if (value && !known && !(name == kRandomKey && random_key_))
        Reject("there is no attribute ", name);
    }
    AtenArguments arguments;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const AtenParameter& parameter = parameters[i];
      arguments[parameter.name] = parameter.type == Type::kTensor && parameter.is_list
                                      ? TakeList(parameter, std::span(parameters).subspan(i + 1))
                                      : Take(parameter);
    }
    for (; next_ < operands_.size(); ++next_) {
      if (HasNext()) Reject("no argument is left for operand ", next_);
    }
    return arguments;
  }

 private:
  using Type = AtenParameter::Type;

  template <typename... Parts>
  [[noreturn]] void Reject(const Parts&... parts) const {
    Fail(parts..., "; the op takes ", schema_.text);
  }

  bool HasNext() const { return next_ < operands_.size() && node_.has_input(next_); }
  NodePtr NextOperand() { return next_ < operands_.size() ? operands_[next_++] : node_.None(); }

  NodePtr NextNumber(const AtenParameter& parameter) {
    if (!HasNext()) Reject("no operand is left for the \"%\" in ", parameter.name);
    return AsScalar(&node_, NextOperand(), parameter.name);
  }

  // Without a stated length, a list takes all that the tensors after it do not need.
  NodePtrList TakeList(const AtenParameter& parameter, std::span<const AtenParameter> later) {
    int64_t length = std::ssize(operands_) - static_cast<int64_t>(next_);
    if (const Attr stated = node_.attr(parameter.name)) {
      length = stated == Attr(ShapeVector{}) ? 0 : node_.attr<int64_t>(parameter.name);
      if (length < 0 || length > std::ssize(operands_) + kMostAbsentIndices)
        Reject("there are not ", length, " operands for ", parameter.name);
    } else {
      for (const AtenParameter& other : later) {
        if (other.type != Type::kTensor) continue;
        if (other.is_list)
          Reject("the attribute ", parameter.name, " must give that list's length");
        if (!node_.attr(other.name)) --length;
      }
    }
    NodePtrList list;
    while (std::ssize(list) < length) list.push_back(NextOperand());
    return list;
  }

  AtenArgument Take(const AtenParameter& parameter) {
    Attr value = node_.attr(parameter.name);
    if (!value && parameter.type == Type::kTensor) {
      if (!parameter.takes_none && !HasNext())
        Reject("the operand ", parameter.name, " is required");
      return NextOperand();
    }
    if (!value && parameter.takes_none && !HasNext()) NextOperand();
    if (!value) value = parameter.fallback;
    if (!value && !parameter.takes_none) Reject("the attribute ", parameter.name, " is required");
    if (!value || parameter.type == Type::kPlacement) return {};
    if (parameter.type == Type::kString) return value.as<std::string>();
    if (parameter.type == Type::kDType) return value.as<DType>();
    return parameter.is_list ? TakeNumbers(parameter, value) : TakeNumber(parameter, value);
  }

  AtenArgument TakeNumber(const AtenParameter& parameter, const Attr& value) {
    if (value != Attr(kFromOperand)) return CheckedNumber(parameter, value);
    const NodePtr x = NextNumber(parameter);
    const bool known = x->GetValue() || (IsInteger(x->dtype()) && x->contents());
    if (known || parameter.type == Type::kInteger || parameter.type == Type::kFloat)
      return NumberIn(node_, x);
    AtenArgument argument;
    argument.number = x;
    return argument;
  }

  AtenArgument TakeNumbers(const AtenParameter& parameter, const Attr& value) {
    auto items = value.as<std::vector<Attr>>();
    for (Attr& item : items) {
      item = item == Attr(kFromOperand) ? NumberIn(node_, NextNumber(parameter))
                                        : CheckedNumber(parameter, item);
    }
    if (items.size() == 1 && parameter.length > 1) items.resize(parameter.length, Attr(items[0]));
    return items;
  }

  // A tensor or a list with one element will do.
  Attr CheckedNumber(const AtenParameter& parameter, Attr value) const {
    using enum Attr::Kind;
    if (value.kind() == kTensor || value.kind() == kList) {
      if (const auto items = value.as<std::vector<Attr>>(); items.size() == 1) value = items[0];
    }
    if (value.kind() != kBool && value.kind() != kInt && value.kind() != kFloat)
      Reject("expected a number for ", parameter.name, ", but found ", value);
    return value;
  }

  const IrBuilder& node_;
  const DeclaredSchema& schema_;
  std::span<const NodePtr> operands_;
  NodePtr random_key_;
  size_t next_ = 0;
};

DType NumberDTypeOf(const AtenArgument& argument) {
  if (!argument.number) return DefaultDType(argument.value);
  const DType dtype = argument.number->dtype();
  if (IsFloat(dtype)) return DType::kF32;
  return dtype == DType::kBool ? dtype : DType::kI64;
}

}  // namespace

AtenBuilder::AtenBuilder(const DefaultIrBuilder& node, const std::string& op)
    : DefaultIrBuilder(nullptr, op) {
  Init(node.emitter(), &tensors_, &constants_, node.processor());
  const DeclaredSchema& schema = SchemaOf(op);
  ArgumentBinder binder(node, schema);
  arguments_ = binder.Bind();
  random_key_ = binder.random_key();
  for (const AtenParameter& parameter : schema.parsed) {
    const AtenArgument& given = argument(parameter.name);
    if (parameter.type != AtenParameter::Type::kTensor) {
      if (given.value) constants_.emplace(parameter.name, given.value);
    } else if (parameter.is_list) {
      tensors_.insert(tensors_.end(), given.tensors.begin(), given.tensors.end());
    } else {
      tensors_.push_back(tensor(parameter.name));
    }
  }
}

const AtenArgument& AtenBuilder::argument(std::string_view name) const {
  const auto found = arguments_.find(name);
  Require(found != arguments_.end(), "the schema has no argument ", name);
  return found->second;
}

bool AtenBuilder::has(std::string_view name) const {
  if (!arguments_.contains(name)) return false;
  const AtenArgument& given = argument(name);
  return given.tensor || given.number || given.value || !given.tensors.empty();
}

NodePtr AtenBuilder::tensor(std::string_view name) const {
  const AtenArgument& given = argument(name);
  if (given.tensor) return given.tensor;
  return has(name) ? As(name, NumberDTypeOf(given)) : None();
}

Attr AtenBuilder::number(std::string_view name) const {
  const AtenArgument& given = argument(name);
  return given.number ? NumberIn(*this, given.number) : given.value;
}

std::string AtenBuilder::Enumerator(std::string_view name,
                                    std::initializer_list<std::string_view> names) const {
  const auto code = attr<int64_t>(name);
  Require(0 <= code && code < std::ssize(names), name, " must be from 0 to ", names.size() - 1,
          ", but is ", code);
  return std::string(names.begin()[code]);
}

bool AtenBuilder::Is(std::string_view name, double value) const {
  const Attr& given = argument(name).value;
  if (!given || (given.kind() == Attr::Kind::kInt && !given.as<SymInt>().is_constant()))
    return false;
  return given.as<double>() == value;
}

NodePtr AtenBuilder::As(std::string_view name, DType dtype) const {
  const AtenArgument& given = argument(name);
  if (given.value) return Scalar(given.value, dtype);
  return has(name) ? Cast(given.tensor ? given.tensor : given.number, dtype) : None();
}

NodePtr AtenBuilder::Fitted(std::string_view name, DType dtype) const {
  const Attr& value = argument(name).value;
  const bool wraps = dtype == DType::kU8 && value.kind() == Attr::Kind::kInt &&
                     value.as<SymInt>().max() < 0 && value.as<SymInt>().min() >= -UINT8_MAX;
  return value && !wraps ? NumberAs(this, name, value, dtype) : As(name, dtype);
}

// Tensors with axes come first, then those without, then numbers. A later class counts only if its
// category is higher.
DType AtenBuilder::ResultDType(std::initializer_list<std::string_view> names) const {
  NodePtrList operands;
  DType numbers = DType::kBool;
  for (const std::string_view name : names) {
    if (!has(name)) continue;
    const AtenArgument& given = argument(name);
    if (given.value || given.number) numbers = CommonDType(numbers, NumberDTypeOf(given));
    if (given.tensor) operands.push_back(given.tensor);
    operands.insert(operands.end(), given.tensors.begin(), given.tensors.end());
  }
  const DType dtype = ::expander::ResultDType(operands);
  return CategoryOf(numbers) > CategoryOf(dtype) ? numbers : dtype;
}

DType AtenBuilder::DTypeOr(DType fallback) const {
  return has("dtype") ? attr<DType>("dtype") : fallback;
}

NodePtr AtenBuilder::random_key() const {
  if (random_key_) return random_key_;
  return Unavailable({DType::kU64, Dims{}}, "a random op needs its random_key here");
}

NodePtrList AtenBuilder::Forward(const std::string& op, const AtenArguments& changes) const {
  const AtenSchema& schema = SchemaOf(op).parsed;
  for (const auto& [name, change] : changes) {
    Require(std::ranges::count(schema, name, &AtenParameter::name) > 0, op, " has no argument ",
            name);
  }
  NodePtrList operands;
  Attrs attrs;
  for (const AtenParameter& parameter : schema) {
    const std::string& name = parameter.name;
    const AtenArguments& source = changes.contains(name) ? changes : arguments_;
    const AtenArgument given = source.contains(name) ? source.at(name) : AtenArgument();
    const bool is_tensor = parameter.type == AtenParameter::Type::kTensor;
    if (is_tensor && parameter.is_list) {
      operands.insert(operands.end(), given.tensors.begin(), given.tensors.end());
      attrs[name] = given.tensors.size();
    } else if (given.value) {
      attrs[name] = given.value;
    } else if (given.tensor || given.number) {
      operands.push_back(given.tensor ? given.tensor : given.number);
      if (given.number || !is_tensor) attrs[name] = kFromOperand;
    } else if (parameter.takes_none) {
      operands.push_back(None());
    }
  }
  while (!operands.empty() && operands.back()->dtype() == DType::kNone) operands.pop_back();
  if (random_key_ && SchemaOf(op).draws) {
    operands.push_back(random_key_);
    attrs[kRandomKey] = kFromOperand;
  }
  return Emit(op, std::move(operands), std::move(attrs));
}

AtenBody ForwardTo(std::string op, AtenArguments changes) {
  return [op = std::move(op), changes = std::move(changes)](const AtenBuilder* ib) {
    return ib->Forward(op, changes);
  };
}

AtenRegistration::AtenRegistration(std::string_view schema)
    : op_(OpNameIn(schema)), helper_(op_, EXPANDER_REGISTRATION_ORIGIN) {
  const std::string_view arguments = schema.substr(schema.find('('));
  const size_t end = std::min(arguments.find(") -> "), arguments.size());
  helper_.Takes(DeclaredSchemas()[op_].text = arguments.substr(0, end + 1));
}

AtenRegistration& AtenRegistration::Draws() {
  DeclaredSchema& schema = DeclaredSchemas()[op_];
  schema.draws = true;
  helper_.Takes(Text(schema.text, ", ", kRandomKey));
  return *this;
}

AtenRegistration& AtenRegistration::ComputeInF32() {
  helper_.ComputeInF32();
  return *this;
}

AtenRegistration& AtenRegistration::SetBody(AtenBody body) {
  helper_.SetBody([op = op_, body = std::move(body)](const DefaultIrBuilder* node) {
    const AtenBuilder builder(*node, op);
    return body(&builder);
  });
  return *this;
}

}  // namespace expander
