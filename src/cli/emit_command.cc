#include <filesystem>

#include "cli/command.h"
#include "cli/file_formats.h"
#include "cli/flags.h"
#include "fmt/core.h"
#include "support/files.h"

namespace expander::cli {
namespace {

class EmitCommand : public Command {
 public:
  void Declare(Options& options) override {
    model_.Declare(options);
    options.push_back({"-o,--output-dir", "DIR", &folder_, "Where to write the files",
                       /*required=*/true});
    backend_.Declare(options);
  }

  std::string Examples() const override {
    return "  expander emit model.onnx -o kernels --backend vulkan\n"
           "  expander emit reduce.onnx -o kernels --const axes=axes.npy";
  }

  bool Run() override {
    const Model model = model_.Load();
    const auto files = model.Must(
        EmitKernels(model.graph, backend_.backend(), backend_.OptionsWith(model.bindings)));
    MakeFolder(folder_);
    for (const auto& [name, contents] : files) {
      const std::string path = std::filesystem::path(folder_) / name;
      WriteFileAtomically(path, contents);
      fmt::print("{}\n", path);
    }
    return true;
  }

 private:
  ModelFlags model_;
  BackendFlags backend_;
  std::string folder_;
};

const bool kEmitRegistered = RegisterCommand<EmitCommand>(
    "emit", "Write a model's kernel sources and their launch manifest");

}  // namespace
}  // namespace expander::cli
