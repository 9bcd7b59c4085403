// Which dtypes the ONNX ops take: those that both the specification and ONNX Runtime's CPU provider
// have. The provider runs f16 through f32 by itself, but has next to nothing for bf16.
#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <sstream>
#include <string>
#include <vector>

#include "expanders/forms/onnx_form.h"

namespace expander::onnx_forms {
namespace {

using DTypeSet = uint32_t;

constexpr DTypeSet SetOf(std::initializer_list<DType> dtypes) {
  DTypeSet set = 0;
  for (const DType dtype : dtypes) set |= DTypeSet{1} << static_cast<int>(dtype);
  return set;
}

constexpr DTypeSet kBools = SetOf({DType::kBool});
constexpr DTypeSet kBrain = SetOf({DType::kBF16});
constexpr DTypeSet kSingle = SetOf({DType::kF16, DType::kF32});
constexpr DTypeSet kFloats = kSingle | SetOf({DType::kF64});
constexpr DTypeSet kInts = SetOf({DType::kI32, DType::kI64});
constexpr DTypeSet kBytes = SetOf({DType::kI8, DType::kU8});
constexpr DTypeSet kSigned = kInts | SetOf({DType::kI8, DType::kI16});
constexpr DTypeSet kUnsigned = SetOf({DType::kU8, DType::kU16, DType::kU32, DType::kU64});
constexpr DTypeSet kIntegers = kSigned | kUnsigned;
constexpr DTypeSet kNot16Bits = kIntegers & ~SetOf({DType::kI16, DType::kU16});
constexpr DTypeSet kPlain = kBools | kFloats | kIntegers;
constexpr DTypeSet kFloat8s =
    SetOf({DType::kF8E4M3FN, DType::kF8E4M3FNUZ, DType::kF8E5M2, DType::kF8E5M2FNUZ});

// From `opset` on, each of the `ops` takes these dtypes as well.
struct Availability {
  std::string_view ops;
  int64_t opset;
  DTypeSet dtypes;
};

// Nothing is written before opset 7, whose broadcasting and attributes differ.
// clang-format off
constexpr auto kAvailability = std::to_array<Availability>({
    {"Abs",                                               7,  kFloats | kIntegers},
    {"Neg",                                               7,  kFloats | kSigned},
    {"Floor Ceil Reciprocal Sqrt Exp Log Sin Cos Tanh",   7,  kFloats},
    {"Round",                                             11, kFloats},
    {"Tan Asin Acos Atan",                                7,  kSingle},
    {"Erf Sinh Cosh Asinh Acosh Atanh",                   9,  kSingle},
    {"IsNaN",                                             9,  kFloats},
    {"IsInf",                                             10, SetOf({DType::kF32, DType::kF64})},
    {"IsInf",                                             20, kFloats},
    {"Sign",                                              9,  kFloats | kIntegers},
    {"Not And Or",                                        7,  kBools},
    {"Add Sub Mul Div",                                   7,  kFloats | kInts},
    {"Add Sub Mul Div",                                   13, SetOf({DType::kU32, DType::kU64})},
    {"Add Sub Mul Div",                                   14, kIntegers},
    {"Pow",                                               7,  kFloats},
    {"Mod",                                               10, kFloats | kIntegers},
    {"Max Min",                                           8,  kFloats},
    {"Max Min",                                           12, kNot16Bits},
    {"Equal",                                             7,  kBools | kInts},
    {"Equal",                                             11, kFloats},
    {"Greater Less",                                      7,  kFloats},
    {"Greater Less",                                      9,  kInts},
    {"Equal Greater Less",                                13, kIntegers},
    {"GreaterOrEqual LessOrEqual",                        12, kFloats | kIntegers},
    {"Where",                                             9,  kFloats | kInts | SetOf({DType::kU8})},
    {"BitwiseAnd BitwiseOr BitwiseXor",                   18, kIntegers},
    {"BitShift",                                          11, SetOf({DType::kU8, DType::kU32, DType::kU64})},
    {"BitShift",                                          28, kIntegers},
    {"BitCast",                                           26, kFloats | kBrain | kIntegers},
    {"Cast",                                              19, kFloat8s},
    {"Cast",                                              21, SetOf({DType::kI4, DType::kU4})},
    {"Cast",                                              23, SetOf({DType::kF4E2M1})},
    {"Cast",                                              24, SetOf({DType::kF8E8M0})},
    {"Cast",                                              25, SetOf({DType::kI2, DType::kU2})},
    {"Cast",                                              28, SetOf({DType::kF6E2M3, DType::kF6E3M2})},

    {"Cast Shape Reshape Transpose Concat Gather",        7,  kPlain},
    {"DepthToSpace",                                      11, kSingle},
    {"Squeeze Unsqueeze Tile",                            7,  kPlain},
    {"Expand",                                            8,  kPlain},
    {"Slice",                                             10, kPlain},
    {"ScatterND ScatterElements GatherElements GatherND", 11, kPlain},
    {"Cast Shape Reshape Transpose Concat Gather Slice",  13, kBrain},
    {"Shape",                                             19, kFloat8s},
    {"Pad",                                               11, kFloats | kNot16Bits},
    {"Pad",                                               13, kBools},
    {"Range",                                             11, kInts},
    {"Trilu",                                             14, kFloats | kInts | kBools},
    {"If Loop",                                           11, kPlain},

    {"ReduceSum ReduceProd ReduceMax ReduceMin",          7,  kFloats | kInts},
    {"ReduceMax ReduceMin",                               12, kBytes},
    {"ReduceMean ReduceL2 ReduceLogSumExp",               7,  kFloats},
    {"ArgMax ArgMin",                                     11, kFloats | SetOf({DType::kI32})},
    {"CumSum",                                            11, SetOf({DType::kF32, DType::kF64}) | kInts},
    {"CumProd",                                           26, SetOf({DType::kF32, DType::kF64}) | kInts},
    {"TopK",                                              11, kFloats | kInts},
    {"MatMul",                                            7,  kFloats},
    {"MatMul",                                            9,  kInts},
    {"Gemm",                                              11, kFloats},
    {"Conv ConvTranspose",                                7,  kSingle},
    {"GlobalAveragePool GlobalMaxPool",                   7,  kSingle},
    {"Resize",                                            11, kSingle},
    {"PRelu InstanceNormalization SpaceToDepth",          7,  kSingle},
    {"Clip",                                              11, kSingle},
    {"Clip",                                              12, kFloats | kNot16Bits},
    {"Split",                                             7,  kPlain},
    {"MaxPool AveragePool",                               10, kSingle},

    {"Relu Sigmoid Softmax LogSoftmax",                   7,  kFloats},
    {"Softplus Softsign LeakyRelu Elu Selu HardSigmoid",  7,  kSingle},
    {"Celu",                                              12, SetOf({DType::kF32})},
    {"HardSwish",                                         14, kSingle},
    {"Mish",                                              18, kSingle},
    {"Gelu",                                              20, kSingle},
    {"Swish",                                             24, kSingle},
    {"BatchNormalization",                                9,  kSingle},
    {"LayerNormalization",                                17, kSingle},
    {"RMSNormalization",                                  23, kSingle},
});
// clang-format on

// Every op is asked about many times, so the table is turned around once.
HashMap<std::string, std::vector<Availability>> AvailabilityByOp() {
  HashMap<std::string, std::vector<Availability>> by_op;
  for (const Availability& row : kAvailability) {
    std::istringstream ops{std::string(row.ops)};
    for (std::string op; ops >> op;) by_op[op].push_back(row);
  }
  return by_op;
}

}  // namespace

bool IsAvailable(const std::string& op, DType dtype, int64_t opset) {
  static const auto* const by_op = new auto(AvailabilityByOp());
  return IsNumeric(dtype) && std::ranges::any_of(by_op->at(op), [&](const Availability& row) {
           return row.opset <= opset && (row.dtypes & SetOf({dtype})) != 0;
         });
}

}  // namespace expander::onnx_forms
