// Errors on their way between the library and Python, in both directions.
#ifndef EXPANDER_PYTHON_BINDING_ERRORS_H_
#define EXPANDER_PYTHON_BINDING_ERRORS_H_

#include <nanobind/nanobind.h>

#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace expander::python {

namespace nb = nanobind;

// Defines `Error` in the module, and raises the library's exceptions as it.
void BindErrors(nb::module_& module);

// Runs an entry point of the library without the GIL, and raises what it reports.
void CallLibrary(absl::FunctionRef<absl::Status()> entry_point);

template <typename EntryPoint>
auto ValueFromLibrary(const EntryPoint& entry_point) {
  decltype(entry_point()) result;
  CallLibrary([&] { return (result = entry_point()).status(); });
  return *std::move(result);
}

// Runs Python code for the library, and throws what it raises as the library expects it. An
// exception of the library's own that has passed through that code is thrown again as it was.
void CallPython(absl::FunctionRef<void()> code);

}  // namespace expander::python

#endif  // EXPANDER_PYTHON_BINDING_ERRORS_H_
