// `TypeProto` to `TensorType` and back.
#ifndef EXPANDER_ONNX_TYPE_PROTO_H_
#define EXPANDER_ONNX_TYPE_PROTO_H_

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>

#include "expander/types.h"
#include "onnx/wire.h"

namespace expander::onnx_io {

// Throws `Error` for an id that the library does not know.
DType DTypeWithId(int64_t id);

// Gives each unnamed dimension of a model its own symbol, and so each repeat of a name such as
// "None" that only says "not known". A type that is not a tensor becomes opaque, with a spelling
// such as "sequence(f32[n, 3])" or "map(i64, f32[])".
class TypeReader {
 public:
  TensorType Read(const pb::TypeProto& proto);

 private:
  template <typename TensorProto>
  TensorType ReadTensor(const TensorProto& proto);

  bool IsUnnamed(const std::string& dim_param);

  size_t unnamed_sizes_ = 0;
  std::set<std::string> placeholders_seen_;
};

pb::TypeProto ToProto(const TensorType& type);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_TYPE_PROTO_H_
