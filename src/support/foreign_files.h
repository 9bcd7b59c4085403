// Recognises the files that people pass by mistake, so that an error can say what the file is.
#ifndef EXPANDER_SUPPORT_FOREIGN_FILES_H_
#define EXPANDER_SUPPORT_FOREIGN_FILES_H_

#include <string_view>

namespace expander {

// Throws `Error` for an empty file, a Git LFS pointer, an archive, a web page and the like.
void RefuseForeignFile(std::string_view bytes);

// Also throws for binary data and UTF-16. These errors start with `file_name`.
void RefuseUnlessText(std::string_view bytes, std::string_view file_name);

}  // namespace expander

#endif  // EXPANDER_SUPPORT_FOREIGN_FILES_H_
