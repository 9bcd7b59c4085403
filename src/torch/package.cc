// The layout of a .pt2 archive, and the public ways in.
#include <algorithm>
#include <cstring>
#include <utility>

#include "expander/torch.h"
#include "ir/shapes.h"
#include "support/limits.h"
#include "support/status.h"
#include "support/strings.h"
#include "torch/import.h"
#include "torch/zip_archive.h"

namespace expander {
namespace torch_io {
namespace {

// How many more elements than its storage a tensor may have, by repeating them.
constexpr int64_t kMostRepeatedElements = 1 << 24;

Tensor GatheredCopy(const std::byte* first, DType dtype, const ShapeVector& shape,
                    const ShapeVector& strides) {
  Tensor copy = Tensor::Uninitialized(dtype, shape);
  const size_t width = ByteSize(dtype);
  ShapeVector index(shape.size());
  int64_t source = 0;
  for (int64_t i = 0; i < copy.size(); ++i) {
    std::memcpy(copy.mutable_data() + i * width, first + source * width, width);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) {
        source += strides[axis];
        break;
      }
      source -= (std::exchange(index[axis], 0) - 1) * strides[axis];
    }
  }
  return copy;
}

// Only a tensor that is not contiguous is copied.
Tensor TensorIn(const FileBytes& storage, const TensorMeta& meta) {
  const ShapeVector shape = StaticShape(meta.sizes);
  const ShapeVector strides = StaticShape(meta.strides);
  const int64_t count = Product(meta.sizes).constant();
  if (count == 0) return {meta.dtype, shape};
  SymInt last = meta.offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Require(shape[axis] > 0 && strides[axis] >= 0, "its sizes or strides are negative");
    last = last + (meta.sizes[axis] - 1) * strides[axis];
  }
  const auto stored = static_cast<int64_t>(storage.bytes.size() / ByteSize(meta.dtype));
  Require(meta.offset.constant() >= 0 && last.constant() < stored, "it reaches to element ", last,
          " of an entry that holds ", stored,
          stored == 0 ? "; the program may have been saved with fake tensors" : "");
  const auto* first = reinterpret_cast<const std::byte*>(storage.bytes.data()) +
                      meta.offset.constant() * ByteSize(meta.dtype);
  if (IsContiguous(meta)) return {meta.dtype, shape, first, storage.owner};
  Require(count - stored <= kMostRepeatedElements, "it repeats ", stored, " elements to make ",
          count, ", which is past the limit");
  return GatheredCopy(first, meta.dtype, shape, strides);
}

class Package {
 public:
  explicit Package(FileBytes file) : zip_(std::move(file)) {
    FindRoot();
    const std::string_view version = Entry("archive_version").bytes;
    if (version != "0") {
      throw Unsupported(Text("the archive has version ", Quoted(version.substr(0, 16)),
                             ", but only version 0 can be read"));
    }
    if (zip_.Has(root_ + "byteorder") && Entry("byteorder").bytes != "little")
      throw Unsupported("the archive is from a big-endian machine");
    FindModel();
  }

  Graph Read() {
    const Program program = Parsed(Text("models/", model_, ".json"), ParseProgram);
    for (const char* kind : {"weights", "constants"}) {
      const std::string folder = Text("data/", kind, "/");
      // Before its present layout, an archive held each kind in one pickle.
      if (const std::string pickle = Text(folder, model_, ".pt"); zip_.Has(root_ + pickle)) {
        for (const auto& input : program.stored) payloads_.insert({input.second, {pickle, true}});
        continue;
      }
      for (auto& [name, payload] :
           Parsed(Text(folder, model_, "_", kind, "_config.json"), ParsePayloads)) {
        payload.file.insert(0, folder);
        payloads_[name] = std::move(payload);
      }
    }
    return Import(program, [this](const std::string& name) { return StoredTensor(name); });
  }

 private:
  // All entries lie in one folder, which is named after the file as it was saved.
  void FindRoot() {
    for (const std::string& name : zip_.names()) {
      root_ = name.substr(0, name.find('/') + 1);
      const std::string inner = name.substr(root_.size());
      if (inner == "archive_format" && Entry(inner).bytes == "pt2") return;
      Require(inner != "data.pkl",
              "the file is a pickled checkpoint or TorchScript module, which is never unpickled; "
              "save a program with torch.export.save");
      if (inner == "serialized_exported_program.json") {
        throw Unsupported(
            "the archive is in an old layout that pickles all weights; export it again with a "
            "current PyTorch");
      }
    }
    Fail("the archive has no entry \"archive_format\" that says \"pt2\"");
  }

  void FindModel() {
    const std::string folder = root_ + "models/";
    const std::string_view extension = ".json";
    std::vector<std::string> models;
    for (const std::string& name : zip_.names()) {
      if (!name.starts_with(folder) || !name.ends_with(extension)) continue;
      models.push_back(name.substr(folder.size(), name.size() - folder.size() - extension.size()));
    }
    Require(!models.empty(),
            "the archive holds no exported program under models/; code that AOTInductor has "
            "compiled cannot be read");
    model_ = models.size() == 1 ? models.front() : "model";
    Require(std::ranges::count(models, model_) > 0, "the archive holds the programs ", models,
            ", and none is named \"model\"");
  }

  const FileBytes& Entry(const std::string& name) { return zip_.Read(root_ + name); }

  template <typename Result>
  Result Parsed(const std::string& entry, Result (*parse)(std::string_view)) {
    const std::string_view text = Entry(entry).bytes;
    try {
      return parse(text);
    } catch (const Error&) {
      RethrowWithin(entry);
    }
  }

  Tensor StoredTensor(const std::string& name) {
    const auto found = payloads_.find(name);
    Require(found != payloads_.end(), "the archive does not hold it");
    const Payload& payload = found->second;
    if (payload.is_pickled) {
      throw Unsupported(Text("its entry ", Quoted(payload.file),
                             " is pickled, and nothing is ever unpickled; export plain tensors"));
    }
    return TensorIn(Entry(payload.file), payload.meta);
  }

  ZipArchive zip_;
  std::string root_;
  std::string model_;
  std::map<std::string, Payload> payloads_;
};

}  // namespace
}  // namespace torch_io

absl::StatusOr<Graph> LoadPt2(const std::string& path) {
  return Catching([&] {
    FileBytes file = LoadFile(path);
    try {
      return torch_io::Package(std::move(file)).Read();
    } catch (const Error&) {
      RethrowWithin(path);
    }
  });
}

absl::StatusOr<Graph> ParsePt2(std::string_view bytes, std::shared_ptr<const void> owner) {
  return Catching([&] { return torch_io::Package({bytes, std::move(owner)}).Read(); });
}

}  // namespace expander
