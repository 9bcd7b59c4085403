#include "testing/files.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "expander/error.h"
#include "support/file_writing.h"
#include "support/files.h"

namespace expander {

std::string ProjectPath(std::string_view relative) {
  return Text(EXPANDER_PROJECT_DIR, "/", relative);
}

std::optional<std::string> SharedPath(std::string_view relative) {
  const std::string path = ProjectPath(Text("../shared/", relative));
  return std::filesystem::exists(path) ? std::optional(path) : std::nullopt;
}

std::string ReadFile(const std::string& path) { return std::string(LoadFile(path).bytes); }

ScratchDir::ScratchDir() : path_(std::filesystem::temp_directory_path() / "expander-test-XXXXXX") {
  Require(mkdtemp(path_.data()) != nullptr, "cannot make ", path_);
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ScratchDir::Path(std::string_view name) const { return Text(path_, "/", name); }

std::string ScratchDir::Write(std::string_view name, std::string_view contents) const {
  WriteFileAtomically(Path(name), contents);
  return Path(name);
}

}  // namespace expander
