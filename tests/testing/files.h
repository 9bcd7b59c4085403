// Files for tests: the project's own, the optional outside suites, and scratch folders.
#ifndef EXPANDER_TESTS_TESTING_FILES_H_
#define EXPANDER_TESTS_TESTING_FILES_H_

#include <optional>
#include <string>
#include <string_view>

namespace expander {

std::string ProjectPath(std::string_view relative);
// A path under `../shared`, if it is there.
std::optional<std::string> SharedPath(std::string_view relative);
std::string ReadFile(const std::string& path);

// A new folder that goes, with its contents, when this does.
class ScratchDir {
 public:
  ScratchDir();
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir();

  std::string Path(std::string_view name = "") const;
  // Returns the file's path.
  std::string Write(std::string_view name, std::string_view contents) const;

 private:
  std::string path_;
};

}  // namespace expander

#endif  // EXPANDER_TESTS_TESTING_FILES_H_
