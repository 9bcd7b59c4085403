// The devices on which a backend can run.
#ifndef EXPANDER_DEVICES_H_
#define EXPANDER_DEVICES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "expander/runtime.h"

namespace expander {

struct DeviceInfo {
  std::string name;
  // Its kind, limits and features, for people to read.
  std::string description;
};

// The best first; `CompileOptions::device` takes an index into these. Where a backend has no
// device, the status says why.
absl::StatusOr<std::vector<DeviceInfo>> ListDevices(Backend backend);

}  // namespace expander

#endif  // EXPANDER_DEVICES_H_
