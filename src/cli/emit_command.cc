#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <string>
#include <string_view>

#include "cli/command.h"
#include "cli/file_formats.h"
#include "cli/flags.h"
#include "fmt/format.h"
#include "support/file_writing.h"

namespace expander::cli {
namespace {

// By `IrLevel`.
constexpr auto kLevels = std::to_array<std::string_view>({"fused", "kernels", "loops", "source"});

class EmitCommand : public Command {
 public:
  void Declare(Options& options) override {
    model_.Declare(options);
    options.push_back({"-o,--output-dir", "DIR", &folder_, "Where to write the files"});
    options.push_back({.names = "--print",
                       .value = &level_,
                       .help = "Print one step of the way to the kernels",
                       .choices = std::vector<std::string>(kLevels.begin(), kLevels.end())});
    backend_.Declare(options);
    backend_.DeclareLimits(options);
  }

  std::string Examples() const override {
    return "  expander emit model.onnx -o kernels --backend vulkan\n"
           "  expander emit reduce.onnx -o kernels --const axes=axes.npy\n"
           "  expander emit model.onnx --print loops";
  }

  bool Run() override {
    if (folder_.empty() && level_.empty()) throw UsageError("--output-dir or --print is required");
    const Model model = model_.Load();
    const CompileOptions options = backend_.OptionsWith(model.bindings);
    if (!level_.empty()) {
      const auto level = static_cast<IrLevel>(std::ranges::find(kLevels, level_) - kLevels.begin());
      fmt::print("{}", model.Must(PrintKernels(model.graph, backend_.backend(), level, options)));
    }
    if (folder_.empty()) return true;
    const auto files = model.Must(EmitKernels(model.graph, backend_.backend(), options));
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
  std::string level_;
};

const bool kEmitRegistered = RegisterCommand<EmitCommand>(
    "emit", "Write a model's kernel sources and their launch manifest");

}  // namespace
}  // namespace expander::cli
