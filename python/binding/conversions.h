// The library's values as Python's, and back. What does not fit throws `Error`.
#ifndef EXPANDER_PYTHON_BINDING_CONVERSIONS_H_
#define EXPANDER_PYTHON_BINDING_CONVERSIONS_H_

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <vector>

#include "expander/graph.h"

namespace expander::python {

namespace nb = nanobind;

// Defines `Size`, a symbolic size. One that is a number is an int.
void BindSizes(nb::module_& module);

// Names in a model need not be UTF-8.
nb::str StringOf(std::string_view text);
std::string TypeNameOf(nb::handle value);
// A path in the file system's own encoding.
inline std::string PathOf(const nb::bytes& path) { return {path.c_str(), path.size()}; }

// These share the bytes, unless an array is not row-major.
Tensor TensorOf(nb::handle array);
nb::object ArrayOf(const Tensor& tensor, bool writable);
Tensor CopyOf(const Tensor& tensor);
std::vector<Tensor> TensorsOf(const nb::list& arrays);
// Each is the caller's alone, to write to.
nb::list OwnArraysOf(const std::vector<Tensor>& outputs, bool copy_all);

// Its name, dtype and shape.
nb::tuple TupleOf(const ValueInfo& value);

// A dtype is its name, and a tensor a read-only array.
Attr AttrOf(nb::handle value);
nb::object ObjectOf(const Attr& attr);
Attrs AttrsOf(const nb::dict& entries);
nb::dict DictOf(const Attrs& attrs);

}  // namespace expander::python

#endif  // EXPANDER_PYTHON_BINDING_CONVERSIONS_H_
