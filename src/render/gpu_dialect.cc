#include "render/gpu_dialect.h"

#include <algorithm>
#include <cctype>
#include <utility>
#include <vector>

#include "llvm/ADT/STLExtras.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

bool Mentions(std::string_view text, std::string_view name) {
  for (size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
    const size_t end = at + name.size();
    const auto in_word = [&](size_t i) {
      return i < text.size() && (std::isalnum(text[i]) != 0 || text[i] == '_');
    };
    if (!in_word(at - 1) && !in_word(end)) return true;
  }
  return false;
}

}  // namespace

std::string GpuDialect::Type(const ExprType& type) {
  const DType dtype = type.is_index() ? index_dtype() : type.dtype;
  if (dtype == DType::kF64 && !features_.float64)
    throw Unsupported(Text("the device has no ", dtype, "; the cpu backend has"));
  used_.insert(dtype);
  return Dialect::Type(type);
}

std::string GpuDialect::Apply(const Operation& operation) {
  if (operation.op != MetaOp::Cast || operation.result != DType::kF16)
    return Dialect::Apply(operation);
  return Text("to_f16(", operation.operands[0], ")");
}

// Unsigned division takes fewer instructions.
std::string GpuDialect::ApplyToIndices(MetaOp op, const std::string& a, const std::string& b) {
  if (op != MetaOp::Div && op != MetaOp::Rem) return Dialect::ApplyToIndices(op, a, b);
  return Text("i32(u32(", a, ") ", SymbolOf(op), " u32(", b, "))");
}

std::string GpuDialect::Reinterpret(const Variable& array, const ExprType& type,
                                    const std::string& index) {
  return Text(Words(array, type), "[u32(", index, ") / ", type.bytes() / array.type.bytes(), "u]");
}

ArgumentSlots GpuDialect::SlotsFor(const Launch& launch) const {
  const ArgumentSlots slots = SlotsOf(launch, features_.push_constant_bytes);
  if (std::cmp_greater(slots.count, features_.max_buffers)) {
    throw Unsupported(Text("the kernel needs ", slots.count, " buffers, but the device binds only ",
                           features_.max_buffers));
  }
  return slots;
}

std::string GpuDialect::Call(const Operation& operation) {
  using enum MetaOp;
  const auto& [op, result, dtype, x, lanes, last_is_number] = operation;
  const auto call = [&](std::string_view name) {
    return Text(name, "(", Join(operation.operands), ")");
  };
  switch (op) {
    case Bitcast:
      return IsFloat(result) || IsFloat(dtype) ? FloatBitcast(result, dtype, x[0])
                                               : Convert(result, x[0]);
    case Maximum:
    case Minimum: {
      if (!IsFloat(dtype)) return call(op == Maximum ? "max" : "min");
      // The built-in functions drop a NaN.
      const std::string wins = Text(x[1], op == Maximum ? " > " : " < ", x[0]);
      return Text("(", last_is_number ? wins : Text("either(", wins, ", isnan(", x[1], "))"), " ? ",
                  x[1], " : ", x[0], ")");
    }
    case Abs:
      if (IsFloat(dtype)) return call("abs");
      return Text("(", x[0], " < 0 ? ", Apply({Neg, result, dtype, x}), " : ", x[0], ")");
    case Floor:
      return call("floor");
    case Round:
      return call("rint");
    case Sqrt:
      return call(dtype == DType::kF32 ? "square_root" : "sqrt");
    case Exp:
      return call("exp");
    case Fma:
      return call("fma");
    case IsNan:
      return call("isnan");
    case IsInf:
      return call("isinf");
    default:
      throw Unsupported(Text("GPU kernels have no ", MetaOpStr[op], " of ", dtype));
  }
}

std::string GpuDialect::DefinitionsFor(std::string body, std::span<const Definition> definitions) {
  std::vector<Definition> all = {
      {"either", "bool either(bool a, bool b) { return a || b; }"},
      {"report_fault",
       "#define report_fault(check, index) if (RAISE()) { fault[1] = check; "
       "fault[2] = u32(index); fault[3] = u32(index >> 32); }"},
      {"index_min", "#define index_min min"},
      {"index_max", "#define index_max max"},
      {"floor_div", "i32 floor_div(i32 a, i32 b) { return a < 0 ? ~(~a / b) : a / b; }"},
      {"floor_mod", "i32 floor_mod(i32 a, i32 b) { return a - floor_div(a, b) * b; }"}};
  const auto is_overridden = [&](const Definition& shared) {
    return std::ranges::count(definitions, shared.name, &Definition::name) > 0;
  };
  std::erase_if(all, is_overridden);
  all.insert(all.begin(), definitions.begin(), definitions.end());
  std::string text;
  std::set<std::string_view> defined;
  for (const Definition& definition : llvm::reverse(all)) {
    if (!Mentions(body, definition.name) || !defined.insert(definition.name).second) continue;
    text = Text(definition.text, "\n", text);
    body += Text("\n", definition.text);
  }
  return text;
}

}  // namespace expander
