#include "cli/command.h"
#include "expander/devices.h"
#include "fmt/format.h"
#include "support/status.h"

namespace expander::cli {
namespace {

class DevicesCommand : public Command {
 public:
  void Declare(Options& /*options*/) override {}

  std::string Examples() const override {
    return "  expander devices\n"
           "  expander bench model.onnx --backend vulkan --device 1";
  }

  bool Run() override {
    for (const std::string_view backend : kBackendNames) {
      const Backend chosen = ValueOrThrow(BackendNamed(backend));
      if (chosen == Backend::kInterp) continue;
      const auto devices = ListDevices(chosen);
      if (!devices.ok()) {
        fmt::print("{:<7}none: {}\n", backend, std::string(devices.status().message()));
        continue;
      }
      size_t index = 0;
      for (const auto& [name, description] : *devices) {
        fmt::print("{:<7}{}: {}\n", backend, index++, name);
        if (!description.empty()) fmt::print("{:<10}{}\n", "", description);
      }
    }
    return true;
  }
};

const bool kDevicesRegistered =
    RegisterCommand<DevicesCommand>("devices", "List the devices of each backend");

}  // namespace
}  // namespace expander::cli
