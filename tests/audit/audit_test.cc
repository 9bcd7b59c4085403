#include "expander/audit.h"

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "audit/ulp.h"
#include "expander/ir_builder.h"
#include "support/status.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::HasSubstr;

TEST(UlpError, CountsUnitsInTheLastPlaceOfTheExactValue) {
  EXPECT_EQ(UlpError(1 + 0x1p-22, 1, DType::kF32), 2);
  EXPECT_EQ(UlpError(1, 1 - 0x1p-25L, DType::kF32), 0.5);
  EXPECT_EQ(UlpError(2050, 2048, DType::kF16), 1);
  EXPECT_EQ(UlpError(0, 0x1p-22, DType::kF16), 4);
}

TEST(UlpError, ForgivesOnlyOverflowAndFlushingThatAreDue) {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  EXPECT_EQ(UlpError(kInf, 1e39, DType::kF32), 0);
  EXPECT_EQ(UlpError(kInf, 65504, DType::kF16), 1);
  EXPECT_EQ(UlpError(kInf, 3e38, DType::kF32), kInf);
  EXPECT_EQ(UlpError(-kInf, 1e39, DType::kF32), kInf);
  EXPECT_EQ(UlpError(3e38, kInf, DType::kF32), kInf);
  EXPECT_EQ(UlpError(NAN, 1, DType::kF32), kInf);
  EXPECT_EQ(UlpError(0, 1e-37, DType::kF32), 0);
  EXPECT_GT(UlpError(0, 1e-34, DType::kF32), 1e6);
}

// As a plug-in might write it, with a constant that is f32 whatever the operand is.
REG_EXPANDER_FUNC("test.OneMinusCos").SetBody(BODYFUNC(ib) {
  return {ib->Tensor(1, kFloat32) - ib->Cos(ib->Cast(ib->input(0), kFloat32))};
});

class Audits : public BackendTest {
 protected:
  static std::vector<OutputAudit> Of(const std::string& body, AuditOptions options = {},
                                     DType dtype = DType::kF32) {
    options.samples = 5000;
    const Graph graph = Parse(Text("graph @main(%x: ", dtype, "[n]) {", body, "}"));
    return ValueOrThrow(Audit(graph, backend(), {RandomTensor(dtype, {250}, 1)}, options));
  }
};
INSTANTIATE_TEST_SUITE_P(, Audits, testing::ValuesIn(TestBackends()),
                         [](const auto& backend) { return backend.param; });

TEST_P(Audits, BlamesTheExponentialAndTheSumOfATextbookSoftplus) {
  const OutputAudit audit = Of("%e = Exp(%x) %u = Add(%e, f32[](1)) %y = Log(%u) return %y")[0];
  ASSERT_TRUE(audit.non_finite && audit.worst);
  EXPECT_THAT(audit.non_finite->lost_in, HasSubstr(R"("e" (Exp))"));
  EXPECT_GT(audit.non_finite->inputs[0].GetDouble(audit.non_finite->index[0]), 88);
  EXPECT_GT(audit.worst->ulp, 1e5);
  EXPECT_THAT(audit.worst->lost_in, HasSubstr(R"("u" (Add))"));
  EXPECT_THAT(audit.worst->shows_in, HasSubstr(R"("y" (Log))"));
}

TEST_P(Audits, LooksInsideAUsersOp) {
  const OutputAudit audit = Of("%y = test.OneMinusCos(%x) return %y")[0];
  EXPECT_GT(audit.worst->ulp, 1e5);
  EXPECT_THAT(audit.worst->lost_in, HasSubstr("test.OneMinusCos -> Cos"));
  EXPECT_THAT(audit.worst->shows_in, HasSubstr("test.OneMinusCos -> Sub"));
}

TEST_P(Audits, DoesNotBlameANodeWhoseErrorIsNotSelected) {
  const OutputAudit audit = Of(R"(
    %unused = Cast(%x) {dst_type = bf16}
    %back = Cast(%unused) {dst_type = f32}
    %never = Less(%x, %x)
    %shifted = Add(%x, f32[](1))
    %same = Sub(%shifted, f32[](1))
    %y = Select(%never, %back, %same)
    return %y)")[0];
  EXPECT_THAT(audit.worst->lost_in, HasSubstr(R"("shifted")"));
}

TEST_P(Audits, PassesTheBuiltInOpsInEachPrecision) {
  for (const DType dtype : {DType::kF32, DType::kF16, DType::kBF16}) {
    const auto audits =
        Of("%a = onnx.Softplus(%x) %b = Sinh(%x) %c = Gelu(%x) return %a, %b, %c", {}, dtype);
    ASSERT_EQ(audits.size(), 3);
    for (const OutputAudit& audit : audits) {
      EXPECT_FALSE(audit.non_finite);
      EXPECT_LE(audit.worst->ulp, dtype == DType::kF32 ? 4 : 1);
    }
  }
}

TEST_P(Audits, AllowsForTheConditionNumberUnlessToldNotTo) {
  const std::string body = "%t = Mul(%x, f32[](0.3)) %y = Exp(%t) return %y";
  AuditOptions plain;
  plain.allow_for_condition = false;
  EXPECT_GT(Of(body, plain)[0].worst->ulp, 20);
  EXPECT_LT(Of(body)[0].worst->ulp, 3);
}

TEST_P(Audits, FindsNoErrorInExactOutputs) {
  const auto audits = Of(R"(
    %bits = Bitcast(%x) {dst_type = i32}
    %cleared = BitAnd(%bits, i32[](2147483647))
    %size = Bitcast(%cleared) {dst_type = f32}
    %negative = Less(%x, f32[](-1))
    return %size, %negative)");
  for (const OutputAudit& audit : audits) EXPECT_FALSE(audit.worst || audit.non_finite);
}

TEST_P(Audits, CoversAnUpdatedInput) {
  const auto audits = Of(R"(
    %e = Exp(%x)
    %new = Sub(%e, f32[](1))
    %assigned = Assign(%x, %new)
    return %e)");
  ASSERT_EQ(audits.size(), 2);
  EXPECT_LT(audits[0].worst->ulp, 4);
  EXPECT_THAT(audits[1].worst->shows_in, HasSubstr(R"("new")"));
}

TEST(Audit, RefusesAGraphThatIsAlreadyInF64) {
  const Graph graph = Parse("graph @main(%x: f64[1]) { return %x }");
  const auto result = Audit(graph, Backend::kInterp, {Tensor(DType::kF64, {1})});
  EXPECT_THAT(std::string(result.status().message()), HasSubstr("no higher precision"));
}

}  // namespace
}  // namespace expander
