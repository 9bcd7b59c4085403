#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/escaping.h"
#include "ir/polynomial.h"
#include "nlohmann/json.hpp"
#include "plan/plan_fields.h"
#include "plan/plan_index.h"
#include "plan/size_operators.h"
#include "support/limits.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

class IndexReader {
 public:
  using Json = nlohmann::json;

  IndexReader(const FileBytes& data, std::vector<StoredBytes>& stored)
      : data_(data), stored_(stored) {}

  BuiltPlan ReadAll(const Json& index) && {
    if (index.contains("needs")) {
      for (const Json& feature : ListIn(index["needs"])) RefuseAsNewer("feature", feature);
    }
    for (const Json& entry : ListIn(FieldOf(index, "sizes"))) sizes_.push_back(SizeOf(entry));
    return As<BuiltPlan>(index);
  }

 private:
  // Each sub-graph is five levels: a routine, its segments, one of them, its step, and its
  // routines.
  static constexpr int kMaxDepth = 6 * kMaxNesting + 16;

  static void Expect(bool holds, const char* kind, const Json& found) {
    if (!holds) Fail("expected ", kind, ", but found ", found.type_name());
  }
  static const Json& ListIn(const Json& json) {
    Expect(json.is_array(), "a list", json);
    return json;  // NOLINT(bugprone-return-const-ref-from-parameter): a part of the document.
  }
  static const Json& FieldOf(const Json& json, const char* name) {
    Require(json.contains(name), "the field ", name, " is missing");
    return json[name];
  }
  [[noreturn]] void RefuseAsNewer(const char* kind, const Json& name) {
    throw Unsupported(Text("the plan needs the ", kind, " ", Quoted(As<std::string>(name)),
                           ", which this release lacks; use a newer one"));
  }

  template <typename T>
  T As(const Json& json) {
    T value{};
    Require(++depth_ <= kMaxDepth, "it nests too deeply");
    Read(json, value);
    --depth_;
    return value;
  }

  template <typename T>
  void Read(const Json& json, T& value) {
    if constexpr (std::is_integral_v<T>) {
      Expect(json.is_number_integer(), "an integer", json);
      const bool fits = json.is_number_unsigned() ? std::in_range<T>(json.get<uint64_t>())
                                                  : std::in_range<T>(json.get<int64_t>());
      Require(fits, "an integer is out of range");
      value = json.get<T>();
    } else if constexpr (requires { value.has_value(); }) {
      value = As<typename T::value_type>(json);
    } else if constexpr (requires { typename T::mapped_type; }) {
      Expect(json.is_object(), "an object", json);
      for (auto item = json.begin(); item != json.end(); ++item)
        value.emplace(item.key(), As<typename T::mapped_type>(*item));
    } else if constexpr (std::ranges::range<T>) {
      if constexpr (requires { value.resize(0); }) value.resize(json.size());
      Require(ListIn(json).size() == value.size(), "expected a list of ", value.size());
      for (size_t i = 0; i < value.size(); ++i) value[i] = As<typename T::value_type>(json[i]);
    } else {
      Expect(json.is_object(), "an object", json);
      const auto take = [&]<typename Member>(const char* name, Member& member) {
        if (const auto found = json.find(name); found != json.end()) member = As<Member>(*found);
      };
      Fields(take, value);
    }
  }

  static void Read(const Json& json, bool& value) {
    Expect(json.is_boolean(), "true or false", json);
    value = json.get<bool>();
  }

  static void Read(const Json& json, std::string& text) {
    Expect(json.is_string(), "a string", json);
    Require(absl::CUnescape(json.get_ref<const std::string&>(), &text), "a name has a bad escape");
  }

  void Read(const Json& json, DType& dtype) {
    const std::optional<DType> named = DTypeNamed(As<std::string>(json));
    if (!named) RefuseAsNewer("dtype", json);
    dtype = *named;
  }

  void Read(const Json& json, MetaOp& op) {
    const std::optional<MetaOp> named = MetaOpNamed(As<std::string>(json));
    if (!named) RefuseAsNewer("op", json);
    op = *named;
  }

  void Read(const Json& json, Machine::Language& language) {
    language = static_cast<Machine::Language>(PositionIn(kLanguageNames, "backend", json));
  }

  size_t PositionIn(std::span<const std::string_view> names, const char* kind, const Json& json) {
    const auto found = std::ranges::find(names, As<std::string>(json));
    if (found == names.end() || found->empty()) RefuseAsNewer(kind, json);
    return found - names.begin();
  }

  void Read(const Json& json, SymInt& size) {
    const auto position = As<size_t>(json);
    Require(position < sizes_.size(), "there is no size number ", position);
    size = sizes_[position];
  }

  // Nothing is simplified, so a size means the same whatever a later release can prove of it.
  SymInt SizeOf(const Json& entry) {
    if (entry.is_number()) return As<int64_t>(entry);
    if (entry.is_string()) return SymInt::Symbol(As<std::string>(entry));
    Require(ListIn(entry).size() >= 2, "an operator of a size has no operands");
    using enum SymInt::Kind;
    const auto kind = static_cast<SymInt::Kind>(PositionIn(kSizeOperators, "operator", entry[0]));
    auto size = As<SymInt>(entry[1]);
    for (size_t i = 2; i < entry.size(); ++i) {
      const auto next = As<SymInt>(entry[i]);
      if (kind == kSum || kind == kProduct) {
        size = kind == kSum ? size + next : size * next;
      } else {
        size = Polynomial::Make({.kind = kind, .a = size, .b = next});
      }
    }
    return size;
  }

  void Read(const Json& json, Attr& attr) {
    if (json.is_boolean()) {
      attr = As<bool>(json);
    } else if (json.is_number()) {
      attr = As<SymInt>(json);
    } else if (json.is_array()) {
      attr = As<std::vector<Attr>>(json);
    } else if (json.is_object()) {
      attr = As<Tensor>(json);
    } else {
      attr = As<std::string>(json);
    }
  }

  void Read(const Json& json, Tensor& tensor) {
    const auto offset = As<size_t>(FieldOf(json, "offset"));
    Require(offset % kAlignment == 0 && offset < data_.bytes.size(), "no tensor starts at ",
            offset);
    tensor = Tensor(As<DType>(FieldOf(json, "dtype")), As<ShapeVector>(FieldOf(json, "shape")),
                    data_.bytes.data() + offset, data_.owner);
    Require(Aligned(tensor.byte_size()) <= data_.bytes.size() - offset, "a tensor of ",
            tensor.byte_size(), " bytes runs past the end");
    stored_.push_back(
        {data_.bytes.substr(offset, tensor.byte_size()), As<uint64_t>(FieldOf(json, "checksum"))});
  }

  const FileBytes& data_;
  std::vector<StoredBytes>& stored_;
  Dims sizes_;
  int depth_ = 0;
};

}  // namespace

BuiltPlan ReadIndex(std::string_view index, const FileBytes& data,
                    std::vector<StoredBytes>& stored) {
  const auto json = IndexReader::Json::parse(index, nullptr, /*allow_exceptions=*/false);
  Require(json.is_object(), "its index is no JSON object");
  return IndexReader(data, stored).ReadAll(json);
}

}  // namespace expander
