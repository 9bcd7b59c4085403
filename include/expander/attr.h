// Attributes: the dynamically typed constants that parameterise an op.
#ifndef EXPANDER_ATTR_H_
#define EXPANDER_ATTR_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "expander/tensor.h"

namespace expander {

struct Region;

// An immutable handle. The null state stands for "absent".
class Attr {
 public:
  enum class Kind { kNull, kBool, kInt, kFloat, kString, kDType, kList, kTensor, kRegion };

  Attr() = default;
  template <typename T>
    requires std::is_arithmetic_v<T> || std::is_null_pointer_v<T>
  Attr([[maybe_unused]] T value) {
    if constexpr (std::is_same_v<T, bool>) {
      Init(value);
    } else if constexpr (std::is_integral_v<T>) {
      Init(SymInt(static_cast<int64_t>(value)));
    } else if constexpr (std::is_floating_point_v<T>) {
      Init(static_cast<double>(value));
    }
  }
  Attr(const SymInt& value) { Init(value); }
  Attr(std::string value);
  Attr(const char* value);
  Attr(DType value);
  Attr(TypePtr value) : Attr(value.type_id()) {}
  Attr(Tensor value);
  Attr(Region value);
  Attr(std::vector<Attr> items);
  template <typename T>
  Attr(const std::vector<T>& items) : Attr(std::vector<Attr>(items.begin(), items.end())) {}

  Kind kind() const;
  // Converts to bool, an integer or float type, `SymInt`, `std::string`, `DType`, `Tensor`,
  // `Region` or a vector of them, and throws `Error` where that would lose the value. A scalar
  // reads as a list of one, and a tensor as a list or, with one element, as a scalar.
  template <typename T>
  T as() const {
    if constexpr (std::is_same_v<T, bool>) {
      return AsInt() != 0;
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(AsInt(std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
    } else if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(AsFloat());
    } else if constexpr (std::is_same_v<T, SymInt>) {
      return AsSymInt();
    } else if constexpr (std::is_same_v<T, std::string>) {
      return AsString();
    } else if constexpr (std::is_same_v<T, DType> || std::is_same_v<T, TypePtr>) {
      return AsDType();
    } else if constexpr (std::is_same_v<T, Tensor>) {
      return AsTensor();
    } else if constexpr (std::is_same_v<T, Region>) {
      return AsRegion();
    } else if constexpr (std::is_same_v<T, Attr>) {
      return *this;
    } else {
      T items;
      for (const Attr& item : AsList()) items.push_back(item.as<typename T::value_type>());
      return items;
    }
  }

  // As in `.xir`.
  std::string ToString() const;
  size_t Hash() const;
  const Attr* operator->() const { return this; }
  explicit operator bool() const { return data_ != nullptr; }
  // Floats compare by their bits. Large tensors and regions are equal only to their copies.
  friend bool operator==(const Attr& a, const Attr& b);

 private:
  struct Data;

  void Init(bool value);
  void Init(double value);
  void Init(const SymInt& value);
  int64_t AsInt() const;
  int64_t AsInt(int64_t lowest, uint64_t highest) const;
  double AsFloat() const;
  SymInt AsSymInt() const;
  const std::string& AsString() const;
  DType AsDType() const;
  const Tensor& AsTensor() const;
  const Region& AsRegion() const;
  std::vector<Attr> AsList() const;

  std::shared_ptr<const Data> data_;
};

// Ordered, so that everything made from attributes is reproducible.
template <typename Key, typename Mapped>
using HashMap = std::map<Key, Mapped, std::less<>>;
using Attrs = HashMap<std::string, Attr>;

// The spellings of MindSpore's expander interface.
using ValuePtr = Attr;

template <typename T>
ValuePtr MakeValue(const T& value) {
  return Attr(value);
}

template <typename T>
T GetValue(const ValuePtr& value) {
  return value.as<T>();
}

}  // namespace expander

#endif  // EXPANDER_ATTR_H_
