#include <map>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "absl/strings/escaping.h"
#include "expander/error.h"
#include "nlohmann/json.hpp"
#include "plan/checksum.h"
#include "plan/plan_fields.h"
#include "plan/plan_index.h"
#include "plan/size_operators.h"

namespace expander {
namespace {

class IndexWriter {
 public:
  explicit IndexWriter(std::vector<StoredBytes>& stored) : stored_(stored) {}

  std::string Write(const BuiltPlan& built) && {
    Json index = Of(built);
    index["sizes"] = std::move(sizes_);
    return index.dump();
  }

 private:
  using Json = nlohmann::json;

  template <typename T>
  Json Of(const T& value) {
    Json json;
    if constexpr (std::is_arithmetic_v<T>) {
      json = value;
    } else if constexpr (requires { value.has_value(); }) {
      if (value) json = Of(*value);
    } else if constexpr (requires { typename T::mapped_type; }) {
      json = Json::object();
      for (const auto& [name, item] : value) json[name] = Of(item);
    } else if constexpr (std::ranges::range<T>) {
      json = Json::array();
      for (const auto& item : value) json.push_back(Of(item));
    } else {
      json = Json::object();
      const auto put = [&](const char* name, const auto& member) {
        if (!IsBlank(member)) json[name] = Of(member);
      };
      Fields(put, value);
    }
    return json;
  }

  template <typename T>
  static bool IsBlank(const T& member) {
    if constexpr (requires { member.empty(); }) {
      return member.empty();
    } else if constexpr (requires { member.has_value(); } || std::is_same_v<T, Attr>) {
      return !member;
    } else {
      return false;
    }
  }

  // JSON holds only UTF-8, and a model's names may be any bytes.
  static Json Of(const std::string& text) { return absl::CHexEscape(text); }
  static Json Of(DType dtype) { return NameOf(dtype); }
  static Json Of(MetaOp op) { return MetaOpStr[op]; }
  static Json Of(Machine::Language language) {
    return kLanguageNames[static_cast<size_t>(language)];
  }

  // Its position in the table of sizes.
  Json Of(const SymInt& size) {
    if (const auto found = positions_.find(size); found != positions_.end()) return found->second;
    Json entry;
    if (size.is_constant()) {
      entry = size.constant();
    } else if (size.kind() == SymInt::Kind::kSymbol) {
      entry = Of(size.name());
    } else {
      entry = Of(size.operands());
      entry.insert(entry.begin(), OperatorOf(size));
    }
    sizes_.push_back(std::move(entry));
    return positions_[size] = sizes_.size() - 1;
  }

  Json Of(const Attr& attr) {
    switch (attr.kind()) {
      case Attr::Kind::kBool:
        return attr.as<bool>();
      case Attr::Kind::kInt:
        return Of(attr.as<SymInt>());
      case Attr::Kind::kDType:
        return Of(attr.as<DType>());
      case Attr::Kind::kList:
        return Of(attr.as<std::vector<Attr>>());
      case Attr::Kind::kTensor:
        return Of(attr.as<Tensor>());
      default:
        return Of(attr.as<std::string>());
    }
  }

  // Equal bytes, as of tied weights, are stored once.
  Json Of(const Tensor& tensor) {
    const std::string_view bytes(reinterpret_cast<const char*>(tensor.data()), tensor.byte_size());
    const uint64_t checksum = Checksum(bytes);
    const auto [entry, is_new] = offsets_.try_emplace({checksum, bytes}, data_bytes_);
    if (is_new) {
      stored_.push_back({bytes, checksum});
      data_bytes_ += Aligned(bytes.size());
    }
    return {{"dtype", Of(tensor.dtype())},
            {"shape", tensor.shape()},
            {"offset", entry->second},
            {"checksum", checksum}};
  }

  std::vector<StoredBytes>& stored_;
  std::map<std::pair<uint64_t, std::string_view>, size_t> offsets_;
  size_t data_bytes_ = 0;
  Json sizes_ = Json::array();
  std::unordered_map<SymInt, size_t, SizeHash> positions_;
};

}  // namespace

std::string WriteIndex(const BuiltPlan& built, std::vector<StoredBytes>& stored) {
  return IndexWriter(stored).Write(built);
}

}  // namespace expander
