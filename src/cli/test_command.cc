#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/str_split.h"
#include "cli/command.h"
#include "cli/comparison.h"
#include "cli/file_formats.h"
#include "cli/flags.h"
#include "cli/given_defaults.h"
#include "cli/inputs.h"
#include "fmt/format.h"
#include "nlohmann/json.hpp"
#include "support/files.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> FindFile(const fs::path& stem,
                                 std::initializer_list<const char*> extensions) {
  for (const char* extension : extensions) {
    fs::path path = stem.string() + extension;
    if (fs::exists(fs::symlink_status(path))) return path;
  }
  return std::nullopt;
}

std::optional<fs::path> ModelIn(const fs::path& folder) {
  return FindFile(folder / "model", {".onnx", ".pt2", ".xir", ".xplan"});
}

std::set<fs::path> Subfolders(const fs::path& folder, std::string_view prefix = "") {
  std::set<fs::path> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory() && entry.path().filename().string().starts_with(prefix)) {
      folders.insert(entry.path());
    }
  }
  return folders;
}

std::set<fs::path> DataSetsIn(const fs::path& folder) {
  return Subfolders(folder, "test_data_set");
}

// `searched` keeps links from leading in a circle.
void FindCases(const fs::path& folder, std::set<fs::path>& searched, std::vector<fs::path>& cases) {
  if (ModelIn(folder) || !DataSetsIn(folder).empty()) {
    cases.push_back(folder);
  } else if (searched.insert(fs::canonical(folder)).second) {
    for (const fs::path& inner : Subfolders(folder)) FindCases(inner, searched, cases);
  }
}

// The files stem_0, stem_1, ...
std::vector<std::string> NumberedTensors(const fs::path& stem) {
  std::vector<std::string> paths;
  while (const auto path = FindFile(Text(stem.string(), "_", paths.size()), {".pb", ".npy"})) {
    paths.push_back(*path);
  }
  return paths;
}

// What data.json says, and otherwise what ONNX's backend tests use.
class CaseTolerances {
 public:
  explicit CaseTolerances(const fs::path& folder) {
    const fs::path path = folder / "data.json";
    if (!fs::exists(path)) return;
    const FileBytes file = LoadFile(path);
    const auto json = nlohmann::json::parse(file.bytes, nullptr, /*allow_exceptions=*/false);
    Require(json.is_object(), "data.json does not hold a JSON object");
    for (const auto& [key, value] : {std::pair("rtol", &rtol_), std::pair("atol", &atol_)}) {
      if (!json.contains(key)) continue;
      Require(json[key].is_number() && json[key] >= 0, "data.json: ", key,
              " must be a number from 0 up");
      *value = json[key].get<double>();
    }
  }

  Tolerance For(DType dtype) const {
    return {rtol_.value_or(dtype == DType::kBF16 ? 0x1p-6 : 1e-3), atol_.value_or(1e-7)};
  }

 private:
  std::optional<double> rtol_;
  std::optional<double> atol_;
};

void CheckDataSet(const Runnable& executable, const std::vector<Tensor>& inputs,
                  const fs::path& folder, const CaseTolerances& tolerances) {
  const std::vector<Tensor> results = ValueOrThrow(executable.Run(inputs));
  const std::vector<std::string> expected = NumberedTensors(folder / "output");
  const std::string name = folder.filename();
  Require(results.size() == expected.size(), name, ": the model gives ", results.size(),
          " outputs, but there are files for ", expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    const Tensor& actual = results[i];
    const auto difference =
        Difference(actual, LoadTensor(expected[i], actual.dtype()), tolerances.For(actual.dtype()));
    if (difference) Fail(name, ", output ", i, ": ", *difference);
  }
}

std::string OnOneLine(const std::string& text) {
  std::vector<std::string> lines = absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipEmpty());
  for (std::string& line : lines) absl::StripAsciiWhitespace(&line);
  return Join(lines, " | ");
}

class TestCommand : public Command {
 public:
  void Declare(Options& options) override {
    options.push_back({.names = "DIR",
                       .value_name = "DIR",
                       .value = &folders_,
                       .help = "A case in ONNX's backend-test layout, or a folder of them; after a "
                               "plan, the cases to run on it",
                       .required = true,
                       .separator = Option::Separator::kSpace});
    dims_.Declare(options);
    backend_.Declare(options);
  }

  std::string Examples() const override {
    return "  expander test /usr/share/libonnx-testdata/data/node --backend interp\n"
           "  expander test bert.xplan cases/bert\n"
           "A case holds model.{onnx,pt2,xir,xplan}, test_data_set_N/{input,output}_N.{pb,npy} "
           "and,\n"
           "optionally, data.json with rtol and atol. An unsupported op or type skips it.";
  }

  bool Run() override {
    const Bindings bindings{.dims = dims_.Sizes()};
    TakePlan();
    size_t passed = 0;
    size_t failed = 0;
    size_t skipped = 0;
    for (const fs::path& folder : Cases()) {
      const absl::Status status = Catching([&] { Check(folder, bindings); });
      const std::string name = OnOneLine(folder.has_filename() ? folder : folder.parent_path());
      if (status.ok()) {
        ++passed;
        fmt::print("PASS {}\n", name);
      } else {
        const bool refused = absl::IsUnimplemented(status);
        ++(refused ? skipped : failed);
        fmt::print("{} {}: {}\n", refused ? "SKIP" : "FAIL", name,
                   OnOneLine(std::string(status.message())));
      }
      std::fflush(stdout);
    }
    fmt::print("{} passed, {} failed, {} skipped\n", passed, failed, skipped);
    return failed == 0;
  }

 private:
  // With no folder after it, the plan's own is the case.
  void TakePlan() {
    if (!IsPlanFile(folders_.front())) return;
    const fs::path path = folders_.front();
    plan_ = backend_.LoadPlan(path);
    folders_.erase(folders_.begin());
    if (folders_.empty()) folders_.push_back(path.has_parent_path() ? path.parent_path() : ".");
  }

  std::vector<fs::path> Cases() const {
    std::vector<fs::path> cases;
    for (const std::string& folder : folders_) {
      Require(fs::is_directory(folder), folder, ": there is no such folder");
      const size_t before = cases.size();
      std::set<fs::path> searched;
      FindCases(folder, searched, cases);
      Require(cases.size() > before, folder,
              ": no folder here holds model.onnx, model.pt2 or model.xir");
    }
    return cases;
  }

  // Throws `Unsupported` for a refusal, and any other error for a failure.
  void Check(const fs::path& folder, const Bindings& bindings) {
    const std::optional<fs::path> path = ModelIn(folder);
    Require(path || plan_, "there is no model.onnx, model.pt2 or model.xir");
    const std::set<fs::path> data_sets = DataSetsIn(folder);
    Require(!data_sets.empty(), "there is no folder test_data_set_0");
    const CaseTolerances tolerances(folder);

    if (plan_ || IsPlanFile(*path)) {
      const CompiledPlan plan = plan_ ? *plan_ : backend_.LoadPlan(*path);
      for (const fs::path& data_set : data_sets) {
        const std::vector<std::string> files = NumberedTensors(data_set / "input");
        const Model model{.graph = SignatureOf(plan.info(), files), .plan = plan};
        const Runnable runnable = backend_.Compile(model);
        backend_.AnnounceDevice(runnable);
        CheckDataSet(runnable, LoadInputs(model.graph, {}, files), data_set, tolerances);
      }
      return;
    }
    const Graph source = LoadGraph(*path);
    // By their inputs, since data sets may override different defaults.
    std::map<std::vector<ValueId>, Executable> executables;
    for (const fs::path& data_set : data_sets) {
      const std::vector<std::string> files =
          NameGivenDefaults(source, NumberedTensors(data_set / "input"));
      const Graph graph = WithGivenDefaults(source, files);
      if (!executables.contains(graph.body.arguments)) {
        executables.emplace(
            graph.body.arguments,
            ValueOrThrow(Compile(graph, backend_.backend(), backend_.OptionsWith(bindings))));
      }
      const Runnable executable(executables.at(graph.body.arguments), backend_.backend());
      backend_.AnnounceDevice(executable);
      CheckDataSet(executable, LoadInputs(graph, {}, files), data_set, tolerances);
    }
  }

  std::vector<std::string> folders_;
  std::optional<CompiledPlan> plan_;
  DimFlags dims_;
  BackendFlags backend_;
};

const bool kTestRegistered =
    RegisterCommand<TestCommand>("test", "Check models against their expected outputs");

}  // namespace
}  // namespace expander::cli
