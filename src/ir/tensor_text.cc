#include "ir/tensor_text.h"

#include <cmath>
#include <vector>

#include "absl/strings/escaping.h"
#include "fmt/format.h"
#include "support/strings.h"

namespace expander {
namespace {

std::string ElementText(const Tensor& tensor, int64_t i) {
  if (IsFloat(tensor.dtype())) return FloatText(tensor.GetDouble(i), tensor.dtype());
  if (tensor.dtype() == DType::kBool) return tensor.GetInt(i) != 0 ? "true" : "false";
  if (IsUnsigned(tensor.dtype())) return Text(static_cast<uint64_t>(tensor.GetInt(i)));
  return Text(tensor.GetInt(i));
}

// False for a NaN with a payload, which has no spelling.
bool HasPlainElements(const Tensor& tensor) {
  if (!IsFloat(tensor.dtype())) return true;
  std::vector<double> values;
  for (const double value : tensor.ToDoubles()) {
    values.push_back(std::isnan(value) ? std::copysign(NAN, value) : value);
  }
  return Tensor::FromDoubles(tensor.dtype(), tensor.shape(), values) == tensor;
}

}  // namespace

std::string FloatText(double value, DType dtype) {
  const std::string text = dtype == DType::kF64 ? fmt::format("{}", value)
                                                : fmt::format("{}", static_cast<float>(value));
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string TensorText(const Tensor& tensor) {
  if (tensor.size() > kMaxListedElements || !HasPlainElements(tensor)) {
    const auto* bytes = reinterpret_cast<const char*>(tensor.data());
    return Text(tensor.type(), '"', absl::Base64Escape({bytes, tensor.byte_size()}), '"');
  }
  std::vector<std::string> elements;
  for (int64_t i = 0; i < tensor.size(); ++i) elements.push_back(ElementText(tensor, i));
  return Text(tensor.type(), "(", Join(elements), ")");
}

}  // namespace expander
