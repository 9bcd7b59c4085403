#include <algorithm>
#include <array>
#include <filesystem>

#include "emitter/registration.h"
#include "expander/target.h"
#include "support/files.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

using enum MetaOp;

bool Among(MetaOp op, std::initializer_list<MetaOp> ops) { return std::ranges::count(ops, op) > 0; }

bool TakesEverything(MetaOp /*op*/, const Call& /*call*/) { return true; }

bool AicoreTakes(MetaOp op, const Call& /*call*/) {
  return std::ranges::count(kMissingOnAicore, op) == 0;
}

// Kernels get these from the expanders, which vectorise and have known error bounds.
bool IsLibraryFunction(MetaOp op) {
  return Among(op, {Exp, Log, Erf, Sin, Cos, Tanh, Sinh, Cosh, Rsqrt});
}

// A register tile reads windows where they lie, so their padding has to be in memory. With one
// filter in each group there is no tile.
bool NeedsPaddingInMemory(const Call& conv) {
  const auto pads = [&](const char* name) {
    return std::ranges::any_of(conv.attrs.at(name).as<Dims>(),
                               [](const SymInt& pad) { return pad != 0; });
  };
  return (pads("pads_before") || pads("pads_after")) &&
         conv.operands[1]->dim(0) != conv.attrs.at("groups").as<SymInt>();
}

bool CpuTakes(MetaOp op, const Call& call) {
  if (op == Conv) return !NeedsPaddingInMemory(call);
  return !IsLibraryFunction(op) || (call.operands[0]->dtype() == DType::kF64 && op != Rsqrt);
}

bool GpuTakes(MetaOp op, const Call& call) {
  return !IsLibraryFunction(op) && (op != Rem || !IsFloat(call.operands[0]->dtype()));
}

struct BuiltIn {
  std::string_view name;
  bool (*takes)(MetaOp, const Call&);
};
constexpr std::array kBuiltIns = {BuiltIn{"primitives", TakesEverything}, BuiltIn{"cpu", CpuTakes},
                                  BuiltIn{"vulkan", GpuTakes}, BuiltIn{"metal", GpuTakes},
                                  BuiltIn{kAicore, AicoreTakes}};

}  // namespace

absl::StatusOr<Target> BuiltInTarget(std::string_view name) {
  const auto* found = std::ranges::find(kBuiltIns, name, &BuiltIn::name);
  if (found == kBuiltIns.end()) {
    std::vector<std::string> names;
    for (const BuiltIn& each : kBuiltIns) names.emplace_back(each.name);
    return absl::InvalidArgumentError(
        Text("there is no built-in target ", Quoted(name), "; there are ", Join(names)));
  }
  return Target{std::string(name), std::string(name), [takes = found->takes](const Call& call) {
                  const std::optional<MetaOp> op = MetaOpNamed(call.op);
                  return op && takes(*op, call);
                }};
}

absl::StatusOr<Target> LoadTarget(const std::string& name_or_path) {
  return Catching([&] {
    absl::StatusOr<Target> built_in = BuiltInTarget(name_or_path);
    const bool bare_name = name_or_path.find_first_of("./") == std::string::npos;
    if (built_in.ok() || (bare_name && !std::filesystem::exists(name_or_path))) {
      return ValueOrThrow(std::move(built_in));
    }
    return ValueOrThrow(ParseTarget(LoadFile(name_or_path).bytes, name_or_path));
  });
}

}  // namespace expander
