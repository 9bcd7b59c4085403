#include "support/file_writing.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "expander/error.h"
#include "support/files.h"

namespace expander {
namespace {

namespace fs = std::filesystem;

// While one lives, a write past the file size limit or to a closed pipe fails in this thread,
// instead of killing the process.
class WriteSignalsHeld {
 public:
  WriteSignalsHeld() {
    for (size_t i = 0; i < kSignals.size(); ++i) {
      const sigset_t set = SetOf(kSignals[i]);
      sigset_t before;
      pthread_sigmask(SIG_BLOCK, &set, &before);
      held_here_[i] = sigismember(&before, kSignals[i]) == 0;
    }
  }
  ~WriteSignalsHeld() {
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < kSignals.size(); ++i) {
      if (!held_here_[i]) continue;
      const sigset_t set = SetOf(kSignals[i]);
      int taken = 0;
      if (sigismember(&pending, kSignals[i]) == 1) sigwait(&set, &taken);
      pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
    }
  }

 private:
  static constexpr std::array kSignals = {SIGPIPE, SIGXFSZ};

  static sigset_t SetOf(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
  }

  std::array<bool, kSignals.size()> held_here_{};
};

// The last link may lead to a file that does not exist yet.
fs::path WithLinksFollowed(fs::path path) {
  for (std::error_code not_a_link;;) {
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / next;
  }
}

}  // namespace

Draft::Draft(std::string destination) : destination_(std::move(destination)), path_(destination_) {
  struct stat old{};
  replaces_ = stat(destination_.c_str(), &old) == 0;
  if (replaces_ ? access(destination_.c_str(), W_OK) != 0 : errno != ENOENT)
    FailWithErrno(destination_, "write");
  Require(!S_ISDIR(old.st_mode), destination_, ": cannot write: it is a folder");
  if (replaces_ && !S_ISREG(old.st_mode)) return;

  const std::string target = WithLinksFollowed(destination_).string();
  const mode_t permissions = replaces_ ? old.st_mode & 0777 : 0666;
  static std::atomic<uint64_t> serial;
  int fd = -1;
  // A killed process with the same id may have left its drafts behind.
  while (fd < 0) {
    path_ = Text(target, ".tmp", getpid(), "-", serial++);
    fd = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
    if (fd < 0 && errno != EEXIST) FailWithErrno(destination_, "write");
  }
  if (replaces_) {
    // Only root may give a file away.
    std::ignore = fchown(fd, geteuid() == 0 ? old.st_uid : geteuid(), old.st_gid);
    fchmod(fd, permissions);
  }
  close(fd);
  target_ = target;
}

Draft::~Draft() {
  if (!target_.empty()) unlink(path_.c_str());
}

void Draft::Write(const std::function<void(const ByteSink&)>& produce) const {
  int fd = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  if (fd < 0) FailWithErrno(destination_, "write");
  const auto closer = absl::MakeCleanup([&] {
    if (fd >= 0) close(fd);
  });
  const WriteSignalsHeld held;
  produce([&](std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t count = write(fd, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) FailWithErrno(destination_, "write");
      if (count > 0) bytes.remove_prefix(static_cast<size_t>(count));
    }
  });
  // Else a loss of power could keep the rename but not the data, and so neither file.
  const bool synced = !replaces_ || fsync(fd) == 0 || errno == EINVAL;
  if (!synced || close(std::exchange(fd, -1)) != 0) FailWithErrno(destination_, "write");
}

void Draft::Write(std::string_view contents) const {
  Write([&](const ByteSink& sink) { sink(contents); });
}

void Draft::Commit() {
  if (!target_.empty() && rename(path_.c_str(), target_.c_str()) != 0)
    FailWithErrno(destination_, "write");
  target_.clear();
}

}  // namespace expander
