// Tensors, their element formats, and attributes.
#include "expander/tensor.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>

#include "testing/graphs.h"

namespace expander {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double Decoded(DType dtype, uint16_t bits) {
  return Tensor(dtype, {}, &bits, nullptr).GetDouble(0);
}

uint16_t Encoded(DType dtype, double value) {
  const Tensor tensor = Tensor::FromDoubles(dtype, {}, {value});
  uint16_t bits = 0;
  std::memcpy(&bits, tensor.data(), tensor.byte_size());
  return bits;
}

TEST(Tensor, BorrowsUnalignedBytesAndKeepsTheirOwnerAlive) {
  auto bytes = std::make_shared<std::array<char, 9>>();
  const std::array<float, 2> values = {1.5F, -2};
  std::memcpy(bytes->data() + 1, values.data(), sizeof(values));
  const std::weak_ptr<void> watcher = bytes;
  Tensor tensor = Tensor(DType::kF32, {2}, bytes->data() + 1, bytes).Reshaped({1, 2});
  bytes.reset();
  EXPECT_THAT(tensor.ToDoubles(), ElementsAre(1.5, -2));
  tensor = {};
  EXPECT_TRUE(watcher.expired());
}

TEST(Tensor, RefusesImpossibleShapes) {
  const auto refuses = [](const char* reason) { return ThrowsMessage<Error>(HasSubstr(reason)); };
  EXPECT_THAT([] { Tensor(DType::kF32, {2, -1}); }, refuses("negative"));
  EXPECT_THAT([] { Tensor(DType::kF32, {1LL << 40, 1LL << 40}); }, refuses("too many"));
  EXPECT_THAT([] { Tensor(DType::kF32, ShapeVector(33, 1)); }, refuses("rank 33"));
  EXPECT_THAT([] { Tensor(DType::kString, {1}); }, refuses("string"));
  EXPECT_THAT([] { F32({3}, {1, 2}); }, refuses("needs 3 values"));
  EXPECT_THAT([] { F32({2}, {1, 2}).Reshaped({3}); }, refuses("cannot reshape"));
}

TEST(Tensor, FloatsTruncateAndSaturateToIntegers) {
  const Tensor x = F32({6}, {-1.9, 1.9, 300, -kInfinity, kInfinity, NAN});
  EXPECT_THAT(x.Converted(DType::kI8).ToInts(), ElementsAre(-1, 1, 127, -128, 127, 0));
  EXPECT_THAT(x.Converted(DType::kU8).ToInts(), ElementsAre(0, 1, 255, 0, 255, 0));
  EXPECT_THAT(x.Converted(DType::kI64).ToInts(), ElementsAre(-1, 1, 300, INT64_MIN, INT64_MAX, 0));
  EXPECT_THAT(x.Converted(DType::kBool).ToInts(), testing::Each(1));
}

TEST(Tensor, IntegersWrapToNarrowerOnes) {
  const Tensor x = I64({3}, {-1, 130, 256});
  EXPECT_THAT(x.Converted(DType::kI8).ToInts(), ElementsAre(-1, -126, 0));
  EXPECT_THAT(x.Converted(DType::kU4).ToInts(), ElementsAre(15, 2, 0));
  EXPECT_THAT(x.Converted(DType::kBool).ToInts(), ElementsAre(1, 1, 1));
  EXPECT_EQ(x.Converted(DType::kU64).Converted(DType::kF64).GetDouble(0), 0x1p64);
}

TEST(Tensor, WideIntegersRoundOnceToF32) {
  // Through a double this would lose its last bit, become a tie, and round down.
  const int64_t just_above_a_tie = (1LL << 60) + (1LL << 36) + 1;
  EXPECT_EQ(I64({}, {just_above_a_tie}).Converted(DType::kF32).GetDouble(0), 0x1p60 + 0x1p37);
}

TEST(Tensor, ComparesByBits) {
  EXPECT_EQ(F32({1}, {NAN}), F32({1}, {NAN}));
  EXPECT_NE(F32({1}, {0.0}), F32({1}, {-0.0}));
  EXPECT_NE(F32({1}, {1}), F32({}, {1}));
}

TEST(SmallFloats, HaveTheRangesOfTheirSpecifications) {
  EXPECT_EQ(Decoded(DType::kF16, 0x7BFF), 65504);
  EXPECT_EQ(Decoded(DType::kF16, 1), 0x1p-24);
  EXPECT_EQ(Decoded(DType::kF8E4M3FN, 0x7E), 448);
  EXPECT_EQ(Decoded(DType::kF8E4M3FNUZ, 0x7F), 240);
  EXPECT_EQ(Decoded(DType::kF8E5M2, 0x7B), 57344);
  EXPECT_EQ(Decoded(DType::kF8E5M2, 0x7C), kInfinity);
  EXPECT_EQ(Decoded(DType::kF8E5M2FNUZ, 0x7F), 57344);
  EXPECT_EQ(Decoded(DType::kF4E2M1, 0x7), 6);
  EXPECT_EQ(Decoded(DType::kF8E8M0, 130), 8);
  EXPECT_TRUE(std::isnan(Decoded(DType::kF8E4M3FN, 0x7F)));
  EXPECT_TRUE(std::isnan(Decoded(DType::kF8E4M3FNUZ, 0x80)));
  EXPECT_EQ(Encoded(DType::kF16, 65519), 0x7BFF);
  EXPECT_EQ(Encoded(DType::kF16, 65520), 0x7C00);
}

TEST(SmallFloats, Bf16IsTheTopHalfOfF32) {
  for (uint32_t bits = 0; bits <= 0x7F80; ++bits) {
    ASSERT_EQ(Decoded(DType::kBF16, bits), std::bit_cast<float>(bits << 16));
  }
}

TEST(SmallFloats, EveryValueSurvivesAndEveryTieGoesToEven) {
  for (const DType dtype : {DType::kF16, DType::kBF16, DType::kF8E4M3FN, DType::kF8E4M3FNUZ,
                            DType::kF8E5M2, DType::kF8E5M2FNUZ, DType::kF4E2M1}) {
    SCOPED_TRACE(NameOf(dtype));
    const int sign = 1 << (BitWidth(dtype) - 1);
    for (int bits = 1; bits < sign && std::isfinite(Decoded(dtype, bits)); ++bits) {
      const double value = Decoded(dtype, bits);
      const auto tie = static_cast<float>((Decoded(dtype, bits - 1) + value) / 2);
      ASSERT_EQ(Encoded(dtype, value), bits);
      ASSERT_EQ(Encoded(dtype, -value), sign | bits);
      ASSERT_EQ(Encoded(dtype, tie), bits & ~1);
      ASSERT_EQ(Encoded(dtype, std::nextafter(tie, INFINITY)), bits);
      ASSERT_EQ(Encoded(dtype, std::nextafter(tie, 0.0F)), bits - 1);
    }
  }
}

TEST(Attr, ConvertsWhereNothingIsLost) {
  EXPECT_EQ(Attr(2.0).as<int64_t>(), 2);
  EXPECT_EQ(Attr(2).as<double>(), 2.0);
  EXPECT_THAT(Attr(3).as<ShapeVector>(), ElementsAre(3));
  EXPECT_THAT(Attr(I64({2}, {4, 5})).as<ShapeVector>(), ElementsAre(4, 5));
  EXPECT_EQ(Attr("f16").as<DType>(), DType::kF16);
  EXPECT_THAT([] { Attr(2.5).as<int64_t>(); }, ThrowsMessage<Error>(HasSubstr("2.5")));
  EXPECT_THAT([] { Attr("two").as<double>(); }, ThrowsMessage<Error>(HasSubstr("a number")));
  EXPECT_THROW(Attr(ShapeVector{1, 2}).as<int64_t>(), Error);
  EXPECT_EQ(Attr(-128).as<int8_t>(), -128);
  EXPECT_THAT([] { Attr(128).as<int8_t>(); }, ThrowsMessage<Error>(HasSubstr("-128 to 127")));
  EXPECT_THROW(Attr(-1).as<size_t>(), Error);
}

TEST(Attr, ComparesFloatsByBits) {
  EXPECT_TRUE(Attr(NAN) == Attr(NAN));
  EXPECT_FALSE(Attr(0.0) == Attr(-0.0));
  EXPECT_FALSE(Attr(1) == Attr(1.0));
  EXPECT_EQ(Attr(F32({1}, {3})).Hash(), Attr(F32({1}, {3})).Hash());
}

}  // namespace
}  // namespace expander
