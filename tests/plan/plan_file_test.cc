// The file of a plan, with made-up kernels: nothing here is loaded or run.
#include <string>

#include "plan/built_plan.h"
#include "plan/plan_index.h"
#include "support/status.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::HasSubstr;

BuiltPlan TwoTiedWeights() {
  const SymInt n = SymInt::Symbol("a \"size\"\xff");
  const Tensor weight = F32({2}, {1, 2});
  BuiltPlan built{.kernels = {{"kernel_0", Tensor::FromInts(DType::kU8, {3}, {7, 8, 9})}}};
  built.plan.buffers = {{DType::kF32, n, Dims{n}},
                        {DType::kF32, 2, Dims{2}, weight, true},
                        {DType::kF32, 2, Dims{2}, weight.Converted(DType::kF32), true}};
  const Launch launch{.source = "kernel_0",
                      .buffers = {{0}, {1}, {2}},
                      .sizes = {Max(FloorDiv(n, 3), Mod(n * n - 1, 7))}};
  built.plan.main = {"", {0}, {{.launches = {launch}}}, {1}};
  built.plan.input_names = {"\xc3\x28"};
  built.plan.output_names = {"y"};
  return built;
}

std::string FileOf(const BuiltPlan& built) {
  std::string file;
  WritePlanFile(built, [&](std::string_view bytes) { file += bytes; });
  return file;
}

absl::StatusOr<BuiltPlan> ReadBack(const std::string& file, bool check_weights = true) {
  const ForEachIndex in_turn = [](size_t count, llvm::function_ref<void(size_t)> work) {
    for (size_t i = 0; i < count; ++i) work(i);
  };
  return Catching([&] { return ReadPlanFile({file}, check_weights ? in_turn : nullptr); });
}

std::string RefusalOf(const std::string& file) {
  return std::string(ReadBack(file).status().message());
}

// What a reader makes of an index in which `from` has become `to`.
absl::Status WithEditedIndex(const std::string& from, const std::string& to) {
  std::vector<StoredBytes> stored;
  std::string index = WriteIndex(TwoTiedWeights(), stored);
  index.replace(index.find(from), from.size(), to);
  const std::string data(2 * kAlignment, '\0');
  return Catching([&] { CheckReferences(ReadIndex(index, {data}, stored)); });
}

TEST(PlanFile, KeepsNamesOfAnyBytesAndTheValuesOfSizes) {
  const std::string file = FileOf(TwoTiedWeights());
  const Plan plan = ValueOrThrow(ReadBack(file)).plan;
  EXPECT_EQ(plan.input_names.at(0), "\xc3\x28");
  EXPECT_EQ(plan.buffers.at(0).elements.name(), "a \"size\"\xff");
  const SymInt size = plan.main.segments.at(0).launches.at(0).sizes.at(0);
  EXPECT_EQ(size.Substitute([](auto&) { return SymInt(5); }), 3);
  EXPECT_EQ(size.Substitute([](auto&) { return SymInt(31); }), 10);
}

TEST(PlanFile, HoldsEqualWeightsOnceAndInPlace) {
  const std::string file = FileOf(TwoTiedWeights());
  const Buffers buffers = ValueOrThrow(ReadBack(file)).plan.buffers;
  const auto weight = buffers.at(1).tensor.as<Tensor>();
  EXPECT_EQ(weight, F32({2}, {1, 2}));
  EXPECT_EQ(weight.data(), buffers.at(2).tensor.as<Tensor>().data());
  EXPECT_EQ(reinterpret_cast<const char*>(weight.data()), file.data() + file.size() - kAlignment);
}

TEST(PlanFile, NoByteCanChangeOrGoUnnoticed) {
  const std::string file = FileOf(TwoTiedWeights());
  for (size_t i = 0; i < file.size(); ++i) {
    std::string damaged = file;
    damaged[i] ^= 0x10;
    EXPECT_FALSE(ReadBack(damaged).ok()) << "byte " << i;
    EXPECT_THAT(RefusalOf(file.substr(0, i)), HasSubstr(i == 0 ? "empty" : "truncated"));
  }
  EXPECT_THAT(RefusalOf(file + '\0'), HasSubstr("damaged"));
}

TEST(PlanFile, TrustedWeightsAreNotReadButKernelsAre) {
  std::string file = FileOf(TwoTiedWeights());
  file[file.size() - kAlignment] ^= 1;
  EXPECT_EQ(RefusalOf(file), "the plan is damaged: a weight does not match its checksum");
  EXPECT_TRUE(ReadBack(file, /*check_weights=*/false).ok());
  file[file.size() - 2 * kAlignment] ^= 1;
  EXPECT_FALSE(ReadBack(file, /*check_weights=*/false).ok());
}

TEST(PlanFile, ANewerOneIsRefusedOnlyForWhatItNeeds) {
  std::string file = FileOf(TwoTiedWeights());
  file[kPlanMagic.size()] = 2;
  EXPECT_TRUE(absl::IsUnimplemented(ReadBack(file).status()));
  EXPECT_THAT(RefusalOf(file), HasSubstr("format version 2"));

  EXPECT_TRUE(WithEditedIndex(R"("kernel":)", R"("hint":[{}],"kernel":)").ok());
  const absl::Status status = WithEditedIndex("{", R"({"needs":["paging"],)");
  EXPECT_TRUE(absl::IsUnimplemented(status));
  EXPECT_THAT(std::string(status.message()), HasSubstr("needs the feature \"paging\""));
  EXPECT_TRUE(absl::IsUnimplemented(WithEditedIndex("\"max\"", "\"gcd\"")));
}

TEST(PlanFile, AnIndexThatRefersToNothingIsRefused) {
  EXPECT_EQ(WithEditedIndex(R"("id":2)", R"("id":3)").message(), "there is no buffer 3");
  EXPECT_EQ(WithEditedIndex(R"("offset":256)", R"("offset":512)").message(),
            "no tensor starts at 512");
  EXPECT_FALSE(WithEditedIndex(R"("kernel":"kernel_0")", R"("kernel":"kernel_1")").ok());
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  EXPECT_EQ(
      WithEditedIndex(R"("elements":)", Text(R"("contents":)", deep, R"(,"elements":)")).message(),
      "it nests too deeply");
}

TEST(PlanFile, SaysWhatAMachineLacks) {
  const auto refusal = [](const BuiltPlan& built, const Machine& machine) {
    return std::string(Catching([&] { RequireFit(built, machine, "the phone"); }).message());
  };
  BuiltPlan built = TwoTiedWeights();
  built.system = "riscv64-linux";
  EXPECT_THAT(refusal(built, {}), HasSubstr("machine code for \"riscv64-linux\""));
  built.system = HostSystem();
  EXPECT_EQ(refusal(built, {}), "");
  built.plan.machine.isa.name = "avx1024";
  EXPECT_THAT(refusal(built, {}), HasSubstr("needs a processor with avx1024"));

  built.plan.machine = {Machine::Language::kGlsl, {.shared_memory_bytes = 49152}};
  const Machine phone{Machine::Language::kGlsl, {.max_threads = 128, .float64 = false}};
  EXPECT_THAT(refusal(built, phone),
              HasSubstr("the phone lacks: 256 threads in a workgroup (it has 128), 49152 bytes of "
                        "shared memory (it has 16384), f64;"));
  NarrowGpuFeatures(built);
  EXPECT_THAT(refusal(built, phone),
              HasSubstr("lacks: 49152 bytes of shared memory (it has 16384);"));
}

}  // namespace
}  // namespace expander
