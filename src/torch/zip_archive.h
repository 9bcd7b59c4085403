// A zip archive in memory. Stored entries are not copied.
#ifndef EXPANDER_TORCH_ZIP_ARCHIVE_H_
#define EXPANDER_TORCH_ZIP_ARCHIVE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "support/files.h"

namespace expander::torch_io {

class ZipArchive {
 public:
  // Throws `Error` unless `file` is a whole archive.
  explicit ZipArchive(FileBytes file);
  ~ZipArchive();

  std::vector<std::string> names() const;
  bool Has(const std::string& name) const;
  // Throws `Error` if the entry is missing, or does not match its checksum.
  const FileBytes& Read(const std::string& name);

 private:
  struct Unzipper;

  std::unique_ptr<Unzipper> unzipper_;
  std::map<std::string, FileBytes> read_;
};

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_ZIP_ARCHIVE_H_
