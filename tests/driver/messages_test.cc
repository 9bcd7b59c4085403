// A mistake in a node is told in the terms of the op that the user wrote.
#include <gmock/gmock.h>

#include <string>
#include <string_view>

#include "testing/graphs.h"

namespace expander {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;

std::string ErrorOfNode(std::string_view inputs, std::string_view node) {
  const std::string xir = Text("xir 1 graph @main(", inputs, ") { %y = ", node, " return %y }");
  const absl::Status parsed = ParseXir(xir).status();
  return parsed.ok() ? ExpandError(xir) : std::string(parsed.message());
}

TEST(Messages, NameTheOperandThatDoesNotFit) {
  EXPECT_THAT(ErrorOfNode("%x: f16[2, 8], %s: f16[7]", "onnx.LayerNormalization(%x, %s)"),
              EndsWith("it comes from LayerNorm's scale: f16[7]"));
  EXPECT_THAT(ErrorOfNode("%x: f32[2, 4], %w: f32[4, 3], %b: f32[5]", "onnx.Gemm(%x, %w, %b)"),
              EndsWith("it comes from Gemm's c: f32[5]"));
  EXPECT_THAT(ErrorOfNode("%q: f32[1, 2, 4, 8], %k: f32[1, 2, 4, 6], %v: f32[1, 2, 4, 6]",
                          "onnx.Attention(%q, %k, %v)"),
              EndsWith("Attention's query: f32[1, 2, 4, 8], key: f32[1, 2, 4, 6]"));
}

TEST(Messages, NameTheEinsumLabelThatHasTwoSizes) {
  EXPECT_THAT(ErrorOfNode("%a: f32[2, 8], %b: f32[7, 3]", R"(Einsum(%a, %b) {equation = "ij,jk"})"),
              HasSubstr("the label j has size 8 in operand 0, but 7 in operand 1"));
}

TEST(Messages, TranslateOtherToolsNamesOfDTypes) {
  EXPECT_THAT(ErrorOfNode("%x: f32[2]", "Cast(%x) {dst_type = float16}"),
              HasSubstr("expected a dtype, but found float16; did you mean f16?"));
  EXPECT_THAT(ErrorOfNode("%x: f32[2]", R"(Cast(%x) {dst_type = "UINT8"})"),
              HasSubstr("did you mean u8?"));
  EXPECT_THAT(ErrorOfNode("%x: bfloat16[2]", "Neg(%x)"), HasSubstr("did you mean bf16?"));
}

TEST(Messages, SayWhatABareWordShouldHaveBeen) {
  EXPECT_THAT(ErrorOfNode("%x: f32[2]", "Gelu(%x) {approximate = tanh}"),
              HasSubstr("put it in quotes"));
  EXPECT_THAT(ErrorOfNode("%x: f32[2]", "Softmax(%x) {axis = last}"),
              HasSubstr("expected a number"));
}

}  // namespace
}  // namespace expander
