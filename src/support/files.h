// Reading and writing whole files. Failures throw `Error` with the path and the system's reason.
#ifndef EXPANDER_SUPPORT_FILES_H_
#define EXPANDER_SUPPORT_FILES_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace expander {

struct FileBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// Maps a regular file read-only, and reads anything else (a pipe) to its end.
FileBytes MapFile(const std::string& path);

// Tells the system that mapped `bytes` will not be read soon. Other memory is left alone.
void ReleaseMappedPages(std::string_view bytes);

// Writes `path` whole or not at all. `produce` passes the contents, piece by piece, to its sink.
using ByteSink = std::function<void(std::string_view)>;
void WriteFileAtomically(const std::string& path,
                         const std::function<void(const ByteSink&)>& produce);
void WriteFileAtomically(const std::string& path, std::string_view contents);

}  // namespace expander

#endif  // EXPANDER_SUPPORT_FILES_H_
