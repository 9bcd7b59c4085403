#include "support/status.h"

#include <exception>
#include <new>

namespace expander {

absl::Status CurrentExceptionStatus() {
  try {
    throw;
  } catch (const Unsupported& error) {
    return absl::UnimplementedError(error.what());
  } catch (const Error& error) {
    return absl::InvalidArgumentError(error.what());
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  } catch (...) {
    return absl::InternalError("an exception of unknown type was thrown");
  }
}

void ThrowUnlessOk(const absl::Status& status) {
  if (absl::IsUnimplemented(status)) throw Unsupported(std::string(status.message()));
  if (!status.ok()) throw Error(std::string(status.message()));
}

}  // namespace expander
