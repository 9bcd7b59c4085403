// ONNX's DequantizePacked: a formula for each of GGUF's block formats.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/onnx/gguf_block.h"
#include "expanders/onnx/gguf_codebooks.h"
#include "expanders/support/conventions.h"

namespace expander::gguf {
namespace {

template <typename Formula>
std::vector<double> Tabulated(int count, const Formula& formula) {
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) values[i] = formula(i);
  return values;
}

// ---- Levels on a line ----

NodePtr FiveBits(const Blocks& b, int byte) {
  return b.Real(b.Planes(byte + 4, 4, 16) + 16 * b.Fields(byte, 1));
}

NodePtr Q2K(const Blocks& b) {
  const NodePtr scales = b.Fields(0, 8, 16);
  return b.Half(80) * b.Real(scales & 15) * b.Real(b.Planes(16, 2, 32)) -
         b.Half(82) * b.Real(scales / 16);
}

NodePtr Q3K(const Blocks& b) {
  const NodePtr scale = b.Planes(96, 4, 8, 16) + 16 * b.Planes(104, 2, 4, 16) - 32;
  return b.Half(108) * b.Real(scale) * b.Real(b.Planes(32, 2, 32) + 4 * b.Planes(0, 1, 32) - 4);
}

// Q4_K and Q5_K have eight scales and eight offsets of six bits. Four of each lie in the low bits
// of a byte; the others have a nibble of their own, and the high bits of those bytes.
NodePtr WithSixBitScales(const Blocks& b, const NodePtr& levels) {
  const auto six_bits = [&](int byte, int nibble) {
    const NodePtr low = b.Bits(
        4, [&](int j) { return j < 128 ? 8 * (byte + j / 32) : Field(8 + j / 32, 4, nibble); });
    const NodePtr high = b.Bits(2, [&](int j) { return Field(byte + j / 32 % 4, 2, 2 + j / 128); });
    return b.Real(low + 16 * high);
  };
  return b.Half(0) * six_bits(4, 0) * b.Real(levels) - b.Half(2) * six_bits(8, 1);
}

NodePtr Q6K(const Blocks& b) {
  const NodePtr levels = b.Planes(0, 4, 64) + 16 * b.Planes(128, 2, 32) - 32;
  return b.Half(208) * b.SignedBytes(192, 16) * b.Real(levels);
}

// A byte is a fraction of 256 whose first digits in base 3 are the codes.
NodePtr Tq1(const Blocks& b) {
  const auto byte = [](int j) { return j < 160 ? j % 32 : (j < 240 ? 32 + j % 16 : 48 + j % 4); };
  const auto power = [](int j) {
    constexpr std::array kPowers = {1, 3, 9, 27, 81};
    return kPowers.at(j < 160 ? j / 32 : (j < 240 ? (j - 160) / 16 : (j - 240) / 4));
  };
  const NodePtr rest = (b.Bits(8, [&](int j) { return 8 * byte(j); }) * b.Table(power)) & 255;
  return b.Half(52) * b.Real(rest * 3 / 256 - 1);
}

// ---- Levels from a list ----

NodePtr Iq4Level(const Blocks& b, int byte) {
  return b.LookUp({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
                  b.Planes(byte, 4, 16));
}

NodePtr Iq4Xs(const Blocks& b) {
  return b.Half(0) * b.Real(b.Fields(4, 4, 32) + 16 * b.Fields(2, 2, 32) - 32) * Iq4Level(b, 8);
}

// Twice the values of f4e2m1, so the scales that go with them are halved.
NodePtr Fp4Level(const Blocks& b, const NodePtr& code) {
  return b.LookUp({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, code);
}

NodePtr MxFp4(const Blocks& b) {
  const auto scales = Tabulated(256, [](int code) { return std::ldexp(1.0, code - 128); });
  return b.LookUp(scales, b.Bits(8, 0)) * Fp4Level(b, b.Planes(1, 4, 16));
}

// The scale is an f8e4m3fn whose sign is ignored, and whose positive NaN counts as 0.
NodePtr NvFp4(const Blocks& b) {
  const auto scales = Tabulated(256, [](int code) {
    const int exponent = code / 8 % 16;
    const int significand = code % 8 + (exponent > 0 ? 8 : 0);
    return code == 127 ? 0.0 : std::ldexp(significand, std::max(exponent, 1) - 11);
  });
  return b.LookUp(scales, b.Fields(0, 8, 16)) * Fp4Level(b, b.Planes(4, 4, 8));
}

// ---- Runs of levels from a codebook ----

NodePtr Entry(const Blocks& b, const Codebook& book, const NodePtr& index) {
  const NodePtr lane = b.Table([&](int j) { return j % book.width; });
  return b.LookUp(book.Values(), index * book.width + lane);
}

NodePtr Sign(const Blocks& b, const NodePtr& bit) { return b.Real(1 - 2 * bit); }

// Eight elements have seven sign bits at `position`. The eighth makes the count of minuses even.
NodePtr EvenSigns(const Blocks& b, const PerElement& position) {
  const auto signs = Tabulated(128 * 8, [](int i) {
    const auto bits = static_cast<unsigned>(i / 8);
    return ((i % 8 == 7 ? std::popcount(bits) : bits >> (i % 8)) & 1) != 0 ? -1 : 1;
  });
  return b.LookUp(signs, b.Bits(7, position) * 8 + b.Table([](int j) { return j % 8; }));
}

NodePtr HalfStepScale(const Blocks& b, const NodePtr& code, double unit) {
  return b.Half(0) * (0.5 + b.Real(code)) * unit;
}

// Each 32 elements have a word, every `stride` bytes from `byte`: four sets of signs, then a scale.
NodePtr WithSignWords(const Blocks& b, const NodePtr& levels, int byte, int stride, double unit) {
  const auto word = [&](int j) { return 8 * (byte + j / 32 * stride); };
  return HalfStepScale(b, b.Bits(4, [&](int j) { return word(j) + 28; }), unit) * levels *
         EvenSigns(b, [&](int j) { return word(j) + j / 8 % 4 * 7; });
}

NodePtr Iq2Xxs(const Blocks& b) {
  const NodePtr index = b.Bits(8, [](int j) { return 8 * (2 + j / 32 * 8 + j / 8 % 4); });
  return WithSignWords(b, Entry(b, kIq2Xxs, index), 6, 8, 0.25);
}

NodePtr Iq2Xs(const Blocks& b) {
  const NodePtr index = b.Bits(9, [](int j) { return Field(2, 16, j / 8); });
  return HalfStepScale(b, b.Fields(66, 4, 16), 0.25) * Entry(b, kIq2Xs, index) *
         EvenSigns(b, [](int j) { return Field(2, 16, j / 8) + 9; });
}

NodePtr Iq2S(const Blocks& b) {
  const NodePtr index = b.Fields(2, 8, 8) + 256 * b.Fields(66, 2, 8);
  return HalfStepScale(b, b.Fields(74, 4, 16), 0.25) * Entry(b, kIq2S, index) *
         Sign(b, b.Fields(34, 1));
}

NodePtr Iq3S(const Blocks& b) {
  const NodePtr index = b.Fields(2, 8, 4) + 256 * b.Fields(66, 1, 4);
  return b.Half(0) * b.Real(1 + 2 * b.Fields(106, 4, 32)) * Entry(b, kIq3S, index) *
         Sign(b, b.Fields(74, 1));
}

NodePtr OffCentre(const Blocks& b, const NodePtr& unit, const NodePtr& scale, const NodePtr& index,
                  const NodePtr& downward) {
  return unit * b.Real(2 * scale + 1) * (Entry(b, kIq1, index) + 0.125 * Sign(b, downward));
}

NodePtr Iq1S(const Blocks& b) {
  const NodePtr word = b.Fields(34, 16, 32);
  const NodePtr high = b.Bits(3, [](int j) { return Field(34, 16, j / 32) + j / 8 % 4 * 3; });
  return OffCentre(b, b.Half(0), (word / 4096) & 7, b.Fields(2, 8, 8) + 256 * high, word / 32768);
}

// Each of four words holds four scales, and a nibble of the block's f16.
NodePtr Iq1M(const Blocks& b) {
  NodePtr unit = b.Bits(4, Field(48, 16, 0) + 12);
  for (int k = 1; k < 4; ++k) unit = unit + b.Bits(4, Field(48, 16, k) + 12) * (1 << (4 * k));
  const NodePtr scale = b.Bits(3, [](int j) { return Field(48, 16, j / 64) + j / 16 % 4 * 3; });
  const NodePtr high = b.Fields(32, 4, 8);
  return OffCentre(b, b.AsHalf(unit), scale, b.Fields(0, 8, 8) + 256 * (high & 7), high / 8);
}

struct Format {
  std::string_view name;
  int elements;
  int bytes;
  NodePtr (*decode)(const Blocks& b);
};

// clang-format off
#define EXPANDER_DECODES(...) [](const Blocks& b) { return __VA_ARGS__; }
constexpr auto kFormats = std::to_array<Format>({
    {"q4_0",    32,  18,  EXPANDER_DECODES(b.Half(0) * b.Real(b.Planes(2, 4, 16) - 8))},
    {"q4_1",    32,  20,  EXPANDER_DECODES(b.Half(0) * b.Real(b.Planes(4, 4, 16)) + b.Half(2))},
    {"q5_0",    32,  22,  EXPANDER_DECODES(b.Half(0) * (FiveBits(b, 2) - 16))},
    {"q5_1",    32,  24,  EXPANDER_DECODES(b.Half(0) * FiveBits(b, 4) + b.Half(2))},
    {"q8_0",    32,  34,  EXPANDER_DECODES(b.Half(0) * b.SignedBytes(2))},
    {"q8_1",    32,  36,  EXPANDER_DECODES(b.Half(0) * b.SignedBytes(4))},
    {"q2_k",    256, 84,  Q2K},
    {"q3_k",    256, 110, Q3K},
    {"q4_k",    256, 144, EXPANDER_DECODES(WithSixBitScales(b, b.Planes(16, 4, 32)))},
    {"q5_k",    256, 176, EXPANDER_DECODES(WithSixBitScales(b, b.Planes(48, 4, 32) + 16 * b.Planes(16, 1, 32)))},
    {"q6_k",    256, 210, Q6K},
    {"q8_k",    256, 292, EXPANDER_DECODES(b.ib()->Bitcast(b.Bits(32, 0), DType::kF32) * b.SignedBytes(4))},
    {"iq2_xxs", 256, 66,  Iq2Xxs},
    {"iq2_xs",  256, 74,  Iq2Xs},
    {"iq3_xxs", 256, 98,  EXPANDER_DECODES(WithSignWords(b, Entry(b, kIq3Xxs, b.Fields(2, 8, 4)), 66, 4, 0.5))},
    {"iq1_s",   256, 50,  Iq1S},
    {"iq4_nl",  32,  18,  EXPANDER_DECODES(b.Half(0) * Iq4Level(b, 2))},
    {"iq3_s",   256, 110, Iq3S},
    {"iq2_s",   256, 82,  Iq2S},
    {"iq4_xs",  256, 136, Iq4Xs},
    {"iq1_m",   256, 56,  Iq1M},
    {"tq1_0",   256, 54,  Tq1},
    {"tq2_0",   256, 66,  EXPANDER_DECODES(b.Half(64) * b.Real(b.Planes(0, 2, 32) - 1))},
    {"mxfp4",   32,  17,  MxFp4},
    {"nvfp4",   64,  36,  NvFp4},
    {"q1_0",    128, 18,  EXPANDER_DECODES(b.Half(0) * b.Real(2 * b.Fields(2, 1) - 1))},
    {"q2_0",    64,  18,  EXPANDER_DECODES(b.Half(0) * b.Real(b.Fields(2, 2) - 1))},
});
#undef EXPANDER_DECODES
// clang-format on

REG_EXPANDER_FUNC("onnx.DequantizePacked")
    .Takes("x; format, shape, output_dtype=1")
    .SetBody(BODYFUNC(ib) {
      const auto name = ib->attr<std::string>("format");
      const auto* format = std::ranges::find(
          kFormats, name, [](const Format& each) { return Text("gguf:", each.name); });
      Require(format != kFormats.end(), "there is no format \"", name, "\"");
      const auto shape = ib->attr<Dims>("shape");
      Require(!shape.empty() && Mod(shape.back(), format->elements) == 0, "the last size of ",
              shape, " must be a multiple of ", format->elements);
      Require(ib->input(0)->dtype() == DType::kU8, "expected bytes, but found ",
              ib->input(0)->type());
      const SymInt count = FloorDiv(Product(shape), format->elements);
      const NodePtr bytes = WithShape(ib, ib->input(0), "bytes", {count * format->bytes});
      const Blocks blocks(ib, ib->Reshape(bytes, {count, format->bytes}), format->elements);
      return {
          ib->Cast(ib->Reshape(format->decode(blocks), shape), FloatTypeAttr(ib, "output_dtype"))};
    });

}  // namespace
}  // namespace expander::gguf
