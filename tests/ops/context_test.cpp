#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <thread>

#include "tests/ops/harness.h"

namespace fuselet::test {
namespace {

ContextOptions eager(size_t threads) {
  return {.threads = threads, .tuning = Tuning::parse("thread_nanoseconds=1")};
}

TEST(Context, TakesTheBestInstructionSetOrTheOneAskedFor) {
  const Cpu& cpu = this_cpu();
  EXPECT_EQ(cpu.isas.back(), "portable");
  EXPECT_EQ(Context().isa(), cpu.isas.front());
  EXPECT_EQ(Context().threads(), cpu.threads);
  for (const std::string& isa : cpu.isas) EXPECT_EQ(Context({.isa = isa}).isa(), isa);
  EXPECT_REFUSED(Context({.isa = "mmx"}), "'mmx' is not one that this CPU runs");
  EXPECT_REFUSED(Context({.threads = 1 << 20}), "too many");
}

TEST(Context, ReadsItsTuningFromTheEnvironment) {
  setenv("FUSELET_TUNING", "block_rows=96,tile_panels=8", 1);
  const Tuning tuning = Context().tuning();
  unsetenv("FUSELET_TUNING");
  EXPECT_EQ(tuning.block_rows, 96);
  EXPECT_EQ(tuning.tile_panels, 8);
  EXPECT_EQ(tuning.query_rows, Tuning().query_rows);
  EXPECT_REFUSED(Tuning::parse("blocks=1"), "no setting 'blocks'");
  for (const char* bad : {"", "=", "=-1", "=1.5", "=9999999", "=99999999999999999999999"}) {
    EXPECT_REFUSED(Tuning::parse(std::string("block_rows") + bad), "must be a whole number");
  }
}

TEST(Context, RunsEachTaskOnceAndNoWorkerTwiceAtATime) {
  const Context context(eager(7));
  for (const size_t tasks : {0, 1, 5, 1000}) {
    std::vector<std::atomic<int>> runs(tasks);
    std::array<std::atomic<int>, 4> active{};
    context.for_each(tasks, active.size(), [&](size_t task, size_t worker) {
      runs[task] += ++active.at(worker);
      --active[worker];
    });
    EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), tasks);
  }
}

TEST(Context, KeepsSmallWorkOnOneThread) {
  const Context context({.threads = 7, .tuning = {}});
  EXPECT_EQ(context.workers_for(500), 1);
  EXPECT_EQ(context.workers_for(1e9), 7);
}

TEST(Context, StopsWhenCancelledAndCanBeUsedAgain) {
  Context context(eager(2));
  std::atomic<bool> cancelled = false;
  std::atomic<size_t> runs = 0;
  const auto body = [&](size_t /*task*/, size_t /*worker*/) {
    cancelled = true;
    ++runs;
  };
  context.watch(&cancelled);
  EXPECT_REFUSED(context.for_each(1000, 2, body), "cancelled");
  EXPECT_LE(runs.exchange(0), 2);
  context.watch(nullptr);
  context.for_each(1000, 2, body);
  EXPECT_EQ(runs, 1000);
}

TEST(Context, FlushesDenormalsOnEveryWorkerAndNotForTheCaller) {
  const auto doubled = [] {
    const volatile float denormal = 1e-40F;
    return denormal * 2;
  };
  std::vector<float> results(20, 1);
  Context(eager(2)).for_each(results.size(), 2, [&](size_t task, size_t /*worker*/) {
    results[task] = doubled();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));  // lets the other worker in
  });
  EXPECT_THAT(results, ::testing::Each(0));
  EXPECT_GT(doubled(), 0);

  for_each_context([](const Context& context) {
    Array y = row_of({1e-40F, 1e-30F});
    apply(context, y, {Function::scale, 1e-10F}, y);
    EXPECT_THAT(y.values, ::testing::Each(0));
  });
}

TEST(Context, IgnoresAndKeepsTheCallersRoundingMode) {
  const Array x = random_array({64, 100}, 1);
  const Context context(eager(2));
  Array nearest(x.shape);
  Array upward(x.shape);
  softmax(context, x, nearest);
  std::fesetround(FE_UPWARD);
  softmax(context, x, upward);
  const volatile float tiny = 1e-20F;
  const volatile float sum = 1 + tiny;
  std::fesetround(FE_TONEAREST);
  EXPECT_GT(sum, 1);
  EXPECT_TRUE(same_bits(upward, nearest));
}

TEST(Process, UsesNoCpuWhileIdle) {
  const Context context(eager(2));
  Array x = random_array({64, 1000}, 1);
  for (int i = 0; i < 20; ++i) softmax(context, x, x);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  EXPECT_LT(double(std::clock() - before) / CLOCKS_PER_SEC, 0.05);
}

TEST(Process, GoesOnInAForkedChild) {
  const Context context(eager(2));
  const Array x = random_array({64, 1000}, 1);
  Array expected(x.shape);
  softmax(context, x, expected);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // a hang becomes a failure
    Array inherited(x.shape);
    Array fresh(x.shape);
    softmax(context, x, inherited);
    softmax(Context(eager(2)), x, fresh);
    _exit(same_bits(inherited, expected) && same_bits(fresh, expected) ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(Memory, BuffersAreAlignedApartAndOutliveTheirPool) {
  std::vector<Buffer> buffers{Buffer(1), Buffer(3 << 20)};
  {
    Pool pool;
    for (const size_t size : {1, 100, 64, 5000, 7}) buffers.push_back(pool.take(size));
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffers[i].data()) % kAlignment, 0);
    std::memset(buffers[i].data(), int(i), buffers[i].size());
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    EXPECT_EQ(size_t(buffers[i].data()[0]), i);
    EXPECT_EQ(size_t(buffers[i].data()[buffers[i].size() - 1]), i);
  }
  EXPECT_REFUSED(Buffer(size_t{1} << 50), "memory");
}

}  // namespace
}  // namespace fuselet::test
