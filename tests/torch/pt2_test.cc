// The archives in stored/ are from PyTorch 2.16, with the first axis of x dynamic:
//
//   state.pt2, for at most 8 rows:  y = self.head(x)  # PReLU with the slopes 0.5, 2 and 3
//                                   y[:, 0].mul_(2); self.total += y.sum(0); return y
//   control_flow.pt2:               y = x + 1 if x.sum() > 0 else -x
//                                   while y.max() < 10: y = y * 2
//                                   return y[1:].view(-1, 2) if len(x) % 2 else y  # traced at 5
#include <memory>
#include <string>
#include <string_view>

#include "expander/torch.h"
#include "support/status.h"
#include "testing/files.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

std::string StoredArchive(std::string_view name) {
  return ReadFile(ProjectPath(Text("tests/torch/stored/", name, ".pt2")));
}

absl::StatusOr<Graph> FromBytes(const std::string& bytes) {
  const auto copy = std::make_shared<std::string>(bytes);
  return ParsePt2(*copy, copy);
}

std::string RefusalOf(const std::string& bytes) {
  return std::string(FromBytes(bytes).status().message());
}

// With `to`, which is as long, for the first `from` after `landmark`, and with no checksums.
std::string Edited(std::string bytes, std::string_view landmark, std::string_view from,
                   std::string_view to) {
  bytes.replace(bytes.find(from, bytes.find(landmark)), to.size(), to);
  constexpr size_t kChecksumOffset = 16;
  for (size_t at = 0; (at = bytes.find("PK\1\2", at + 1)) != std::string::npos;)
    bytes.replace(at + kChecksumOffset, 4, 4, '\0');
  return bytes;
}

std::string FailureOfRun(const Graph& graph, const std::vector<Tensor>& inputs) {
  return std::string(Compile(graph, Backend::kInterp)->Run(inputs).status().message());
}

EXPANDER_BACKEND_SUITE(Pt2Run);

TEST_P(Pt2Run, WritesThroughAViewAndUpdatesABuffer) {
  const Graph graph = ValueOrThrow(FromBytes(StoredArchive("state")));
  const Tensor total = F32({3}, {10, 20, 30});
  ASSERT_THAT(InitialState(graph), ElementsAre(Pair("total", total)));
  EXPECT_THAT(RunOn(backend(), graph, {F32({2, 3}, {1, 2, 3, -4, -5, -6}), total}),
              ElementsAre(F32({2, 3}, {2, 2, 3, -4, -10, -18}), F32({3}, {8, 12, 15})));
}

TEST_P(Pt2Run, BranchesAndLoops) {
  const Graph graph = ValueOrThrow(FromBytes(StoredArchive("control_flow")));
  EXPECT_THAT(RunOn(backend(), graph, {F32({5}, {0, 1, 2, 0, 1})}),
              ElementsAre(F32({2, 2}, {8, 12, 4, 8})));
  EXPECT_THAT(RunOn(backend(), graph, {F32({7}, {-6, -1, -2, -3, 1, 2, 3})}),
              ElementsAre(F32({3, 2}, {2, 4, 6, -2, -4, -6})));
}

TEST(Pt2, RefusesASizeOutsideItsRange) {
  const Graph graph = ValueOrThrow(FromBytes(StoredArchive("state")));
  const auto failure = [](const Graph& model, int64_t rows) {
    return FailureOfRun(model, {Tensor(DType::kF32, {rows, 3}), Tensor(DType::kF32, {3})});
  };
  EXPECT_EQ(failure(graph, 1), "");
  EXPECT_EQ(failure(graph, 8), "");
  EXPECT_THAT(failure(graph, 9), AllOf(HasSubstr("<= 8"), HasSubstr("is 9")));
  EXPECT_THAT(failure(Parse(PrintXir(graph)), 9), HasSubstr("<= 8"));

  ExpandOptions options;
  options.dims[graph.type(graph.body.arguments[0]).shape->front().name()] = 9;
  EXPECT_THAT(std::string(Expand(graph, TargetFrom("primitives"), options).status().message()),
              HasSubstr("<= 8"));
}

TEST(Pt2, RefusesASizeForWhichTheTraceWouldHaveDiffered) {
  EXPECT_THAT(FailureOfRun(ValueOrThrow(FromBytes(StoredArchive("control_flow"))),
                           {F32({6}, {1, 1, 1, 1, 1, 1})}),
              AllOf(HasSubstr("% 2"), HasSubstr("is 6")));
}

TEST(Pt2, NamesNodesByTheirModules) {
  std::vector<std::string> sources;
  for (const Operation& node : ValueOrThrow(FromBytes(StoredArchive("state"))).body.nodes)
    sources.push_back(node.provenance->source());
  EXPECT_THAT(sources, AllOf(Contains("head.0/prelu"), Contains("head.0.weight")));
}

TEST(Pt2, LeavesTheWeightsInTheCallersBytes) {
  const auto bytes = std::make_shared<std::string>(StoredArchive("state"));
  const Graph graph = ValueOrThrow(ParsePt2(*bytes, bytes));
  const auto slopes = graph.body.nodes.front().attrs.at("value").as<Tensor>();
  EXPECT_EQ(slopes, F32({3}, {0.5, 2, 3}));
  const std::string_view held(reinterpret_cast<const char*>(slopes.data()), slopes.byte_size());
  EXPECT_EQ(static_cast<const void*>(held.data()), bytes->data() + bytes->find(held));
  EXPECT_GT(bytes.use_count(), 1);
}

TEST(Pt2, RefusesAPickledEntryOnlyIfItIsNeeded) {
  const auto pickling = [](std::string_view name) {
    return Edited(StoredArchive("state"), Text('"', name, R"(": {"path_name")"),
                  R"("use_pickle": false)", R"("use_pickle": true )");
  };
  EXPECT_THAT(RefusalOf(pickling("head.0.weight")),
              AllOf(HasSubstr("head.0.weight"), HasSubstr("data/weights/weight_"),
                    HasSubstr("is pickled")));
  EXPECT_EQ(RefusalOf(pickling("spare")), "");
}

TEST(Pt2, RefusesOtherVersions) {
  const absl::Status status =
      FromBytes(Edited(StoredArchive("state"), "schema_version", "8", "9")).status();
  EXPECT_TRUE(absl::IsUnimplemented(status));
  EXPECT_THAT(std::string(status.message()), HasSubstr("schema version 9"));
  EXPECT_THAT(RefusalOf(Edited(StoredArchive("state"), "/archive_version", "Z0", "Z7")),
              HasSubstr("has version \"7\""));
}

TEST(Pt2, SaysHowAnArchiveIsDamaged) {
  const std::string whole = StoredArchive("state");
  EXPECT_THAT(RefusalOf(""), HasSubstr("empty"));
  EXPECT_THAT(RefusalOf("version https://git-lfs"), HasSubstr("Git LFS"));
  for (const size_t length : {size_t{3}, whole.size() / 2, whole.size() - 30})
    EXPECT_THAT(RefusalOf(whole.substr(0, length)), HasSubstr("truncated"));

  const Tensor slopes = F32({3}, {0.5, 2, 3});
  std::string flipped = whole;
  flipped[whole.find(reinterpret_cast<const char*>(slopes.data()), 0, slopes.byte_size())] ^= 1;
  EXPECT_THAT(RefusalOf(flipped), AllOf(HasSubstr("head.0.weight"), HasSubstr("checksum")));

  const auto refusal = [&](auto... edit) { return RefusalOf(Edited(whole, edit...)); };
  EXPECT_THAT(refusal("graph_module", ":", ";"), HasSubstr("model.json: the JSON is malformed"));
  EXPECT_THAT(refusal("graph_module", "\"nodes\"", "\"nodez\""), HasSubstr("\"nodes\" is missing"));
  EXPECT_THAT(refusal("aten.prelu", "\"x\"", "\"z\""),
              HasSubstr("nothing defines the value \"z\""));
  const char* payload = R"("head.0.weight": {"path_name")";
  EXPECT_THAT(refusal(payload, "weight_", "weight-"), HasSubstr("is missing"));
  EXPECT_THAT(refusal(payload, R"(offset": {"as_int": 0)", R"(offset": {"as_int": 1)"),
              HasSubstr("reaches to element 3 of an entry that holds 3"));
}

}  // namespace
}  // namespace expander
