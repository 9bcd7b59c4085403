#include "expander/attr.h"

#include <bit>
#include <cmath>
#include <string_view>
#include <utility>
#include <variant>

#include "expander/emitter.h"
#include "ir/dtype_table.h"
#include "ir/tensor_text.h"
#include "support/hash.h"
#include "support/limits.h"
#include "support/strings.h"

namespace expander {

// The alternatives are in the order of `Kind`.
struct Attr::Data {
  std::variant<std::monostate, bool, SymInt, double, std::string, DType, std::vector<Attr>, Tensor,
               Region>
      value;

  template <typename T>
  static std::shared_ptr<const Data> Make(T value) {
    auto data = std::make_shared<Data>();
    data->value.emplace<T>(std::move(value));
    return data;
  }

  template <typename T>
  static const T* Find(const Attr& attr) {
    return attr.data_ ? std::get_if<T>(&attr.data_->value) : nullptr;
  }

  template <typename T>
  static const T& Get(const Attr& attr, std::string_view expected) {
    const T* value = Find<T>(attr);
    if (value == nullptr) Fail("expected ", expected, ", but found ", Describe(attr));
    return *value;
  }

  // As a word without quotes is read.
  static bool IsWord(const Attr& attr) {
    const auto* size = Find<SymInt>(attr);
    return size != nullptr && !size->is_constant();
  }

  static std::string Describe(const Attr& attr) {
    const auto* tensor = Find<Tensor>(attr);
    return tensor != nullptr ? Text("a tensor of ", tensor->type()) : attr.ToString();
  }

  // The one element of a tensor or a list, or `attr` itself.
  static Attr Scalar(const Attr& attr) {
    const auto* tensor = Find<Tensor>(attr);
    const auto* list = Find<std::vector<Attr>>(attr);
    const bool single =
        (tensor != nullptr && tensor->size() == 1) || (list != nullptr && list->size() == 1);
    return single ? attr.AsList().front() : attr;
  }
};

Attr::Attr(std::string value) : data_(Data::Make(std::move(value))) {}
Attr::Attr(const char* value) : Attr(std::string(value)) {}
Attr::Attr(DType value) : data_(Data::Make(value)) {}
Attr::Attr(Tensor value) : data_(Data::Make(std::move(value))) {}
Attr::Attr(Region value) : data_(Data::Make(std::move(value))) {}
Attr::Attr(std::vector<Attr> items) : data_(Data::Make(std::move(items))) {}
void Attr::Init(bool value) { data_ = Data::Make(value); }
void Attr::Init(double value) { data_ = Data::Make(value); }
void Attr::Init(const SymInt& value) { data_ = Data::Make(value); }

Attr::Kind Attr::kind() const {
  return data_ ? static_cast<Kind>(data_->value.index()) : Kind::kNull;
}

SymInt Attr::AsSymInt() const {
  const Attr scalar = Data::Scalar(*this);
  if (const auto* flag = Data::Find<bool>(scalar)) return *flag ? 1 : 0;
  if (const auto* dtype = Data::Find<DType>(scalar)) return static_cast<int64_t>(*dtype);
  const auto* real = Data::Find<double>(scalar);
  if (real != nullptr && std::trunc(*real) == *real && std::abs(*real) < 0x1p63) {
    return static_cast<int64_t>(*real);
  }
  return Data::Get<SymInt>(scalar, "an integer");
}

int64_t Attr::AsInt() const {
  const SymInt value = AsSymInt();
  Require(value.is_constant(), "expected a number, true or false, but found ", value);
  return value.constant();
}

int64_t Attr::AsInt(int64_t lowest, uint64_t highest) const {
  const int64_t value = AsInt();
  Require(lowest <= value && std::cmp_less_equal(value, highest), "expected an integer from ",
          lowest, " to ", highest, ", but found ", value);
  return value;
}

double Attr::AsFloat() const {
  const Attr scalar = Data::Scalar(*this);
  if (scalar.kind() == Kind::kInt || scalar.kind() == Kind::kBool) {
    return static_cast<double>(scalar.AsInt());
  }
  return Data::Get<double>(scalar, "a number");
}

DType Attr::AsDType() const {
  if (kind() == Kind::kString || Data::IsWord(*this)) {
    const std::string name = kind() == Kind::kString ? AsString() : ToString();
    const std::optional<DType> named = DTypeNamed(name);
    Require(named.has_value(), "expected a dtype, but found ", ToString(), DidYouMeanDType(name));
    return *named;
  }
  if (kind() == Kind::kInt || kind() == Kind::kTensor) {
    const int64_t id = AsInt();
    Require(id > 0 && id <= static_cast<int64_t>(kLastOnnxDType), "there is no dtype with id ", id);
    return static_cast<DType>(id);
  }
  return Data::Get<DType>(*this, "a dtype");
}

const std::string& Attr::AsString() const {
  if (Data::IsWord(*this)) Fail("expected a string, but found ", ToString(), "; put it in quotes");
  return Data::Get<std::string>(*this, "a string");
}
const Tensor& Attr::AsTensor() const { return Data::Get<Tensor>(*this, "a tensor"); }
const Region& Attr::AsRegion() const { return Data::Get<Region>(*this, "a sub-graph"); }

std::vector<Attr> Attr::AsList() const {
  if (const auto* tensor = Data::Find<Tensor>(*this)) {
    const Attr list = IsFloat(tensor->dtype()) ? Attr(tensor->ToDoubles()) : Attr(tensor->ToInts());
    return list.AsList();
  }
  if (kind() == Kind::kList || kind() == Kind::kNull) {
    return Data::Get<std::vector<Attr>>(*this, "a list");
  }
  return {*this};
}

std::string Attr::ToString() const {
  switch (kind()) {
    case Kind::kNull:
      return "none";
    case Kind::kBool:
      return as<bool>() ? "true" : "false";
    case Kind::kInt:
      return AsSymInt().ToString();
    case Kind::kFloat:
      return FloatText(AsFloat(), DType::kF64);
    case Kind::kString:
      return Quoted(AsString());
    case Kind::kDType:
      return Text(AsDType());
    case Kind::kList:
      return Text(AsList());
    case Kind::kTensor:
      return TensorText(AsTensor());
    case Kind::kRegion:
      break;
  }
  return "<sub-graph>";
}

size_t Attr::Hash() const {
  auto hash = static_cast<size_t>(kind());
  if (const auto* list = Data::Find<std::vector<Attr>>(*this)) {
    for (const Attr& item : *list) hash = MixHash(hash, item.Hash());
  } else if (const auto* tensor = Data::Find<Tensor>(*this)) {
    const std::string_view bytes(reinterpret_cast<const char*>(tensor->data()),
                                 tensor->byte_size());
    hash = tensor->size() <= kMaxKnownContents ? std::hash<std::string_view>()(bytes)
                                               : std::hash<const void*>()(tensor->data());
  } else if (kind() == Kind::kString) {
    hash = std::hash<std::string>()(AsString());
  } else if (kind() == Kind::kFloat) {
    hash = std::bit_cast<size_t>(AsFloat());
  } else if (kind() != Kind::kNull && kind() != Kind::kRegion) {
    hash = AsSymInt().Hash();
  }
  return hash;
}

bool operator==(const Attr& a, const Attr& b) {
  using Kind = Attr::Kind;
  if (a.data_ == b.data_) return true;
  if (a.kind() != b.kind()) return false;
  switch (a.kind()) {
    case Kind::kFloat:
      return std::bit_cast<uint64_t>(a.AsFloat()) == std::bit_cast<uint64_t>(b.AsFloat());
    case Kind::kString:
      return a.AsString() == b.AsString();
    case Kind::kList:
      return a.AsList() == b.AsList();
    case Kind::kTensor: {
      const Tensor& x = a.AsTensor();
      const Tensor& y = b.AsTensor();
      return (x.size() <= kMaxKnownContents || x.data() == y.data()) && x == y;
    }
    case Kind::kRegion:
      return false;
    default:
      return a.AsSymInt() == b.AsSymInt();
  }
}

}  // namespace expander
