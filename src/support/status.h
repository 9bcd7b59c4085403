// The boundary between exceptions, used inside the library, and the statuses that it returns.
#ifndef EXPANDER_SUPPORT_STATUS_H_
#define EXPANDER_SUPPORT_STATUS_H_

#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "expander/error.h"

namespace expander {

// The input is valid, but cannot be handled. Its status is `kUnimplemented`.
class Unsupported : public Error {
 public:
  using Error::Error;
};

// Says what the memory was for. It is no `Error`, since no other way to write an op can cure it.
class OutOfMemory : public std::bad_alloc {
 public:
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing): the member only holds the text.
  explicit OutOfMemory(const std::string& message) : message_(message) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  // Unlike a string, it is copied without allocating.
  std::runtime_error message_;
};

// Throws the `Error` being handled again, with `place` before its message.
[[noreturn]] void RethrowWithin(std::string_view place);

// The exception being handled, as a status.
absl::Status CurrentExceptionStatus();

// Runs `work`, and returns its result or whatever it threw.
template <typename Work>
auto Catching(Work&& work) {
  using Result = std::invoke_result_t<Work>;
  using Wrapped = std::conditional_t<std::is_void_v<Result>, absl::Status, absl::StatusOr<Result>>;
  try {
    if constexpr (std::is_void_v<Result>) {
      work();
      return Wrapped();
    } else {
      return Wrapped(work());
    }
  } catch (...) {
    return Wrapped(CurrentExceptionStatus());
  }
}

void ThrowUnlessOk(const absl::Status& status);

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  ThrowUnlessOk(result.status());
  return *std::move(result);
}

}  // namespace expander

#endif  // EXPANDER_SUPPORT_STATUS_H_
