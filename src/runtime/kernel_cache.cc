#include "runtime/kernel_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <system_error>
#include <tuple>
#include <vector>

#include "absl/strings/numbers.h"
#include "fmt/format.h"
#include "support/environment.h"
#include "support/file_writing.h"
#include "support/status.h"

namespace expander {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEntrySuffix = ".kernel";
constexpr size_t kHashDigits = 16;

uint64_t ChosenMaxBytes() {
  const std::string setting = Setting("EXPANDER_CACHE_MB");
  uint32_t megabytes = 1024;
  Require(setting.empty() || absl::SimpleAtoi(setting, &megabytes),
          "EXPANDER_CACHE_MB must be a whole number, but is ", setting);
  return uint64_t{megabytes} << 20;
}

// The drafts that a killed writer left behind count too.
bool IsEntry(const std::string& name) {
  const std::string rest = name.substr(std::min(name.size(), kHashDigits));
  return name.find_first_not_of("0123456789abcdef") == kHashDigits &&
         (rest == kEntrySuffix || rest.starts_with(Text(kEntrySuffix, ".tmp")));
}

fs::path ChosenFolder() {
  if (const std::string chosen = Setting("EXPANDER_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const std::string base = Setting("XDG_CACHE_HOME"); !base.empty())
    return fs::path(base) / "expander";
  const std::string home = Setting("HOME");
  return home.empty() ? fs::path() : fs::path(home) / ".cache" / "expander";
}

// Entries are loaded as code, so nobody else may be able to reach one.
bool MakePrivate(const fs::path& folder) {
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

std::string HashOf(std::string_view bytes) {
  return fmt::format("{:0{}x}", std::hash<std::string_view>()(bytes), kHashDigits);
}

}  // namespace

KernelCache::KernelCache() : max_bytes_(ChosenMaxBytes()) {
  const fs::path folder = ChosenFolder();
  if (folder.empty()) return;
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  // A folder that others can enter may still hold one that they cannot.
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
  const size_t header = kHashDigits + key.size();
  if (entry.size() < header) return {};
  std::string contents = entry.substr(header);
  if (!entry.starts_with(Text(HashOf(contents), key))) return {};
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return contents;
}

void KernelCache::Insert(std::string_view key, std::string_view contents) const {
  if (folder_.empty()) return;
  const std::string entry = Text(HashOf(contents), key, contents);
  // A full or read-only disk costs only the next run's time.
  Catching([&] { WriteFileAtomically(PathOf(key).string(), entry); }).IgnoreError();
  // Listing the folder takes a while. Drawing lots does it about once for each 1/64 of the limit
  // that is written, by however many processes.
  if (std::hash<std::string_view>()(key) % (max_bytes_ / 64 + 1) < entry.size()) Trim();
}

void KernelCache::Trim() const {
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> entries;
  uintmax_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error); !error && file != fs::directory_iterator();
       file.increment(error)) {
    if (!IsEntry(file->path().filename().string())) continue;
    std::error_code gone;
    const uintmax_t size = file->file_size(gone);
    if (gone) continue;
    entries.emplace_back(file->last_write_time(gone), size, file->path());
    total += size;
  }
  if (total <= max_bytes_) return;
  std::ranges::sort(entries);
  for (const auto& [time, size, path] : entries) {
    if (total <= max_bytes_) break;
    fs::remove(path, error);
    total -= size;
  }
}

}  // namespace expander
