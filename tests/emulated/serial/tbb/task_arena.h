// The little of oneTBB that ops/ uses, on one thread. Debian has no static oneTBB to link.
#pragma once

namespace tbb {

namespace info {
inline int default_concurrency() { return 1; }
}  // namespace info

struct task_arena {
  void initialize(int /*threads*/) {}
  void execute(const auto& body) { body(); }
};

/// No helper ever begins, so the caller does their work.
struct task_group {
  void run(const auto& /*body*/) {}
  void wait() {}
};

}  // namespace tbb
