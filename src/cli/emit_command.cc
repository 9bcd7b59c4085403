#include <deque>
#include <filesystem>

#include "cli/command.h"
#include "cli/file_formats.h"
#include "cli/flags.h"
#include "fmt/core.h"
#include "support/file_writing.h"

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
    std::deque<Draft> drafts;
    for (const auto& [name, contents] : files) {
      drafts.emplace_back(std::filesystem::path(folder_) / name).Write(contents);
    }
    for (Draft& draft : drafts) draft.Commit();
    for (const Draft& draft : drafts) fmt::print("{}\n", draft.destination());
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
