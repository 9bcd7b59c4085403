// Expanders written in Python: the builder, its nodes, and the registration of a body.
#ifndef EXPANDER_PYTHON_BINDING_BUILDER_H_
#define EXPANDER_PYTHON_BINDING_BUILDER_H_

#include <nanobind/nanobind.h>

namespace expander::python {

void BindBuilder(nanobind::module_& module);

}  // namespace expander::python

#endif  // EXPANDER_PYTHON_BINDING_BUILDER_H_
