// C with the vector extensions of GCC and Clang. It includes no header, which would take longer to
// compile than the kernel, and defines only the types and functions that the kernel uses.
#ifndef EXPANDER_CODEGEN_CPU_C_DIALECT_H_
#define EXPANDER_CODEGEN_CPU_C_DIALECT_H_

#include <functional>
#include <set>
#include <string>

#include "codegen/cpu/cpu_schedule.h"
#include "codegen/dialect.h"

namespace expander {

// A vector of bools has an i32 of 0 or -1 in each lane.
class CDialect final : public Dialect {
 public:
  explicit CDialect(const InstructionSet& isa) : isa_(isa) {}

  std::string Type(DType dtype, int lanes) override;
  std::string Apply(const Operation& operation) override;
  std::string Splat(DType dtype, int lanes, const std::string& scalar) override;
  std::string Convert(DType to, int lanes, const std::string& value) override;

  // An integer for bool and f16, else `storage` itself.
  static DType RawTypeOf(DType storage);
  // The element type of a buffer, which may be unaligned.
  std::string Element(DType storage);
  // Between a buffer's elements and values.
  std::string Decode(DType storage, int lanes, const std::string& elements);
  std::string Encode(DType storage, int lanes, const std::string& values);
  // The vector type of a buffer's elements, and such a vector at `address`, as an lvalue.
  std::string Elements(DType storage, int lanes);
  std::string At(DType storage, int lanes, const std::string& address);
  // Touch only the lanes in [`low`, `high`), which may reach past the vector. The others load as 0.
  std::string LoadPart(DType storage, int lanes, const std::string& address, const std::string& low,
                       const std::string& high);
  std::string StorePart(DType storage, int lanes, const std::string& address,
                        const std::string& elements, const std::string& low,
                        const std::string& high);
  // As `LoadPart`, of every second element.
  std::string LoadEven(DType storage, int lanes, const std::string& address, const std::string& low,
                       const std::string& high);
  // Bypasses the caches where the machine can and `address` is aligned.
  std::string Stream(DType storage, int lanes, const std::string& address,
                     const std::string& elements);
  std::string LanesBetween(int lanes, const std::string& low, const std::string& high);
  // 0, 1, 2, ...
  std::string Iota(DType dtype, int lanes);
  // The scalar that combining every lane gives.
  std::string Across(MetaOp op, DType dtype, int lanes, const std::string& vector);
  // A call that transposes the square of `lanes` vectors in the array `rows`.
  std::string Transpose(DType storage, int lanes, const std::string& rows);

  // The definitions that the text so far needs.
  std::string Prelude() const;

 private:
  std::string Call(const Operation& operation) override;
  std::string ScalarBody(const Operation& operation);
  std::string VectorBody(const Operation& operation);
  std::string NativeBody(const Operation& operation);
  std::string Unaligned(const std::string& type);
  // Lane l of the result is lane `source(l)` of `a` followed by `b`.
  std::string Shuffle(DType dtype, int lanes, const std::string& a, const std::string& b,
                      const std::function<int(int)>& source);
  bool HasMaskedMoves(DType storage, int lanes) const;
  // Returns `name`. `text` gives the parameters and the body, and is called only the first time.
  template <typename MakeText>
  std::string Function(const std::string& result, const std::string& name, const MakeText& text) {
    if (defined_.insert(name).second) {
      const std::string rest = text();
      definitions_ += Text("INLINE ", result, " ", name, rest, "\n");
    }
    return name;
  }

  const InstructionSet& isa_;
  std::set<std::string> defined_;
  std::string definitions_;
};

}  // namespace expander

#endif  // EXPANDER_CODEGEN_CPU_C_DIALECT_H_
