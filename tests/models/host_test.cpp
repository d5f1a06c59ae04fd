// What a program that uses fuselet may count on staying as it was.
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <cfenv>
#include <thread>

#include "tests/support/blocks.h"

namespace fuselet::test {
namespace {

bool keeps_denormals() {
  const volatile float tiny = 1e-40F;
  return tiny * 2 > tiny;
}

TEST(Host, KeepsItsFloatingPointModeThroughRunsAndFailures) {
  Session session(small_llama());
  const Arrays inputs = session.model().random_inputs(200);
  const Arrays expected = session.run(inputs);
  const std::atomic<bool> cancel = true;
  std::fesetround(FE_DOWNWARD);
  const Arrays downward = run_once(small_llama(), inputs);
  EXPECT_REFUSED(session.run(inputs, {}, {.cancel = &cancel}), "cancelled");
  const volatile float tiny = 1e-20F;
  const volatile float difference = 1 - tiny;
  std::fesetround(FE_TONEAREST);
  EXPECT_LT(difference, 1);
  EXPECT_TRUE(keeps_denormals());
  expect_same_bits(downward, expected);
}

TEST(Host, KeepsItsTbbSettingsAndMayCallFromItsOwnTasks) {
  using Control = tbb::global_control;
  const auto settings = [] {
    return std::tuple(Control::active_value(Control::max_allowed_parallelism),
                      Control::active_value(Control::thread_stack_size),
                      tbb::this_task_arena::max_concurrency());
  };
  for (const size_t limit : {1, 4}) {
    const Control control(Control::max_allowed_parallelism, limit);
    const auto before = settings();
    const Model model = small_llama({.threads = 2});
    const Arrays inputs = model.random_inputs(200);
    Session session(model);
    const Arrays expected = session.run(inputs);
    EXPECT_EQ(settings(), before);
    tbb::parallel_for(0, 8, [&](int /*task*/) {
      expect_same_bits(run_once(model, inputs), expected);
      EXPECT_TRUE(keeps_denormals());
    });
  }
}

TEST(Host, PaysNoCpuForAnIdleSession) {
  Session session(small_llama({.threads = 2}));
  session.run(session.model().random_inputs(500));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::seconds(1));
  EXPECT_LT(double(std::clock() - before) / CLOCKS_PER_SEC, 0.05);
}

}  // namespace
}  // namespace fuselet::test
