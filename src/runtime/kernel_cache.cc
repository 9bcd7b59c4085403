#include "runtime/kernel_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>
#include <tuple>
#include <vector>

#include "fmt/format.h"
#include "support/environment.h"
#include "support/files.h"
#include "support/status.h"

namespace expander {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEntrySuffix = ".kernel";
constexpr int64_t kInsertionsPerTrim = 256;

std::atomic<int64_t> insertions_until_trim = 1;

fs::path ChosenFolder() {
  if (const std::string chosen = Setting("EXPANDER_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const std::string base = Setting("XDG_CACHE_HOME"); !base.empty())
    return fs::path(base) / "expander";
  const std::string home = Setting("HOME");
  return home.empty() ? fs::path() : fs::path(home) / ".cache" / "expander";
}

// Entries are loaded as code, so nobody else may be able to put one there.
bool MakePrivate(const fs::path& folder) {
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::string HashOf(std::string_view bytes) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(bytes));
}

}  // namespace

KernelCache::KernelCache() {
  const fs::path folder = ChosenFolder();
  if (folder.empty()) return;
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  // A folder that others can write to may still hold one that they cannot.
  for (const fs::path& candidate : {folder, folder / Text("user-", geteuid())}) {
    if (!MakePrivate(candidate)) continue;
    folder_ = candidate;
    return;
  }
}

fs::path KernelCache::PathOf(std::string_view key) const {
  return folder_ / Text(HashOf(key), kEntrySuffix);
}

std::optional<std::string> KernelCache::Find(std::string_view key) const {
  if (folder_.empty()) return {};
  const fs::path path = PathOf(key);
  std::ifstream file(path, std::ios::binary);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  const std::string entry = std::move(bytes).str();
  const size_t header = HashOf("").size() + key.size();
  if (entry.size() < header) return {};
  std::string contents = entry.substr(header);
  if (!entry.starts_with(Text(HashOf(contents), key))) return {};
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return contents;
}

void KernelCache::Insert(std::string_view key, std::string_view contents) const {
  if (folder_.empty()) return;
  --insertions_until_trim;
  // A full or read-only disk costs only the next run's time.
  Catching([&] {
    WriteFileAtomically(PathOf(key).string(), Text(HashOf(contents), key, contents));
  }).IgnoreError();
}

void KernelCache::Trim() const {
  if (folder_.empty() || insertions_until_trim > 0) return;
  insertions_until_trim = kInsertionsPerTrim;
  const std::string setting = Setting("EXPANDER_CACHE_MB");
  const uintmax_t limit = (setting.empty() ? 1024 : std::strtoull(setting.c_str(), nullptr, 10))
                          << 20;
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> entries;
  uintmax_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error); !error && file != fs::directory_iterator();
       file.increment(error)) {
    // Files that a killed writer left behind have the suffix inside their names.
    if (file->path().filename().string().find(kEntrySuffix) == std::string::npos) continue;
    std::error_code gone;
    const uintmax_t size = file->file_size(gone);
    if (gone) continue;
    entries.emplace_back(file->last_write_time(gone), size, file->path());
    total += size;
  }
  if (total <= limit) return;
  std::ranges::sort(entries);
  for (const auto& [time, size, path] : entries) {
    if (total <= limit) break;
    fs::remove(path, error);
    total -= size;
  }
}

}  // namespace expander
