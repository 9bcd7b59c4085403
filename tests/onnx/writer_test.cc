#include "onnx/writer.h"

#include <filesystem>
#include <string>

#include "expander/onnx.h"
#include "ir/graph_walk.h"
#include "support/status.h"
#include "testing/files.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// x * w + w', untyped.
Graph WithWeights(const Tensor& w, const Tensor& other) {
  GraphBuilder builder;
  const ValueId x = builder.Input("x", DType::kF32, {w.size()});
  const ValueId product = builder.Op("Mul", {x, builder.Constant(w)});
  builder.Output("y", builder.Op("Add", {product, builder.Constant(other)}));
  return ValueOrThrow(builder.Build());
}

std::vector<Tensor> WeightsIn(const std::string& path) {
  std::vector<Tensor> weights;
  for (const Operation& node : ValueOrThrow(LoadOnnx(path)).body.nodes) {
    if (node.op == kConstantOp) weights.push_back(AttrOf<Tensor>(node, "value"));
  }
  return weights;
}

class OnnxWriter : public testing::Test {
 protected:
  void WriteExternally(const Graph& graph) const {
    onnx_io::WriteModel(ValueOrThrow(ExpandToOnnx(graph, TargetFrom("primitives"))), path, 1000);
  }

  const ScratchDir folder;
  const std::string path = folder.Path("model.onnx");
  const Tensor a = RandomTensor(DType::kF32, {1001}, 1);
  const Tensor b = RandomTensor(DType::kF32, {1001}, 2);
};

TEST_F(OnnxWriter, TakesMetaOpsToTheirFormsFirst) {
  ThrowUnlessOk(SaveOnnx(WithWeights(a, b), path));
  EXPECT_THAT(OpsIn(ValueOrThrow(LoadOnnx(path))), ElementsAre("onnx.Mul", "onnx.Add"));
  EXPECT_THAT(WeightsIn(path), ElementsAre(a, b));
}

TEST_F(OnnxWriter, WritesALoadedModelAsItIs) {
  ThrowUnlessOk(SaveOnnx(WithWeights(a, b), path));
  ThrowUnlessOk(SaveOnnx(ValueOrThrow(LoadOnnx(path)), folder.Path("again.onnx")));
  EXPECT_EQ(ReadFile(folder.Path("again.onnx")), ReadFile(path));
}

TEST_F(OnnxWriter, WritesTheSameWhereNodesAreTooManyToHold) {
  GraphBuilder builder;
  ValueId x = builder.Input("x", DType::kF32, {2});
  for (int i = 0; i < 1000; ++i) x = builder.Op("Softmax", {x});
  builder.Output("y", x);
  const Graph graph =
      ValueOrThrow(ExpandToOnnx(ValueOrThrow(builder.Build()), TargetFrom("primitives")));
  onnx_io::WriteModel(graph, path);
  const std::string held = ReadFile(path);
  // The first pieces are held, and then dropped.
  onnx_io::WriteModel(graph, path, 64 * (held.size() - 1000));
  EXPECT_EQ(ReadFile(path), held);
}

TEST_F(OnnxWriter, MovesWeightsOutOfAModelThatIsTooLong) {
  WriteExternally(WithWeights(a, b));
  EXPECT_LT(std::filesystem::file_size(path), 1000);
  EXPECT_EQ(std::filesystem::file_size(path + ".data"), 4096 + b.byte_size());
  EXPECT_THAT(WeightsIn(path), ElementsAre(a, b));
}

TEST_F(OnnxWriter, LeavesEarlierExternalDataAlone) {
  WriteExternally(WithWeights(a, b));
  std::filesystem::copy_file(path, folder.Path("backup.onnx"));
  WriteExternally(WithWeights(b, a));
  EXPECT_THAT(WeightsIn(path), ElementsAre(b, a));
  EXPECT_THAT(WeightsIn(folder.Path("backup.onnx")), ElementsAre(a, b));
}

TEST_F(OnnxWriter, LeavesNoDataBehindWhenTheModelCannotBeWritten) {
  std::filesystem::create_directory(path);
  EXPECT_THROW(WriteExternally(WithWeights(a, b)), Error);
  EXPECT_FALSE(std::filesystem::exists(path + ".data"));
}

TEST_F(OnnxWriter, RefusesOneNameForTwoValues) {
  const Graph graph = Parse(R"(graph @main(%x: f32[2]) { %y = Neg(%x) return %y as "x" })");
  EXPECT_THAT(std::string(SaveOnnx(graph, path).message()), HasSubstr("stands for two values"));
}

}  // namespace
}  // namespace expander
