#include "torch/complex.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "support/status.h"
#include "torch/op_names.h"

namespace expander::torch_io {
namespace {

// An axis that counts from the end has one more behind it.
Attr PastThePair(const Attr& axes) {
  if (axes.kind() != Attr::Kind::kList) return axes.as<SymInt>() - IsLess(axes.as<SymInt>(), 0);
  auto list = axes.as<std::vector<Attr>>();
  for (Attr& axis : list) axis = PastThePair(axis);
  return list;
}

void Append(Operation& call, std::string_view name, const Attr& item) {
  const auto found = call.attrs.find(name);
  if (found == call.attrs.end()) return;
  auto list = found->second.as<std::vector<Attr>>();
  list.push_back(item);
  found->second = list;
}

// For the ops that treat both parts of complex operands alike. False for any other.
bool RestateLinear(Operation& call) {
  const std::string_view name = AtenNameOf(call.op);
  const bool names_axes = call.attrs.contains("dim") && call.attrs["dim"] != Attr(ShapeVector());
  if (!IsOneOf(name, {"_to_copy",     "_unsafe_view",    "alias",      "cat",
                      "chunk",        "clone",           "contiguous", "copy",
                      "detach",       "expand",          "expand_as",  "flatten",
                      "index_select", "lift_fresh_copy", "narrow",     "neg",
                      "permute",      "repeat",          "reshape",    "resolve_conj",
                      "select",       "slice",           "split",      "split_with_sizes",
                      "stack",        "sym_size",        "to",         "transpose",
                      "type_as",      "unbind",          "unflatten",  "unsqueeze",
                      "view",         "view_as",         "zeros_like"}) &&
      !(IsOneOf(name, {"mean", "squeeze", "sum"}) && names_axes)) {
    return false;
  }
  if (name == "flatten") call.attrs.try_emplace("end_dim", -1);
  for (const char* axes : {"dim", "dim0", "dim1", "dims", "start_dim", "end_dim"}) {
    if (call.attrs.contains(axes)) call.attrs[axes] = PastThePair(call.attrs[axes]);
  }
  Append(call, "size", 2);
  Append(call, "shape", 2);
  Append(call, "repeats", 1);
  Append(call, "dims", -1);
  return call.op != "aten.view.dtype";
}

class PairRewriter {
 public:
  PairRewriter(GraphWriter& writer, Operation& call, const std::vector<bool>& is_complex)
      : writer_(writer), call_(call), name_(AtenNameOf(call.op)), is_complex_(is_complex) {}

  bool Rewrite(bool gives_complex) {
    // Their bodies are written for pairs.
    if (IsOneOf(name_, {"complex", "polar", "_fft_r2c", "_fft_c2r"}) ||
        name_.starts_with("fft_rfft"))
      return true;
    if (name_ == "zeros") Append(call_, "size", 2);
    if (call_.operands.empty() || name_ == "zeros") return name_ == "zeros";
    if (name_ == "stft") return !is_complex_.front();
    if (name_ == "view_as_real" || name_ == "view_as_complex") return Become("aten.alias.default");
    if (name_.starts_with("fft_")) return MakeComplex(0);
    if (IsOneOf(name_, {"add", "sub", "mul", "div"})) return RewriteArithmetic();
    if (!is_complex_.front()) return false;
    if (name_ == "index") return true;
    if (name_ == "abs") return Become("ComplexAbs");
    if (name_ == "real" || name_ == "imag")
      return Become("aten.select.int", {{"dim", -1}, {"index", name_ == "imag" ? 1 : 0}});
    if (name_ == "angle") return Become("aten.atan2.default", {}, {Part(1), Part(0)});
    if (IsOneOf(name_, {"conj", "_conj", "conj_physical"})) {
      return Become("aten.complex.default", {}, {Part(0), writer_.Apply("Neg", {Part(1)})});
    }
    const bool joins_real = IsOneOf(name_, {"cat", "stack", "copy", "view_as", "expand_as"}) &&
                            std::count(is_complex_.begin(),
                                       is_complex_.begin() + std::ssize(call_.operands), false) > 0;
    return (gives_complex || name_ == "sym_size") && !joins_real && RestateLinear(call_);
  }

 private:
  bool Become(const char* op, Attrs attrs = {}, ValueIds operands = {}) {
    if (operands.empty()) operands = call_.operands;
    call_ = {.op = op, .operands = std::move(operands), .attrs = std::move(attrs)};
    return true;
  }

  ValueId Part(int64_t i) {
    return writer_.Apply("aten.select.int", {call_.operands.front()}, {{"dim", -1}, {"index", i}});
  }

  bool MakeComplex(size_t i) {
    if (is_complex_[i]) return true;
    const ValueId column =
        writer_.Apply("aten.unsqueeze.default", {call_.operands[i]}, {{"dim", -1}});
    call_.operands[i] =
        writer_.Apply("aten.constant_pad_nd.default", {column}, {{"pad", ShapeVector{0, 1}}});
    return true;
  }

  // A real factor or divisor scales both parts.
  bool RewriteArithmetic() {
    const bool by_number = call_.attrs.contains("other");
    if (!by_number && call_.operands.size() < 2) return false;
    if (name_ == "add" || name_ == "sub") return !by_number && MakeComplex(0) && MakeComplex(1);
    if (by_number) return true;
    if (is_complex_[1] && (is_complex_[0] || name_ == "div"))
      return MakeComplex(0) && Become(name_ == "div" ? "ComplexDiv" : "ComplexMul");
    ValueId& real = call_.operands[is_complex_[0] ? 1 : 0];
    real = writer_.Apply("aten.unsqueeze.default", {real}, {{"dim", -1}});
    return true;
  }

  GraphWriter& writer_;
  Operation& call_;
  const std::string name_;
  const std::vector<bool>& is_complex_;
};

}  // namespace

void RestateOnPairs(GraphWriter& writer, Operation& call, const std::vector<bool>& is_complex,
                    bool gives_complex) {
  if (!PairRewriter(writer, call, is_complex).Rewrite(gives_complex))
    throw Unsupported("the op is not supported on complex numbers");
}

}  // namespace expander::torch_io
