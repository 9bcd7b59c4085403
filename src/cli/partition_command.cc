#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/expansion_check.h"
#include "cli/file_formats.h"
#include "cli/json_reports.h"
#include "cli/statistics.h"
#include "cli/target_flags.h"
#include "expander/onnx.h"
#include "expander/partition.h"
#include "fmt/format.h"
#include "support/file_writing.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

// A runtime of the kind that the model was made for: it has the ops of every domain.
Target Host() {
  return {.name = "the host", .is_legal = PurePredicate{[](const Call& call) {
                                return call.op.find('.') != std::string::npos;
                              }}};
}

class PartitionCommand : public Command {
 public:
  void Declare(Options& options) override {
    model_.Declare(options);
    target_.Declare(options, TargetFlags::Presence::kRequired);
    options.insert(
        options.end(),
        {{"-o,--output-dir", "DIR", &folder_, "Where the models and chain.json go", true},
         {"--min-nodes", "N", &min_nodes_,
          "Leave smaller pieces on the host, unless they hold a product (default: 5)"},
         {"--check", "", &check_, "Run the source and the chained pieces, and compare them"},
         InputOption(inputs_, "Tensors for --check; the other inputs are random")});
  }

  std::string Examples() const override {
    return "  expander partition model.onnx --target qnn --dim batch=1 --check -o pieces";
  }

  bool Run() override {
    if (!inputs_.empty() && !check_) throw UsageError("--input is for --check, which is not given");
    const Model model = model_.Load();
    const Target target = target_.Load();
    PartitionOptions options{target_.OptionsFor(model), static_cast<size_t>(min_nodes_),
                             ExpandToOnnx};
    Findings findings;
    findings.Listen(options);
    const std::vector<Piece> pieces = model.Must(Partition(model.graph, target, Host(), options));
    for (const Obstacle& obstacle : findings.obstacles) {
      fmt::print(stderr, "on the host: {}\n", SummaryText(obstacle));
    }
    if (check_) {
      std::vector<const Graph*> chain;
      chain.reserve(pieces.size());
      for (const Piece& piece : pieces) chain.push_back(&piece.graph);
      CheckExpansion(model, chain, inputs_);
    }

    MakeFolder(folder_);
    const std::filesystem::path folder = folder_;
    std::vector<std::string> files;
    for (const Piece& piece : pieces) {
      files.push_back(Text(files.size(), piece.on_device ? "_device.onnx" : "_host.onnx"));
      std::error_code no_such_file;
      Require(!std::filesystem::equivalent(folder / files.back(), model.path, no_such_file),
              model.path, ": a piece would take its place; choose another folder");
    }
    // If a write fails, no old description may be left to vouch for a mix of old and new pieces.
    Draft chain(folder / "chain.json");
    chain.Write(ChainJson(model, target, pieces, files, findings));
    for (size_t i = 0; i < pieces.size(); ++i) {
      ThrowUnlessOk(SaveOnnx(pieces[i].graph, folder / files[i]));
      if (i == 0) std::filesystem::remove(chain.destination());
      fmt::print("{}: {} nodes\n", (folder / files[i]).string(), SizeOf(pieces[i].graph).nodes);
    }
    chain.Commit();
    fmt::print("{}\n", chain.destination());
    return true;
  }

 private:
  ModelFlags model_;
  TargetFlags target_;
  std::string folder_;
  int64_t min_nodes_ = static_cast<int64_t>(PartitionOptions().min_nodes);
  std::vector<std::string> inputs_;
  bool check_ = false;
};

const bool kPartitionRegistered = RegisterCommand<PartitionCommand>(
    "partition", "Cut a model into pieces for a device and for its host");

}  // namespace
}  // namespace expander::cli
