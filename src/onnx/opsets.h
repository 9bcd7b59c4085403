// ONNX's versions, and how its domains show in op names.
#ifndef EXPANDER_ONNX_OPSETS_H_
#define EXPANDER_ONNX_OPSETS_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "expander/attr.h"

namespace expander::onnx_io {

inline constexpr int64_t kNewestIrVersion = 14;
inline constexpr int64_t kNewestOpset = 29;
// Earlier ones need every initializer listed as an input.
inline constexpr int64_t kOldestWrittenIrVersion = 4;
// For a graph that did not come from ONNX. It is the first in which every meta-op has a short form.
inline constexpr int64_t kDefaultOpset = 18;

// What op names call the default domain.
inline constexpr std::string_view kOnnxDomain = "onnx";
// The attribute that holds the version of a node's domain.
inline constexpr std::string_view kOpsetAttr = "opset";
// What an attribute of that name becomes, which an op of another domain may have.
inline constexpr std::string_view kOwnOpsetAttr = "own_opset";

template <typename T>
T ValueOr(const Attrs& attrs, std::string_view name, const T& fallback = {}) {
  const auto found = attrs.find(name);
  return found != attrs.end() && found->second ? found->second.as<T>() : fallback;
}

// Versions by domain.
using Opsets = std::map<std::string, int64_t, std::less<>>;

// `domain.type`, or `domain.type:overload` for one of several functions of that name.
inline std::string OpName(std::string_view domain, std::string_view type,
                          std::string_view overload = "") {
  std::string name = std::string(domain).append(".").append(type);
  return overload.empty() ? name : name.append(":").append(overload);
}

inline bool InOnnxDomain(std::string_view op) {
  return op.starts_with(kOnnxDomain) && op.substr(kOnnxDomain.size()).starts_with('.');
}

// Whether a node of `op` that was written for the opset `from` can stand as it is in `to`.
bool KeepsItsMeaning(std::string_view op, int64_t from, int64_t to);
// Whether a version between two opsets, in either order, changed the op's meaning or removed it.
bool IsRedefinedBetween(std::string_view op, int64_t one, int64_t other);

int64_t IrVersionFor(int64_t opset);

// Whether all but the first result are optional, for an op that a form writes.
bool NeedsOnlyOneResult(std::string_view op);

// Whether every op of the default domain that has this attribute wants floats in it.
bool IsFloatAttribute(std::string_view name);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_OPSETS_H_
