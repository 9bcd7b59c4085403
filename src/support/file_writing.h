// Writing files whole or not at all. Failures throw `Error` with the path and the system's reason.
#ifndef EXPANDER_SUPPORT_FILE_WRITING_H_
#define EXPANDER_SUPPORT_FILE_WRITING_H_

#include <functional>
#include <string>
#include <string_view>

namespace expander {

// A new, empty file that takes the place, the owner and the permissions of `destination` when it is
// committed, and is removed otherwise. To replace several files together, commit them last.
class Draft {
 public:
  explicit Draft(std::string destination);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  // The destination itself if that is a device or a pipe, which cannot be replaced.
  const std::string& path() const { return path_; }
  const std::string& destination() const { return destination_; }

  // `produce` passes the contents, piece by piece, to its sink.
  using ByteSink = std::function<void(std::string_view)>;
  void Write(const std::function<void(const ByteSink&)>& produce) const;
  void Write(std::string_view contents) const;
  void Commit();

 private:
  std::string destination_;
  std::string path_;
  // Where the destination's links lead; empty when there is nothing to rename.
  std::string target_;
  bool replaces_ = false;
};

using ByteSink = Draft::ByteSink;

template <typename Contents>
void WriteFileAtomically(const std::string& path, const Contents& contents) {
  Draft draft(path);
  draft.Write(contents);
  draft.Commit();
}

}  // namespace expander

#endif  // EXPANDER_SUPPORT_FILE_WRITING_H_
