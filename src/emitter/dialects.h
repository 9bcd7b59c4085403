// A dialect is a set of ops under one prefix. In one that has versions, each op carries its own.
#ifndef EXPANDER_EMITTER_DIALECTS_H_
#define EXPANDER_EMITTER_DIALECTS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "expander/emitter.h"
#include "ir/assumed_opset.h"

namespace expander {

// Any op may have this attribute, whatever its signature. A graph's metadata may have it too.
inline constexpr std::string_view kVersionAttr = "opset";

// Empty for a meta-op or a composite.
inline std::string_view DialectOf(std::string_view op) {
  const size_t dot = op.find('.');
  return op.substr(0, dot == std::string_view::npos ? 0 : dot);
}

// The version in which each dialect is written, and read where an op names none.
class Dialects {
 public:
  // Those of a graph with this metadata. An `onnx_opset` other than 0 overrides the graph's.
  static Dialects Of(const Attrs& metadata, int64_t onnx_opset = 0) {
    Dialects dialects;
    const auto named = metadata.find(kVersionAttr);
    if (onnx_opset == 0 && named != metadata.end()) onnx_opset = named->second.as<int64_t>();
    if (onnx_opset != 0) dialects.rows_.front().version = onnx_opset;
    return dialects;
  }

  // 0 for a dialect that has no versions.
  int64_t VersionOf(std::string_view dialect) const {
    for (const Row& row : rows_) {
      if (row.dialect == dialect) return row.version;
    }
    return 0;
  }

  // Gives an op that names no version that of its dialect.
  void AddVersion(Call& call) const {
    if (const int64_t version = VersionOf(DialectOf(call.op))) {
      call.attrs.try_emplace(std::string(kVersionAttr), version);
    }
  }

 private:
  struct Row {
    std::string_view dialect;
    int64_t version;
  };

  std::array<Row, 1> rows_ = {{{"onnx", kAssumedOnnxOpset}}};
};

}  // namespace expander

#endif  // EXPANDER_EMITTER_DIALECTS_H_
