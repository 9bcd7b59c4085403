// Each loop nest, at sizes that reach its blocks, tails and threads, on each instruction set.
#include <cstdlib>
#include <string>
#include <vector>

#include "ir/shapes.h"
#include "support/status.h"
#include "testing/graphs.h"

namespace expander {
namespace {

class CpuScheduleThreads : public testing::TestWithParam<std::string> {
 protected:
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs between tests.
  void SetUp() override {
    setenv("EXPANDER_CPU_ISA", GetParam() == "host" ? "" : GetParam().c_str(), 1);
  }
  void TearDown() override { unsetenv("EXPANDER_CPU_ISA"); }
  // NOLINTEND(concurrency-mt-unsafe)

  // The symbol `n` is 67. `%w` becomes a constant.
  static void ExpectAgreement(const std::string& inputs, const std::string& body,
                              double tolerance = 2e-5) {
    const Graph graph = Parse(Text("graph @main(", inputs, ") { ", body, " return %y }"));
    std::vector<Tensor> tensors;
    CompileOptions options{.threads = 3};
    for (const ValueId id : graph.body.arguments) {
      const Dims shape =
          Substitute(*graph.type(id).shape, [](const std::string& /*name*/) { return 67; });
      tensors.push_back(RandomTensor(graph.type(id).dtype, StaticShape(shape), tensors.size()));
      if (graph.value(id).name == "w") options.constants["w"] = tensors.back();
    }
    const Tensor actual =
        ValueOrThrow(ValueOrThrow(Compile(graph, Backend::kCpu, options)).Run(tensors))[0];
    EXPECT_TRUE(AllClose(actual, RunOn(Backend::kInterp, graph, tensors)[0], tolerance, tolerance))
        << inputs << ": " << body;
  }
};
INSTANTIATE_TEST_SUITE_P(, CpuScheduleThreads, testing::Values("host", "avx2", "portable"),
                         [](const auto& isa) { return isa.param; });

TEST_P(CpuScheduleThreads, Rows) {
  ExpectAgreement("%x: f32[9, 4099]", "%y = Softmax(%x)");
  ExpectAgreement("%x: f32[n, n], %z: f32[n, n]", "%sum = Add(%x, %z) %y = LayerNorm(%sum)");
  ExpectAgreement("%x: f16[5, 3, 100], %w: f16[3, 100]", "%y = RMSNorm(%x, %w) {axis = 1}", 2e-3);
}

TEST_P(CpuScheduleThreads, ShortRows) {
  ExpectAgreement("%x: f32[5, n, 10]", "%y = Softmax(%x)");
  ExpectAgreement("%x: f16[203, 24], %w: f16[24]", "%y = LayerNorm(%x, %w, %w)", 2e-3);
  // Fewer rows than a strip holds, but more than a vector does.
  ExpectAgreement("%x: f32[4, 64, 40]", "%t = Transpose(%x) {perm = [2, 1, 0]} %y = Softmax(%t)");
}

TEST_P(CpuScheduleThreads, Columns) {
  ExpectAgreement("%x: f32[150, 531]", "%y = LogSoftmax(%x) {axis = 0}");
  ExpectAgreement("%x: f64[n, 21]", "%y = Cumulate(%x) {axis = 0, combine = \"add\"}");
}

TEST_P(CpuScheduleThreads, Transposes) {
  for (const char* dtype : {"f32", "f16", "i8", "i64", "bool"}) {
    ExpectAgreement(Text("%x: ", dtype, "[2, n, 131]"), "%y = Transpose(%x) {perm = [0, 2, 1]}", 0);
  }
}

// Neighbouring indices that are near, far and falling, up to the last element of the buffer.
TEST_P(CpuScheduleThreads, Gathers) {
  for (const char* scale : {"1.0", "2.7", "0.4"}) {
    ExpectAgreement("%x: f32[3, n]",
                    Text("%y = onnx.Upsample(%x) {opset = 7, scales = [1.0, ", scale, "]}"), 0);
  }
  ExpectAgreement("%x: i32[2, 9]",
                  "%y = Gather(%x, i64[19](8, 8, 8, 8, -1, -1, 8, 8, 3, 4, 2, 3, 3, 3, 3, 3, 0, 1, "
                  "8)) {axis = 1}",
                  0);
}

TEST_P(CpuScheduleThreads, Sorts) {
  ExpectAgreement("%x: f32[n, 401]", "%y = ArgSort(%x) {axis = 1, descending = true}", 0);
  ExpectAgreement("%x: i8[5, 130, n]", "%y = ArgSort(%x) {axis = 1, descending = false}", 0);
}

TEST_P(CpuScheduleThreads, Tiles) {
  ExpectAgreement("%x: f32[13, 1601], %w: f32[70, 1601]",
                  "%y = MatMul(%x, %w) {transpose_b = true}", 1e-3);
  ExpectAgreement("%x: f32[3, n, 9], %z: f32[3, 9, n]", "%p = MatMul(%x, %z) %y = Gelu(%p)");
  ExpectAgreement("%x: f32[403, 5], %w: f32[5, 128]", "%y = MatMul(%x, %w)");
  ExpectAgreement("%x: i32[n, 7], %w: i32[7, 19]", "%y = MatMul(%x, %w)", 0);
  ExpectAgreement("%x: f16[n, 7], %w: f16[7, 19]", "%y = MatMul(%x, %w)", 2e-3);
}

TEST_P(CpuScheduleThreads, TransposedConvolutions) {
  ExpectAgreement("%x: f32[2, 6, 5, n], %w: f32[6, 10, 4, 3]",
                  "%y = TransposedConvolution(%x, %w) {strides = [2, 1], pads_before = [3, 1], "
                  "pads_after = [-1, 4], groups = 2}",
                  1e-4);
  // Once the filters are packed, their phases and channels are one axis.
  ExpectAgreement("%x: f32[1, 4, 9], %w: f32[4, 128, 4]",
                  "%y = TransposedConvolution(%x, %w) {strides = [2], pads_before = [1]}", 1e-4);
}

TEST_P(CpuScheduleThreads, Convolutions) {
  const auto conv = [](int groups) {
    return Text(
        "%y = Conv(%x, %w) {strides = [2, 1], dilations = [1, 2], pads_before = [1, 2], pads_after "
        "= [0, 1], groups = ",
        groups, "}");
  };
  ExpectAgreement("%x: f32[2, 6, 9, n], %w: f32[20, 3, 3, 3]", conv(2), 1e-4);
  ExpectAgreement("%x: f32[2, 20, 9, n], %w: f32[20, 1, 3, 3]", conv(20), 1e-4);
  ExpectAgreement("%x: f32[1, 144, 5, 4], %w: f32[144, 1, 3, 3]", conv(144), 1e-4);
  ExpectAgreement(
      "%x: f32[2, 9, 113]",
      "%y = MaxPool(%x) {window = [3], strides = [2], pads_before = [1], pads_after = [1]}", 0);
}

TEST_P(CpuScheduleThreads, OverlappingWindows) {
  const auto conv = [](int groups, int pad) {
    return Text("%c = Conv(%x, %w) {strides = [1, 1], dilations = [1, 1], pads_before = [", pad,
                ", ", pad, "], pads_after = [", pad, ", 1], groups = ", groups, "} %y = Relu(%c)");
  };
  ExpectAgreement("%x: f32[1, 24, 9, 13], %w: f32[24, 1, 7, 7]", conv(24, 3), 1e-4);
  ExpectAgreement("%x: f32[2, 300, 3, n], %w: f32[300, 1, 2, 5]", conv(300, 2), 1e-4);
}

}  // namespace
}  // namespace expander
