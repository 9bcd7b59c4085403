#include "expander/c_api.h"

#include <array>
#include <string>

#include "expander/plan.h"
#include "support/status.h"
#include "testing/files.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<float> FloatsOf(const expander_tensor& tensor) {
  const auto* first = static_cast<const float*>(tensor.data);
  return {first, first + tensor.shape[0]};
}

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    PlanOptions options;
    options.find_state = true;
    ThrowUnlessOk(SavePlan(Parse(R"(
      graph @main(%x: f32[n], %seen: f32[past]) {
        %y = Add(%x, %x)
        %all = Concat(%seen, %y) {axis = 0}
        return %y, %all })"),
                           Backend::kCpu, folder.Path("a.xplan"), options)
                      .status());
    ASSERT_EQ(expander_plan_open(folder.Path("a.xplan").c_str(), nullptr, 0, &plan), EXPANDER_OK);
    ASSERT_EQ(expander_instance_create(plan, 1, 0, &instance), EXPANDER_OK);
  }
  void TearDown() override {
    expander_plan_close(plan);
    expander_instance_destroy(instance);
  }

  ScratchDir folder;
  expander_plan* plan = nullptr;
  expander_instance* instance = nullptr;
  const int64_t two = 2;
  const std::array<float, 2> values = {1, 3};
  expander_tensor x = {EXPANDER_F32, 1, &two, values.data()};
};

TEST_F(CApi, DescribesThePlan) {
  const expander_value_info* input = expander_plan_value(plan, EXPANDER_INPUTS, 0);
  EXPECT_STREQ(input->name, "x");
  EXPECT_EQ(input->dtype, EXPANDER_F32);
  EXPECT_EQ(input->shape[0], -1);
  EXPECT_STREQ(input->sizes[0], "n");
  EXPECT_STREQ(expander_plan_value(plan, EXPANDER_STATES, 0)->name, "seen");
  EXPECT_EQ(expander_plan_count(plan, EXPANDER_OUTPUTS), 1);
  EXPECT_EQ(expander_plan_value(plan, EXPANDER_OUTPUTS, 1), nullptr);
}

TEST_F(CApi, AnInstanceOutlivesItsPlanAndTakesItsOwnOutput) {
  expander_plan_close(std::exchange(plan, nullptr));
  ASSERT_EQ(expander_set_state(instance, "seen", &x), EXPANDER_OK);
  for (int step = 0; step < 2; ++step) ASSERT_EQ(expander_run(instance, &x, 1, &x, 1), EXPANDER_OK);
  EXPECT_THAT(FloatsOf(x), ElementsAre(4, 12));
  expander_tensor seen;
  ASSERT_EQ(expander_get_state(instance, "seen", &seen), EXPANDER_OK);
  EXPECT_THAT(FloatsOf(seen), ElementsAre(1, 3, 2, 6, 4, 12));
  expander_reset_state(instance);
  ASSERT_EQ(expander_get_state(instance, "seen", &seen), EXPANDER_OK);
  EXPECT_EQ(seen.shape[0], 0);
}

TEST_F(CApi, MisuseGivesAStatusAndAReason) {
  const auto refusal = [&](expander_tensor input, size_t outputs = 1) {
    expander_tensor y;
    EXPECT_EQ(expander_run(instance, &input, 1, &y, outputs), EXPANDER_INVALID);
    return std::string(expander_last_error());
  };
  const int64_t negative = -1;
  EXPECT_THAT(refusal(x, 0), HasSubstr("gives 1 outputs"));
  EXPECT_THAT(refusal({EXPANDER_I32, 1, &two, values.data()}), HasSubstr("expected f32[n]"));
  EXPECT_THAT(refusal({257, 1, &two, values.data()}), HasSubstr("no numeric dtype 257"));
  EXPECT_THAT(refusal({EXPANDER_F32, -1, &two, values.data()}), HasSubstr("rank is -1"));
  EXPECT_THAT(refusal({EXPANDER_F32, 1, &negative, values.data()}), HasSubstr("negative"));
  EXPECT_THAT(refusal({EXPANDER_F32, 1, &two, nullptr}),
              HasSubstr("input \"x\": its data is NULL"));
  EXPECT_EQ(expander_run(nullptr, &x, 1, &x, 1), EXPANDER_INVALID);

  expander_plan* other = plan;
  EXPECT_EQ(expander_plan_open(folder.Write("b.xplan", "xir 1").c_str(), nullptr, 0, &other),
            EXPANDER_INVALID);
  EXPECT_THAT(expander_last_error(), HasSubstr("b.xplan: this is not a plan"));
  EXPECT_EQ(other, nullptr);
}

}  // namespace
}  // namespace expander
