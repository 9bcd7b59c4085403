// Instructions, loads and stores.
#include "kernel/kernel_builder.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ir/dtype_table.h"
#include "support/hash.h"

namespace expander {

using Kind = Instr::Kind;

DType ValueTypeOf(DType dtype) {
  if (IsHalf(dtype)) return DType::kF32;
  if (dtype == DType::kBool || BitWidth(dtype) >= 32) return dtype;
  return IsInteger(dtype) && !IsUnsigned(dtype) ? DType::kI32 : DType::kU32;
}

DType StorageTypeOf(DType dtype) {
  if (dtype == DType::kBF16) return DType::kU16;
  if (!IsStorageOnly(dtype)) return dtype;
  return ValueTypeOf(dtype) == DType::kI32 ? DType::kI8 : DType::kU8;
}

uint64_t BitsOf(const Tensor& scalar) {
  const Tensor value =
      IsHeldAsBits(scalar.dtype()) ? scalar : scalar.Converted(ValueTypeOf(scalar.dtype()));
  uint64_t bits = 0;
  std::memcpy(&bits, value.data(), ByteSize(value.dtype()));
  return bits;
}

InstrId KernelBuilder::Add(Instr instr) {
  for (const InstrId check : checked_indices_) {
    const auto uses = [&](const SymInt& value) { return value.Uses(kernel_[check].symbol); };
    if (uses(instr.offset) || std::ranges::any_of(instr.guards, uses))
      instr.operands.push_back(check);
  }
  size_t hash = MixHash(MixHash(instr.bits, static_cast<size_t>(instr.op)), instr.offset.Hash());
  for (const InstrId operand : instr.operands) hash = MixHash(hash, operand);
  for (auto [same, end] = by_hash_.equal_range(hash); same != end; ++same) {
    if (kernel_[same->second] == instr) return same->second;
  }
  kernel_.instrs.push_back(std::move(instr));
  return by_hash_.emplace(hash, kernel_.size() - 1)->second;
}

InstrId KernelBuilder::Constant(const Tensor& scalar) {
  return Add(
      {.kind = Kind::kConstant, .dtype = ValueTypeOf(scalar.dtype()), .bits = BitsOf(scalar)});
}

InstrId KernelBuilder::Int(InstrId like, int64_t value) {
  return Constant(Tensor::FromInts(TypeOf(like), {}, {value}));
}

InstrId KernelBuilder::Real(InstrId like, double value) {
  return Constant(Tensor::FromDoubles(TypeOf(like), {}, {value}));
}

InstrId KernelBuilder::Index(const SymInt& value) {
  if (value.is_constant()) return Constant(Tensor::FromInts(DType::kI64, {}, {value.constant()}));
  return Add({.kind = Kind::kIndex, .dtype = DType::kI64, .offset = value});
}

InstrId KernelBuilder::Test(const Dims& guards) {
  return Add({.kind = Kind::kTest, .dtype = DType::kBool, .guards = guards});
}

InstrId KernelBuilder::Raw(MetaOp op, std::vector<InstrId> operands) {
  const DType dtype = IsTest(op) ? DType::kBool : TypeOf(operands.back());
  return Add({Kind::kApply, dtype, op, std::move(operands)});
}

InstrId KernelBuilder::Convert(MetaOp cast, InstrId value, DType to) {
  return TypeOf(value) == to ? value : Add({Kind::kApply, to, cast, {value}});
}

int KernelBuilder::BufferOf(const KernelBuffer& buffer) {
  std::vector<KernelBuffer>& buffers = kernel_.buffers;
  auto found = std::ranges::find(buffers, buffer.id, &KernelBuffer::id);
  if (found == buffers.end()) found = buffers.insert(found, buffer);
  found->written |= buffer.written;
  return static_cast<int>(found - buffers.begin());
}

InstrId KernelBuilder::Load(BufferId id, DType dtype, const SymInt& elements, const SymInt& offset,
                            const Dims& guards) {
  const DType storage = StorageTypeOf(dtype);
  const InstrId value = Add({.kind = Kind::kLoad,
                             .dtype = ValueTypeOf(storage),
                             .buffer = BufferOf({id, storage, elements}),
                             .offset = offset,
                             .guards = guards});
  if (dtype == DType::kBF16) return Decode(value, dtype);
  return IsInteger(dtype) && IsStorageOnly(dtype) ? Narrow(value, dtype) : value;
}

void KernelBuilder::Store(BufferId id, DType dtype, const SymInt& elements, const SymInt& offset,
                          InstrId value, const Dims& guards) {
  if (dtype == DType::kBF16) {
    value = WithInt(MetaOp::ShiftRight, Convert(MetaOp::Bitcast, value, DType::kU32), 16);
  } else if (dtype == DType::kF16 && kernel_[value].to_half) {
    // The store rounds anyway.
    value = kernel_[value].operands.front();
  }
  Add({.kind = Kind::kStore,
       .dtype = TypeOf(value),
       .operands = {value},
       .buffer = BufferOf({id, StorageTypeOf(dtype), elements, true}),
       .offset = offset,
       .guards = guards});
}

SymInt KernelBuilder::CheckIndex(InstrId value, DType dtype, const IndexCheck& check,
                                 const Dims& guards) {
  // The largest u64 values must not pass for negative ones.
  if (dtype == DType::kU64) value = WithInt(MetaOp::Minimum, value, HighestInt(DType::kI64));
  value = Convert(MetaOp::Cast, value, DType::kI64);
  for (const InstrId earlier : checked_indices_) {
    const Instr& same = kernel_[earlier];
    if (same.operands[0] == value && same.offset == check.size && same.guards == guards)
      return same.symbol;
  }
  SymInt symbol = NewIndex(check.size);
  checked_indices_.push_back(Add({.kind = Kind::kCheckedIndex,
                                  .dtype = DType::kI64,
                                  .operands = {value},
                                  .bits = kernel_.checks.size(),
                                  .offset = check.size,
                                  .guards = guards,
                                  .symbol = symbol}));
  kernel_.checks.push_back(check);
  return symbol;
}

}  // namespace expander
