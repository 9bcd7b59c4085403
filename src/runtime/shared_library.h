// Loads machine code that is held in memory.
#ifndef EXPANDER_RUNTIME_SHARED_LIBRARY_H_
#define EXPANDER_RUNTIME_SHARED_LIBRARY_H_

#include <filesystem>
#include <memory>
#include <string_view>

namespace expander {

// The address of `symbol` in a private copy of `library`, which the pointer keeps loaded. Safe to
// call from several threads.
std::shared_ptr<void> LoadFunction(std::string_view library, const char* symbol);

// A new folder under `$TMPDIR` that only this user can enter. It goes, with its contents, when this
// does.
class WorkFolder {
 public:
  WorkFolder();
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_SHARED_LIBRARY_H_
