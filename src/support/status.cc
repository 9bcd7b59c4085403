#include "support/status.h"

#include <exception>
#include <new>

namespace expander {

void RethrowWithin(std::string_view place) {
  try {
    throw;
  } catch (const Unsupported& error) {
    throw Unsupported(Text(place, ": ", error.what()));
  } catch (const Error& error) {
    Fail(place, ": ", error.what());
  }
}

absl::Status CurrentExceptionStatus() {
  try {
    throw;
  } catch (const Unsupported& error) {
    return absl::UnimplementedError(error.what());
  } catch (const Error& error) {
    return absl::InvalidArgumentError(error.what());
  } catch (const OutOfMemory& error) {
    return absl::ResourceExhaustedError(error.what());
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  } catch (...) {
    return absl::InternalError("an exception of unknown type was thrown");
  }
}

void ThrowUnlessOk(const absl::Status& status) {
  if (status.ok()) return;
  const std::string message(status.message());
  if (absl::IsUnimplemented(status)) throw Unsupported(message);
  if (absl::IsResourceExhausted(status)) throw OutOfMemory(message);
  throw Error(message);
}

}  // namespace expander
