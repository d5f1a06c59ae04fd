#include "ops/quotas.h"

#include <sys/resource.h>

#include <algorithm>
#include <fstream>

#include "ops/support.h"

namespace fuselet::ops {
namespace {

namespace fs = std::filesystem;
using Limit = std::optional<size_t>;

std::ifstream open(const fs::path& path) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  return file;
}

/// The number after `key` in a file of such pairs.
Limit field(const fs::path& path, std::string_view key) {
  std::ifstream file = open(path);
  size_t value = 0;
  for (std::string word; file >> word;) {
    if (word == key && file >> value) return value;
  }
  return std::nullopt;
}

Limit tighter(Limit a, Limit b) { return a && b ? std::min(a, b) : a ? a : b; }

/// The least `limit_of(folder)` over the process's control groups and their ancestors.
Limit tightest(const fs::path& root, Limit (*limit_of)(const fs::path&)) {
  Limit least;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // "id:controllers:path"; version 2 has no controllers, and version 1 mounts each set apart.
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const auto mount = root / "sys/fs/cgroup" / line.substr(first + 1, second - first - 1);
    for (auto group = fs::path(line.substr(second + 1)).relative_path();;
         group = group.parent_path()) {
      least = tighter(least, limit_of(mount / group));
      if (group.empty()) break;
    }
  }
  return least;
}

Limit cpus_of(const fs::path& group) {
  long quota = 0;
  long period = 0;
  if (!(open(group / "cpu.max") >> quota >> period)) {
    open(group / "cpu.cfs_quota_us") >> quota;
    open(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? Limit(ceil_div(quota, period)) : std::nullopt;
}

/// Cached files count against a group too, but the kernel takes those back.
Limit memory_of(const fs::path& group) {
  size_t limit = 0;
  const bool version2 = bool(open(group / "memory.max") >> limit);
  if (!version2 && !(open(group / "memory.limit_in_bytes") >> limit)) return std::nullopt;
  const size_t used = field(group / "memory.stat", version2 ? "anon" : "total_rss").value_or(0);
  return limit - std::min(limit, used);
}

/// What `ulimit -v` leaves.
Limit address_space(const fs::path& root) {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  const size_t used = field(root / "proc/self/status", "VmSize:").value_or(0) << 10;
  return limit.rlim_cur - std::min<size_t>(limit.rlim_cur, used);
}

}  // namespace

Limit cgroup_cpu_quota(const fs::path& root) { return tightest(root, cpus_of); }

Limit available_memory(const fs::path& root) {
  const Limit kibibytes = field(root / "proc/meminfo", "MemAvailable:");
  return tighter(kibibytes ? Limit(*kibibytes << 10) : std::nullopt,
                 tighter(tightest(root, memory_of), address_space(root)));
}

void require_memory(size_t bytes, std::string_view purpose) {
  if (bytes < size_t{64} << 20) return;  // not worth the look
  const size_t available = available_memory().value_or(bytes);
  require(bytes <= available, "not enough memory: {} needs {} MiB, and {} MiB are available",
          purpose, bytes >> 20, available >> 20);
}

}  // namespace fuselet::ops
