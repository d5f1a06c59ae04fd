#include "ops/quotas.h"

#include "tests/support/support.h"

namespace fuselet::test {
namespace {

using Files = std::vector<std::pair<std::string, std::string>>;
using Limit = std::optional<size_t>;

Limit limit_under(Limit (*read)(const std::filesystem::path&), const std::string& groups,
                  const Files& files, const std::string& meminfo = "") {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", groups);
  root.write("proc/meminfo", meminfo);
  for (const auto& [name, text] : files) root.write("sys/fs/cgroup/" + name, text);
  return read(root.path());
}

TEST(Quotas, CpusOfVersion2) {
  const auto cpus = [](const std::string& groups, const Files& files) {
    return limit_under(ops::cgroup_cpu_quota, groups, files);
  };
  EXPECT_EQ(cpus("0::/\n", {{"cpu.max", "200000 100000\n"}}), 2);
  EXPECT_EQ(cpus("0::/\n", {{"cpu.max", "150000 100000\n"}}), 2);
  EXPECT_EQ(cpus("0::/\n", {{"cpu.max", "1000 100000\n"}}), 1);
  EXPECT_EQ(cpus("0::/a/b\n", {{"a/cpu.max", "300000 100000\n"}, {"a/b/cpu.max", "max 100000\n"}}),
            3);
  EXPECT_EQ(cpus("0::/a/b\n", {{"a/cpu.max", "300 100\n"}, {"a/b/cpu.max", "800 100\n"}}), 3);
  // A container may see its own group as the root, under the host's name for it.
  EXPECT_EQ(cpus("0::/docker/1f\n", {{"cpu.max", "400000 100000\n"}}), 4);
  for (const char* none : {"max 100000\n", "", "words", "100 0\n"}) {
    EXPECT_EQ(cpus("0::/\n", {{"cpu.max", none}}), std::nullopt) << none;
  }
  EXPECT_EQ(cpus("", {}), std::nullopt);
}

TEST(Quotas, CpusOfVersion1) {
  const auto cpus = [](const std::string& quota) {
    return limit_under(ops::cgroup_cpu_quota, "5:memory:/job\n4:cpu,cpuacct:/job\n",
                       {{"cpu,cpuacct/job/cpu.cfs_quota_us", quota},
                        {"cpu,cpuacct/job/cpu.cfs_period_us", "100000\n"}});
  };
  EXPECT_EQ(cpus("250000\n"), 3);
  EXPECT_EQ(cpus("-1\n"), std::nullopt);
}

TEST(Quotas, MemoryIsTheLesserOfTheMachinesAndTheGroups) {
  const auto memory = [](const std::string& limit) {
    return limit_under(ops::available_memory, "0::/\n",
                       {{"memory.max", limit}, {"memory.stat", "anon 1000\nfile 2000\n"}},
                       "MemTotal: 99 kB\nMemAvailable: 8 kB\n");
  };
  EXPECT_EQ(memory("5000\n"), 4000);
  EXPECT_EQ(memory("500\n"), 0);
  EXPECT_EQ(memory("max\n"), 8192);
}

}  // namespace
}  // namespace fuselet::test
