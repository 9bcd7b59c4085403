// Reading whole files. Failures throw `Error` with the path and the system's reason.
#ifndef EXPANDER_SUPPORT_FILES_H_
#define EXPANDER_SUPPORT_FILES_H_

#include <memory>
#include <string>
#include <string_view>

namespace expander {

struct FileBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// Maps a large regular file read-only, and reads anything else to its end.
FileBytes LoadFile(const std::string& path);

// Tells the system that mapped `bytes` will not be read soon. Other memory is left alone.
void ReleaseMappedPages(std::string_view bytes);

// For the system call that has just failed.
[[noreturn]] void FailWithErrno(const std::string& path, std::string_view action);

}  // namespace expander

#endif  // EXPANDER_SUPPORT_FILES_H_
