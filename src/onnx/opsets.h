// ONNX's versions, and how its domains show in op names.
#ifndef EXPANDER_ONNX_OPSETS_H_
#define EXPANDER_ONNX_OPSETS_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace expander::onnx_io {

inline constexpr int64_t kNewestIrVersion = 14;
inline constexpr int64_t kNewestOpset = 29;

// What op names call the default domain.
inline constexpr std::string_view kOnnxDomain = "onnx";
// The attribute that holds the version of a node's domain.
inline constexpr std::string_view kOpsetAttr = "opset";

// Versions by domain.
using Opsets = std::map<std::string, int64_t, std::less<>>;

// `domain.type`, or `domain.type:overload` for one of several functions of that name.
inline std::string OpName(std::string_view domain, std::string_view type,
                          std::string_view overload = "") {
  std::string name = std::string(domain).append(".").append(type);
  return overload.empty() ? name : name.append(":").append(overload);
}

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_OPSETS_H_
