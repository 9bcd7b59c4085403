#include <string>

#include "cli/command.h"
#include "expander/target.h"
#include "fmt/format.h"
#include "support/status.h"

namespace expander::cli {
namespace {

class TargetsCommand : public Command {
 public:
  void Declare(Options& options) override {
    options.push_back({"NAME", "TARGET", &name_, "Print this one as a target file"});
  }

  std::string Examples() const override {
    return "  expander targets\n  expander targets webnn > my.target";
  }

  bool Run() override {
    if (!name_.empty()) {
      fmt::print("{}", ValueOrThrow(BuiltInTargetText(name_)));
      return true;
    }
    for (const std::string& name : BuiltInTargetNames()) {
      const std::string text = ValueOrThrow(BuiltInTargetText(name));
      fmt::print("{:<11}{}\n", name, text.substr(1, text.find('\n') - 1));
    }
    return true;
  }

 private:
  std::string name_;
};

const bool kTargetsRegistered =
    RegisterCommand<TargetsCommand>("targets", "List the built-in targets, or print one");

}  // namespace
}  // namespace expander::cli
