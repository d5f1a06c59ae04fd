// What the operating system allows this process. `root` is where /proc and /sys are found.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace fuselet::ops {

/// The CPUs that the process's control groups allow, rounded up, if they set a quota.
std::optional<size_t> cgroup_cpu_quota(const std::filesystem::path& root = "/");

/// The bytes that the process could still use without being killed, if that can be told.
std::optional<size_t> available_memory(const std::filesystem::path& root = "/");

/// Linux grants memory that it does not have, and kills whoever touches it. This refuses instead.
void require_memory(size_t bytes, std::string_view purpose);

}  // namespace fuselet::ops
