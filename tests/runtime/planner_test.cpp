#include "runtime/planner.h"

#include <random>
#include <utility>

#include "tests/support/blocks.h"

namespace fuselet::test {
namespace {

using runtime::Lease;

TEST(Planner, LeasesThatLiveTogetherAreAlignedAndApart) {
  std::mt19937 random(1);
  double excess = 0;
  constexpr int kPlans = 60;
  for (int plan = 0; plan < kPlans; ++plan) {
    const size_t nodes = 1 + random() % 200;  // past the planner's stretches of 64
    std::vector<Lease> leases(random() % 120);
    for (Lease& lease : leases) {
      lease.bytes = random() % 8 == 0 ? 0 : 1 + random() % 5000;
      lease.first = random() % nodes;
      const size_t longest = random() % 6 == 0 ? nodes : 4;
      lease.last = std::min(nodes - 1, lease.first + random() % longest);
    }
    const size_t size = runtime::plan_arena(leases);
    std::vector<size_t> live(nodes, 1);
    for (const Lease& a : leases) {
      if (a.bytes == 0) continue;
      for (size_t node = a.first; node <= a.last; ++node) live[node] += a.bytes;
      ASSERT_EQ(a.offset % 64, 0);
      ASSERT_LE(a.offset + a.bytes, size);
      for (const Lease* b = leases.data(); b != &a; ++b) {
        const bool together = b->bytes > 0 && a.first <= b->last && b->first <= a.last;
        ASSERT_FALSE(together && a.offset < b->offset + b->bytes && b->offset < a.offset + a.bytes)
            << "plan " << plan;
      }
    }
    excess += double(size) / double(std::ranges::max(live)) / kPlans;
  }
  EXPECT_LT(excess, 1.15) << "the arena over the most that is ever live, on average";
}

TEST(Planner, ACrowdOfLeasesIsApartAndStillReusesMemory) {
  constexpr size_t kLife = 1500;
  std::vector<Lease> leases(4 * kLife);
  for (size_t i = 0; i < leases.size(); ++i) leases[i] = {64 + i % 3 * 64, i, i + kLife - 1};
  EXPECT_EQ(runtime::plan_arena(leases), kLife * 128);
  std::vector<size_t> free_from(kLife * 2);  // for each 64 bytes
  for (const Lease& lease : leases) {
    for (size_t at = lease.offset; at < lease.offset + lease.bytes; at += 64) {
      ASSERT_LE(std::exchange(free_from.at(at / 64), lease.last + 1), lease.first);
    }
  }
}

TEST(Planner, AChainTakesTurnsInTwoBuffers) {
  std::vector<Lease> leases(300);
  for (size_t i = 0; i < leases.size(); ++i) leases[i] = {1000, i, i + 1};
  EXPECT_EQ(runtime::plan_arena(leases), 2 * 1024);
}

TEST(Planner, TakesTheTightestGap) {
  // At node 1, the two leases that have ended leave gaps of 640 and 256 bytes.
  std::vector<Lease> leases{{640, 0, 0}, {320, 0, 1}, {256, 0, 0}, {192, 0, 1}, {128, 1, 1}};
  runtime::plan_arena(leases);
  EXPECT_EQ(leases[4].offset, leases[2].offset);
}

TEST(Planner, TheArenaDoesNotGrowWithTheLayers) {
  const auto arena = [](int layers) {
    Session session(load("examples/bert_stack.yaml",
                         {.params = {{"layers", layers}, {"hidden", 24}, {"ffn", 48}}}));
    session.run(session.model().random_inputs(40));
    return session.workspace_bytes();
  };
  EXPECT_EQ(arena(12), arena(3));
}

}  // namespace
}  // namespace fuselet::test
