// Builds a kernel's instructions. The arithmetic of every dtype is defined here, once for all
// backends, in terms of the few that kernels have.
#ifndef EXPANDER_KERNEL_KERNEL_BUILDER_H_
#define EXPANDER_KERNEL_KERNEL_BUILDER_H_

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "kernel/kernel.h"

namespace expander {

// The dtype of the values that stand for elements of `dtype`. 8- and 4-bit floats stay bits.
DType ValueTypeOf(DType dtype);
inline bool IsHeldAsBits(DType dtype) { return IsFloat(dtype) && IsStorageOnly(dtype); }
// The dtype by which a kernel addresses a buffer of `dtype`.
DType StorageTypeOf(DType dtype);
// A constant's `Instr::bits`.
uint64_t BitsOf(const Tensor& scalar);

class KernelBuilder {
 public:
  explicit KernelBuilder(Kernel& kernel) : kernel_(kernel) {}

  // Returns an equal instruction if there is one. Adds the checks of the symbols that it uses.
  InstrId Add(Instr instr);
  InstrId Constant(const Tensor& scalar);
  InstrId Index(const SymInt& value);
  InstrId Test(const Dims& guards);
  // A kernel-level op on values, with no rounding, wrapping or guarding.
  InstrId Raw(MetaOp op, std::vector<InstrId> operands);

  // In what follows, `dtype` is that of the graph.

  // Any element-wise meta-op but the casts.
  InstrId Apply(MetaOp op, DType dtype, std::vector<InstrId> operands);
  InstrId Cast(InstrId value, DType from, DType to);
  InstrId Bitcast(InstrId value, DType from, DType to);
  // Rounds or wraps a result that was computed in `ValueTypeOf(dtype)`.
  InstrId Narrow(InstrId value, DType dtype);
  InstrId Load(BufferId id, DType dtype, const SymInt& elements, const SymInt& offset,
               const Dims& guards);
  void Store(BufferId id, DType dtype, const SymInt& elements, const SymInt& offset, InstrId value,
             const Dims& guards = {});
  // Returns the symbol that holds the index.
  SymInt CheckIndex(InstrId value, DType dtype, const IndexCheck& check, const Dims& guards);

 private:
  DType TypeOf(InstrId id) const { return kernel_[id].dtype; }
  int BufferOf(const KernelBuffer& buffer);
  // Constants of the same dtype as `like`.
  InstrId Int(InstrId like, int64_t value);
  InstrId Real(InstrId like, double value);
  InstrId Select(InstrId condition, InstrId a, InstrId b) {
    return Raw(MetaOp::Select, {condition, a, b});
  }
  InstrId WithInt(MetaOp op, InstrId a, int64_t b) { return Raw(op, {a, Int(a, b)}); }
  InstrId Convert(MetaOp cast, InstrId value, DType to);

  InstrId Divide(MetaOp op, InstrId a, InstrId b);
  InstrId Shift(MetaOp op, DType dtype, InstrId a, InstrId count);
  InstrId FloatToInt(InstrId value, DType to);
  // Between an f32 and the bits of a narrower float, as a u32.
  InstrId Encode(InstrId value, DType dtype);
  InstrId Decode(InstrId bits, DType dtype);

  Kernel& kernel_;
  std::unordered_multimap<size_t, InstrId> by_hash_;
  std::vector<InstrId> checked_indices_;
};

}  // namespace expander

#endif  // EXPANDER_KERNEL_KERNEL_BUILDER_H_
