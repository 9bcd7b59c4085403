// Files that are used in place, whatever their size.
#ifndef EXPANDER_SUPPORT_MAPPED_FILE_H_
#define EXPANDER_SUPPORT_MAPPED_FILE_H_

#include <string>

#include "support/files.h"

namespace expander {

// Read-only, and from a page's start. Throws `Error` for a pipe or a device.
FileBytes MapFile(const std::string& path);

}  // namespace expander

#endif  // EXPANDER_SUPPORT_MAPPED_FILE_H_
