// What GLSL and MSL spell differently. One object serves one shader, and notes what it uses.
#ifndef EXPANDER_CODEGEN_GPU_GPU_DIALECT_H_
#define EXPANDER_CODEGEN_GPU_GPU_DIALECT_H_

#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/dialect.h"
#include "codegen/gpu/gpu_schedule.h"

namespace expander {

// Memory that a workgroup shares.
struct SharedArray {
  std::string type;
  std::string name;
  int size;

  friend bool operator==(const SharedArray&, const SharedArray&) = default;
};

// A shader's body may use the buffers `bk`, the sizes `sk`, the i32s `group` and `tid`, the types
// `u32x1`, `u32x2` and `u32x4`, and these functions:
//
//   f16 to_f16(f32)            u32 pack_halves(f32, f32)       u32 shuffle_xor(u32, i32)
//   f32 low_half(u32)          f32 high_half(u32)              void sync_group()
//
// `UNROLL` may stand before a loop, and `RAISE()` is true for the first thread to report a fault.
class GpuDialect : public Dialect {
 public:
  explicit GpuDialect(const GpuFeatures& features) : features_(features) {}

  const GpuFeatures& features() const { return features_; }
  // Throws `Unsupported` for a type that the device lacks.
  std::string Type(DType dtype, int lanes) override;
  // The type of a variable, whose arithmetic must not be contracted.
  virtual std::string Variable(DType dtype) { return Type(dtype, 1); }
  // The f32 `a` / `b`, where both are far from 0 and from infinity.
  virtual std::string TameQuotient(const std::string& a, const std::string& b) {
    return Apply({MetaOp::Div, DType::kF32, DType::kF32, {a, b}});
  }
  // Buffer number `buffer` as an array of vectors of so many 32-bit words.
  virtual std::string Words(int buffer, bool written, int words) = 0;
  // The whole source. `launch` has all but that.
  virtual std::string Source(const Launch& launch, const std::vector<SharedArray>& shared,
                             const std::string& body) = 0;

 protected:
  struct Definition {
    std::string_view name;
    std::string_view text;
  };

  std::string Call(const Operation& operation) override;
  virtual std::string Reinterpret(DType to, DType from, const std::string& value) = 0;
  // Those of `definitions`, and of the ones that both languages share, that `body` needs. Each may
  // use the ones before it. Of two with one name, the later counts.
  static std::string DefinitionsFor(std::string body, std::span<const Definition> definitions);
  bool Uses(DType dtype) const { return used_.contains(dtype); }

 private:
  GpuFeatures features_;
  std::set<DType> used_;
};

std::unique_ptr<GpuDialect> MakeGlslDialect(const GpuFeatures& features);
std::unique_ptr<GpuDialect> MakeMslDialect(const GpuFeatures& features);

}  // namespace expander

#endif  // EXPANDER_CODEGEN_GPU_GPU_DIALECT_H_
