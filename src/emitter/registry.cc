#include "expander/registry.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <tuple>
#include <utility>

#include "emitter/registration.h"
#include "expander/expander.h"
#include "expander/ir_builder.h"
#include "ir/meta_op_table.h"
#include "support/status.h"

namespace expander {
namespace {

using Role = Registration::Role;
using Registrations = std::vector<std::shared_ptr<const Registration>>;

struct Table {
  std::shared_mutex mutex;
  std::map<std::string, Registrations, std::less<>> by_op;
  std::atomic<uint64_t> version = 0;
};

// Never destroyed: bodies may live in libraries that are unloaded first.
Table& TheTable() {
  static auto* const table = new Table;
  return *table;
}

auto Rank(const std::shared_ptr<const Registration>& way) {
  return std::tuple(way->origin, way->role, way->processor.empty(), way->order);
}

bool Serves(const Registration& way, std::string_view processor) {
  return way.processor.empty() || way.processor == processor;
}

void Register(const std::shared_ptr<const Registration>& added,
              const std::shared_ptr<const Registration>& replaced) {
  Table& table = TheTable();
  const std::unique_lock lock(table.mutex);
  ++table.version;
  Registrations& ways = table.by_op[added->op];
  std::erase(ways, replaced);
  // Built-in forms and alternatives may share a label; they are never replaced.
  if (added->origin == IrBuilderRegistry::Origin::kUser) {
    std::erase_if(ways, [&](const auto& way) {
      return Rank(way) == Rank(added) && way->processor == added->processor &&
             way->label == added->label;
    });
  }
  ways.insert(std::ranges::upper_bound(ways, Rank(added), {}, Rank), added);
}

}  // namespace

uint64_t RegistryVersion() { return TheTable().version; }

Expanders FindExpanders(std::string_view op, std::string_view processor) {
  Table& table = TheTable();
  const std::shared_lock lock(table.mutex);
  Expanders found;
  const auto entry = table.by_op.find(op);
  if (entry == table.by_op.end()) return found;
  for (const auto& way : entry->second) {
    if (way->role == Role::kSpelling || !Serves(*way, processor)) continue;
    found.ways.push_back(way);
    if (way->role != Role::kDefinition) continue;
    if (found.definition == nullptr) found.definition = way.get();
    if (found.with_signature == nullptr && way->signature_text) found.with_signature = way.get();
  }
  return found;
}

Registrations FindSpellings(std::string_view processor) {
  Table& table = TheTable();
  const std::shared_lock lock(table.mutex);
  Registrations found;
  for (const auto& [op, ways] : table.by_op) {
    for (const auto& way : ways) {
      const bool users_definition =
          way->role == Role::kDefinition && way->origin == IrBuilderRegistry::Origin::kUser;
      if ((way->role == Role::kSpelling || users_definition) && Serves(*way, processor)) {
        found.push_back(way);
      }
    }
  }
  return found;
}

IrBuilderRegistry& IrBuilderRegistry::Instance() {
  static IrBuilderRegistry registry;
  return registry;
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): the interface is MindSpore's.
bool IrBuilderRegistry::HasOp(std::string_view name) const {
  return FindExpanders(name, "").definition != nullptr;
}

std::unique_ptr<IrBuilder> IrBuilderRegistry::GetOp(std::string_view name) const {
  const Expanders expanders = FindExpanders(name, "");
  return expanders.definition != nullptr ? expanders.definition->create() : nullptr;
}
// NOLINTEND(readability-convert-member-functions-to-static)

using RegHelper = IrBuilderRegistry::RegHelper;

RegHelper::RegHelper(std::string name, Origin origin)
    : registration_(std::make_shared<Registration>(Registration{std::move(name), origin})) {}

RegHelper::RegHelper(std::string name, CreatorFunc creator, Origin origin)
    : RegHelper(std::move(name), origin) {
  registration_->create = std::move(creator);
  Publish();
}

RegHelper& RegHelper::Publish() {
  if (!registration_->create) return *this;
  auto copy = std::make_shared<const Registration>(*registration_);
  Register(copy, published_);
  published_ = std::move(copy);
  return *this;
}

RegHelper& RegHelper::Takes(std::string signature) {
  registration_->signature_text = std::move(signature);
  return Publish();
}

RegHelper& RegHelper::ComputeInF32() {
  registration_->compute_in_f32 = true;
  return Publish();
}

RegHelper& RegHelper::ForProcessor(std::string processor) {
  registration_->processor = std::move(processor);
  return Publish();
}

RegHelper& RegHelper::AsAlternative(std::string label) {
  registration_->role = Role::kAlternative;
  registration_->label = std::move(label);
  return Publish();
}

RegHelper& RegHelper::AsForm(std::string label) {
  registration_->role = Role::kForm;
  registration_->label = std::move(label);
  return Publish();
}

RegHelper& RegHelper::AsPlain() {
  registration_->role = Role::kPlain;
  return Publish();
}

RegHelper& RegHelper::AsSpelling(std::string label, std::vector<ShapeVector> shapes) {
  registration_->role = Role::kSpelling;
  registration_->label = std::move(label);
  registration_->sample_shapes = std::move(shapes);
  return Publish();
}

RegHelper& RegHelper::SetOrder(int order) {
  registration_->order = order;
  return Publish();
}

RegHelper& RegHelper::SetRealOutputIndices(std::vector<size_t> indices) {
  registration_->real_outputs = std::move(indices);
  return Publish();
}

RegHelper& RegHelper::SetBody(ExpandFunc func) {
  registration_->create = [func = std::move(func), name = registration_->op] {
    return std::make_unique<DefaultIrBuilder>(func, name);
  };
  return Publish();
}

std::vector<OpInfo> ListOps() {
  std::map<std::string, OpInfo> ops;
  for (const std::string_view name : MetaOpNames::kAll) {
    ops[std::string(name)] = {std::string(name), SignatureOf(*MetaOpNamed(name)), true, true};
  }
  Table& table = TheTable();
  const std::shared_lock lock(table.mutex);
  for (const auto& [name, ways] : table.by_op) {
    for (const auto& way : ways) {
      if (way->role != Role::kDefinition) continue;
      const bool built_in = way->origin == IrBuilderRegistry::Origin::kBuiltIn;
      OpInfo& info = ops.try_emplace(name, OpInfo{name, "", false, built_in}).first->second;
      if (info.signature.empty()) info.signature = way->signature_text.value_or("");
    }
  }
  std::vector<OpInfo> list;
  list.reserve(ops.size());
  for (auto& [name, info] : ops) list.push_back(std::move(info));
  return list;
}

absl::Status LoadPlugin(const std::string& path) {
  return Catching([&] {
    // A bare file name would send the loader along its search path instead.
    const std::string absolute = std::filesystem::absolute(path).string();
    if (dlopen(absolute.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
      Fail("cannot load the plug-in ", path, ": ", dlerror());
    }
  });
}

}  // namespace expander
