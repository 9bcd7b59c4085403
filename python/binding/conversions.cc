#include "conversions.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "expander/error.h"

namespace expander::python {
namespace {

using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Code = nb::dlpack::dtype_code;

// What needs NumPy's own functions.
nb::object Helper(const char* name) { return nb::module_::import_("expander._arrays").attr(name); }

// That of NumPy's buffers. A dtype that they lack travels as unsigned integers of its size.
nb::dlpack::dtype CarrierOf(DType dtype) {
  const bool carried = IsStorageOnly(dtype) || dtype == DType::kBF16;
  Code code = IsFloat(dtype) ? Code::Float : Code::Int;
  if (carried || IsUnsigned(dtype)) code = Code::UInt;
  if (dtype == DType::kBool) code = Code::Bool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * ByteSize(dtype)), 1};
}

std::optional<DType> DTypeOf(const Array& array) {
  if (array.dtype() == nb::dlpack::dtype{static_cast<uint8_t>(Code::Bfloat), 16, 1}) {
    return DType::kBF16;
  }
  for (auto id = static_cast<int>(DType::kF32); id < static_cast<int>(DType::kBF16); ++id) {
    const auto dtype = static_cast<DType>(id);
    if (IsNumeric(dtype) && CarrierOf(dtype) == array.dtype()) return dtype;
  }
  return {};
}

Tensor Borrowing(Array array, DType dtype) {
  const auto owner = std::make_shared<const Array>(std::move(array));
  return {dtype, {owner->shape_ptr(), owner->shape_ptr() + owner->ndim()}, owner->data(), owner};
}

bool IsNumber(nb::handle value, const char* kind) {
  return nb::isinstance(value, nb::module_::import_("numbers").attr(kind));
}

int64_t IntOf(nb::handle value) {
  int64_t number = 0;
  if (!nb::try_cast(value, number)) Fail("the integer ", nb::str(value).c_str(), " is not an i64");
  return number;
}

void BindArithmetic(nb::class_<SymInt>& size, const std::string& name,
                    SymInt (*op)(const SymInt&, const SymInt&)) {
  for (const bool reflected : {false, true}) {
    size.def(Text(reflected ? "__r" : "__", name, "__").c_str(),
             [op, reflected](const SymInt& self, nb::handle other) {
               if (!nb::isinstance<SymInt>(other) && !IsNumber(other, "Integral")) {
                 return nb::borrow(Py_NotImplemented);
               }
               const auto operand = AttrOf(other).as<SymInt>();
               return ObjectOf(reflected ? op(operand, self) : op(self, operand));
             });
  }
}

// The name of a symbol, or an operator and its operands.
nb::tuple TreeOf(const SymInt& size) {
  constexpr std::array kKinds = {"constant", "symbol", "+", "*", "//", "%", "min", "max", "bcast"};
  const bool is_symbol = size.kind() == SymInt::Kind::kSymbol;
  return nb::make_tuple(kKinds.at(static_cast<size_t>(size.kind())),
                        ObjectOf(is_symbol ? Attr(size.name()) : Attr(size.operands())));
}

}  // namespace

void BindSizes(nb::module_& module) {
  nb::class_<SymInt> size(module, "Size", "A size that is known only when the graph runs.");
  size.def("__repr__", [](const SymInt& self) { return StringOf(self.ToString()); })
      .def("__hash__", &SymInt::Hash)
      .def(
          "__eq__", [](const SymInt& a, const SymInt& b) { return a == b; }, nb::is_operator())
      .def("__neg__", [](const SymInt& self) { return -self; })
      .def_prop_ro("_tree", TreeOf);
  BindArithmetic(size, "add", operator+);
  BindArithmetic(size, "sub", operator-);
  BindArithmetic(size, "mul", operator*);
  BindArithmetic(size, "floordiv", FloorDiv);
  BindArithmetic(size, "mod", Mod);
  module.def("symbol", SymInt::Symbol);
  for (const auto& [name, op] : {std::pair("smaller", &Min), std::pair("larger", &Max)}) {
    module.def(name, [choose = op](nb::handle a, nb::handle b) {
      return ObjectOf(choose(AttrOf(a).as<SymInt>(), AttrOf(b).as<SymInt>()));
    });
  }
}

nb::str StringOf(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

std::string TypeNameOf(nb::handle value) {
  return nb::cast<std::string>(value.type().attr("__name__"));
}

Tensor TensorOf(nb::handle array) {
  if (Array view; nb::try_cast(array, view, /*convert=*/false) && view.is_valid()) {
    if (const std::optional<DType> dtype = DTypeOf(view)) return Borrowing(std::move(view), *dtype);
  }
  const nb::object pair = Helper("to_carrier")(array);
  return Borrowing(nb::cast<Array>(pair[0]), AttrOf(pair[1]).as<DType>());
}

nb::object ArrayOf(const Tensor& tensor, bool writable) {
  auto* held = new Tensor(tensor);
  const nb::capsule owner(held, [](void* done) noexcept { delete static_cast<Tensor*>(done); });
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::dlpack::dtype carrier = CarrierOf(tensor.dtype());
  nb::object array = nb::ndarray<nb::numpy>(held->mutable_data(), shape.size(), shape.data(), owner,
                                            nullptr, carrier)
                         .cast();
  if (!writable) array.attr("flags").attr("writeable") = false;
  if (tensor.dtype() < DType::kBF16) return array;
  return Helper("from_carrier")(array, Text(tensor.dtype()));
}

Attr AttrOf(nb::handle value) {
  if (value.is_none()) return {};
  if (nb::isinstance<nb::bool_>(value)) return value.is(Py_True);
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (nb::isinstance<SymInt>(value)) return nb::cast<SymInt>(value);
  if (nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value)) {
    std::vector<Attr> items;
    for (const nb::handle item : value) items.push_back(AttrOf(item));
    return items;
  }
  if (IsNumber(value, "Integral")) return IntOf(value);
  if (IsNumber(value, "Real")) return nb::cast<double>(value);
  Require(nb::hasattr(value, "dtype"),
          "expected a number, a size, a string, an array or a list of them, but found ",
          TypeNameOf(value));
  // The graph outlives the call, and the array may change.
  return CopyOf(TensorOf(value));
}

nb::object ObjectOf(const Attr& attr) {
  switch (attr.kind()) {
    case Attr::Kind::kNull:
      return nb::none();
    case Attr::Kind::kBool:
      return nb::bool_(attr.as<bool>());
    case Attr::Kind::kInt: {
      const auto size = attr.as<SymInt>();
      return size.is_constant() ? nb::cast(size.constant()) : nb::cast(size, nb::rv_policy::copy);
    }
    case Attr::Kind::kFloat:
      return nb::float_(attr.as<double>());
    case Attr::Kind::kString:
      return StringOf(attr.as<std::string>());
    case Attr::Kind::kDType:
      return StringOf(NameOf(attr.as<DType>()));
    case Attr::Kind::kTensor:
      return ArrayOf(attr.as<Tensor>(), /*writable=*/false);
    case Attr::Kind::kList: {
      nb::list items;
      for (const Attr& item : attr.as<std::vector<Attr>>()) items.append(ObjectOf(item));
      return items;
    }
    case Attr::Kind::kRegion:
      break;
  }
  Fail("an op with a sub-graph cannot be expanded in Python");
}

Attrs AttrsOf(const nb::dict& entries) {
  Attrs attrs;
  for (const auto [name, value] : entries) attrs[nb::cast<std::string>(name)] = AttrOf(value);
  return attrs;
}

nb::dict DictOf(const Attrs& attrs) {
  nb::dict entries;
  for (const auto& [name, attr] : attrs) entries[StringOf(name)] = ObjectOf(attr);
  return entries;
}

Tensor CopyOf(const Tensor& tensor) {
  Tensor copy = Tensor::Uninitialized(tensor.dtype(), tensor.shape());
  std::copy_n(tensor.data(), tensor.byte_size(), copy.mutable_data());
  return copy;
}

std::vector<Tensor> TensorsOf(const nb::list& arrays) {
  std::vector<Tensor> tensors;
  for (const nb::handle array : arrays) tensors.push_back(TensorOf(array));
  return tensors;
}

nb::list OwnArraysOf(const std::vector<Tensor>& outputs, bool copy_all) {
  nb::list arrays;
  std::set<const std::byte*> given;
  for (const Tensor& output : outputs) {
    const bool shared = !given.insert(output.data()).second || copy_all;
    arrays.append(ArrayOf(shared ? CopyOf(output) : output, /*writable=*/true));
  }
  return arrays;
}

nb::tuple TupleOf(const ValueInfo& value) {
  const TensorType& type = value.type;
  return nb::make_tuple(StringOf(value.name), ObjectOf(type.dtype),
                        type.shape ? nb::tuple(ObjectOf(*type.shape)) : nb::object(nb::none()));
}

}  // namespace expander::python
