// What GLSL and MSL spell alike. Each defines the intrinsics under their own names.
#ifndef EXPANDER_RENDER_GPU_DIALECT_H_
#define EXPANDER_RENDER_GPU_DIALECT_H_

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "plan/machine.h"
#include "render/dialect.h"

namespace expander {

class GpuDialect : public Dialect {
 public:
  struct Definition {
    std::string_view name;
    std::string_view text;
  };

  explicit GpuDialect(const GpuFeatures& features) : features_(features) {}

  DType index_dtype() const override { return DType::kI32; }
  std::string Type(const ExprType& type) override;
  std::string Apply(const Operation& operation) override;
  std::string ApplyToIndices(MetaOp op, const std::string& a, const std::string& b) override;
  std::string Reinterpret(const Variable& array, const ExprType& type,
                          const std::string& index) override;
  std::string Unroll(int /*count*/) override { return "UNROLL"; }

 protected:
  std::string Call(const Operation& operation) override;
  // Where one of the two dtypes is a float.
  virtual std::string FloatBitcast(DType to, DType from, const std::string& value) = 0;
  // A buffer as an array of `type`, which is one or more u32.
  virtual std::string Words(const Variable& buffer, const ExprType& type) = 0;
  ArgumentSlots SlotsFor(const Launch& launch) const;
  // Those of `definitions`, and of the ones that both languages share, that `body` needs. Each may
  // use the ones before it. Of two with one name, the later counts, and one that is
  // given counts over a shared one.
  static std::string DefinitionsFor(std::string body, std::span<const Definition> definitions);
  bool Uses(DType dtype) const { return used_.contains(dtype); }

  const GpuFeatures& features_;

 private:
  std::set<DType> used_;
};

}  // namespace expander

#endif  // EXPANDER_RENDER_GPU_DIALECT_H_
