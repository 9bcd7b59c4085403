#include <optional>
#include <string_view>

#include "cli/command.h"
#include "cli/sample_call.h"
#include "cli/target_flags.h"
#include "expander/expander.h"
#include "fmt/format.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

std::string SampleExpansion(const OpInfo& op, const Target& target) {
  const std::optional<std::string> call = FindSampleCall(op, target);
  if (!call) return "No simple call suits this op. Write one in a .xir file, and expand that.\n";
  const Graph expanded = ValueOrThrow(Expand(ValueOrThrow(ParseXir(*call)), target));
  return Text("A sample call:\n", *call, "\nExpanded for ", target.name, ":\n", PrintXir(expanded));
}

std::string_view KindOf(const OpInfo& op) {
  return op.is_meta_op ? "meta-op" : op.is_built_in ? "built-in" : "plug-in";
}

class OpsCommand : public Command {
 public:
  void Declare(Options& options) override {
    options.push_back({"NAME", "OP", &name_, "Show this op's operands, attributes and expansion"});
    options.push_back({"-t,--target", "NAME|FILE", &target_, "The target of the sample expansion"});
  }

  std::string Examples() const override {
    return "  expander ops\n  expander ops Softmax\n  expander ops Tanh --target aicore";
  }

  bool Run() override {
    const std::vector<OpInfo> ops = ListOps();
    if (name_.empty()) {
      for (const OpInfo& op : ops)
        fmt::print("{:<40} {:<8} {}\n", op.name, KindOf(op), op.signature);
      return true;
    }
    const OpInfo& op = Find(ops);
    const Target target = LoadTargetAndWarn(target_);
    fmt::print("{} ({})\n", op.name, KindOf(op));
    if (!op.signature.empty()) {
      const SignatureParts parts = PartsOf(op.signature);
      fmt::print("operands:   {}\nattributes: {}\n",
                 parts.operands.empty() ? "none" : parts.operands,
                 parts.attributes.empty() ? "none" : parts.attributes);
    }
    fmt::print("\n{}", SampleExpansion(op, target));
    return true;
  }

 private:
  const OpInfo& Find(const std::vector<OpInfo>& ops) const {
    std::vector<std::string> names;
    for (const OpInfo& op : ops) {
      if (op.name == name_) return op;
      names.push_back(op.name);
    }
    Fail("there is no op ", Quoted(name_), DidYouMean(name_, names));
  }

  std::string name_;
  std::string target_ = "primitives";
};

const bool kOpsRegistered = RegisterCommand<OpsCommand>("ops", "List the ops, or describe one");

}  // namespace
}  // namespace expander::cli
