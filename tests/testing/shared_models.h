// The small real models of `../shared/models`.
#ifndef EXPANDER_TESTS_TESTING_SHARED_MODELS_H_
#define EXPANDER_TESTS_TESTING_SHARED_MODELS_H_

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "testing/files.h"

namespace expander {

// Their folders, or none where `../shared` is not there.
inline std::vector<std::string> SharedModels() {
  std::vector<std::string> folders;
  if (const auto root = SharedPath("models")) {
    for (const auto& entry : std::filesystem::directory_iterator(*root)) {
      if (entry.is_directory()) folders.push_back(entry.path());
    }
  }
  std::ranges::sort(folders);
  return folders;
}

}  // namespace expander

#endif  // EXPANDER_TESTS_TESTING_SHARED_MODELS_H_
