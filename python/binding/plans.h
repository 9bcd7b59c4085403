// `<expander/plan.h>`, for Python.
#ifndef EXPANDER_PYTHON_BINDING_PLANS_H_
#define EXPANDER_PYTHON_BINDING_PLANS_H_

#include <nanobind/nanobind.h>

namespace expander::python {

// `CompileOptions` must be bound already.
void BindPlans(nanobind::module_& module);

}  // namespace expander::python

#endif  // EXPANDER_PYTHON_BINDING_PLANS_H_
