#include "errors.h"

#include <exception>
#include <stdexcept>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "conversions.h"
#include "expander/error.h"

namespace expander::python {
namespace {

// The attribute in which a Python exception keeps the C++ one that it stands for.
constexpr const char* kOriginal = "_original";

nb::handle error_type;

// What Python code last raised under the library's present entry point.
struct Raised {
  nb::object exception;
  std::string message;
};
thread_local Raised* last_raised = nullptr;

void Translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised = error_type(StringOf(error.what()));
    if (last_raised != nullptr) {
      raised.attr(kOriginal) = nb::capsule(new std::exception_ptr(thrown), [](void* held) noexcept {
        delete static_cast<std::exception_ptr*>(held);
      });
    }
    PyErr_SetObject(error_type.ptr(), raised.ptr());
  }
}

[[noreturn]] void Raise(nb::handle exception) {
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

// Such as KeyboardInterrupt.
bool EndsEverything(nb::handle exception) { return !nb::isinstance(exception, PyExc_Exception); }

}  // namespace

void BindErrors(nb::module_& module) {
  error_type = PyErr_NewExceptionWithDoc(
      "expander.Error", "A model, a target or an input that cannot be used.", nullptr, nullptr);
  error_type.attr("obstacles") = nb::tuple();
  module.attr("Error") = error_type;
  nb::register_exception_translator(Translate);
}

void CallLibrary(absl::FunctionRef<absl::Status()> entry_point) {
  Raised raised;
  const absl::Status status = [&] {
    const nb::gil_scoped_release unlocked;
    const absl::Cleanup restore = [outer = std::exchange(last_raised, &raised)] {
      last_raised = outer;
    };
    return entry_point();
  }();
  if (raised.exception && EndsEverything(raised.exception)) Raise(raised.exception);
  if (status.ok()) return;
  const std::string message(status.message());
  const nb::handle type = absl::IsResourceExhausted(status) ? PyExc_MemoryError : error_type;
  const nb::object error = type(StringOf(message));
  if (raised.exception && message.find(raised.message) != std::string::npos) {
    error.attr("__cause__") = raised.exception;
  }
  Raise(error);
}

void CallPython(absl::FunctionRef<void()> code) {
  const nb::gil_scoped_acquire locked;
  try {
    code();
  } catch (const nb::python_error& error) {
    const nb::handle exception = error.value();
    if (nb::hasattr(exception, kOriginal) && error.matches(error_type)) {
      const auto original = nb::cast<nb::capsule>(exception.attr(kOriginal));
      std::rethrow_exception(*static_cast<std::exception_ptr*>(original.data()));
    }
    std::string message = nb::str(exception).c_str();
    if (!error.matches(error_type)) message = Text(TypeNameOf(exception), ": ", message);
    if (last_raised != nullptr) *last_raised = {nb::borrow(exception), message};
    // The search goes on to another way after an `Error`, and ends at any other exception.
    if (EndsEverything(exception)) throw std::runtime_error(message);
    throw Error(message);
  }
}

}  // namespace expander::python
