#include "torch/zip_archive.h"

#include <minizip/unzip.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "expander/error.h"
#include "support/foreign_files.h"
#include "support/strings.h"

namespace expander::torch_io {
namespace {

constexpr char kNoDirectory[] =
    "the archive is damaged: its list of entries cannot be read, and it may be truncated";

// What minizip takes for a file.
struct Cursor {
  std::string_view bytes;
  uint64_t position = 0;

  static Cursor& Of(voidpf stream) { return *static_cast<Cursor*>(stream); }

  static uLong Read(voidpf /*opaque*/, voidpf stream, void* buffer, uLong size) {
    auto& [bytes, position] = Of(stream);
    const size_t count = bytes.copy(static_cast<char*>(buffer), size, position);
    position += count;
    return count;
  }

  static long Seek(voidpf /*opaque*/, voidpf stream, ZPOS64_T offset, int origin) {
    auto& [bytes, position] = Of(stream);
    if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += position;
    if (origin == ZLIB_FILEFUNC_SEEK_END) offset += bytes.size();
    if (offset > bytes.size()) return -1;
    position = offset;
    return 0;
  }

  unzFile Open() {
    zlib_filefunc64_def functions{};
    functions.zopen64_file = [](voidpf cursor, const void*, int) { return cursor; };
    functions.zread_file = Read;
    functions.ztell64_file = [](voidpf, voidpf stream) -> ZPOS64_T { return Of(stream).position; };
    functions.zseek64_file = Seek;
    functions.zclose_file = functions.zerror_file = [](voidpf, voidpf) { return 0; };
    functions.opaque = this;
    return unzOpen2_64("", &functions);
  }
};

// A piece at a time, so that a mapped file is never resident as a whole.
uLong ChecksumOf(std::string_view bytes) {
  constexpr size_t kPieceBytes = 8 << 20;
  uLong checksum = 0;
  for (size_t start = 0; start < bytes.size(); start += kPieceBytes) {
    const std::string_view piece = bytes.substr(start, kPieceBytes);
    checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
    ReleaseMappedPages(piece);
  }
  return checksum;
}

void RequireIntact(bool condition, const std::string& entry, std::string_view fault) {
  if (!condition) Fail("the archive is damaged: its entry ", Quoted(entry), " ", fault);
}

}  // namespace

struct ZipArchive::Unzipper {
  struct Entry {
    unz64_file_pos place;
    unz_file_info64 info;
  };

  explicit Unzipper(FileBytes whole)
      : file(std::move(whole)), cursor{file.bytes}, zip(cursor.Open(), unzClose) {}

  void ListEntries() {
    int status = unzGoToFirstFile(zip.get());
    // No longer, since minizip-ng takes the length as 16 bits.
    std::string name(UINT16_MAX, '\0');
    for (; status == UNZ_OK; status = unzGoToNextFile(zip.get())) {
      Entry entry{};
      status = unzGetCurrentFileInfo64(zip.get(), &entry.info, name.data(), name.size(), nullptr, 0,
                                       nullptr, 0);
      if (status != UNZ_OK || unzGetFilePos64(zip.get(), &entry.place) != UNZ_OK) break;
      const auto [where, added] = entries.emplace(name.substr(0, entry.info.size_filename), entry);
      RequireIntact(added, where->first, "is listed twice");
    }
    // With 65,535 entries minizip does not count, and reads on until it fails.
    Require(status == UNZ_END_OF_LIST_OF_FILE || entries.size() == UINT16_MAX, kNoDirectory);
    // In a file that is cut short, the list that is found may be that of an archive inside it.
    constexpr size_t kFirstName = 30;
    const std::string_view first = file.bytes.substr(std::min(kFirstName, file.bytes.size()));
    const auto is_first = [&](const auto& entry) { return first.starts_with(entry.first); };
    Require(entries.empty() || std::ranges::any_of(entries, is_first), kNoDirectory);
  }

  FileBytes Extract(const std::string& name, const Entry& entry) const {
    const unz_file_info64& info = entry.info;
    RequireIntact((info.flag & 1) == 0, name, "is encrypted");
    RequireIntact(unzGoToFilePos64(zip.get(), &entry.place) == UNZ_OK &&
                      unzOpenCurrentFile(zip.get()) == UNZ_OK,
                  name, "cannot be opened");
    const auto closer = absl::MakeCleanup([&] { unzCloseCurrentFile(zip.get()); });
    if (info.compression_method != 0) return Inflate(name);
    const uint64_t start = unzGetCurrentFileZStreamPos64(zip.get());
    RequireIntact(start <= file.bytes.size() && info.uncompressed_size <= file.bytes.size() - start,
                  name, "is cut short");
    return {file.bytes.substr(start, info.uncompressed_size), file.owner};
  }

  // PyTorch compresses nothing, but other tools that repack an archive do.
  FileBytes Inflate(const std::string& name) const {
    const auto text = std::make_shared<std::string>();
    std::array<char, 1 << 14> piece{};
    while (const int count = unzReadCurrentFile(zip.get(), piece.data(), piece.size())) {
      RequireIntact(count > 0, name, "cannot be unpacked");
      text->append(piece.data(), count);
    }
    return {*text, text};
  }

  FileBytes file;
  Cursor cursor;
  std::unique_ptr<void, int (*)(unzFile)> zip;
  std::map<std::string, Entry> entries;
};

ZipArchive::ZipArchive(FileBytes file) {
  if (!file.bytes.starts_with("PK")) {
    RefuseForeignFile(file.bytes);
    Fail("expected a zip archive, as torch.export.save writes");
  }
  unzipper_ = std::make_unique<Unzipper>(std::move(file));
  Require(unzipper_->zip != nullptr, kNoDirectory);
  unzipper_->ListEntries();
}

ZipArchive::~ZipArchive() = default;

std::vector<std::string> ZipArchive::names() const {
  std::vector<std::string> names;
  for (const auto& entry : unzipper_->entries) names.push_back(entry.first);
  return names;
}

bool ZipArchive::Has(const std::string& name) const { return unzipper_->entries.contains(name); }

const FileBytes& ZipArchive::Read(const std::string& name) {
  if (const auto found = read_.find(name); found != read_.end()) return found->second;
  RequireIntact(Has(name), name, "is missing");
  const Unzipper::Entry& entry = unzipper_->entries.at(name);
  FileBytes data = unzipper_->Extract(name, entry);
  // PyTorch can be told to leave the checksums 0.
  RequireIntact(entry.info.crc == 0 || entry.info.crc == ChecksumOf(data.bytes), name,
                "does not match its checksum");
  return read_[name] = std::move(data);
}

}  // namespace expander::torch_io
