// Compiled kernels on disk, shared by all of the user's processes.
#ifndef EXPANDER_RUNTIME_KERNEL_CACHE_H_
#define EXPANDER_RUNTIME_KERNEL_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace expander {

// An entry holds its whole key and a checksum, and appears by a rename, so one that is foreign,
// torn or corrupt reads as a miss. Where no private, writable folder can be had, every read misses.
// Safe to use from several threads.
class KernelCache {
 public:
  // `$EXPANDER_CACHE_DIR`, else `expander` under `$XDG_CACHE_HOME` or `~/.cache`.
  KernelCache();

  // `key` is everything that the contents depend on: source, compiler, flags and processor.
  std::optional<std::string> Find(std::string_view key) const;
  // Now and again, also removes the least recently used entries past `$EXPANDER_CACHE_MB` (1024).
  void Insert(std::string_view key, std::string_view contents) const;

 private:
  std::filesystem::path PathOf(std::string_view key) const;
  void Trim() const;

  // Empty if there is none.
  std::filesystem::path folder_;
  uint64_t max_bytes_;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_KERNEL_CACHE_H_
