// The statistics, on seeded samples: real timings would make these tests flaky.
#include <random>

#include "fuselet/profile.h"
#include "runtime/timing.h"
#include "tests/support/support.h"

namespace fuselet {
namespace {

/// Times as a busy machine gives them: a load that drifts, jitter, and now and then a stall.
Speedup simulate(double truth, size_t rounds, double jitter, std::mt19937& random) {
  std::lognormal_distribution<double> noise(0, jitter);
  std::bernoulli_distribution stalls(0.05);
  std::vector<double> before;
  std::vector<double> after;
  for (double load = 1; before.size() < rounds; load *= noise(random)) {
    before.push_back(truth * load * noise(random) * (stalls(random) ? 5 : 1));
    after.push_back(load * noise(random) * (stalls(random) ? 5 : 1));
  }
  return Speedup::of(before, after);
}

TEST(Speedup, EqualGraphsShowNoDifferenceAtAnyNumberOfRounds) {
  std::mt19937 random(1);
  for (const size_t rounds : {3, 4, 5, 7, 8, 12, 30, 100}) {
    int claims = 0;
    int misses = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      const Speedup speedup = simulate(1, rounds, 0.1, random);
      claims += speedup.verdict() != "no difference" ? 1 : 0;
      misses += speedup.low > 1 || speedup.high < 1 ? 1 : 0;
    }
    EXPECT_LE(misses, 20) << rounds;  // 10 are promised, and this is 3 deviations more
    EXPECT_LE(claims, misses) << rounds;
  }
}

TEST(Speedup, RealDifferencesAreFoundThroughDriftAndStalls) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 100; ++trial) {
    const Speedup faster = simulate(1.1, 100, 0.03, random);
    EXPECT_NEAR(faster.median, 1.1, 0.03);
    EXPECT_THAT(faster.verdict(), testing::EndsWith("x faster"));
    EXPECT_THAT(simulate(0.9, 100, 0.03, random).verdict(), testing::EndsWith("x slower"));
  }
}

TEST(Speedup, Verdicts) {
  EXPECT_EQ(Speedup::of({2, 2.02, 1.98}, {1, 1, 1}).verdict(), "2.00x faster");
  EXPECT_EQ(Speedup::of({1, 1, 1}, {1.25, 1.25, 1.25}).verdict(), "1.25x slower");
  EXPECT_EQ(Speedup::of({1.1, 1.2, 1.3}, {1, 1, 1}).verdict(), "no difference");
  EXPECT_EQ(Speedup::of(std::vector(100, 1.005), std::vector(100, 1.0)).verdict(), "no difference");
  EXPECT_REFUSED(Speedup::of({1, 2}, {1, 2}), "three or more");
}

TEST(TakeTurns, WarmsUpAndAlternatesTheOrder) {
  std::string calls;
  const auto contestant = [&](char name) {
    return [&calls, name] { return double((calls += name).size()); };
  };
  const std::vector<runtime::Contestant> both{contestant('a'), contestant('b')};
  const auto seconds = runtime::take_turns(both, 1e9);
  EXPECT_EQ(calls.size(), 2 * (20 + 100));
  EXPECT_EQ(calls.substr(40, 8), "abbaabba");
  EXPECT_EQ(seconds[0].front(), 41);
  EXPECT_EQ(runtime::take_turns(both, 0)[1].size(), 3);
}

}  // namespace
}  // namespace fuselet
