// The targets of the backends, which are code, and those of other consumers, which are files.
#include "emitter/targets/built_in_targets.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "emitter/registration.h"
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
  // On an AVX2 host, lavapipe takes every f64 past 2^24 for a whole number.
  if (Among(op, {Round, Floor}) && call.operands[0]->dtype() == DType::kF64) return false;
  return !IsLibraryFunction(op) && (op != Rem || !IsFloat(call.operands[0]->dtype()));
}

struct MetaOpTarget {
  std::string_view name;
  bool (*takes)(MetaOp, const Call&);
  std::string_view summary;
};
constexpr std::array kMetaOpTargets = {
    MetaOpTarget{"primitives", TakesEverything, "Every meta-op."},
    MetaOpTarget{"cpu", CpuTakes, "What the CPU backend compiles."},
    MetaOpTarget{"vulkan", GpuTakes, "What the Vulkan backend compiles."},
    MetaOpTarget{"metal", GpuTakes, "What the Metal backend compiles."},
    MetaOpTarget{kAicore, AicoreTakes, "Every meta-op but Tanh, Sinh and Cosh."}};

struct TargetFile {
  std::string_view name;
  std::string_view text;
};
constexpr auto kTargetFiles = std::to_array<TargetFile>({
#include "target_files.inc"
});

const MetaOpTarget& MetaOpTargetNamed(std::string_view name) {
  const auto* found = std::ranges::find(kMetaOpTargets, name, &MetaOpTarget::name);
  if (found != kMetaOpTargets.end()) return *found;
  const std::vector<std::string> names = BuiltInTargetNames();
  Fail("there is no built-in target ", Quoted(name), "; there are ", Join(names),
       DidYouMean(name, names));
}

}  // namespace

std::optional<std::string_view> EmbeddedTargetFile(std::string_view name) {
  const auto* found = std::ranges::find(kTargetFiles, name, &TargetFile::name);
  return found != kTargetFiles.end() ? std::optional(found->text) : std::nullopt;
}

bool MeansBuiltInTarget(const std::string& name, const std::filesystem::path& as_file) {
  return std::ranges::count(BuiltInTargetNames(), name) > 0 ||
         (name.find_first_of("./") == std::string::npos && !std::filesystem::exists(as_file));
}

std::vector<std::string> BuiltInTargetNames() {
  std::vector<std::string> names;
  for (const MetaOpTarget& each : kMetaOpTargets) names.emplace_back(each.name);
  for (const TargetFile& each : kTargetFiles) names.emplace_back(each.name);
  return names;
}

absl::StatusOr<Target> BuiltInTarget(std::string_view name) {
  if (const auto text = EmbeddedTargetFile(name)) return ParseTarget(*text, name);
  return Catching([&] {
    const auto takes = MetaOpTargetNamed(name).takes;
    const auto test = [takes](const Call& call) {
      const std::optional<MetaOp> op = MetaOpNamed(call.op);
      return op && takes(*op, call);
    };
    return Target{std::string(name), std::string(name),
                  PurePredicate{test, takes == TakesEverything}};
  });
}

absl::StatusOr<std::string> BuiltInTargetText(std::string_view name) {
  if (const auto text = EmbeddedTargetFile(name)) return std::string(*text);
  return Catching([&] {
    return Text("# ", MetaOpTargetNamed(name).summary,
                "\n#\n# Source: the library itself, where this target is a predicate in C++.\n",
                "@include ", name, "\n");
  });
}

absl::StatusOr<Target> LoadTarget(const std::string& name_or_path) {
  return Catching([&] {
    if (!MeansBuiltInTarget(name_or_path, name_or_path)) {
      return ValueOrThrow(ParseTarget(LoadFile(name_or_path).bytes, name_or_path));
    }
    Target target = ValueOrThrow(BuiltInTarget(name_or_path));
    if (std::filesystem::is_regular_file(name_or_path)) {
      target.warnings.push_back(
          Text(name_or_path, " means the built-in target; for the file, write ./", name_or_path));
    }
    return target;
  });
}

}  // namespace expander
