#include "support/foreign_files.h"

#include <algorithm>
#include <array>
#include <utility>

#include "expander/error.h"
#include "support/status.h"

namespace expander {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kFileSignatures{{
    {"version https://git-lfs", "a Git LFS pointer; fetch the real one with `git lfs pull`"},
    {"PK\x03\x04", "a zip archive, such as .npz or a PyTorch checkpoint"},
    {"\x1f\x8b", "compressed with gzip; unpack it first"},
    {"\x93NUMPY", "a NumPy array (.npy)"},
    {"\x89HDF", "in the HDF5 format"},
    {"<!DOCTYPE", "an HTML page"},
    {"<!doctype", "an HTML page"},
    {"<html", "an HTML page"},
    {"\xff\xfe", "UTF-16 text, and text must be UTF-8"},
    {"\xfe\xff", "UTF-16 text, and text must be UTF-8"},
}};

}  // namespace

void RefuseForeignFile(std::string_view bytes) {
  Require(!bytes.empty(), "the file is empty");
  for (const auto& [start, description] : kFileSignatures) {
    Require(!bytes.starts_with(start), "the file is ", description);
  }
}

void RefuseUnlessText(std::string_view bytes, std::string_view file_name) {
  constexpr size_t kBytesLookedAt = 16;
  const auto is_binary = [](unsigned char c) { return c < '\t'; };
  try {
    RefuseForeignFile(bytes);
    Require(std::ranges::none_of(bytes.substr(0, kBytesLookedAt), is_binary),
            "the file holds binary data, not text");
  } catch (const Error&) {
    RethrowWithin(file_name);
  }
}

}  // namespace expander
