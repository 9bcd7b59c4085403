// Reads the fields of GGUF's quantised blocks. A format says where the bits of element j lie, and
// that becomes a table of positions, the same for every block.
#ifndef EXPANDER_EXPANDERS_ONNX_GGUF_BLOCK_H_
#define EXPANDER_EXPANDERS_ONNX_GGUF_BLOCK_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "expander/ir_builder.h"

namespace expander::gguf {

// A number for each element of a block, by the element's index.
using PerElement = std::function<int(int j)>;

// The position, in bits, of field `index` in an array of `bits`-bit fields that starts at `byte`.
constexpr int Field(int byte, int bits, int index) { return 8 * byte + bits * index; }

// The same where each run of `width` bytes holds `width` fields in its lowest bits, the next
// `width` above those, and so on.
constexpr int Plane(int byte, int bits, int width, int index) {
  const int per_run = width * 8 / bits;
  return Field(byte + index / per_run * width + index % width, bits, index % per_run / width);
}

// Each method gives a tensor that broadcasts to [blocks, elements].
class Blocks {
 public:
  Blocks(const IrBuilder* ib, NodePtr bytes, int elements)
      : ib_(ib), bytes_(std::move(bytes)), elements_(elements) {}

  const IrBuilder* ib() const { return ib_; }

  NodePtr Table(const PerElement& entry) const {
    ShapeVector entries(elements_);
    for (int j = 0; j < elements_; ++j) entries[j] = entry(j);
    if (std::ranges::count(entries, entries[0]) == elements_) entries.resize(1);
    return ib_->Value(Tensor::FromInts(DType::kI32, {std::ssize(entries)}, entries));
  }

  // The unsigned number of `count` bits from `position` up, as i32.
  NodePtr Bits(int count, const PerElement& position) const {
    int reach = 0;
    for (int j = 0; j < elements_; ++j) reach = std::max(reach, position(j) % 8 + count);
    NodePtr word;
    for (int k = 0; 8 * k < reach; ++k) {
      const auto byte = [&](int j) {
        return std::min(position(j) + 8 * k, position(j) + count - 1) / 8;
      };
      const NodePtr next = ib_->Cast(ib_->Gather(bytes_, Table(byte), 1), DType::kI32);
      word = word ? word + ib_->ShiftLeft(next, 8 * k) : next;
    }
    if (count == 32) return word;
    return ib_->ShiftRight(word, Table([&](int j) { return position(j) % 8; })) &
           ((1 << count) - 1);
  }
  NodePtr Bits(int count, int position) const {
    return Bits(count, [&](int /*j*/) { return position; });
  }
  // The field of an array at `byte` that each run of `sharing` elements has in common.
  NodePtr Fields(int byte, int bits, int sharing = 1) const {
    return Bits(bits, [&](int j) { return Field(byte, bits, j / sharing); });
  }
  NodePtr Planes(int byte, int bits, int width, int sharing = 1) const {
    return Bits(bits, [&](int j) { return Plane(byte, bits, width, j / sharing); });
  }

  // These are f32.
  NodePtr Real(const NodePtr& integers) const { return ib_->Cast(integers, DType::kF32); }
  NodePtr SignedBytes(int byte, int sharing = 1) const {
    return Real(ib_->Cast(Fields(byte, 8, sharing), DType::kI8));
  }
  NodePtr AsHalf(const NodePtr& bits) const {
    return Real(ib_->Bitcast(ib_->Cast(bits, DType::kU16), DType::kF16));
  }
  NodePtr Half(int byte) const { return AsHalf(Bits(16, 8 * byte)); }
  NodePtr LookUp(const std::vector<double>& values, const NodePtr& index) const {
    const Tensor table = Tensor::FromDoubles(DType::kF32, {std::ssize(values)}, values);
    return ib_->Gather(ib_->Value(table), index, 0);
  }

 private:
  const IrBuilder* ib_;
  NodePtr bytes_;
  int elements_;
};

}  // namespace expander::gguf

#endif  // EXPANDER_EXPANDERS_ONNX_GGUF_BLOCK_H_
